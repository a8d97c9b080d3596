"""A study's questions and their answers: each `against` pair on each dataset, over datasets, and effects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ablate.report.records import Records, Sample, further_counts
from ablate.report.wording import Scale
from ablate.stats import (
    ALPHA,
    Decisions,
    Difference,
    Finding,
    System,
    Verdict,
    decide,
    difference,
    effect_weights,
)
from ablate.store.results import Metric, Scores

PLAN_SEEDS = "`seeds: {min, max}`"
ADAPTIVE = "a study with adaptive seeds"


@dataclass(frozen=True, kw_only=True)
class Answer:
    finding: Finding
    partial: bool
    """Some of its seeds are missing."""
    failed: int = 0
    """How many of its runs failed."""

    @property
    def difference(self) -> Difference | None:
        """None until every side has a finished seed."""
        return self.finding.difference

    @property
    def verdict(self) -> Verdict:
        return self.finding.verdict

    @property
    def p_adjusted(self) -> float | None:
        return self.finding.p_adjusted

    @property
    def outcome(self) -> str:
        """The verdict, but for a question without a p-value."""
        return self.verdict if self.p_adjusted is not None else "not tested"


@dataclass(frozen=True)
class Comparison(Answer):
    dataset: str
    variant: str
    against: str
    seeds: int = 0
    against_seeds: int = 0
    """With `seeds`, how many the test used. A look uses none that came after it."""
    others: Mapping[str, Difference | None] = field(default_factory=dict)
    """The difference in each further metric, on the same seeds. None where a run lacks that metric."""


@dataclass(frozen=True)
class PooledComparison(Answer):
    """Its difference is a `stats.Pooled`."""

    variant: str
    against: str


@dataclass(frozen=True)
class Effect(Answer):
    dataset: str
    effect: str


@dataclass(frozen=True)
class Answers:
    """Three families, each corrected within itself."""

    comparisons: list[Comparison]
    pooled: list[PooledComparison]
    effects: list[Effect]
    needed: dict[tuple[str, str], list[int]]
    """With looks: the seeds that the open questions wait for, by dataset and variant."""


def system_of(seeds: Sequence[Scores], metric: Metric, /, **rest: Any) -> System:
    """`rest` are a `System`'s other fields."""
    counted = metric.formula != "none" and len({len(s.counts) for s in seeds}) == 1 and seeds[0].counts
    values = np.array([scores.values[metric.name] for scores in seeds], float)
    return System(values, np.array([scores.counts for scores in seeds], float) if counted else None, **rest)


def decisions(records: Records) -> Decisions:
    """The one call that the runner and the report share, so that the report replays the runner's looks."""
    manifest = records.manifest
    pairs = [
        (d.name, v.name, other) for d in manifest.datasets for v in manifest.variants for other in v.against
    ]
    return decide(
        {
            key: system_of(s.seeds, records.metric, **_traits(records, *key))
            for key, s in records.finals.items()
        },
        pairs,
        records.metric.formula,
        records.metric.direction,
        margin=records.margin,
        looks=records.looks,
        groups=records.independence.groups,
        pooled_over=set(records.independence.pooled),
        effects=effect_weights(manifest.cells) if manifest.cells else None,
    )


def answers(records: Records) -> Answers:
    decided, further = decisions(records), _Further(records)

    def state(finding: Finding, datasets: Iterable[str], variants: Iterable[str]) -> dict[str, Any]:
        samples = [records.finals[dataset, name] for dataset in datasets for name in variants]
        waits = records.looks is not None and finding.stop is None
        return {
            "finding": finding,
            "partial": waits or any(sample.partial for sample in samples),
            "failed": len({run for sample in samples for run in sample.failed}),
        }

    comparisons = []
    for (dataset, *pair), finding in decided.comparisons.items():
        ours, theirs = ((dataset, name, seeds_used(records, dataset, name, finding.look)) for name in pair)
        others = {
            metric.name: further.difference(metric.name, theirs, ours) if finding.difference else None
            for metric in records.further
        }
        rest = state(finding, [dataset], pair)
        comparisons.append(Comparison(dataset, pair[0], pair[1], ours[2], theirs[2], others, **rest))
    pooled, cells = records.independence.pooled, records.manifest.cells
    return Answers(
        comparisons,
        [PooledComparison(*pair, **state(found, pooled, pair)) for pair, found in decided.pooled.items()],
        [Effect(*key, **state(found, key[:1], cells)) for key, found in decided.effects.items()],
        decided.needed,
    )


def difference_of(records: Records, *sides: tuple[str, Sample]) -> Difference | None:
    """The second sample minus the first, each given with its variant. None until both have a seed."""
    if not all(sample.seeds for _, sample in sides):
        return None
    a, b = (
        system_of(sample.seeds, records.metric, deterministic=records.variants[name].deterministic)
        for name, sample in sides
    )
    return difference(a, b, records.metric.formula)


def _traits(records: Records, dataset: str, name: str) -> dict[str, Any]:
    variant, sample = records.variants[name], records.finals[dataset, name]
    # A search that finished no trial has no settings to give seeds to.
    barren = name in records.tuned and any(
        (s.dataset, s.variant) == (dataset, name) and s.ended and s.best is None
        for s in records.manifest.searches
    )
    return {
        "deterministic": variant.deterministic,
        "single_run": variant.single_run,
        "seeds": sample.numbers,
        "failed": sample.lost,
        "fixed": variant.fixed or variant.external or barren,
    }


def seeds_used(records: Records, dataset: str, name: str, look: int | None) -> int:
    """How many of a variant's finished seeds a test at this look counts."""
    variant, numbers = records.variants[name], records.finals[dataset, name].numbers
    if look is None or variant.fixed or variant.external or variant.deterministic:
        return len(numbers)
    return sum(seed < look for seed in numbers)


class _Further:
    """Differences in further metrics. Each system is made once, since it keeps its jackknife."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self._systems: dict[tuple[str, str, str, int], tuple[System, str] | None] = {}

    def difference(self, metric: str, *sides: tuple[str, str, int]) -> Difference | None:
        """Each side is a dataset, a variant, and how many of its seeds count."""
        for side in sides:
            if (metric, *side) not in self._systems:
                self._systems[metric, *side] = self._system(metric, *side)
        a, b = (self._systems[metric, *side] for side in sides)
        return difference(a[0], b[0], a[1] if a[1] == b[1] else "none") if a and b else None

    def _system(self, metric: str, dataset: str, name: str, seeds: int) -> tuple[System, str] | None:
        sample, variant = self.records.finals[dataset, name], self.records.variants[name]
        values = [scores.values.get(metric) for scores in sample.seeds[:seeds]]
        if not values or None in values:
            return None
        runs = sample.runs[: seeds * len(sample.runs) // len(sample.seeds)]
        formula, counts = further_counts(runs, self.records.split, metric) or ("none", None)
        if counts is not None:
            counts = counts.reshape(seeds, -1, *counts.shape[1:])
        return System(np.array(values, float), counts, variant.deterministic, variant.single_run), formula


def remedy(answer: Answer, records: Records) -> str:
    """For an inconclusive test, what stands in the way of a verdict, in a few words. Empty for any other."""
    finding, found = answer.finding, answer.difference
    if answer.outcome != "inconclusive" or not found or not found.error or answer.partial:
        return ""
    if finding.stop != "futile" and seeds_could_settle(found, finding.level):
        if records.looks:
            return "a study with a higher seeds.max"
        return "a new set of runs with more seeds" if records.imported else ADAPTIVE
    return "more test data" if found.documents else ""


def seeds_could_settle(found: Difference, level: float = ALPHA) -> bool:
    """Whether it would be significant with very many seeds, if it stayed as it is."""
    return bool(found.delta) and Difference(found.delta, found.floor).reach(level) < abs(found.delta)


def outlook(found: Difference, metric: Metric, scale: Scale, alpha: float, split: str = "test") -> str:
    """For an inconclusive test: what gain is still possible, and what limits the test."""
    assert found.low is not None and found.high is not None
    if found.low == found.high == 0:
        return "Their scores are identical."
    gain = found.high if metric.direction == "max" else -found.low
    loss = -found.low if metric.direction == "max" else found.high
    if gain > 0 and loss > 0:
        possible = f"A gain of up to {scale.plain(gain)}, or a loss of up to {scale.plain(loss)}, is possible"
    else:
        side = f"gain of up to {scale.plain(gain)}" if gain > 0 else f"loss of up to {scale.plain(loss)}"
        doubt = "correcting for the other comparisons" if alpha < ALPHA else "allowing for chance"
        possible = f"The interval points to a {side}, but that does not hold after {doubt}"
    if found.documents and not seeds_could_settle(found, alpha):
        return (
            f"{possible}. The {split} set is too small: more seeds would not detect a difference of this "
            "size."
        )
    return (
        f"{possible}. Adding seeds and testing again raises the false-positive rate; a study with "
        f"{PLAN_SEEDS} corrects for that."
    )
