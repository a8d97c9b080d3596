"""Run a W&B sweep file with no server. Optuna draws the points, and keeps each job as a trial."""

import logging
import math
from typing import Any

from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablate.engine.messages import Outcome, title
from ablate.engine.runner import Runner
from ablate.errors import InputError
from ablate.search.journal import sweep_name
from ablate.search.loop import Asked, AskTell, drive, locked
from ablate.search.sampling import draws
from ablate.store.files import digest
from ablate.store.manifest import Manifest, RunRef
from ablate.study.plan import MAX_RUNS, Plan
from ablate.tracking.wandb.sweeps.file import SweepFile
from ablate.tracking.wandb.sweeps.jobs import plan_job

log = logging.getLogger(__name__)

BATCH = 2
"""How many jobs start at once where scores decide what follows. The worker count then changes nothing."""
LONG_BATCH = 100
STARTUP = 5
"""How many points `bayes` draws at random before it learns."""


def budget(sweep: SweepFile, count: int | None) -> int:
    """How many jobs the sweep has in all."""
    limits = [limit for limit in (count, sweep.config.run_cap) if limit]
    if sweep.config.method == "grid":
        limits.append(math.prod(len(parameter.grid or []) for parameter in sweep.parameters.values()))
    if not limits:
        raise sweep.fault(("run_cap",), "this sweep would never end. Add `run_cap`, or pass --count.")
    if min(limits) > MAX_RUNS:
        raise sweep.fault(("run_cap",), f"the sweep has over {MAX_RUNS:,} jobs. Set a lower `run_cap`.")
    return min(limits)


class LocalSweep(AskTell):
    """It asks again for the jobs that ran before, which cost no training unless they had failed."""

    def __init__(self, sweep: SweepFile, plan: Plan, manifest: Manifest, jobs: int) -> None:
        self.title = f"{sweep.name}-{digest([sweep.config.method, sweep.config.parameters])[:6]}"
        """In the report. An edited space is another sweep."""
        super().__init__(plan, jobs, sweep=self.title)
        self.name = sweep_name(self.title, manifest)
        self.manifest, self.method = manifest, sweep.config.method
        self.target = sweep.config.metric.target if sweep.config.metric else None
        self.parameters = dict(sorted(sweep.parameters.items()))
        self.distributions = {found.label: found.distribution for found in self.parameters.values()}
        self.next_job = 0
        self.best: tuple[float, str] | None = None
        self.failures: list[str] = []

    def run(self, runner: Runner, device: str) -> None:
        with locked(self.store, [self]) as storage:
            self.open(storage)
            drive([self], runner, device)
        if self.best:
            log.info("Best of %s: %s, dev %s %.4g.", self.title, self.best[1], self.metric.name, self.best[0])

    @property
    def remaining(self) -> int:
        return self.budget - self.next_job

    def ask(self) -> None:
        if self.target is not None and self.best and not self.metric.improves(self.target, self.best[0]):
            log.info("The target of %g is reached.", self.target)
            self.next_job = self.budget
        size = BATCH if self.method == "bayes" or self.target is not None else LONG_BATCH
        start, self.next_job = self.next_job, min(self.next_job + size, self.budget)
        for number in range(start, self.next_job):
            params = self.trials[number].params if number < len(self.trials) else self._draw(number, start)
            values = {path: self._value(path, params) for path in self.parameters}
            try:
                runs = [plan_job(self.plan, self.title, values)]
            except InputError as error:
                runs = []
                self.failures.append(f"{' '.join(f'{k}={v}' for k, v in values.items())}: {error}")
            else:
                self.store.add_sweep_ref(self.manifest, runs[0].ref)
            self.asked.append(Asked(number, params, runs))

    def trial_of(self, asked: Asked, outcomes: list[Outcome]) -> FrozenTrial:
        ended = asked.runs and self._scored(asked.runs[0].ref, outcomes[0])
        fields = ended or {"state": TrialState.FAIL}
        trial = create_trial(params=asked.point, distributions=self.distributions, **fields)
        if asked.number < len(self.trials) and trial.value != self.trials[asked.number].value:
            log.warning(
                "Job %d now has a different result, so the sweep is repeated from that job.", asked.number
            )
            self.forget(asked.number)
        return trial

    def _draw(self, number: int, known: int) -> dict[str, Any]:
        """From the job's number and the first `known` trials alone, so that a killed sweep draws it again."""
        if self.method != "grid":
            method, earlier = "tpe" if self.method == "bayes" else "random", self.trials[:known]
            return next(draws(self.distributions, method, number, STARTUP, self.directions, earlier))
        drawn = {}
        for parameter in reversed(self.parameters.values()):
            assert parameter.grid
            number, index = divmod(number, len(parameter.grid))
            drawn[parameter.label] = parameter.grid[index]
        return drawn

    def _scored(self, ref: RunRef, outcome: Outcome) -> dict[str, Any] | None:
        """What a job's trial records, unless it failed."""
        result = self.store.run(ref.id).result() if outcome.state == "done" else None
        if not (result and result.dev and math.isfinite(value := result.dev.values[self.metric.name])):
            self.failures.append(
                f"{title(ref)}: {'it has no finite dev score.' if result else outcome.reason}"
            )
            return None
        if not self.best or self.metric.improves(value, self.best[0]):
            self.best = value, title(ref)
        return {
            "value": value,
            "intermediate_values": {epoch.epoch: epoch.dev for epoch in result.curve},
            "user_attrs": {"run": ref.id, "settings": ref.point},
        }

    def _value(self, path: str, params: dict[str, Any]) -> Any:
        parameter = self.parameters[path]
        drawn = params[parameter.label]
        on_step = self.method == "grid" and isinstance(parameter.distribution, FloatDistribution)
        return (int(drawn) if drawn == int(drawn) else drawn) if on_step else parameter.value(drawn)
