"""Adding seeds while a question is open: when to look, what a look may spend, and when to stop."""

import math
from dataclasses import dataclass

from scipy.special import ndtri

from ablate.stats.differences import ALPHA
from ablate.stats.verdicts import Finding


@dataclass(frozen=True)
class Looks:
    """`seeds: {min, max}`. The seeds are 0, 1, 2, ..., and a look at n uses those below n and no others."""

    min: int
    max: int

    def __post_init__(self) -> None:
        if not 2 <= self.min <= self.max:
            raise ValueError(f"Seeds need 2 <= min <= max, but min is {self.min} and max is {self.max}.")

    @property
    def counts(self) -> tuple[int, ...]:
        """The seeds at each look: from `min` to `max` in equal ratios of at most about 2."""
        steps = math.ceil(math.log2(self.max / self.min))
        return (*(round(self.min * (self.max / self.min) ** (i / steps)) for i in range(steps)), self.max)

    def share(self, count: int) -> float:
        """The part of the 5% that a look spends. The parts add up to 1, so any dependence is allowed."""
        return count / sum(self.counts)


def futile(finding: Finding, level: float, margin: float | None) -> bool:
    """Whether endless seeds would leave this verdict as it is at `level`, however they might move `delta`."""
    found = finding.difference
    assert found is not None
    if found.test is None:
        return found.untested != "one seed"
    if not found.error:
        return True
    assert finding.low is not None and finding.high is not None
    drift = found.reach(ALPHA) * math.sqrt(max(1 - (found.floor / found.error) ** 2, 0))
    z = -float(ndtri(level / 2))
    if abs(found.delta) + drift > z * found.floor:
        return False
    if margin is None:
        return True
    reach = z * math.hypot(found.floor, found.slack) - drift
    return not (found.delta + reach < margin <= finding.high or finding.low <= -margin < found.delta - reach)
