"""Is B better than A? A t-test whose standard error counts both the seeds and the test documents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from ablate.stats import ALPHA, MAX_SEEDS, from_counts
from ablate.stats.systems import Array
from ablate.store.results import Metric, Scores

DRAWS = 2_000
_CHUNK = 2_000_000
"""How many documents are drawn at once, which bounds memory on a large test set."""


@dataclass(frozen=True)
class System:
    values: Array
    """(seeds,): each seed's score."""
    counts: Array | None = None
    """(seeds, documents, counts), or None where there are no per-document results."""
    deterministic: bool = False

    @classmethod
    def of(cls, seeds: Sequence[Scores], metric: Metric, deterministic: bool = False) -> "System":
        counted = metric.formula != "none" and len({len(s.counts) for s in seeds}) == 1 and seeds[0].counts
        return cls(
            np.array([scores.values[metric.name] for scores in seeds], float),
            np.array([scores.counts for scores in seeds], float) if counted else None,
            deterministic,
        )


@dataclass(frozen=True)
class Noise:
    """What one system's seeds add to the squared standard error."""

    seeds: int
    variance: float
    """Of its scores over seeds."""
    scatter: float = 0.0
    """How much its seeds disagree over draws of documents. More seeds average this out of `V_doc`."""


@dataclass(frozen=True)
class Difference:
    """B minus A. Without a test there is only `delta`, and `untested` says why."""

    delta: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    untested: Literal["one seed", "one document", "no spread"] | None = None
    noises: tuple[Noise, ...] = ()
    documents: int = 0
    """0 where the test counts seeds only."""
    document_variance: float = 0.0

    def seeds_needed(self, alpha: float) -> int | None:
        """The seeds a side that would make this difference significant, if it and the spreads stayed."""
        floor = max(self.document_variance - sum(n.scatter / n.seeds for n in self.noises), 0)
        for seeds in range(min((n.seeds for n in self.noises), default=MAX_SEEDS) + 1, MAX_SEEDS + 1):
            parts = [(n.variance / seeds, seeds - 1) for n in self.noises]
            parts.append((floor + sum(n.scatter for n in self.noises) / seeds, self.documents - 1))
            if any(variance for variance, _ in parts) and _t_test(self.delta, parts)[0] < alpha:
                return seeds
        return None


def difference(a: System, b: System, formula: str = "f1") -> Difference:
    """The difference of the mean scores, with its 95% interval and two-sided p-value."""
    # Equal scores in another order of seeds differ by rounding, and that must not pass for a difference.
    tiny = 1e-12 * float(np.abs(np.concatenate([a.values, b.values])).max())
    delta = float(b.values.mean() - a.values.mean())
    delta = delta if abs(delta) > tiny else 0.0
    if any(len(system.values) < 2 and not system.deterministic for system in (a, b)):
        return Difference(delta, untested="one seed")

    documents, document_variance, scatters = 0, 0.0, [0.0, 0.0]
    if a.counts is not None and b.counts is not None and a.counts.shape[1] == b.counts.shape[1]:
        documents = a.counts.shape[1]
        if documents < 2:
            return Difference(delta, untested="one document")
        sides = np.split(_bootstrap(np.concatenate([a.counts, b.counts]), formula), [len(a.values)], axis=1)
        document_variance = float(np.var(sides[1].mean(1) - sides[0].mean(1), ddof=1))
        scatters = [
            float(np.var(s - s.mean(0), axis=1, ddof=1).mean()) if s.shape[1] > 1 else 0 for s in sides
        ]
    noises = tuple(
        Noise(len(system.values), float(np.var(system.values, ddof=1)), scatter)
        for system, scatter in zip((a, b), scatters, strict=True)
        if not system.deterministic
    )

    parts = [*((n.variance / n.seeds, n.seeds - 1) for n in noises), (document_variance, documents - 1)]
    if math.sqrt(sum(variance for variance, _ in parts)) > tiny:
        p, margin = _t_test(delta, parts)
    elif delta == 0:
        p, margin = 1.0, 0.0
    elif documents:
        # Every document shows the same difference. t is infinite however few they are, so use a sign test.
        p, margin = 0.5 ** (documents - 1), 0.0
    else:
        return Difference(delta, untested="no spread")
    return Difference(delta, delta - margin, delta + margin, p, None, noises, documents, document_variance)


def _bootstrap(counts: Array, formula: str) -> Array:
    """(runs, documents, counts) -> (draws, runs): every run's score on the same draws of documents."""
    runs, documents, width = counts.shape
    by_document = counts.transpose(1, 0, 2).reshape(documents, runs * width)
    random = np.random.default_rng(0)
    step = max(1, _CHUNK // documents)
    sums = []
    for start in range(0, DRAWS, step):
        draws = min(step, DRAWS - start)
        picks = random.integers(documents, size=(draws, documents)) + documents * np.arange(draws)[:, None]
        times = np.bincount(picks.ravel(), minlength=draws * documents).reshape(draws, documents)
        sums.append(times.astype(float) @ by_document)
    return from_counts(np.concatenate(sums).reshape(DRAWS, runs, width), formula)


def _t_test(delta: float, parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """p and half the interval, from variances and their degrees of freedom, by Satterthwaite's rule."""
    total = sum(variance for variance, _ in parts)
    freedom = 1 / sum((variance / total) ** 2 / degrees for variance, degrees in parts if variance)
    error = math.sqrt(total)
    return float(2 * stdtr(freedom, -abs(delta) / error)), float(stdtrit(freedom, 1 - ALPHA / 2) * error)
