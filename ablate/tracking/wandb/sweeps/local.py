"""Run a W&B sweep file with no server. Optuna draws the points, and keeps each job as a trial."""

import logging
import math
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.distributions import FloatDistribution
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ablate.engine.messages import RunRequest, request_for
from ablate.engine.runner import Runner
from ablate.errors import InputError
from ablate.search.journal import add_trial, keep_first, open_storage, open_study
from ablate.store.files import digest
from ablate.store.manifest import Manifest
from ablate.store.results import GOALS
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


class LocalSweep:
    def __init__(self, sweep: SweepFile, plan: Plan, manifest: Manifest, device: str) -> None:
        self.sweep, self.plan, self.manifest, self.device = sweep, plan, manifest, device
        self.store, self.metric = plan.task.store, plan.design.metric
        self.parameters = dict(sorted(sweep.parameters.items()))
        self.distributions = {found.label: found.distribution for found in self.parameters.values()}
        space = digest([sweep.config.method, sweep.config.parameters])
        self.name = f"{sweep.name}-{space[:6]}"
        """In the report. An edited space is another sweep."""
        self.study_name = f"sweep-{digest([self.name, manifest.key, manifest.inputs])}"
        self.best: tuple[float, RunRequest] | None = None
        self.failures: list[str] = []

    def run(self, runner: Runner, jobs: int) -> None:
        """Jobs that ran before are met again, and cost no training."""
        storage = open_storage(self.store)
        lock = FileLock(self.store.optuna / f"{self.study_name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Another command is running the sweep %s. Waiting for it.", self.name)
            lock.acquire()
        try:
            self._run(storage, runner, jobs)
        finally:
            lock.release()

    def _run(self, storage: JournalStorage, runner: Runner, jobs: int) -> None:
        study = open_study(self.store, self.study_name, self.metric.direction, storage)
        config, trials = self.sweep.config, study.get_trials()
        if not trials:
            study.set_user_attr("sweep", self.name)
        target = config.metric.target if config.metric else None
        size = BATCH if config.method == "bayes" or target is not None else LONG_BATCH
        for start in range(0, jobs, size):
            numbers = range(start, min(start + size, jobs))
            drawn = [trials[n].params if n < len(trials) else self._draw(n, trials[:start]) for n in numbers]
            runner.display.later = jobs - numbers.stop
            for number, trial in zip(numbers, self._trials(runner, drawn), strict=True):
                if number < len(trials) and trial.value != trials[number].value:
                    log.warning("Job %d now has another result, so the sweep is made again from it.", number)
                    study, trials = keep_first(study, number, storage), trials[:number]
                if number == len(trials):
                    add_trial(study, number, trial)
                    trials.append(trial)
            if target is not None and self.best and not self.metric.improves(target, self.best[0]):
                log.info("The target of %g is reached.", target)
                break
        runner.display.later = 0

    def _draw(self, number: int, earlier: list[FrozenTrial]) -> dict[str, Any]:
        """From the job's number and the earlier batches alone, so that a killed sweep draws it again."""
        if self.sweep.config.method == "grid":
            drawn = {}
            for parameter in reversed(self.parameters.values()):
                assert parameter.grid
                number, index = divmod(number, len(parameter.grid))
                drawn[parameter.label] = parameter.grid[index]
            return drawn
        if self.sweep.config.method == "random":
            return (
                optuna.create_study(sampler=optuna.samplers.RandomSampler(number))
                .ask(self.distributions)
                .params
            )
        sampler = optuna.samplers.TPESampler(seed=number, n_startup_trials=STARTUP)
        study = optuna.create_study(direction=GOALS[self.metric.direction], sampler=sampler)
        study.add_trials(earlier)
        return study.ask(self.distributions).params

    def _trials(self, runner: Runner, drawn: list[dict[str, Any]]) -> list[FrozenTrial]:
        requests: dict[int, RunRequest] = {}
        for index, params in enumerate(drawn):
            values = {path: self._value(path, params) for path in self.parameters}
            try:
                run = plan_job(self.plan, self.name, values)
            except InputError as error:
                self.failures.append(f"{' '.join(f'{k}={v}' for k, v in values.items())}: {error}")
            else:
                self.store.add_sweep_ref(self.manifest, run.ref)
                requests[index] = request_for(run, self.plan.design, self.device)
        ended: dict[int, dict[str, Any]] = {}
        for (index, request), outcome in zip(
            requests.items(), runner.run(list(requests.values())), strict=True
        ):
            if outcome.state != "done":
                self.failures.append(f"{request.title}: {outcome.reason}")
                continue
            result = self.store.run(request.job.id).result()
            if not result.dev or not math.isfinite(value := result.dev.values[self.metric.name]):
                self.failures.append(f"{request.title}: it has no finite dev score.")
                continue
            if not self.best or self.metric.improves(value, self.best[0]):
                self.best = (value, request)
            ended[index] = {
                "value": value,
                "intermediate_values": {epoch.epoch: epoch.dev for epoch in result.curve},
                "user_attrs": {"run": request.job.id, "settings": request.ref.point},
            }
        return [
            optuna.trial.create_trial(
                params=params,
                distributions=self.distributions,
                **ended.get(index, {"state": TrialState.FAIL}),
            )
            for index, params in enumerate(drawn)
        ]

    def _value(self, path: str, params: dict[str, Any]) -> Any:
        parameter = self.parameters[path]
        drawn = params[parameter.label]
        on_step = self.sweep.config.method == "grid" and isinstance(parameter.distribution, FloatDistribution)
        return (int(drawn) if drawn == int(drawn) else drawn) if on_step else parameter.value(drawn)
