"""Drive all of a study's searches, each at its own pace, and plan the final runs that follow them."""

import logging
from collections.abc import Collection
from functools import lru_cache
from itertools import chain

from optuna.storages import JournalStorage

from ablate.engine.runner import Runner
from ablate.errors import InputError
from ablate.search.journal import keep_copy, open_storage, read_storage
from ablate.search.loop import drive, locked
from ablate.search.searcher import LOST, Searcher, Unprepared
from ablate.store.manifest import Manifest, RunRef, Search
from ablate.study.file.search_spec import FIRST_WARMUP
from ablate.study.plan import Cell, Plan, Planned

log = logging.getLogger(__name__)


class Tuning:
    def __init__(self, plan: Plan, manifest: Manifest, only: Collection[str] = ()) -> None:
        """`manifest` has the runs that wait for no search. The others are added as they become known.

        `only` names the variants whose searches go on. The rest stay in the manifest as they are stored.
        """
        self.plan, self.manifest, self.store = plan, manifest, plan.task.store
        self.fixed, self.recorded = list(manifest.uses), _recorded(plan)
        cells = [cell for cell in plan.cells() if cell.variant in plan.design.spaces]
        self.searchers = [Searcher(plan, cell, _older(plan)) for cell in cells]
        self.saved: dict[Searcher, tuple[list[RunRef], list[RunRef], Search]] = {}
        """Each search's part of the manifest: its trials' runs, its final runs and its record."""
        every, self.searchers = (
            self.searchers,
            [s for s in self.searchers if not only or s.cell.variant in only],
        )
        for searcher in every if only else ():
            searcher.peek(_read(plan))
            self.saved[searcher] = searcher.refs(), [run.ref for run in searcher.finals()], searcher.record()

    def run(self, runner: Runner, device: str) -> None:
        with locked(self.store, self.searchers) as storage:
            for searcher in self.searchers:
                searcher.open(storage)
                self._mend(searcher)
            self._announce()
            if not self.searchers:
                self._save([])
            drive(self.searchers, runner, device, self._save)
        for searcher in self.searchers:
            _log_end(searcher)

    def read(self) -> None:
        """Take the searches as they are stored. They must have ended."""
        storage = open_storage(self.store)
        for searcher in self.searchers:
            searcher.open(storage)
            if spoiled := searcher.spoiled(self.recorded):
                raise InputError(f"{_redone(searcher, *spoiled)} Run `ablate search` first.")
            if not searcher.ended:
                raise InputError(f"The search of {searcher.title} has not ended. Run `ablate search` first.")
        self._save(self.searchers)

    def finals(self) -> list[Planned]:
        runs = [run for searcher in self.searchers for run in searcher.finals()]
        return sorted(runs, key=lambda run: run.ref.seed)

    def failures(self) -> list[str]:
        return [
            f"{searcher.title}: all {len(searcher.trials)} trials failed, so it has no final runs. "
            f"The first: {searcher.trials[0].user_attrs['reason']}"
            for searcher in self.searchers
            if searcher.failed
        ]

    def _mend(self, searcher: Searcher) -> None:
        if spoiled := searcher.spoiled(self.recorded):
            aside = f" A copy is saved as {keep_copy(self.store)}." if spoiled[1] == LOST else ""
            log.warning("%s%s", _redone(searcher, *spoiled), aside)
            searcher.forget(spoiled[0])
        elif searcher.failed and len(searcher.study.trials) == len(searcher.trials):
            # The cause may have lain outside the study, and no result is lost.
            log.info("%s: all trials failed last time, and are tried again.", searcher.title)
            searcher.forget(0)

    def _save(self, changed: list[Searcher]) -> None:
        for searcher in changed:
            for trial in searcher.asked:
                if trial.refusal:
                    log.warning("%s trial %d failed: %s", searcher.title, trial.number, trial.refusal)
            self.saved[searcher] = searcher.refs(), [run.ref for run in searcher.finals()], searcher.record()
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
            cell, spec, title = searcher.cell, searcher.spec, searcher.title
            before = earlier.get((cell.dataset.name, cell.fold, cell.variant))
            if searcher.trials:
                done = f"{len(searcher.trials)} of {spec.trials}"
                log.info("%s: the search %s has %s trials already.", title, searcher.name, done)
            elif before and before.name != searcher.name:
                what = "space has" if before.space != searcher.record().space else "settings or inputs have"
                log.info("%s: the %s changed, so a new search starts. Stored runs are reused.", title, what)
            if searcher.prunes and searcher.warmup != spec.warmup:
                log.info(
                    "%s: the search keeps the warm-up of %d epochs that it began with. `warmup: auto` "
                    "starts a new search that is fairer to trials that converge slowly.",
                    title,
                    FIRST_WARMUP,
                )
            if spec.sampler == "grid" and spec.trials < (size := searcher.sampler.size):
                log.warning("%s: `trials` covers %d of the grid's %d points.", title, spec.trials, size)


def foresee(plan: Plan, cell: Cell) -> tuple[int, list[RunRef]] | None:
    """At most how many trial runs a search will have in all, and the runs that are known by now.

    Writes nothing. None if the plan is too dry to tell.
    """
    try:
        searcher = Searcher(plan, cell, _older(plan))
    except Unprepared:
        return None
    searcher.peek(_read(plan))
    if spoiled := searcher.spoiled(_recorded(plan)):
        log.warning("%s", _redone(searcher, *spoiled))
        searcher.trials = searcher.trials[: spoiled[0]]
    trials = searcher.refs()
    return len(trials) + searcher.remaining, [*trials, *(run.ref for run in searcher.finals())]


@lru_cache(maxsize=1)
def _read(plan: Plan) -> JournalStorage:
    """Once for all of a plan's searches."""
    return read_storage(plan.task.store)


@lru_cache(maxsize=1)
def _recorded(plan: Plan) -> list[Search]:
    """The searches of the manifests of the study's name, as they were before this command."""
    return [search for manifest in plan.task.store.manifests(plan.spec.name) for search in manifest.searches]


@lru_cache(maxsize=1)
def _older(plan: Plan) -> set[str]:
    """The searches that began before `warmup: auto` was the default. Manifests outlast a lost journal."""
    studies = read_storage(plan.task.store, quiet=True).get_all_studies()
    stored = {study.study_name: "warmup" in study.user_attrs for study in studies}
    # Such a search records the warm-up that it goes on with.
    recorded = {search.name for search in _recorded(plan) if search.warmup in (None, FIRST_WARMUP)}
    return {name for name in stored.keys() | recorded if not stored.get(name)}


def _log_end(searcher: Searcher) -> None:
    from ablate.report.sections.tuning import cautions

    title, record = searcher.title, searcher.record()
    if len(searcher.trials) < searcher.budget:
        why = (
            "its time limit is reached" if searcher.ended == "time" else "every configuration has been tried"
        )
        log.info("%s: the search ends at trial %d: %s.", title, len(searcher.trials) - 1, why)
    if best := searcher.best:
        point = ", ".join(
            f"{path}={value:.4g}" if isinstance(value, float) else f"{path}={value}"
            for path, value in best.params.items()
        )
        names = searcher.objectives or [f"dev {searcher.metric.name}"]
        scores = ", ".join(f"{name} {value:.4g}" for name, value in zip(names, best.values, strict=True))
        log.info("%s: trial %d is best, with %s at %s", title, best.number, scores, point)
    for caution in cautions(record):
        log.warning("%s: %s", title, caution)


def _redone(searcher: Searcher, number: int, why: str) -> str:
    return f"{searcher.title}: the search is repeated from trial {number} on: {why}."
