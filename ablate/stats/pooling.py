"""One difference over several datasets, and whether they disagree."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr, stdtrit

from ablate.stats.differences import ALPHA, Difference
from ablate.stats.verdicts import Direction, sign

ENOUGH = 5
"""The independent datasets that an interval for a new one needs."""


@dataclass(frozen=True)
class Pooled(Difference):
    """The plain mean of `datasets`. Its test is a claim about these datasets, and no others."""

    datasets: Mapping[str, Difference] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    """The datasets that have no test."""
    groups: tuple[tuple[str, ...], ...] = ()
    """`datasets`, in groups that are independent of each other."""

    def wins(self, direction: Direction = "max") -> int:
        """On how many datasets the difference is a gain, significant or not."""
        return sum(found.delta * sign(direction) > 0 for found in self.datasets.values())

    @property
    def p_heterogeneity(self) -> float | None:
        """Against 'the true difference is the same on every dataset'.

        Cochran's Q takes the errors as known. Here each t becomes the normal score with its tail area, and
        the common difference is the one that fits best.
        """
        # However a group's m datasets are correlated, they vary no more than independent ones with m times
        # the variance. A dataset with no error at all has no t.
        rows = [
            (found.delta, found.error * math.sqrt(len(group)), found.for_verdict().freedom)
            for group in self.groups
            for found in (self.datasets[name] for name in group)
            if found.error
        ]
        if len(rows) < 2:
            return None
        deltas, errors, freedoms = np.array(rows).T
        # The sum may have a minimum near each dataset, so search from all of them.
        centres = np.unique([*deltas, *np.linspace(deltas.min(), deltas.max(), 9)])
        lowest = math.inf
        for _ in range(4):
            sums = np.square(ndtri(stdtr(freedoms, -abs(deltas - centres[:, None]) / errors))).sum(1)
            best = int(sums.argmin())
            lowest = min(lowest, sums[best])
            centres = np.linspace(centres[max(best - 1, 0)], centres[min(best + 1, len(centres) - 1)], 9)
        return float(chdtrc(len(rows) - 1, lowest))

    @property
    def new_dataset(self) -> tuple[float, float] | None:
        """The 95% prediction interval for the difference on a further dataset like these."""
        if len(self.groups) < ENOUGH:
            return None
        weight = sum((len(group) / len(self.datasets)) ** 2 for group in self.groups)
        between = float(np.var([found.delta for found in self.datasets.values()])) / (1 - weight)
        variance = max(between, fmean(found.error**2 for found in self.datasets.values()))
        reach = float(-stdtrit(len(self.groups) - 1, ALPHA / 2)) * math.sqrt(variance * (1 + weight))
        reach = max(reach, self.reach(ALPHA))
        return self.delta - reach, self.delta + reach


def pool(
    differences: Mapping[str, Difference | None], groups: Iterable[Collection[str]] = ()
) -> Pooled | None:
    """The mean of one pair's differences, given by dataset. None where fewer than two have one.

    Each of `groups` names datasets that share test sentences or runs; groups may overlap.
    """
    scored = {name: found for name, found in differences.items() if found}
    tested = {name: found for name, found in scored.items() if found.test}
    if len(scored) < 2:
        return None
    used = tested if len(tested) > 1 else scored
    delta = fmean(found.delta for found in used.values())
    left_out = tuple(name for name in differences if name not in used)
    if used is not tested:
        why = next(found.untested for found in scored.values() if found.untested)
        return Pooled(delta, untested=why, datasets=used, left_out=left_out)

    merged = _merge(differences, groups)
    merged = tuple(kept for group in merged if (kept := tuple(name for name in group if name in used)))

    def by_group(part: str) -> list[float]:
        # Errors add up, as they do at a correlation of 1. No correlation gives more.
        return [sum(getattr(used[name], part) for name in group) / len(used) for group in merged]

    errors = by_group("error")
    error = math.hypot(*errors)

    def freedom(parts: Mapping[str, Difference]) -> float:
        inverse = sum(
            (own / error) ** 4 / min(parts[name].freedom for name in group)
            for own, group in zip(errors, merged, strict=True)
            if own
        )
        return 1 / inverse if inverse else math.inf

    plain, safe = freedom(used), freedom({name: found.for_verdict() for name, found in used.items()})
    return Pooled(
        delta,
        error,
        plain,
        "pooled",
        documents=sum(found.documents for found in used.values()),
        floor=math.hypot(*by_group("floor")),
        slack=math.hypot(*by_group("slack")),
        safe_freedom=safe if safe < plain else None,
        datasets=used,
        left_out=left_out,
        groups=merged,
    )


def _merge(names: Collection[str], groups: Iterable[Collection[str]]) -> tuple[tuple[str, ...], ...]:
    """`names` in disjoint groups, joined wherever one of `groups` links them."""
    leader = {name: name for name in names}
    for group in groups:
        linked = {leader[name] for name in group if name in leader}
        leader = {name: min(linked) if own in linked else own for name, own in leader.items()}
    return tuple(tuple(n for n in names if leader[n] == own) for own in dict.fromkeys(leader.values()))
