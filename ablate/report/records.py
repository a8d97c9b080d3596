"""A study's finished runs, read once from the store and grouped as tables need them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ablate.report import wording
from ablate.report.reporter import Reporter
from ablate.store.manifest import Dataset, Manifest, RunRef, VariantRecord
from ablate.store.results import Result, Scores
from ablate.store.store import Store


@dataclass(frozen=True)
class Run:
    ref: RunRef
    result: Result
    also_test: dict[str, Scores] = field(default_factory=dict)
    """Its scores so far on the dataset's further test sets, by their names."""

    def scores(self, split: str) -> Scores | None:
        return self.result.test if split == "test" else self.result.dev


@dataclass(frozen=True)
class Sample:
    """One setting on one dataset, over the seeds whose every fold is done."""

    seeds: list[Scores]
    """In order of seed, each with its folds pooled."""
    runs: list[Run]
    due: int
    """How many seeds it will have when finished."""
    failed: frozenset[str] = frozenset()
    """The ids of its runs that failed. The seeds that survive may be the lucky ones."""

    def values(self, name: str) -> list[float]:
        return [scores.values[name] for scores in self.seeds if name in scores.values]

    @property
    def partial(self) -> bool:
        return len(self.seeds) < self.due


class Records:
    def __init__(
        self,
        manifest: Manifest,
        store: Store,
        reporter: Reporter,
        wrong: Callable[[RunRef], str | None],
        doubts: Sequence[str],
        damaged: Callable[[RunRef], Path | None],
    ) -> None:
        """`wrong` gives the reason why a run must be left out. `doubts` are sentences for the Warnings."""
        self.manifest, self.reporter, self.doubts = manifest, reporter, doubts
        self.home = store.home
        self.metric = manifest.metric
        self.split = manifest.evaluate
        self.variants = {variant.name: variant for variant in manifest.variants}
        shared = Counter(variant.label for variant in manifest.variants)
        self.labels = {
            v.name: v.label if shared[v.label] == 1 else f"{v.label} ({v.name})" for v in manifest.variants
        }
        self.runs: list[Run] = []
        self.failed: list[tuple[RunRef, str]] = []
        self.wrong: list[tuple[RunRef, str]] = []
        self.unfinished: list[RunRef] = []
        self.pruned_seconds: dict[str, float] = {}
        self._done: dict[str, Run] = {}
        finals = defaultdict(list)
        for ref in manifest.uses:
            if not ref.pruned and (reason := wrong(ref)):
                self.wrong.append((ref, reason))
            else:
                self._read(ref, store)
            if ref.kind == "final":
                finals[ref.dataset, ref.variant].append(ref)
        self.damaged = [(run.ref, path.name) for run in self.runs if (path := damaged(run.ref))]
        """Runs whose scores are whole, with the name of a file that is not."""
        self._failed = {ref.model_dump_json() for ref, _ in self.failed}
        self.finals = {
            (dataset.name, variant.name): self._final(dataset, variant, finals[dataset.name, variant.name])
            for dataset in manifest.datasets
            for variant in manifest.variants
        }
        self.tuned = {search.variant for search in manifest.searches}
        spoilt = {(ref.dataset, ref.fold, ref.variant) for ref, _ in self.wrong if ref.kind == "trial"}
        self.spoilt = [s for s in manifest.searches if (s.dataset, s.fold, s.variant) in spoilt]
        """Searches that were steered by wrong runs. Their trials' scores are not shown."""
        self.searches = [search for search in manifest.searches if search not in self.spoilt]

    def run(self, ref: RunRef) -> Run | None:
        """The finished run behind one of the manifest's uses."""
        return self._done.get(ref.model_dump_json())

    def sample(self, dataset: Dataset, uses: Iterable[RunRef], split: str) -> Sample:
        by_seed: dict[int, dict[int | None, Run | None]] = defaultdict(dict)
        failed = set()
        for ref in uses:
            by_seed[ref.seed][ref.fold] = self.run(ref)
            if ref.model_dump_json() in self._failed:
                failed.add(ref.id)
        seeds, runs = [], []
        for _, by_fold in sorted(by_seed.items()):
            done = [run for fold in dataset.fold_numbers if (run := by_fold.get(fold))]
            folds = [scores for run in done if (scores := run.scores(split))]
            if len(folds) == len(dataset.folds):
                seeds.append(self.reporter.pool(folds, self.metric) if len(folds) > 1 else folds[0])
                runs += done
        return Sample(seeds, runs, len(by_seed), frozenset(failed))

    def scored(self, dataset: Dataset) -> dict[str, Sample]:
        """The final samples that have a seed, by variant."""
        return {name: s for name in self.variants if (s := self.finals[dataset.name, name]).seeds}

    def survivors(self, dataset: str, names: Iterable[str]) -> str:
        """A sentence, with a space before it, on those of these variants that failed on some seeds."""
        parts = [
            f"{self.labels[name]} has {len(s.seeds)} of {s.due} seeds "
            f"({wording.count(len(s.failed), 'run')} failed)"
            for name in dict.fromkeys(names)
            if (s := self.finals[dataset, name]).failed
        ]
        return f" This rests on surviving seeds: {wording.listing(parts)}." if parts else ""

    def place(self, ref: RunRef) -> str:
        """A use in words: 'gat on ncbi-disease, fold 2, seed 0'."""
        parts = [f"{self.labels[ref.variant]} on {ref.dataset}"]
        parts += [f"fold {ref.fold}"] if ref.fold else []
        parts += [f"trial {ref.trial}"] if ref.kind == "trial" else []
        parts += [wording.point(ref.point)] if ref.point and ref.kind in ("factor", "sweep") else []
        return ", ".join([*parts, f"seed {ref.seed}"])

    def _final(self, dataset: Dataset, variant: VariantRecord, uses: list[RunRef]) -> Sample:
        if variant.external and self.split == "dev":
            return Sample([], [], 0)
        return self.sample(dataset, uses, self.split) if uses else Sample([], [], len(variant.seeds))

    def _read(self, ref: RunRef, store: Store) -> None:
        folder = store.run(ref.id)
        if ref.pruned:
            self.pruned_seconds[ref.id] = folder.progress().seconds
        elif folder.done(ref.test):
            try:
                further = {
                    name: folder.result(key).test for name, key in ref.also_test.items() if folder.done(key)
                }
                run = Run(
                    ref, folder.result(ref.test), {name: found for name, found in further.items() if found}
                )
            except ValueError:
                self.failed.append((ref, f"its result.json is damaged; delete runs/{ref.id} and run again"))
                return
            splits = filter(None, (run.result.dev, run.result.test))
            if all(math.isfinite(scores.values[self.metric.name]) for scores in splits):
                self._done[ref.model_dump_json()] = run
                self.runs.append(run)
            else:
                self.failed.append((ref, f"its {self.metric.name} is not a finite number"))
        elif (reason := folder.failure()) is not None:
            self.failed.append((ref, reason))
        else:
            self.unfinished.append(ref)
