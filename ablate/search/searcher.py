"""One variant's search on one dataset.

A trial enters Optuna's storage whole, once it has ended. Until then its point can be derived again and its
run is in the store, so a killed search leaves nothing to clean up.
"""

import math
import re
import statistics
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import optuna
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ablate.engine import machine
from ablate.engine.messages import Outcome
from ablate.engine.pruning import Pruner
from ablate.errors import InputError
from ablate.search.journal import PLACE, add_trial, keep_first, open_study
from ablate.search.sampling import Sampler
from ablate.store.files import digest
from ablate.store.manifest import Point, RunRef, Search, Trial
from ablate.store.results import GOALS, Job
from ablate.study import paths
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


@dataclass(frozen=True)
class Asked:
    number: int
    point: Point
    runs: list[Planned]
    pruner: Pruner | None
    refusal: str = ""
    """Why the point has no runs: its settings do not go together."""


class Searcher:
    def __init__(self, plan: Plan, cell: Cell) -> None:
        assert plan.spec.search
        self.plan, self.cell, self.spec, self.store = plan, cell, plan.spec.search, plan.task.store
        design = plan.design
        self.metric, self.space = design.metric, design.spaces[cell.variant]
        untuned = design.untuned[cell.variant].settings
        first = paths.flatten(untuned) | plan.task.defaults(design.untuned[cell.variant])
        self.sampler = Sampler(self.space, self.spec, self.metric.direction, first)
        finals = set(design.seeds(cell.variant))
        free = range(FIRST_SEED, FIRST_SEED + len(finals) + self.spec.seeds)
        self.seeds = [seed for seed in free if seed not in finals][: self.spec.seeds]
        self.prunes = self.spec.pruner == "median" and self.spec.seeds == 1
        self.name = f"{untuned.get('model', 'search')}-{digest(self._identity())}"
        self.trials: list[FrozenTrial] = []
        self.asked: list[Asked] = []

    def open(self, storage: JournalStorage) -> None:
        self.study = open_study(self.store, self.name, self.metric.direction, storage)
        if "variant" not in self.study.user_attrs:
            self.study.set_user_attr("dataset", self.cell.dataset.name)
            self.study.set_user_attr("variant", self.cell.variant)
        self._read()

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

    def forget(self, number: int, storage: JournalStorage) -> None:
        """Take the trials from this one on out of the storage."""
        self.study = keep_first(self.study, number, storage)
        self._read()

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
        """At most how many runs it has yet to ask for."""
        trials = min(self.spec.trials, self.sampler.size) - len(self.trials) - len(self.asked)
        return 0 if self.ended else int(trials) * len(self.seeds)

    @property
    def best(self) -> FrozenTrial | None:
        """The best finished trial; of equals, the first."""
        choose = max if self.metric.direction == "max" else min
        return choose(_complete(self.trials), key=lambda trial: trial.values[0], default=None)

    def ask(self) -> None:
        """Put the rest of the current batch into `asked`."""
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
                self.asked.append(Asked(number, point, [], None, str(error)))
                continue
            for run in runs:
                run.ref.trial = number
            self.asked.append(Asked(number, point, runs, pruner))

    def tell(self, outcomes: list[list[Outcome]]) -> None:
        """Record the asked trials, given the outcomes of each one's runs."""
        for asked, ends in zip(self.asked, outcomes, strict=True):
            # Two variants with equal settings share a search, and the other may have told it already.
            if asked.number == len(self.study.get_trials(deepcopy=False)):
                add_trial(self.study, asked.number, self._frozen(asked, ends))
        self.asked = []
        self._read()

    def uses(self) -> list[RunRef]:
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

    def _read(self) -> None:
        self.trials = self.study.get_trials(deepcopy=False)[: self.spec.trials]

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

    def _frozen(self, asked: Asked, outcomes: list[Outcome]) -> FrozenTrial:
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
                state, value = (
                    TrialState.PRUNED,
                    (max if self.metric.direction == "max" else min)(steps.values()),
                )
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
