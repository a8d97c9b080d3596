"""Drive all of a study's searches, each at its own pace, and plan the final runs that follow them."""

import logging
from contextlib import ExitStack
from functools import lru_cache
from itertools import chain

from filelock import FileLock, Timeout
from optuna.storages import JournalStorage

from ablate.engine.messages import request_for
from ablate.engine.runner import Runner, Submission
from ablate.errors import InputError
from ablate.search.journal import keep_copy, open_storage, read_storage
from ablate.search.searcher import LOST, Searcher, Unprepared
from ablate.store.manifest import Manifest, RunRef, Search
from ablate.study.plan import Cell, Plan, Planned

log = logging.getLogger(__name__)


class Tuning:
    def __init__(self, plan: Plan, manifest: Manifest) -> None:
        """`manifest` has the runs that wait for no search. The others are added as they become known."""
        self.plan, self.manifest, self.store = plan, manifest, plan.task.store
        self.fixed, self.recorded = list(manifest.uses), _recorded(plan)
        self.searchers = [Searcher(plan, cell) for cell in plan.cells() if cell.variant in plan.design.spaces]
        self.saved: dict[Searcher, tuple[list[RunRef], list[RunRef], Search]] = {}
        """Each search's part of the manifest: its trials' uses, its final runs' uses and its record."""

    def run(self, runner: Runner, device: str) -> None:
        storage = open_storage(self.store)
        with ExitStack() as locks:
            # In the order of their names, so that two commands cannot each wait for the other.
            for name in sorted({searcher.name for searcher in self.searchers}):
                lock = FileLock(self.store.optuna / f"{name}.lock")
                try:
                    locks.enter_context(lock.acquire(blocking=False))
                except Timeout:
                    log.info("Another command is running the search %s. Waiting for it.", name)
                    locks.enter_context(lock)
            for searcher in self.searchers:
                searcher.open(storage)
                self._mend(searcher, storage)
            self._announce()
            self._drive(runner, device)
        runner.display.later = 0
        for searcher in self.searchers:
            if len(searcher.trials) < searcher.spec.trials:
                why = "its time is up" if searcher.ended == "time" else "no point is left to try"
                log.info(
                    "%s: the search ends at trial %d: %s.", _title(searcher), len(searcher.trials) - 1, why
                )
            if best := searcher.best:
                point = ", ".join(
                    f"{path}={value:.4g}" if isinstance(value, float) else f"{path}={value}"
                    for path, value in best.params.items()
                )
                log.info(
                    "%s: trial %d is best, with dev %s %.4g at %s",
                    _title(searcher),
                    best.number,
                    searcher.metric.name,
                    best.value,
                    point,
                )

    def read(self) -> None:
        """Take the searches as they are stored. They must have ended."""
        storage = open_storage(self.store)
        for searcher in self.searchers:
            searcher.open(storage)
            if spoiled := searcher.spoiled(self.recorded):
                raise InputError(f"{_redone(searcher, *spoiled)} Run `ablate search` first.")
            if not searcher.ended:
                raise InputError(
                    f"The search of {_title(searcher)} has not ended. Run `ablate search` first."
                )
        self._save(self.searchers)

    def finals(self) -> list[Planned]:
        runs = [run for searcher in self.searchers for run in self._finals_of(searcher)]
        return sorted(runs, key=lambda run: run.ref.seed)

    def failures(self) -> list[str]:
        return [
            f"{_title(searcher)}: all {len(searcher.trials)} trials failed, so it has no final runs. "
            f"The first: {searcher.trials[0].user_attrs['reason']}"
            for searcher in self.searchers
            if searcher.failed
        ]

    def _mend(self, searcher: Searcher, storage: JournalStorage) -> None:
        if spoiled := searcher.spoiled(self.recorded):
            aside = f" It is set aside as {keep_copy(self.store)}." if spoiled[1] == LOST else ""
            log.warning("%s%s", _redone(searcher, *spoiled), aside)
            searcher.forget(spoiled[0], storage)
        elif searcher.failed and len(searcher.study.trials) == len(searcher.trials):
            # The cause may have lain outside the study, and no result is lost.
            log.info("%s: all trials failed last time, and are tried again.", _title(searcher))
            searcher.forget(0, storage)

    def _finals_of(self, searcher: Searcher) -> list[Planned]:
        best = searcher.best
        return self.plan.runs(searcher.cell, "final", best.params) if searcher.ended and best else []

    def _drive(self, runner: Runner, device: str) -> None:
        """A search asks again as soon as its own batch has ended, so no worker waits for a slower search."""
        batches: dict[Searcher, Submission] = {}
        ready = self.searchers
        while ready or batches:
            if ready:
                batches |= self._ask(ready, runner, device)
            if batches and not any(batch.ended for batch in batches.values()):
                runner.step()
            ready = [searcher for searcher, batch in batches.items() if batch.ended]
            for searcher in ready:
                outcomes = iter(batches.pop(searcher).outcomes)
                searcher.tell([[next(outcomes) for _ in trial.runs] for trial in searcher.asked])

    def _ask(self, ready: list[Searcher], runner: Runner, device: str) -> dict[Searcher, Submission]:
        for searcher in ready:
            searcher.ask()
            for trial in searcher.asked:
                if trial.refusal:
                    log.warning("%s trial %d failed: %s", _title(searcher), trial.number, trial.refusal)
        self._save(ready)
        runner.display.later = sum(searcher.remaining for searcher in self.searchers)
        design = self.plan.design
        return {
            searcher: runner.submit(
                [
                    request_for(run, design, device, trial.pruner)
                    for trial in searcher.asked
                    for run in trial.runs
                ]
            )
            for searcher in ready
            if searcher.asked
        }

    def _save(self, changed: list[Searcher]) -> None:
        for searcher in changed:
            uses = [run.ref for run in self._finals_of(searcher)]
            self.saved[searcher] = searcher.uses(), uses, searcher.record()
        trials, finals, records = zip(*self.saved.values(), strict=True)
        by_seed = sorted(chain(*finals), key=lambda ref: ref.seed)
        self.manifest.uses = [*chain(*trials), *by_seed, *self.fixed]
        self.manifest.searches = list(records)
        self.store.save(self.manifest)

    def _announce(self) -> None:
        earlier = {
            (search.dataset, search.fold, search.variant): search
            for manifest in self.store.own_manifests(self.manifest)
            for search in manifest.searches
        }
        for searcher in self.searchers:
            cell, spec, title = searcher.cell, searcher.spec, _title(searcher)
            before = earlier.get((cell.dataset.name, cell.fold, cell.variant))
            if searcher.trials:
                done = f"{len(searcher.trials)} of {spec.trials}"
                log.info("%s: the search %s has %s trials already.", title, searcher.name, done)
            elif before and before.name != searcher.name:
                what = "space has" if before.space != searcher.record().space else "settings or inputs have"
                log.info("%s: the %s changed, so a new search starts. Stored runs are reused.", title, what)
            if spec.sampler == "grid" and spec.trials < searcher.sampler.size:
                log.warning(
                    "%s: `trials` covers %d of the grid's %d points.",
                    title,
                    spec.trials,
                    searcher.sampler.size,
                )


def foresee(plan: Plan, cell: Cell) -> tuple[int, list[RunRef]] | None:
    """At most how many trial runs a search will have in all, and the uses that are known by now.

    Writes nothing. None if the plan is too dry to tell.
    """
    try:
        searcher = Searcher(plan, cell)
    except Unprepared:
        return None
    searcher.peek(_read(plan))
    if spoiled := searcher.spoiled(_recorded(plan)):
        log.warning("%s", _redone(searcher, *spoiled))
        searcher.trials = searcher.trials[: spoiled[0]]
    trials, best = searcher.uses(), searcher.best
    finals = plan.runs(cell, "final", best.params) if searcher.ended and best else []
    return len(trials) + searcher.remaining, [*trials, *(run.ref for run in finals)]


@lru_cache(maxsize=1)
def _read(plan: Plan) -> JournalStorage:
    """Once for all of a plan's searches."""
    return read_storage(plan.task.store)


@lru_cache(maxsize=1)
def _recorded(plan: Plan) -> list[Search]:
    """The searches of the manifests of the study's name, as they were before this command."""
    return [search for manifest in plan.task.store.manifests(plan.spec.name) for search in manifest.searches]


def _redone(searcher: Searcher, number: int, why: str) -> str:
    return f"{_title(searcher)}: the search is made again from trial {number} on: {why}."


def _title(searcher: Searcher) -> str:
    cell = searcher.cell
    return f"{cell.dataset.name}{f' fold {cell.fold}' if cell.fold else ''} {cell.variant}"
