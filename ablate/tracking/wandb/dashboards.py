"""Look at a study's runs on W&B's site, or in its viewer for the terminal."""

import json
import logging
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

from ablate.api.designs import design_of
from ablate.api.running import keeping_environment
from ablate.api.stored.choosing import choose
from ablate.errors import InputError, RunError
from ablate.store.files import digest, read_json, write_bytes, write_json
from ablate.store.store import Store
from ablate.study.design import Design
from ablate.study.file.loading import Study
from ablate.study.file.wandb_spec import WandbSpec
from ablate.tracking.wandb import client
from ablate.tracking.wandb.view import View

log = logging.getLogger(__name__)

REFRESH_SECONDS = 10
_LAYOUT = {
    "workspace_layout": {"left_sidebar": 0.28},
    "workspace_overview_visible": False,
    "workspace_metrics_grid": {"rows": 3, "cols": 4},
}
"""Room for the runs' names and for a tagger's curves. The user may change it in the viewer."""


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
    """A saved view of the study's final runs by group. One saved before keeps all but its filters."""
    store, study, metric, split = design.task.store, design.spec.name, design.metric, design.spec.evaluate
    wandb = client.client(store)
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as ws

    chosen = choose(design)
    finals = sorted({ref.id for ref in chosen.manifest.uses if ref.kind == "final"}) if chosen else []
    # By id, since a run that two studies share bears the name of only one.
    ours = [ws.Config("run_id").isin(finals)]
    ours = ours if finals else [ws.Metric("JobType") == "final", ws.Config("study") == study]
    filters = ws.And(*ours, ws.Summary("outcome") == "done")
    saved = client.notes(store) / f"workspace-{digest([project_url, study, split])}.json"
    with suppress(FileNotFoundError, ValueError):  # The second, if the view has been deleted.
        known = read_json(saved)
        workspace = ws.Workspace.from_url(known["url"])
        if known.get("runs") != finals:
            workspace.runset_settings.filters = filters
            workspace.save()
            write_json(saved, known | {"runs": finals})
        return str(known["url"])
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
        sections=[ws.Section(name="Mean and SD over seeds", panels=[*curves, bars], is_open=True)],
        settings=ws.WorkspaceSettings(x_axis="epoch", max_runs=50),
        runset_settings=ws.RunsetSettings(filters=filters, groupby=[ws.Metric("Group")]),
    ).save()
    write_json(saved, {"url": workspace.url, "runs": finals})
    return str(workspace.url)


@keeping_environment()
def show_in_terminal(study: Study) -> int:
    """`wandb leet` on the study's runs. Gives its exit code."""
    design = design_of(study)
    store = design.task.store
    view = View(store, chosen.manifest) if (chosen := choose(design)) else None
    if view:
        view.build()
    if not (view and view.entries):
        raise InputError(f"{store.home} has no runs of '{design.spec.name}' yet. Run the study first.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        listing = shlex.join(["wandb", "leet", "runs", str(view.path)])
        raise InputError(f"`wandb leet` needs a terminal. For the runs as JSON: {listing}")
    # It saves its layout in the folder of settings, which lies under the user's home.
    own = client.environment(store) | {"WANDB_MODE": "offline"}
    own.setdefault("WANDB_CONFIG_DIR", str(client.notes(store)))
    if not (layout := client.notes(store) / "wandb-leet.json").exists():
        write_bytes(layout, json.dumps(_LAYOUT).encode())
    with subprocess.Popen([sys.executable, "-P", "-m", "wandb", "leet", str(view.path)], env=own) as viewer:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return viewer.wait(REFRESH_SECONDS)
            # A search adds to the manifest as it goes.
            manifests = store.manifests(view.manifest.name, view.manifest.key)
            view.manifest = next((m for m in manifests if m.inputs == view.manifest.inputs), view.manifest)
            view.add_new()


def _path(wandb: Any, spec: WandbSpec) -> str:
    api = wandb.Api()
    if not (entity := spec.entity or api.settings["entity"] or api.default_entity):
        raise InputError("the key belongs to no entity. Set wandb.entity")
    return f"{entity}/{spec.project}"
