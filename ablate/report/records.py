"""A study's results, grouped as tables need them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ablate.report import wording
from ablate.report.independence import independence
from ablate.report.reporter import Reporter
from ablate.report.result_set import ResultSet, RunRecord
from ablate.stats import Looks, from_counts
from ablate.stats.systems import Array
from ablate.store.manifest import Dataset, RunRef, VariantRecord
from ablate.store.results import Scores
from ablate.study.file.spec import FurtherMetric


@dataclass(frozen=True)
class Run:
    ref: RunRef
    result: RunRecord

    @property
    def also_test(self) -> dict[str, Scores]:
        """Its scores so far on the dataset's further test sets, by their names."""
        return self.result.also_test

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
    numbers: Sequence[int] = ()
    """The seed of each of `seeds`."""
    lost: Sequence[int] = ()
    """The seeds of the runs that failed."""

    def values(self, name: str) -> list[float]:
        return [scores.values[name] for scores in self.seeds if name in scores.values]

    @property
    def partial(self) -> bool:
        return len(self.seeds) < self.due


class Records:
    def __init__(self, results: ResultSet, reporter: Reporter) -> None:
        self.results, self.reporter = results, reporter
        self.manifest = manifest = results.manifest
        self.margin, self.tables, self.imported = results.margin, results.tables, results.imported
        self.looks = Looks(*manifest.looks) if manifest.looks else None
        self.metric = manifest.metric
        self.split = manifest.evaluate
        self.independence = independence(manifest)
        self.variants = {variant.name: variant for variant in manifest.variants}
        shared = Counter(variant.label for variant in manifest.variants)
        self.plain_labels = {
            v.name: v.label if shared[v.label] == 1 else f"{v.label} ({v.name})" for v in manifest.variants
        }
        """For a variant's trials and factors, which are never refitted and never vote."""
        self.labels = {v.name: self.plain_labels[v.name] + _mark(v) for v in manifest.variants}
        self.runs: list[Run] = []
        self.failed: list[tuple[RunRef, str]] = []
        self.wrong: list[tuple[RunRef, str]] = []
        self.unfinished: list[RunRef] = []
        self.pruned_seconds: dict[str, float] = {}
        self.damaged: list[tuple[RunRef, str]] = []
        """Runs whose scores are whole, with the name of a file that is not."""
        self._uses: dict[tuple[object, ...], RunRecord] = {}
        finals = defaultdict(list)
        for ref, record in zip(manifest.uses, results.runs, strict=True):
            self._add(ref, record)
            if ref.kind == "final":
                finals[ref.dataset, ref.variant].append(ref)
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

    @cached_property
    def found_metrics(self) -> list[str]:
        """The names of all values that the runs have."""
        splits = (scores for run in self.runs for scores in (run.result.test, run.result.dev) if scores)
        return sorted({name for scores in splits for name in scores.values})

    @cached_property
    def further(self) -> list[FurtherMetric]:
        """The study's `metrics`, a column each. The one that decides is not among them."""
        columns = {
            name: FurtherMetric(name=name, direction=entry.direction)
            for entry in self.results.metrics
            for name in self.reporter.metric_names(entry.name, self.found_metrics)
        }
        return [metric for name, metric in columns.items() if name != self.metric.name]

    def measure_name(self, name: str) -> str:
        """'test F1'. Nothing is known of the split of imported runs."""
        return name if self.imported else f"{self.split} {name}"

    def run(self, ref: RunRef) -> Run | None:
        """The finished run behind one of the manifest's uses."""
        record = self._uses.get(_key(ref))
        return Run(ref, record) if record and record.state == "done" else None

    def sample(self, dataset: Dataset, uses: Iterable[RunRef], split: str) -> Sample:
        by_seed: dict[int, dict[int | None, Run | None]] = defaultdict(dict)
        failed = []
        for ref in uses:
            by_seed[ref.seed][ref.fold] = run = self.run(ref)
            if not run and self._uses[_key(ref)].state == "failed":
                failed.append(ref)
        seeds, runs, numbers = [], [], []
        for seed, by_fold in sorted(by_seed.items()):
            done = [run for fold in dataset.fold_numbers if (run := by_fold.get(fold))]
            folds = [scores for run in done if (scores := run.scores(split))]
            if len(folds) == len(dataset.folds):
                seeds.append(self._pool(folds, done, split) if len(folds) > 1 else folds[0])
                runs += done
                numbers.append(seed)
        lost = sorted({ref.seed for ref in failed})
        return Sample(seeds, runs, len(by_seed), frozenset(ref.id for ref in failed), numbers, lost)

    def scored(self, dataset: Dataset) -> dict[str, Sample]:
        """The final samples that have a seed, by variant."""
        return {name: s for name in self.variants if (s := self.finals[dataset.name, name]).seeds}

    def place(self, ref: RunRef) -> str:
        """A use in words: 'gat on ncbi-disease, fold 2, seed 0'."""
        labels = self.labels if ref.kind == "final" else self.plain_labels
        where = wording.on(ref.dataset, self.manifest)
        parts = [f"{'a run needed for ' * (ref.kind == 'needed')}{labels[ref.variant]}{where}"]
        parts += [f"fold {ref.fold}"] if ref.fold else []
        parts += [f"trial {ref.trial}"] if ref.kind == "trial" else []
        parts += [wording.point(ref.point)] if ref.point and ref.kind in ("factor", "sweep") else []
        return ", ".join([*parts, f"seed {ref.seed}"])

    def _final(self, dataset: Dataset, variant: VariantRecord, uses: list[RunRef]) -> Sample:
        if variant.external and self.split == "dev":
            return Sample([], [], 0)
        return self.sample(dataset, uses, self.split) if uses else Sample([], [], len(variant.seeds))

    def _pool(self, folds: list[Scores], runs: list[Run], split: str) -> Scores:
        pooled = self.reporter.pool(folds, self.metric)
        for name in runs[0].result.measures.get(split, {}):
            if counted := further_counts(runs, split, name):
                pooled.values[name] = float(from_counts(counted[1].sum(0), counted[0]))
        return pooled

    def _add(self, ref: RunRef, record: RunRecord) -> None:
        self._uses[_key(ref)] = record
        match record.state:
            case "done":
                self.runs.append(Run(ref, record))
                self.damaged += [(ref, record.damaged)] if record.damaged else []
            case "failed":
                self.failed.append((ref, record.reason))
            case "wrong":
                self.wrong.append((ref, record.reason))
            case "pruned":
                self.pruned_seconds[ref.id] = record.seconds or 0
            case "unfinished":
                self.unfinished.append(ref)


def further_counts(runs: Sequence[Run], split: str, name: str) -> tuple[str, Array] | None:
    """A further metric's formula, and all these runs' rows of counts in one array. None if a run has none."""
    measures = [own for run in runs if (own := run.result.measures.get(split, {}).get(name))]
    if not measures or len(measures) < len(runs):
        return None
    if (formula := measures[0].formula) != "macro_f1":
        return formula, np.concatenate([np.array(own.counts, float) for own in measures])
    # A run may predict a type that the others, and the gold data, never have.
    types = sorted({kind for own in measures for kind in own.types})
    parts = [np.zeros((len(own.counts), len(types), 3)) for own in measures]
    for part, own in zip(parts, measures, strict=True):
        part[:, list(map(types.index, own.types))] = np.reshape(own.counts, (len(part), len(own.types), 3))
    return formula, np.concatenate(parts)


def _mark(variant: VariantRecord) -> str:
    """A part of the label, so that it stands wherever the row does."""
    marks = [f"vote of {variant.members}"] * bool(variant.members) + ["train+dev"] * variant.refit
    return f" ({', '.join(marks)})" if marks else ""


def _key(ref: RunRef) -> tuple[object, ...]:
    return ref.id, ref.test, ref.pruned, ref.kind, ref.dataset, ref.fold, ref.variant, ref.seed, ref.trial
