"""Is B better than A? A t-test whose standard error counts the seeds and the test documents, each once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ablate.stats.systems import Array, System
from ablate.stats.welch import TOLERANCE, worst_rate

ALPHA = 0.05
MAX_SEEDS = 100
"""The most seeds that are ever suggested."""
GUARDED = 0.06
"""With very unequal seeds, a verdict does not rest on Welch's test if that may err more often than this."""
UNSEEN = 3
"""How many disagreements a test set may have missed by chance (the rule of three)."""

Test = Literal[
    "seeds",
    "paired seeds",
    "seeds and documents",
    "deterministic",
    "single runs",
    "one side's seeds",
    "pooled",
]
_METHODS: dict[Test, str] = {
    "seeds": "Welch's t-test over seeds",
    "paired seeds": "a paired t-test over seeds",
    "seeds and documents": "a t-test over seeds and {units}",
    "deterministic": "a paired t-test over {units}, for deterministic systems",
    "single runs": "a paired t-test over {units} on one run of each, which says nothing of seeds",
    "one side's seeds": "a t-test over {units} and one side's seeds, with the other's one run as given",
    "pooled": "a t-test of the mean difference on these datasets",
}


@dataclass(frozen=True)
class Noise:
    """What one system's seeds, or all the matched seeds of a contrast, do to a single run's score."""

    seeds: int
    variance: float
    scatter: float = 0.0
    """The part of `variance` that is disagreement within documents, which `V_doc` holds too."""


@dataclass(frozen=True)
class Difference:
    """B minus A, or any other contrast. Without a test there is only `delta`, and `untested` says why."""

    delta: float
    error: float = 0.0
    """The standard error."""
    freedom: float = math.inf
    """The degrees of freedom of its t distribution."""
    test: Test | None = None
    untested: Literal["one seed", "one document", "no spread"] | None = None
    documents: int = 0
    """0 where the test counts seeds only."""
    floor: float = 0.0
    """The standard error that would remain with any number of seeds."""
    slack: float = 0.0
    """A further error, for margins only. Systems that seldom disagree look closer than they may be."""
    noises: tuple[Noise, ...] = ()
    safe_freedom: float | None = None
    """Fewer degrees of freedom for the verdict, where very unequal numbers of seeds make Welch's liberal."""

    @property
    def liberal(self) -> bool:
        """Whether the plain `p` and interval may err too often. `Finding.liberal` is for verdicts."""
        return self.safe_freedom is not None or self.worst_rate(ALPHA) > TOLERANCE * ALPHA

    def worst_rate(self, level: float) -> float:
        """How often Welch's test may err at `level` with these numbers of seeds. `level` for other tests."""
        if self.test != "seeds" or len(self.noises) != 2:
            return level
        return worst_rate(*sorted(n.seeds for n in self.noises), level)

    def for_verdict(self) -> "Difference":
        return replace(self, freedom=self.safe_freedom, safe_freedom=None) if self.safe_freedom else self

    @property
    def p(self) -> float | None:
        """Two-sided and uncorrected."""
        return 2 * _above(abs(self.delta), self.error, self.freedom) if self.test else None

    @property
    def low(self) -> float | None:
        """With `high`, the plain 95% confidence interval."""
        return self.delta - self.reach(ALPHA) if self.test else None

    @property
    def high(self) -> float | None:
        return self.delta + self.reach(ALPHA) if self.test else None

    def reach(self, level: float) -> float:
        """Half the width of the interval that misses the truth with probability `level`."""
        return float(-stdtrit(self.freedom, level / 2) * self.error)

    def method(self, units: str = "documents") -> str:
        """The test's name, to stand in a sentence."""
        return _METHODS[self.test].format(units=units) if self.test else "no test"

    def with_slack(self) -> "Difference":
        return replace(self, error=math.hypot(self.error, self.slack), slack=0.0) if self.slack else self

    def one_sided(self, margin: float) -> tuple[float, float]:
        """The uncorrected p-values against 'it is -margin or less', and 'it is margin or more'."""
        error = math.hypot(self.error, self.slack)
        return (
            _above(margin + self.delta, error, self.freedom),
            _above(margin - self.delta, error, self.freedom),
        )

    def seeds_needed(self, alpha: float) -> int | None:
        """The seeds a side that would make this difference significant, if it and the spreads stayed.

        This sizes a new study. Adding them to this one and testing again does not hold 5%: `Looks` does.
        """
        for seeds in range(min((n.seeds for n in self.noises), default=MAX_SEEDS) + 1, MAX_SEEDS + 1):
            noises = [Noise(seeds, n.variance, n.scatter) for n in self.noises]
            shared = self.floor**2 + sum(n.scatter for n in noises) / seeds
            if not shared + sum(n.variance for n in noises):
                break
            if 2 * _above(abs(self.delta), *_combine(noises, shared, self.documents)) < alpha:
                return seeds
        return None


def difference(a: System, b: System, formula: str = "f1") -> Difference:
    """B's mean score minus A's. With the formula `none`, or a side without counts, only seeds count."""
    return contrast([a, b], [-1, 1], formula)


def contrast(
    systems: Sequence[System], weights: Sequence[float], formula: str = "f1", paired: bool = False
) -> Difference:
    """The weighted sum of the mean scores of systems on one dataset. Each needs at least one score.

    With `paired`, runs that have the same seed may be correlated in any way. It costs degrees of freedom.
    """
    terms = list(zip(weights, systems, strict=True))
    # Equal scores in another order of seeds differ by rounding, and that must not pass for a difference.
    tiny = 1e-12 * max(float(np.abs(system.values).max()) for system in systems)
    delta = float(sum(weight * system.values.mean() for weight, system in terms))
    delta = delta if abs(delta) > tiny else 0.0
    sizes = {0 if s.counts is None or formula == "none" else s.counts.shape[1] for s in systems}
    documents = sizes.pop() if len(sizes) == 1 else 0
    random = [(weight, s) for weight, s in terms if (s.random if documents else not s.deterministic)]
    if any(len(system.values) < 2 for _, system in random):
        return Difference(delta, untested="one seed")
    if documents == 1:
        return Difference(delta, untested="one document")

    blocks = [random] if paired and random else [[term] for term in random]
    noises = tuple(_noise(block, formula if documents else None) for block in blocks)
    test: Test = "paired seeds" if paired else "seeds"
    shared = step = 0.0
    if documents:
        influences = [(weight, system.influence(formula)) for weight, system in terms]
        shared = _squares(sum(weight * influence.mean for weight, influence in influences))
        step = max(abs(weight) * influence.step for weight, influence in influences)
        if any(not (system.random or system.deterministic) for system in systems):
            test = "one side's seeds" if random else "single runs"
        else:
            test = "seeds and documents" if random else "deterministic"
    slack = math.sqrt(UNSEEN) * step

    twins = delta == 0 and all(np.array_equal(s.values, systems[0].values) for s in systems)
    same_runs = twins and documents and math.sqrt(shared) <= tiny
    if not same_runs and math.sqrt(shared + sum(n.variance / n.seeds for n in noises)) > tiny:
        error, freedom = _combine(noises, shared, documents)
        # Systems that tie on every seed will tie on further seeds.
        floor = error if twins else math.sqrt(max(shared - sum(n.scatter / n.seeds for n in noises), 0))
        # F1 rests on many mentions a document, so it needs slack only where it shows less error than that.
        slack = slack if formula == "mean" else math.sqrt(max(slack**2 - error**2, 0))
        found = Difference(delta, error, freedom, test, None, documents, floor, slack, noises)
        counts = [n.seeds for n in noises]
        if counts and max(counts) >= 2 * min(counts) and found.worst_rate(ALPHA) > GUARDED:
            # Hsu's degrees of freedom hold the level whatever the variances are.
            return replace(found, safe_freedom=min(counts) - 1)
        return found
    if delta == 0:
        return Difference(delta, test=test, documents=documents, slack=slack)
    if not documents:
        # A seed that shifts every run alike leaves matched runs no error. Unmatched, they have a wider one.
        return contrast(systems, weights, formula) if paired else Difference(delta, untested="no spread")
    # Every document shows the same difference. t is infinite however few they are, so take the error
    # that gives a sign test's p-value.
    error = float(abs(delta) / -ndtri(0.5**documents))
    return Difference(delta, error, math.inf, test, None, documents, error, slack)


def _noise(terms: Sequence[tuple[float, System]], formula: str | None) -> Noise:
    """The noise of these terms' sum, added up within each seed so that their covariances count."""
    seeds = min(len(system.values) for _, system in terms)
    if len(terms) == 1:
        weight, system = terms[0]
        scatter = system.influence(formula).scatter if formula else 0.0
        return Noise(seeds, seeds * weight**2 * _squares(system.spread), seeds * weight**2 * scatter)

    def variance(spreads: Sequence[Array]) -> float:
        sums: dict[int, Any] = defaultdict(float)
        for (weight, system), spread in zip(terms, spreads, strict=True):
            for seed, row in zip(system.numbers, weight * spread, strict=True):
                sums[seed] += row
        return seeds * _squares(list(sums.values()))

    scatter = variance([system.influence(formula).spread for _, system in terms]) if formula else 0.0
    return Noise(seeds, variance([system.spread for _, system in terms]), scatter)


def _combine(noises: Sequence[Noise], shared: float, documents: int) -> tuple[float, float]:
    """The standard error and its degrees of freedom, from the seeds' noises and `V_doc` (`shared`)."""
    variance = shared + sum(max(n.variance - n.scatter, 0) / n.seeds for n in noises)
    if not variance:  # The same runs under other seeds: their scatter cancels in `shared`.
        return 0.0, math.inf
    # A few seeds often agree by chance. The documents' many degrees of freedom would then take over just
    # when the error is too small, so the seeds' share is judged at a variance that they could well have.
    total, parts = shared, [(shared, documents - 1)]
    for n in noises:
        upper = n.variance * (_caution(n, noises) if documents else 1)
        if upper > n.scatter:
            total += (upper - n.scatter) / n.seeds
            parts.append((upper / n.seeds, n.seeds - 1))
    parts = [part for part in parts if part[0]]
    freedom = 1 / sum((part / total) ** 2 / degrees for part, degrees in parts)
    return math.sqrt(variance), max(freedom, min(degrees for _, degrees in parts))


def _caution(noise: Noise, noises: Sequence[Noise]) -> float:
    """What enlarges a side's variance in the degrees of freedom. The constants are set by simulation.

    Two sides with equal seeds seldom both agree by chance, so they need less, and none from five seeds on.
    """
    if len(noises) > 1 and noise.seeds == max(n.seeds for n in noises):
        return max(0.75 + 4 / (noise.seeds - 1) ** 2, 1)
    return 1 + 8 / (noise.seeds - 1) ** 2


def _squares(values: Any) -> float:
    return float(np.square(values).sum())


def _above(distance: float, error: float, freedom: float) -> float:
    """The chance that an estimate exceeds the truth by `distance` or more."""
    return float(stdtr(freedom, -distance / error)) if error else (1 - float(np.sign(distance))) / 2
