"""What a field of research must offer to be studied."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from ablate.store.files import digest
from ablate.store.manifest import Dataset
from ablate.store.results import REVISION, Job, Metric, Result, Scores, Test, Training
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.file.json_schema import Json
from ablate.study.file.spec import Spec
from ablate.study.workspace import Host, Workspace
from ablate.usercode import habits, sources
from ablate.usercode.files import NamedPath, OwnFile

if TYPE_CHECKING:
    from ablate.report.reporter import Reporter

TOLERANCE = 1e-4
"""Relative. Sums in another order, or on a GPU, round differently."""


@dataclass(frozen=True)
class Resolved:
    """A variant's settings, checked, with the defaults filled in."""

    settings: dict[str, Any]
    """Only those that its model uses, nested."""
    changed: dict[str, Any]
    """Those of them that differ from their defaults, by dotted path."""
    components: list[str] = field(default_factory=list)
    deterministic: bool = False
    external: bool = False
    warnings: list[str] = field(default_factory=list)
    """Sentences on what the variant states to no effect."""
    by_epochs: bool = False
    """Whether dev chooses how long it trains."""


@dataclass(frozen=True)
class Prepared:
    """The runs of one variant on one fold, with their inputs in the store."""

    jobs: list[Job]
    test: Test | None
    resources: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    also_test: dict[str, Test] = field(default_factory=dict)
    """The scorings on the dataset's further test sets, by their names."""
    needed: list[Job] = field(default_factory=list)
    """The runs that `jobs` rest on, each after those that it needs itself."""


@dataclass(frozen=True)
class Schemas:
    """A task's keys, for `ablate schema`."""

    reference: str
    """Its sections of the reference of settings, in Markdown."""
    settings: Json
    datasets: list[Json]
    variants: Sequence[Json] = ()
    """What a variant may hold in place of `settings`."""


class Loop(Protocol):
    """The engine's Lightning loop: checkpoints, resuming, early stopping, pruning and tracking."""

    device: str

    def fit(
        self,
        module: Any,
        data: Any,
        *,
        monitor: str | None,
        max_epochs: int,
        patience: int | None,
        arguments: dict[str, Any] | None = None,
        **trainer: Any,
    ) -> Training:
        """Train, and leave `module` with the weights of its best epoch by the logged value `monitor`.

        Given the module's `arguments`, store that epoch's Lightning checkpoint as the run's weights instead.
        `trainer` goes to Lightning's Trainer, whose `logger` is a list with None in the place of ours.
        A module with no validation keeps its last epoch. The caller fills in `dev`.
        With no `monitor`, nothing is judged: the last epoch is kept, and there is no curve.
        """

    def replay(self) -> Any:
        """After a `fit` with `arguments`: a callback that replays the best epoch's validation draws."""


class Backlog:
    """Inputs that have their digests, and are yet to be made. The driver makes them while workers train."""

    pending: Collection[str] = ()
    """Their digests. A run that reads one waits for it."""

    def advance(self, cores: int) -> None:
        """Work on the first for a moment, on at most so many cores, and at least on one."""
        raise NotImplementedError

    def close(self) -> None:
        """End all its processes. The next command goes on with what is left."""


class Task(ABC):
    """`resolve` and `uses` touch no file, and import neither torch nor a user's code.

    The driver calls `check`, `load` and `prepare`. Workers call `train` and `score`, and read only the store.
    """

    roles: ClassVar[dict[str, str]] = {}
    """Words for its inputs, by a part of their role."""
    indexed: ClassVar[dict[str, str]] = {}
    """The roles whose digest takes slow work, each with the topic of the cache that remembers it."""

    launches = False
    """Whether its runs are processes of their own, which `launch` starts in a `workspace`."""

    derives = False
    """Whether it has `prepare_refit` and `vote`."""

    def __init__(self, store: Store, folder: Path = Path(), spec: Spec | None = None) -> None:
        self.store = store
        self.folder = folder
        """What the study's file names are relative to."""
        self.spec = spec
        """None in a worker, and where only stored runs are looked at."""

    @staticmethod
    def reporter() -> "Reporter | None":
        """Its own columns and sections, if it has any."""
        return None

    @staticmethod
    def schemas() -> Schemas | None:
        return None

    @abstractmethod
    def metric(self, settings: dict[str, Any]) -> Metric: ...

    @abstractmethod
    def resolve(self, name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
        """The variant `name`: its `own` settings over `base`. Raises SettingError with a setting's path."""

    def check_written(self, data: dict[str, Any]) -> None:  # noqa: B027
        """Raise SettingError, with a path from the study's top, for what merging its settings would hide."""

    def uses(self, resolved: Resolved, path: str) -> bool:
        """Whether the setting at a dotted path bears on this variant."""
        return path in paths.flatten(resolved.settings)

    def defaults(self, resolved: Resolved) -> dict[str, Any]:
        """By dotted path, what a user's class takes for the options that the study leaves out.

        They are no part of an id. Called after `check`.
        """
        return {}

    def in_bfloat16(self, settings: dict[str, Any]) -> bool:
        return bool(settings.get("train", {}).get("precision") == "bfloat16")

    def restoring_gap(self, training: Training, job: Job, metric: Metric) -> str | None:
        """The dev scores of the restored model and of its best epoch, as a clause, if they really differ."""
        if not (training.dev and training.curve and training.best_epoch):
            return None
        restored = training.dev.values[metric.name]
        best = next(point.dev for point in training.curve if point.epoch == training.best_epoch)
        coarse = self.in_bfloat16(job.settings)
        if metric.formula == "mean" and training.dev.counts:
            # The score is the examples' exact mean, and the curve has it in the precision that was logged.
            slack = (1e-2 if coarse else TOLERANCE) * fmean(abs(row[0]) for row in training.dev.counts)
        else:
            slack = (1e-3 if coarse else TOLERANCE) * abs(best)
        if abs(restored - best) <= slack:
            return None
        return f"its dev {metric.name} is {restored:.6g}, but was {best:.6g} in its best epoch"

    def dataset_code(self, dataset: Dataset) -> str | None:
        """The snapshot of the user's code that makes this dataset, if any does."""
        return None

    def check_metrics(self, names: Sequence[str], datasets: Sequence[Dataset] = ()) -> None:  # noqa: B027
        """Raise SettingError, with its index, for a further metric that cannot be had (on `datasets`)."""

    def lacks_dev(self, run_id: str, names: Sequence[str]) -> bool:
        """Whether these further metrics need `rescore_dev` for this finished run."""
        return False

    def rescore_dev(self, result: Result, device: str) -> None:
        """Store what its further metrics on dev need, from its weights."""
        raise NotImplementedError

    def named(self, place: str, text: str) -> list[NamedPath]:
        """For a pack: the user's files that a text of the study names. `place` is its dotted path."""
        return []

    def read_files(self) -> list[OwnFile]:
        """For a pack of runs that it `launches`: all the files that `check` has found."""
        return []

    def needs(self, variants: Iterable[Resolved], datasets: Sequence[Dataset]) -> list[str]:
        """Sentences on what training needs that no pack holds."""
        return []

    @cached_property
    def arguments(self) -> frozenset[str]:
        """The texts that the study hands to users' classes. Any of them may name further code."""
        stated = paths.flatten(self.spec.model_dump(exclude={"datasets"})) if self.spec else {}
        found = [
            v
            for path, v in stated.items()
            if re.search(r"\.(options|data|trainer|optimizer|lr_scheduler)\b", path)
        ]
        found += (
            [entry.get("options") for entry in self.spec.datasets if isinstance(entry, dict)]
            if self.spec
            else []
        )
        return frozenset(sources.strings_in(found))

    def check_merge(self, other: Store) -> None:  # noqa: B027
        """Raise InputError if the other store's runs cannot be mixed with this one's."""

    def runs_user_code(self, job: Job) -> bool:
        """Such a job may change its process in any way, so no other run may follow it there."""
        return False

    def known_fault(self, result: Result) -> str | None:
        """Why a run that an earlier revision stored is wrong, as a clause. Imports no code to tell."""
        return habits.in_arguments(self.store, result)

    def unresumable(self, job: Job) -> str | None:
        """Why this job's checkpoint from an earlier revision may lead to a wrong result, as a clause."""
        return habits.in_arguments(self.store, job) or habits.shared_id(self.store, job)

    def damaged_file(self, result: Result, test: str | None) -> Path | None:
        """A file of the model or, given its key and its result, of a scoring that is cut or gone.

        Runs of revision 0 have no record of their files, by which `RunFolder.damaged` could tell.
        """
        return None

    def basis(self, needs: list[str]) -> str | None:
        """A digest of how these runs came out. None if there are none, or if one is not finished."""
        try:
            results = [self.store.run(run_id).result() for run_id in needs]
        except (FileNotFoundError, ValueError):
            return None
        facts = [result.model_dump(include={"curve", "dev", "basis"}) for result in results]
        return digest(facts) if needs else None

    def wrong(self, run_id: str, result: Result | None = None) -> str | None:
        """Why the stored run of this id must be trained again, if it must. `result` saves reading it."""
        try:
            result = result or self.store.run(run_id).result()
        except (FileNotFoundError, ValueError):
            return None
        if result.threads > 1 and result.id != run_id:
            return f"it was trained on {result.threads} threads, and stored as a run on one"
        if any(map(self.wrong, result.needs)):
            return "a run that it depends on is wrong"
        if self.basis(result.needs) not in (None, result.basis):
            return "a run that it depends on was trained again, with other results"
        return self.known_fault(result) if result.revision < REVISION else None

    @abstractmethod
    def check(self, resolved: Resolved) -> None:
        """Raise SettingError, quickly, if a file, parser, extra or user's class that it names is amiss."""

    @abstractmethod
    def load(self, entries: Sequence[Any]) -> list[Dataset]:
        """Copy the study's `datasets` into the store. Raises SettingError with a path from their list."""

    @abstractmethod
    def prepare(
        self,
        dataset: Dataset,
        fold: int | None,
        resolved: Resolved,
        seeds: Sequence[int],
        *,
        test: bool,
        dry: bool,
    ) -> Prepared | None:
        """Copy the other inputs into the store. A `dry` call gives None rather than do slow work."""

    def defer(self) -> Backlog:
        """From now on `prepare` may leave slow work, on which no digest depends, to this backlog."""
        return Backlog()

    def prepare_refit(
        self,
        dataset: Dataset,
        fold: int | None,
        resolved: Resolved,
        seeds: Sequence[int],
        *,
        test: bool,
        dry: bool,
    ) -> Prepared | None:
        """As `prepare`, for runs on train and dev. With `by_epochs`, each will need its ordinary run."""
        raise NotImplementedError

    def vote(self, member: Job) -> Job:
        """The job of a vote among runs like this one, which will be its `needs`."""
        raise NotImplementedError

    @abstractmethod
    def train(self, job: Job, loop: Loop) -> Training:
        """Train, score on dev, and leave what prediction needs in the run's folder."""

    def workspace(self, job: Job) -> Workspace | None:
        """In the driver, of a job that `prepare` gave."""
        return None

    def launch(self, job: Job, host: Host) -> tuple[Training, float]:
        """In place of `train`, for a job with a workspace. Also gives the seconds that it took."""
        raise NotImplementedError

    @abstractmethod
    def score(self, job: Job, test: Test, device: str) -> Scores:
        """Score a trained run on test, and leave the predictions in that step's folder."""
