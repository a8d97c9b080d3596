"""The trackers that a study's runs go to."""

from ablate.study.design import Design
from ablate.tracking.protocol import Tracker
from ablate.tracking.wandb.tracker import WandbTracker


def trackers_of(design: Design) -> list[Tracker]:
    """For one command. Raises InputError if one cannot be used."""
    trackers: list[Tracker] = [WandbTracker(home=design.task.store.home, spec=design.spec.wandb.in_effect())]
    for tracker in trackers:
        tracker.check()
    return trackers
