"""A study's summary run. It is logged by a process of its own, which can be ended if W&B hangs."""

import json
import os
import subprocess
import sys
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from ablate.store.files import digest, file_digest, write_json
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study.file.wandb_spec import WandbSpec
from ablate.tracking.wandb import client

if TYPE_CHECKING:
    from ablate.report.build import Report

START_SECONDS = 30
"""For Python to start and import W&B on a busy machine."""


class Summary(BaseModel):
    home: str
    wandb: WandbSpec
    study: str
    key: str
    notes: str
    config: dict[str, Any]
    tables: dict[str, dict[str, list[Any]]]
    """Each with its `columns` and `data`."""
    figures: dict[str, str]
    """The PNG files, by name."""


def log_summary(store: Store, spec: WandbSpec, manifest: Manifest, report: "Report") -> str | None:
    """Log the report's tables and figures as one run, unless the same are logged. Gives why that failed."""
    frames = {"table": report.table, "comparisons": report.comparisons, "runs": report.runs}
    optional = {"pooled": report.pooled, "effects": report.effects, "metrics": report.metrics}
    frames |= {name: frame for name, frame in optional.items() if len(frame)}
    try:
        summary = Summary(
            home=str(store.home),
            wandb=spec,
            study=manifest.name,
            key=manifest.key,
            notes="\n".join(report.findings),
            config={"study": manifest.name, "kind": "summary", "command": manifest.command},
            tables={
                name: {"columns": list(frame.columns), "data": json.loads(frame.to_json(orient="values"))}
                for name, frame in frames.items()
            },
            figures={path.stem: str(path) for path in report.figures},
        )
        content = summary.model_dump(exclude={"home", "figures", "config"})
        logged = client.notes(store) / f"summary-{digest([content, *map(file_digest, report.figures)])}.json"
        if not logged.exists():
            subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=summary.model_dump_json().encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                timeout=START_SECONDS + 2 * client.patience(),
                check=True,
            )
            write_json(logged, {})
    except subprocess.TimeoutExpired:
        return "it did not answer"
    except subprocess.CalledProcessError as error:
        return error.stdout.decode(errors="replace") or "its process ended"
    except Exception as error:
        return client.describe(error)
    return None


def _log(summary: Summary) -> None:
    store = Store(summary.home)
    wandb = client.client(store)
    run = client.start_run(
        store,
        summary.wandb,
        summary.key,
        name=f"{summary.study} summary",
        group=f"{summary.study}-summary-{summary.key[:6]}-{client.store_tag(store)}",
        job_type="summary",
        notes=summary.notes,
        config=summary.config,
    )
    tables = {name: wandb.Table(**table, allow_mixed_types=True) for name, table in summary.tables.items()}
    run.log(tables | {f"figures/{name}": wandb.Image(path) for name, path in summary.figures.items()})
    client.finish_run(run)


def _main() -> None:
    # W&B's service would inherit the pipe, and keep the driver waiting for its end.
    reasons = os.dup(1)
    os.dup2(2, 1)
    try:
        _log(Summary.model_validate_json(sys.stdin.buffer.read()))
    except Exception as error:
        os.write(reasons, client.describe(error).encode())
        os._exit(1)  # W&B's exit handler would wait for the server once more.


if __name__ == "__main__":
    _main()
