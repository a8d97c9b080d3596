"""One variant's search on one dataset."""

import math
import re
import statistics
import warnings
from collections.abc import Container, Sequence
from contextlib import suppress
from copy import copy
from itertools import count, islice
from typing import Any, Literal

import optuna
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ablate.engine import machine
from ablate.engine.messages import Outcome
from ablate.engine.pruning import Pruner, fair_warmup
from ablate.errors import InputError
from ablate.search.journal import PLACE
from ablate.search.loop import Asked, AskTell
from ablate.search.objectives import measure
from ablate.search.sampling import Sampler
from ablate.store.files import digest
from ablate.store.manifest import Point, RunRef, Search, Trial
from ablate.store.results import GOALS, Job
from ablate.study import paths
from ablate.study.design import Design
from ablate.study.file.search_spec import FIRST_WARMUP, TIME, Range
from ablate.study.plan import Cell, Plan, Planned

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
    def __init__(self, plan: Plan, cell: Cell, older: Container[str] = ()) -> None:
        """`older` has the names of the stored searches that began before `warmup: auto` was the default."""
        assert plan.spec.search
        super().__init__(plan, plan.spec.search.trials, dataset=cell.dataset.name, variant=cell.variant)
        design = plan.design
        self.cell, self.spec, self.space = cell, plan.spec.search, design.spaces[cell.variant]
        self.title = f"{cell.dataset.name}{f' fold {cell.fold}' if cell.fold else ''} {cell.variant}"
        untuned = design.untuned[cell.variant].settings
        first = paths.flatten(untuned) | plan.task.defaults(design.untuned[cell.variant])
        self.conditions, self.objectives = design.conditions[cell.variant], design.objectives
        goals = self.objectives or {self.metric.name: self.metric.direction}
        self.directions = list(goals.values())
        self.steering = [index for index, name in enumerate(goals) if name != TIME]
        """Which of a trial's values choose points and the winner. Time would let the machine choose."""
        ways = [self.directions[index] for index in self.steering]
        self.sampler = Sampler(self.space, self.conditions, self.spec, ways, first)
        self.seeds = dev_seeds(design, [cell.variant], self.spec.seeds)
        self._best_of = max if self.metric.direction == "max" else min
        self.prunes = self.spec.pruner == "median" and self.spec.seeds == 1 and not self.objectives
        model, self.warmup = untuned.get("model", "search"), self.spec.warmup
        if "warmup" not in self.spec.model_fields_set:
            self.warmup = (
                FIRST_WARMUP if f"{model}-{digest(self._identity(FIRST_WARMUP))}" in older else "auto"
            )
        self.name = f"{model}-{digest(self._identity(self.warmup))}"
        if self.name not in older:
            self.labels["warmup"] = str(self.warmup)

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
                    return number, f"its device or worker failed ({reason.splitlines()[0]})"
            for run_id in runs:
                if why := self.plan.task.wrong(run_id):
                    return number, f"its run {run_id} is wrong, since {why}"
            # Another command may have trained a wrong run again.
            with suppress(FileNotFoundError, ValueError):
                if trial.state == TrialState.COMPLETE and not math.isclose(self._value(runs), _score(trial)):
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
        """The finished trial that is best on the first objective, then on the next; of equals, the first."""
        signs = {index: -1 if self.directions[index] == "max" else 1 for index in self.steering}
        return min(
            _complete(self.trials),
            key=lambda trial: [sign * trial.values[index] for index, sign in signs.items()],
            default=None,
        )

    def ask(self) -> None:
        """The rest of the current batch."""
        if self.ended:
            return
        earlier, taken = self._earlier_batches(), [trial.params for trial in self.trials]
        curves = [trial.intermediate_values for trial in _complete(earlier)]
        pruner = None
        if self.prunes and len(curves) >= self.spec.startup and all(curves):
            warmup = fair_warmup(curves) if self.warmup == "auto" else self.warmup
            pruner = Pruner(
                direction=self.metric.direction, finished=curves, startup=self.spec.startup, warmup=warmup
            )
        known = [_judged_by(trial, self.steering) for trial in earlier]
        for number in range(len(self.trials), min(len(earlier) + self.spec.batch, self.spec.trials)):
            if (point := self.sampler.next_point(known, taken)) is None:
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
        values: dict[str, float] = {}
        progress = [folder.result() if folder.done() else folder.progress() for folder in folders]
        seconds = sum(run.seconds for run in progress)
        if not reason:
            curve, last = progress[0].curve if len(folders) == 1 else [], outcomes[0].pruned_at or math.inf
            steps = {epoch.epoch: epoch.dev for epoch in curve if epoch.epoch <= last}
            if outcomes[0].state == "pruned":
                state, value = TrialState.PRUNED, self._best_of(steps.values())
            else:
                state, value = TrialState.COMPLETE, self._value([run.job.id for run in asked.runs])
                values = {name: measure(name, [run.result() for run in folders]) for name in self.objectives}
                for name, found in ({self.metric.name: value} | values).items():
                    if not math.isfinite(found):
                        state, value, values, reason = (
                            TrialState.FAIL,
                            None,
                            {},
                            f"Its dev {name} is {found}.",
                        )
        return optuna.trial.create_trial(
            state=state,
            values=None if value is None else list(values.values()) or [value],
            params=asked.point,
            distributions={path: self.sampler.distributions[path] for path in asked.point},
            intermediate_values=steps,
            user_attrs={
                "runs": [[run.job.id, run.job.seed] for run in asked.runs],
                "seconds": seconds,
                "reason": reason,
                **({"score": value} if values else {}),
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
                    value=_score(trial) if trial.values else None,
                    values=trial.values or [] if self.objectives else [],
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
            objectives=self.objectives,
            warmup=self.warmup,
            judged_from=self._judged_from(),
        )

    def _earlier_batches(self) -> list[FrozenTrial]:
        return self.trials[: len(self.trials) - len(self.trials) % self.spec.batch]

    def _judged_from(self) -> int | None:
        starts = range(0, len(self.trials), self.spec.batch) if self.prunes else []
        return next((at for at in starts if len(_complete(self.trials[:at])) >= self.spec.startup), None)

    def _plain_space(self) -> dict[str, Any]:
        """As a study file has it, with the conditions that this variant's trials depend on."""
        plain: dict[str, Any] = {}
        for path, values in self.space.items():
            when = {"when": self.conditions[path]} if path in self.conditions else {}
            if isinstance(values, Range):
                plain[path] = values.model_dump(exclude={"when"}, exclude_defaults=True) | when
            else:
                plain[path] = {"values": values, **when} if when else values
        return plain

    def _job(self, point: Point) -> Job:
        if not (runs := self.plan.runs(self.cell, "trial", point, self.seeds)):
            raise Unprepared
        return runs[0].job

    def _identity(self, warmup: int | str) -> list[Any]:
        job = self._job({})
        # A choice may name a file, whose content must count.
        inputs = [
            self._job({path: value}).id_inputs
            for path, values in sorted(self.space.items())
            for value in (values if isinstance(values, list) else [])
            if isinstance(value, str)
        ]
        apart = {"trials", "minutes", "space", "warmup", "objectives"}
        options = self.spec.model_dump(exclude=apart, exclude_defaults=True)
        if warmup != FIRST_WARMUP and (self.prunes or warmup != "auto"):
            options["warmup"] = warmup
        if self.objectives:
            options["objectives"] = list(self.objectives.items())
        return [
            job.model_dump(include={"task", "family", "version", "threads"}) | {"inputs": job.id_inputs},
            {path: value for path, value in job.changed.items() if path not in self.space},
            [inputs, self._plain_space(), self.seeds, self.metric.direction],
            options,
        ]

    def _value(self, runs: list[str]) -> float:
        scores = [self.store.run(run_id).result().dev for run_id in runs]
        return statistics.fmean(dev.values[self.metric.name] for dev in scores if dev)

    def _importances(self) -> dict[str, float]:
        """For the first objective."""
        complete = [_judged_by(trial, [0]) for trial in _complete(self.trials)]
        if (
            len(complete) < TRIALS_FOR_IMPORTANCES
            or len(self.space) < 2
            or len({t.value for t in complete}) < 2
        ):
            return {}
        study = optuna.create_study(direction=GOALS[self.directions[0]])
        study.add_trials(complete)
        with warnings.catch_warnings(action="ignore"):
            # The default tenth of a few trials would be a single one.
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(
                target_quantile=max(0.1, 3 / len(complete))
            )
            found = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return {path: float(share) for path, share in found.items()}


def _score(trial: FrozenTrial) -> float:
    """The study's own metric on dev, which need not be an objective."""
    return float(trial.user_attrs.get("score", trial.values[0]))


def _judged_by(trial: FrozenTrial, indices: list[int]) -> FrozenTrial:
    """A copy with only these of its values."""
    trial = copy(trial)
    trial.values = trial.values and [trial.values[index] for index in indices]
    return trial


def _complete(trials: list[FrozenTrial]) -> list[FrozenTrial]:
    return [trial for trial in trials if trial.state == TrialState.COMPLETE]
