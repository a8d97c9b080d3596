"""A project's runs, from W&B's API."""

import math
import re
from contextlib import suppress
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any

from ablate.errors import InputError
from ablate.store.store import Store
from ablate.tracking.wandb import client

PAGE = 200


def project_runs(source: str) -> list[dict[str, Any]]:
    """Oldest first: `ID`, `Name`, `State`, `Group`, `Job Type`, `Sweep`, `Tags`, `config` and `summary`."""
    path = source.partition(":")[2].strip("/ ")
    if not re.fullmatch("[^/]+/[^/]+", path):
        raise InputError(f"Found '{source}', but expected wandb:ENTITY/PROJECT.")
    # The client writes logs, and makes an empty folder for every run that it lists.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        wandb = client.client(store := Store(folder))
        try:
            client.require_key(store, ", or analyze the project's CSV export")
            return _listed(wandb, path)
        finally:
            if not wandb.run:  # Or a notebook's next run would be kept in that folder.
                with suppress(TimeoutError):
                    client.in_time(wandb.teardown)


def _listed(wandb: Any, path: str) -> list[dict[str, Any]]:
    found = []
    try:
        api = client.in_time(lambda: wandb.Api(timeout=math.ceil(client.patience())))
        # Lazily, each run would cost a request of its own.
        runs = (_record(run) for run in api.runs(path, per_page=PAGE, lazy=False))
        while page := client.in_time(lambda: list(islice(runs, PAGE))):
            found += page
    except Exception as error:
        raise InputError(f"W&B did not give the runs of {path}: {client.describe(error)}.") from None
    return found


def _record(run: Any) -> dict[str, Any]:
    return {
        "ID": run.id,
        "Name": run.name,
        "State": run.state,
        "Group": run.group,
        "Job Type": run.job_type,
        "Sweep": run.sweep_name,
        "Tags": ", ".join(run.tags or ()),
        "config": _stated(run.config),
        "summary": {key: value for key, value in run.summary_metrics.items() if _is_score(key, value)},
    }


def _stated(value: Any) -> Any:
    """`scheduler: None` is a choice, unlike a key that a run lacks."""
    if isinstance(value, dict):
        return {key: _stated(inner) for key, inner in value.items()}
    return "None" if value is None else value


def _is_score(key: str, value: Any) -> bool:
    """Not W&B's own notes, a histogram, an image or a table."""
    return key != "_wandb" and not (isinstance(value, dict) and "_type" in value)
