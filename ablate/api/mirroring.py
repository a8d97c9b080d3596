"""What a study does in W&B before its first run, and after its last."""

import json
import logging
from typing import TYPE_CHECKING

from ablate.engine import summary_run, wandb_client
from ablate.engine.summary_run import Summary, Table
from ablate.study.files import digest, file_digest, write_json
from ablate.study.loading import Study
from ablate.study.manifest import Manifest
from ablate.study.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from ablate.report.build import Report

log = logging.getLogger(__name__)


def check_tracking(study: Study, store: Store | None = None) -> None:
    """Raise InputError if the study is to go online and W&B has no key."""
    if study.spec.wandb.in_effect().mode == "online":
        wandb_client.require_key(store or Store(), ", or stay offline with --set wandb.mode=offline")


def log_summary(study: Study, manifest: Manifest, report: "Report", store: Store) -> None:
    """Log the report's tables and figures as one W&B run, unless the same are logged. Never raises."""
    try:
        problem = _log_once(study, manifest, report, store)
    except Exception as error:
        problem = wandb_client.describe(error)
    if problem:
        log.warning("W&B did not take the summary run: %s. The report is whole.", problem)


def _log_once(study: Study, manifest: Manifest, report: "Report", store: Store) -> str | None:
    spec = study.spec.wandb.in_effect()
    if spec.mode == "disabled" or report.runs.empty:
        return None
    frames = {"table": report.table, "comparisons": report.comparisons, "runs": report.runs}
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
    content = summary.model_dump(exclude={"home", "figures", "config"})
    logged = (
        wandb_client.notes(store) / f"summary-{digest([content, [*map(file_digest, report.figures)]])}.json"
    )
    if logged.exists():
        return None
    if not (problem := summary_run.send(summary)):
        write_json(logged, {})
    return problem


def _table(frame: "pd.DataFrame") -> Table:
    return Table(columns=list(frame.columns), data=json.loads(frame.to_json(orient="values")))
