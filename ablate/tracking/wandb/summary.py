"""A study's summary run. It is logged by a process of its own, which can be ended if W&B hangs."""

import os
import subprocess
import sys
from typing import Any

from pydantic import BaseModel

from ablate.store.store import Store
from ablate.study.wandb_spec import WandbSpec
from ablate.tracking.wandb import client

START_SECONDS = 30
"""For Python to start and import W&B on a busy machine."""


class Table(BaseModel):
    columns: list[str]
    data: list[list[Any]]


class Summary(BaseModel):
    home: str
    wandb: WandbSpec
    study: str
    key: str
    notes: str
    config: dict[str, Any]
    tables: dict[str, Table]
    figures: dict[str, str]
    """The PNG files, by name."""


def send(summary: Summary) -> str | None:
    """Log the run. Gives the reason if that failed."""
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=summary.model_dump_json().encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": path},
            timeout=START_SECONDS + 2 * client.patience(),
        )
    except subprocess.TimeoutExpired:
        return "it did not answer"
    return (ended.stdout.decode(errors="replace") or "its process ended") if ended.returncode else None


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
    tables = {
        name: wandb.Table(**table.model_dump(), allow_mixed_types=True)
        for name, table in summary.tables.items()
    }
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
