"""Optuna's median pruner over a frozen copy of earlier trials, so that timing changes no decision."""

import math
import statistics
from typing import Literal

from pydantic import BaseModel

from ablate.store.results import GOALS, Epoch
from ablate.study.file.search_spec import FIRST_WARMUP


def fair_warmup(finished: list[dict[int, float]]) -> int:
    """`warmup: auto`: half of the finished trials' median length. benchmarks/warmup.py compares others."""
    return max(FIRST_WARMUP, math.ceil(statistics.median(map(max, finished)) / 2))


class Pruned(Exception):
    def __init__(self, epoch: int) -> None:
        self.epoch = epoch


class Pruner(BaseModel):
    direction: Literal["max", "min"]
    startup: int
    warmup: int
    finished: list[dict[int, float]]
    """The dev curves of the trials that finished in earlier batches, by epoch."""

    def check(self, curve: list[Epoch], start: int = 1) -> None:
        """Raise Pruned at the first epoch, from `start` on, after which this curve is stopped."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            direction=GOALS[self.direction],
            pruner=optuna.pruners.MedianPruner(n_startup_trials=self.startup, n_warmup_steps=self.warmup),
        )
        for steps in self.finished:
            study.add_trial(optuna.trial.create_trial(value=steps[max(steps)], intermediate_values=steps))
        trial = study.ask()
        for epoch in curve:
            trial.report(epoch.dev, epoch.epoch)
            if epoch.epoch >= start and trial.should_prune():
                raise Pruned(epoch.epoch)
