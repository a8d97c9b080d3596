"""The three dashboards: W&B's site, W&B's terminal viewer, and optuna-dashboard."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from socketserver import ThreadingMixIn
from typing import Any
from urllib.parse import quote
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from ablate.errors import InputError
from ablate.store.files import digest, read_json, write_json
from ablate.store.results import Metric
from ablate.store.store import Store
from ablate.study.wandb_spec import WandbSpec
from ablate.tracking.wandb import client


def project_url(store: Store, spec: WandbSpec) -> str:
    wandb = client.client(store)
    return f"{wandb.Settings(base_url=wandb.Api().settings['base_url']).app_url}/{quote(_path(wandb, spec))}"


def workspace_url(store: Store, spec: WandbSpec, study: str, metric: Metric, split: str) -> str:
    """A saved view of the study's final runs by group. One saved before is kept, with the user's changes."""
    wandb = client.client(store)
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as ws

    saved = client.notes(store) / f"workspace-{digest([project_url(store, spec), study, split])}.json"
    with suppress(FileNotFoundError, ValueError):  # The second, if the view has been deleted.
        ws.Workspace.from_url(url := read_json(saved)["url"])
        return str(url)
    entity, project = _path(wandb, spec).split("/")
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


def optuna_server(store: Store, port: int) -> WSGIServer:
    """On loopback, and read-only: its buttons could else delete a study, or end a trial, under a search."""
    from optuna_dashboard import wsgi

    from ablate.search.journal import journal_path, open_storage

    if not journal_path(store).exists():
        raise InputError(f"{store.home} has no searches yet. Start one with `ablate search STUDY`.")
    app = wsgi(open_storage(store))

    def read_only(request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        if request["REQUEST_METHOD"] in ("GET", "HEAD"):
            return app(request, respond)
        respond("403 Forbidden", [("Content-Type", "application/json")])
        return [json.dumps({"reason": "ablate shows its searches read-only."}).encode()]

    try:
        return make_server("127.0.0.1", port, read_only, _Server, _Quiet)
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}. Choose another, or 0 for any free one.") from None


def _path(wandb: Any, spec: WandbSpec) -> str:
    api = wandb.Api()
    if not (entity := spec.entity or api.settings["entity"] or api.default_entity):
        raise InputError("the key belongs to no entity. Set wandb.entity")
    return f"{entity}/{spec.project}"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: Any, **__: Any) -> None:
        pass
