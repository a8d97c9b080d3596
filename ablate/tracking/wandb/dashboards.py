"""Look at a study's runs on W&B's site, or in its viewer for the terminal."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

from ablate.api.designs import design_of
from ablate.api.running import keeping_environment
from ablate.errors import InputError, RunError
from ablate.store.files import digest, read_json, write_json
from ablate.store.store import Store
from ablate.study.design import Design
from ablate.study.loading import Study
from ablate.study.wandb_spec import WandbSpec
from ablate.tracking.wandb import client

log = logging.getLogger(__name__)


@keeping_environment()
def wandb_url(study: Study) -> str:
    """The study's workspace on W&B's site, saved if it is new; failing that, its project's page."""
    design = design_of(study)
    store = design.task.store
    client.require_key(store, ", or look at the local runs with --set wandb.mode=offline")
    try:
        url = client.in_time(lambda: _project_url(store, study.spec.wandb))
    except Exception as error:
        raise RunError(f"W&B failed: {client.describe(error)}.") from None
    if not find_spec("wandb_workspaces"):
        log.warning("For a saved view of the final runs by group: pip install wandb-workspaces")
        return url
    try:
        return client.in_time(lambda: _workspace_url(design, url))
    except Exception as error:
        log.warning("W&B did not save the workspace: %s.", client.describe(error))
        return url


def _project_url(store: Store, spec: WandbSpec) -> str:
    wandb = client.client(store)
    return f"{wandb.Settings(base_url=wandb.Api().settings['base_url']).app_url}/{quote(_path(wandb, spec))}"


def _workspace_url(design: Design, project_url: str) -> str:
    """A saved view of the study's final runs by group. One saved before is kept, with the user's changes."""
    store, study, metric, split = design.task.store, design.spec.name, design.metric, design.spec.evaluate
    wandb = client.client(store)
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as ws

    saved = client.notes(store) / f"workspace-{digest([project_url, study, split])}.json"
    with suppress(FileNotFoundError, ValueError):  # The second, if the view has been deleted.
        ws.Workspace.from_url(url := read_json(saved)["url"])
        return str(url)
    entity, project = _path(wandb, design.spec.wandb).split("/")
    curves = [
        panels.LinePlot(title=name, x="epoch", y=[name], groupby_aggfunc="mean", groupby_rangefunc="stddev")
        for name in (f"dev_{metric.name}", "train_loss")
    ]
    score = f"{split}_{metric.name}"
    bars = panels.BarPlot(title=score, metrics=[score], groupby_aggfunc="mean", groupby_rangefunc="stddev")
    workspace = ws.Workspace(
        entity=entity,
        project=project,
        name=f"{study.encode('ascii', 'replace').decode()}: final runs",  # W&B refuses emoji here.
        sections=[ws.Section(name="Mean and SD over seeds", panels=[bars, *curves], is_open=True)],
        settings=ws.WorkspaceSettings(x_axis="epoch", max_runs=50),
        runset_settings=ws.RunsetSettings(
            # An interrupted attempt has no outcome, and would count its seed twice.
            filters=ws.And(
                ws.Metric("JobType") == "final",
                ws.Config("study") == study,
                ws.Summary("outcome") == "done",
            ),
            groupby=[ws.Metric("Group")],
        ),
    ).save()
    write_json(saved, {"url": workspace.url})
    return str(workspace.url)


def show_in_terminal(store: Store) -> int:
    """`wandb leet` on the store's runs. Gives its exit code."""
    folder = store.home / "wandb"
    if not any(folder.glob("*run-*")):
        raise InputError(f"{folder} has no W&B runs yet. Run the study first.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(f"`wandb leet` needs a terminal. For the runs as JSON: wandb leet runs {folder}")
    # It saves its layout in the folder of settings, which lies under the user's home.
    own = client.environment(store) | {"WANDB_MODE": "offline"}
    own.setdefault("WANDB_CONFIG_DIR", str(client.notes(store)))
    return subprocess.call([sys.executable, "-P", "-m", "wandb", "leet", os.fspath(folder)], env=own)


def _path(wandb: Any, spec: WandbSpec) -> str:
    api = wandb.Api()
    if not (entity := spec.entity or api.settings["entity"] or api.default_entity):
        raise InputError("the key belongs to no entity. Set wandb.entity")
    return f"{entity}/{spec.project}"
