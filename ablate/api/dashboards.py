"""Look at a study's runs in W&B, or at its searches in optuna-dashboard."""

import logging
from importlib.util import find_spec
from wsgiref.simple_server import WSGIServer

from ablate.api.designs import design_of
from ablate.errors import InputError, RunError
from ablate.store.store import Store
from ablate.study.loading import Study
from ablate.tracking.wandb import client, dashboards

log = logging.getLogger(__name__)


def wandb_url(study: Study) -> str:
    """The study's workspace on W&B's site, saved if it is new; failing that, its project's page."""
    design = design_of(study)
    store, spec = design.task.store, study.spec
    client.require_key(store, ", or look at the local runs with --set wandb.mode=offline")
    try:
        url = client.in_time(lambda: dashboards.project_url(store, spec.wandb))
    except Exception as error:
        raise RunError(f"W&B failed: {client.describe(error)}.") from None
    if not find_spec("wandb_workspaces"):
        log.warning("For a saved view of the final runs by group: pip install wandb-workspaces")
        return url
    try:
        return client.in_time(
            lambda: dashboards.workspace_url(store, spec.wandb, spec.name, design.metric, spec.evaluate)
        )
    except Exception as error:
        log.warning("W&B did not save the workspace: %s.", client.describe(error))
        return url


def show_in_terminal() -> int:
    return dashboards.show_in_terminal(Store())


def optuna_server(port: int) -> WSGIServer:
    """A server that is bound and has yet to serve."""
    if not find_spec("optuna_dashboard"):
        raise InputError("--optuna needs a package that is not installed: pip install optuna-dashboard")
    return dashboards.optuna_server(Store(), port)
