"""One variant's runs on one dataset, and how much each test document moves their scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def from_counts(counts: Array, formula: str) -> Array:
    """The metric of summed counts, which lie along the last axes. It is 0 where nothing was counted.

    `f1`: (..., 3), for correct, predicted and gold. `mean`: (..., 2), for sum and number.
    `macro_f1`: (..., types, 3); the mean F1 of the types that are in the gold data or were predicted.
    """
    if formula == "f1":
        above, below = 200 * counts[..., 0], counts[..., 1] + counts[..., 2]
    elif formula == "mean":
        above, below = counts[..., 0], counts[..., 1]
    elif formula == "macro_f1":
        above, below = from_counts(counts, "f1").sum(-1), (counts[..., 1] + counts[..., 2] > 0).sum(-1)
    else:
        raise ValueError(f"There is no formula '{formula}'. Use f1, macro_f1 or mean.")
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below != 0)


@dataclass(frozen=True)
class Influence:
    """A system's jackknife over documents, scaled so that a sum of squares is a variance."""

    mean: Array
    """(documents,): of the mean score."""
    spread: Array
    """(seeds, documents): of `System.spread`."""
    scatter: float
    """What the seeds' disagreement within documents adds to the variance of the mean score."""
    step: float
    """What one wrong answer or mention costs. 0 for a mean of scores that have more than two values."""


@dataclass(frozen=True, eq=False)
class System:
    """Make each system once and use it in all its comparisons: it keeps its jackknife."""

    values: Array
    """(seeds,): each finished seed's score. They must be finite."""
    counts: Array | None = None
    """(seeds, documents, ...) as `from_counts` takes them, or None where there are no per-document results.
    Systems of one dataset have the same documents in the same order."""
    deterministic: bool = False
    """Another run would give the same predictions."""
    single_run: bool = False
    """Take its one run as given, though another might differ. The test then speaks of that run alone."""
    seeds: Sequence[int] | None = None
    """Each value's seed; by default 0, 1, 2, ... Effects match runs by it, and looks select by it."""
    failed: Collection[int] = ()
    """For looks: the seeds that ended without a score."""
    fixed: bool = False
    """For looks: it cannot be given more seeds, as with another tool's predictions."""
    _influences: dict[str, Influence] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not np.isfinite(self.values).all():
            raise ValueError("Scores must be finite. Count a run without one as failed.")
        if len(set(self.numbers)) != len(self.numbers) or len(self.numbers) != len(self.values):
            raise ValueError("Each score needs a seed of its own.")
        if self.counts is not None and len(self.counts) != len(self.values):
            raise ValueError("Each score needs its counts.")

    @classmethod
    def of_examples(cls, scores: ArrayLike, **rest: Any) -> "System":
        """From (seeds, examples) scores, for the formula `mean`. NaN marks an example that a run lacks."""
        table = np.asarray(scores, float)
        counts = np.stack([np.where(np.isnan(table), 0, table), ~np.isnan(table)], -1)
        return cls(np.nanmean(table, axis=1), counts, **rest)

    @property
    def numbers(self) -> Sequence[int]:
        return range(len(self.values)) if self.seeds is None else self.seeds

    @property
    def random(self) -> bool:
        """Whether its seeds' noise counts."""
        return not (self.deterministic or (self.single_run and len(self.values) == 1))

    @property
    def spread(self) -> Array:
        """(seeds,): deviations from the mean score, whose sum of squares is s²/n."""
        return _spread(self.values)

    def first(self, count: int) -> "System":
        """Its runs with seeds below `count`."""
        keep = [index for index, seed in enumerate(self.numbers) if seed < count]
        return replace(
            self,
            values=self.values[keep],
            counts=None if self.counts is None else self.counts[keep],
            seeds=[self.numbers[index] for index in keep],
            failed=[seed for seed in self.failed if seed < count],
        )

    def influence(self, formula: str) -> Influence:
        if formula not in self._influences:
            assert self.counts is not None
            documents = self.counts.shape[1]
            without = from_counts(self.counts.sum(1, keepdims=True) - self.counts, formula)
            moves = (without - without.mean(1, keepdims=True)) * np.sqrt((documents - 1) / documents)
            spread = _spread(moves)
            self._influences[formula] = Influence(
                moves.mean(0), spread, float(np.square(spread).sum()), _step(self.counts, formula)
            )
        return self._influences[formula]


def _spread(by_seed: Array) -> Array:
    seeds = len(by_seed)
    return (by_seed - by_seed.mean(0)) / np.sqrt(max(seeds * (seeds - 1), 1))


def _step(counts: Array, formula: str) -> float:
    if formula != "mean":
        return 100 / max(float(counts[0, ..., 2].sum()), 1)
    scores = from_counts(counts, formula)[counts[..., 1] > 0]
    low, high = scores.min(), scores.max()
    if ((scores != low) & (scores != high)).any():
        return 0.0
    return float((high - low) or abs(high) or 1) * len(counts) / len(scores)
