"""One variant's search on one dataset."""

import math
import re
import statistics
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any, Literal

import optuna
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ablate.engine import machine
from ablate.engine.messages import Outcome
from ablate.engine.pruning import Pruner
from ablate.errors import InputError
from ablate.search.journal import PLACE
from ablate.search.loop import Asked, AskTell
from ablate.search.sampling import Sampler
from ablate.store.files import digest
from ablate.store.manifest import Point, RunRef, Search, Trial
from ablate.store.results import GOALS, Job
from ablate.study import paths
from ablate.study.design import Design
from ablate.study.plan import Cell, Plan, Planned
from ablate.study.spec import Range

FIRST_SEED = 1000
"""Trials take seeds from here on, passing over those of the final runs."""
TRIALS_FOR_IMPORTANCES = 8
STATES: dict[TrialState, Literal["done", "pruned", "failed"]] = {
    TrialState.COMPLETE: "done",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
}
LOST = "the journal has lost an entry"
_WORKER_LOST = re.compile(r"This happened \d+ times\.$")


class Unprepared(Exception):
    """A dry plan lacks inputs that the search's name depends on."""


def dev_seeds(design: Design, variants: Sequence[str], number: int) -> list[int]:
    """The seeds of trials, and of sweeps' jobs, so that the two share runs."""
    finals = {seed for variant in variants for seed in design.seeds(variant)}
    return list(islice((seed for seed in count(FIRST_SEED) if seed not in finals), number))


class Searcher(AskTell):
    def __init__(self, plan: Plan, cell: Cell) -> None:
        assert plan.spec.search
        super().__init__(plan, plan.spec.search.trials, dataset=cell.dataset.name, variant=cell.variant)
        design = plan.design
        self.cell, self.spec, self.space = cell, plan.spec.search, design.spaces[cell.variant]
        self.title = f"{cell.dataset.name}{f' fold {cell.fold}' if cell.fold else ''} {cell.variant}"
        untuned = design.untuned[cell.variant].settings
        first = paths.flatten(untuned) | plan.task.defaults(design.untuned[cell.variant])
        self.sampler = Sampler(self.space, self.spec, self.metric.direction, first)
        self.seeds = dev_seeds(design, [cell.variant], self.spec.seeds)
        self._best_of = max if self.metric.direction == "max" else min
        self.prunes = self.spec.pruner == "median" and self.spec.seeds == 1
        self.name = f"{untuned.get('model', 'search')}-{digest(self._identity())}"

    def peek(self, storage: JournalStorage) -> None:
        """Read the stored trials, if there are any, and write nothing."""
        with suppress(KeyError):
            self.study = optuna.load_study(study_name=self.name, storage=storage)
            self._read()

    def spoiled(self, recorded: Sequence[Search]) -> tuple[int, str] | None:
        """The first stored trial that cannot stand, and why. All later ones were chosen by it.

        `recorded` are the searches that manifests hold.
        """
        records = [search.trials for search in recorded if search.name == self.name]
        for trial in self.trials:
            number, reason = trial.number, trial.user_attrs["reason"]
            runs = [run_id for run_id, _ in trial.user_attrs["runs"]]
            if PLACE not in trial.user_attrs:
                if any(other.point != trial.params for found in records for other in found[number:][:1]):
                    return number, LOST
                if machine.blames_device(reason) or _WORKER_LOST.search(reason):
                    return number, f"it failed through its device or worker ({reason.splitlines()[0]})"
            for run_id in runs:
                if why := self.plan.task.wrong(run_id):
                    return number, f"its run {run_id} is wrong, since {why}"
            # Another command may have trained a wrong run again.
            with suppress(FileNotFoundError, ValueError):
                if trial.state == TrialState.COMPLETE and not math.isclose(
                    self._value(runs), trial.values[0]
                ):
                    return number, "its score is not that of its stored runs"
        return None

    @property
    def failed(self) -> bool:
        return bool(self.ended and not self.best)

    @property
    def ended(self) -> Literal["budget", "exhausted", "time"] | None:
        if len(self.trials) >= self.sampler.size:
            return "exhausted"
        if len(self.trials) >= self.spec.trials:
            return "budget"
        seconds = sum(trial.user_attrs["seconds"] for trial in self._earlier_batches())
        return "time" if self.spec.minutes and seconds >= 60 * self.spec.minutes else None

    @property
    def remaining(self) -> int:
        trials = min(self.spec.trials, self.sampler.size) - len(self.trials) - len(self.asked)
        return 0 if self.ended else int(trials) * len(self.seeds)

    @property
    def best(self) -> FrozenTrial | None:
        """The best finished trial; of equals, the first."""
        return self._best_of(_complete(self.trials), key=lambda trial: trial.values[0], default=None)

    def ask(self) -> None:
        """The rest of the current batch."""
        if self.ended:
            return
        earlier, taken = self._earlier_batches(), [trial.params for trial in self.trials]
        curves = [[value for _, value in sorted(t.intermediate_values.items())] for t in _complete(earlier)]
        limits = self.spec.model_dump(include={"startup", "warmup"})
        judged = self.prunes and len(curves) >= self.spec.startup and all(curves)
        pruner = Pruner(direction=self.metric.direction, finished=curves, **limits) if judged else None
        for number in range(len(self.trials), min(len(earlier) + self.spec.batch, self.spec.trials)):
            if (point := self.sampler.next_point(earlier, taken)) is None:
                break
            taken.append(point)
            try:
                runs = self.plan.runs(self.cell, "trial", point, self.seeds)
            except InputError as error:
                self.asked.append(Asked(number, point, [], refusal=str(error)))
                continue
            for run in runs:
                run.ref.trial = number
            self.asked.append(Asked(number, point, runs, pruner))

    def trial_of(self, asked: Asked, outcomes: list[Outcome]) -> FrozenTrial:
        folders = [self.store.run(run.job.id) for run in asked.runs]
        reason = asked.refusal or next((end.reason for end in outcomes if end.state == "failed"), "")
        state, value = TrialState.FAIL, None
        steps: dict[int, float] = {}
        progress = [folder.result() if folder.done() else folder.progress() for folder in folders]
        seconds = sum(run.seconds for run in progress)
        if not reason:
            curve = progress[0].curve[: outcomes[0].pruned_at or None] if len(folders) == 1 else []
            steps = {epoch.epoch: epoch.dev for epoch in curve}
            if outcomes[0].state == "pruned":
                state, value = TrialState.PRUNED, self._best_of(steps.values())
            else:
                state, value = TrialState.COMPLETE, self._value([run.job.id for run in asked.runs])
                if not math.isfinite(value):
                    state, value, reason = TrialState.FAIL, None, f"Its dev {self.metric.name} is {value}."
        return optuna.trial.create_trial(
            state=state,
            value=value,
            params=asked.point,
            distributions=self.sampler.distributions,
            intermediate_values=steps,
            user_attrs={
                "runs": [[run.job.id, run.job.seed] for run in asked.runs],
                "seconds": seconds,
                "reason": reason,
            },
        )

    def finals(self) -> list[Planned]:
        best = self.best
        return self.plan.runs(self.cell, "final", best.params) if self.ended and best else []

    def refs(self) -> list[RunRef]:
        cell = self.cell
        shared: dict[str, Any] = {"dataset": cell.dataset.name, "fold": cell.fold, "variant": cell.variant}
        return [
            RunRef(
                id=run_id,
                kind="trial",
                seed=seed,
                point=trial.params,
                pruned=trial.state == TrialState.PRUNED,
                trial=trial.number,
                **shared,
            )
            for trial in self.trials
            for run_id, seed in trial.user_attrs["runs"]
        ] + [run.ref for asked in self.asked for run in asked.runs]

    def record(self) -> Search:
        best = self.best
        return Search(
            name=self.name,
            dataset=self.cell.dataset.name,
            fold=self.cell.fold,
            variant=self.cell.variant,
            sampler=self.spec.sampler,
            pruner="median" if self.prunes else "none",
            budget=self.spec.trials,
            seeds=self.seeds,
            space=self._plain_space(),
            trials=[
                Trial(
                    number=trial.number,
                    point=trial.params,
                    state=STATES[trial.state],
                    value=trial.value,
                    reason=trial.user_attrs["reason"],
                )
                for trial in self.trials
            ],
            best=best.number if best else None,
            ended=self.ended,
            components=self.plan.design.components(self.cell.variant, best.params)
            if best and self.ended
            else None,
            importances=self._importances() if self.ended else {},
        )

    def _earlier_batches(self) -> list[FrozenTrial]:
        return self.trials[: len(self.trials) - len(self.trials) % self.spec.batch]

    def _plain_space(self) -> dict[str, Any]:
        return {
            path: values.model_dump(exclude_defaults=True) if isinstance(values, Range) else values
            for path, values in self.space.items()
        }

    def _job(self, point: Point) -> Job:
        if not (runs := self.plan.runs(self.cell, "trial", point, self.seeds)):
            raise Unprepared
        return runs[0].job

    def _identity(self) -> list[Any]:
        job = self._job({})
        # A choice may name a file, whose content must count.
        inputs = [
            self._job({path: value}).inputs
            for path, values in sorted(self.space.items())
            for value in (values if isinstance(values, list) else [])
            if isinstance(value, str)
        ]
        return [
            job.model_dump(include={"task", "family", "version", "inputs", "threads"}),
            {path: value for path, value in job.changed.items() if path not in self.space},
            [inputs, self._plain_space(), self.seeds, self.metric.direction],
            self.spec.model_dump(exclude={"trials", "minutes", "space"}, exclude_defaults=True),
        ]

    def _value(self, runs: list[str]) -> float:
        scores = [self.store.run(run_id).result().dev for run_id in runs]
        return statistics.fmean(dev.values[self.metric.name] for dev in scores if dev)

    def _importances(self) -> dict[str, float]:
        complete = _complete(self.trials)
        if (
            len(complete) < TRIALS_FOR_IMPORTANCES
            or len(self.space) < 2
            or len({t.value for t in complete}) < 2
        ):
            return {}
        study = optuna.create_study(direction=GOALS[self.metric.direction])
        study.add_trials(complete)
        with warnings.catch_warnings(action="ignore"):
            # The default tenth of a few trials would be a single one.
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(
                target_quantile=max(0.1, 3 / len(complete))
            )
            found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return {path: float(share) for path, share in found.items()}


def _complete(trials: list[FrozenTrial]) -> list[FrozenTrial]:
    return [trial for trial in trials if trial.state == TrialState.COMPLETE]
