"""What a study does in W&B before its first run, and after its last."""

import json
import logging
from typing import TYPE_CHECKING

from ablate.store.files import digest, file_digest, write_json
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study.loading import Study
from ablate.study.wandb_spec import WandbSpec
from ablate.tracking.wandb import client
from ablate.tracking.wandb import summary as summary_run
from ablate.tracking.wandb.summary import Summary, Table

if TYPE_CHECKING:
    import pandas as pd

    from ablate.report.build import Report

log = logging.getLogger(__name__)


def check_tracking(study: Study, store: Store | None = None) -> None:
    """Raise InputError if the study is to go online and W&B has no key."""
    client.begin_command()
    if study.spec.wandb.in_effect().mode == "online":
        client.require_key(store or Store(), ", or stay offline with --set wandb.mode=offline")


def log_summary(study: Study, manifest: Manifest, report: "Report", store: Store) -> None:
    """Log the report's tables and figures as one W&B run, unless the same are logged. Never raises."""
    command = client.current_command()
    spec = client.fallback(store, command, study.spec.wandb.in_effect())
    if spec.mode == "disabled" or report.runs.empty:
        return
    if not (problem := _log_once(spec, manifest, report, store)):
        return
    if warning := client.note_failure(store, command, spec, problem):
        log.warning("%s", warning)
    if spec.mode == "online":
        _log_once(spec.model_copy(update={"mode": "offline"}), manifest, report, store)


def _log_once(spec: WandbSpec, manifest: Manifest, report: "Report", store: Store) -> str | None:
    """Gives the reason if it failed."""
    frames = {"table": report.table, "comparisons": report.comparisons, "runs": report.runs}
    try:
        summary = Summary(
            home=str(store.home),
            wandb=spec,
            study=manifest.name,
            key=manifest.key,
            notes="\n".join(report.findings),
            config={"study": manifest.name, "kind": "summary", "command": manifest.command},
            tables={name: _table(frame) for name, frame in frames.items()},
            figures={path.stem: str(path) for path in report.figures},
        )
        content = [
            summary.model_dump(exclude={"home", "figures", "config"}),
            *map(file_digest, report.figures),
        ]
        logged = client.notes(store) / f"summary-{digest(content)}.json"
        if logged.exists():
            return None
        if not (problem := summary_run.send(summary)):
            write_json(logged, {})
    except Exception as error:
        return client.describe(error)
    return problem


def _table(frame: "pd.DataFrame") -> Table:
    return Table(columns=list(frame.columns), data=json.loads(frame.to_json(orient="values")))
