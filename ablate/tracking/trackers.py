"""The trackers that a study's runs go to, and that other runs come from."""

from contextlib import AbstractContextManager
from typing import Any

from ablate.store.store import Store
from ablate.study.design import Design
from ablate.tracking.protocol import Tracker
from ablate.tracking.wandb import client, guest
from ablate.tracking.wandb.project import project_runs
from ablate.tracking.wandb.tracker import WandbTracker


def trackers_of(design: Design) -> list[Tracker]:
    """For one command. Raises InputError if one cannot be used."""
    trackers: list[Tracker] = [WandbTracker(home=design.task.store.home, spec=design.spec.wandb.in_effect())]
    for tracker in trackers:
        tracker.check()
    return trackers


def untracked(store: Store) -> AbstractContextManager[None]:
    """For a user's code that is imported outside a run: what it starts or logs goes to no tracker."""
    return guest.muted(client.environment(store))


def tracked_runs(source: str) -> list[dict[str, Any]] | None:
    """An object for each run, if `source` names a tracker's project. It may change the environment."""
    return project_runs(source) if source.lower().startswith("wandb:") else None
