"""The Optuna loop, for a study's searches and for sweep files: ask for trials, train their runs, tell.

A trial enters Optuna's storage whole, once it has ended. Until then its point can be derived again and its
run is in the store, so a killed search leaves nothing to clean up.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import optuna
from filelock import FileLock, Timeout
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ablate.engine.failures import SameError
from ablate.engine.messages import Outcome, RunRequest, request_for
from ablate.engine.pruning import Pruner
from ablate.engine.runner import Runner, Submission
from ablate.errors import RunError
from ablate.search.journal import PLACE, open_storage, open_study
from ablate.store.manifest import Point
from ablate.store.store import Store
from ablate.study.plan import Plan, Planned

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asked:
    number: int
    point: Point
    runs: list[Planned]
    pruner: Pruner | None = None
    refusal: str = ""
    """Why the point has no runs: its settings do not go together."""


class AskTell(ABC):
    """One Optuna study. A subclass chooses its points, and says what a trial records."""

    name: str
    """The study's name in the storage."""

    def __init__(self, plan: Plan, budget: int, **labels: str) -> None:
        """`budget` is the most trials to ask for. A new study gets `labels` as its attributes."""
        self.plan, self.store, self.metric = plan, plan.task.store, plan.design.metric
        self.budget, self.labels = budget, labels
        self.directions: list[str] = [self.metric.direction]
        self.trials: list[FrozenTrial] = []
        self.asked: list[Asked] = []

    @property
    @abstractmethod
    def remaining(self) -> int:
        """At most how many runs it has yet to ask for."""

    @abstractmethod
    def ask(self) -> None:
        """Put the next batch into `asked`. An empty one ends the search."""

    @abstractmethod
    def trial_of(self, asked: Asked, outcomes: list[Outcome]) -> FrozenTrial: ...

    def open(self, storage: JournalStorage) -> None:
        self.storage, self.study = storage, open_study(self.store, self.name, self.directions, storage)
        for key, label in self.labels.items():
            if key not in self.study.user_attrs:
                self.study.set_user_attr(key, label)
        self._read()

    def requests(self, device: str) -> list[RunRequest]:
        design = self.plan.design
        return [request_for(run, design, device, asked.pruner) for asked in self.asked for run in asked.runs]

    def tell(self, outcomes: Iterator[Outcome]) -> None:
        """Record the asked trials, given the outcomes of all their runs in order."""
        for asked in self.asked:
            trial = self.trial_of(asked, [next(outcomes) for _ in asked.runs])
            if times := span(self.store, [run.job.id for run in asked.runs]):
                trial.datetime_start, trial.datetime_complete = times
            # It may be stored already: two variants with equal settings share a search.
            if asked.number == len(self.study.get_trials(deepcopy=False)):
                trial.set_user_attr(PLACE, [self.name, asked.number])
                self.study.add_trial(trial)
                if len(self.study.get_trials(deepcopy=False)) != asked.number + 1:
                    raise RunError(
                        "Optuna's journal was changed while this command used it. Run the command again."
                    )
        self.asked = []
        self._read()

    def forget(self, number: int) -> None:
        """Drop the trials from this one on. Their entries stay in the journal, which only grows."""
        goals, about, kept = self.study.directions, self.study.user_attrs, self.study.get_trials()[:number]
        optuna.delete_study(study_name=self.name, storage=self.storage)
        self.study = optuna.create_study(study_name=self.name, storage=self.storage, directions=goals)
        for key, value in about.items():
            self.study.set_user_attr(key, value)
        self.study.add_trials(kept)
        self._read()

    def _read(self) -> None:
        self.trials = self.study.get_trials(deepcopy=False)[: self.budget]


def span(store: Store, runs: Sequence[str]) -> tuple[datetime, datetime] | None:
    """When these runs trained, by their files. One that was resumed is taken as if it had never paused."""
    moments = []
    for folder in map(store.run, runs):
        with suppress(FileNotFoundError, ValueError):
            done = folder.done()
            last = "result.json" if done else "failure.json" if folder.failure() else "progress.json"
            end = (folder.path / last).stat().st_mtime
            moments += [end - (folder.result() if done else folder.progress()).seconds, end]
    return (datetime.fromtimestamp(min(moments)), datetime.fromtimestamp(max(moments))) if moments else None


S = TypeVar("S", bound=AskTell)


@contextmanager
def locked(store: Store, searches: Sequence[AskTell]) -> Iterator[JournalStorage]:
    """The storage, in which no other command works on these searches until the block ends."""
    storage = open_storage(store)
    with ExitStack() as locks:
        # In the order of their names, so that two commands cannot each wait for the other.
        for name in sorted({search.name for search in searches}):
            lock = FileLock(store.optuna / f"{name}.lock")
            try:
                locks.enter_context(lock.acquire(blocking=False))
            except Timeout:
                log.info("Another command is running the search %s. Waiting for it.", name)
                locks.enter_context(lock)
        yield storage


def drive(
    searches: list[S], runner: Runner, device: str, on_asked: Callable[[list[S]], None] = lambda _: None
) -> None:
    """A search asks again as soon as its own batch has ended, so no worker waits for a slower search.

    `on_asked` gets the searches that have just asked, before their runs are trained.
    """
    batches: dict[S, Submission] = {}
    ready = searches
    while ready or batches:
        for search in ready:
            search.ask()
        if ready:
            on_asked(ready)
            runner.display.later = sum(search.remaining for search in searches)
        for search in ready:
            if search.asked:
                batches[search] = runner.submit(search.requests(device))
        if batches and not any(batch.ended for batch in batches.values()):
            try:
                runner.step()
            except SameError:
                # The fault may be outside the run's id, such as a missing file, so no trial may keep it.
                for search in searches:
                    search.asked = []
                    if {trial.state for trial in search.study.get_trials(deepcopy=False)} == {
                        TrialState.FAIL
                    }:
                        search.forget(0)
                on_asked(searches)
                raise
        ready = [search for search, batch in batches.items() if batch.ended]
        for search in ready:
            search.tell(iter(batches.pop(search).outcomes))
