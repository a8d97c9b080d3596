"""From a family of differences to verdicts: Holm's correction, margins, and intervals that show both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import ndtr, ndtri, stdtr

from ablate.stats.differences import ALPHA, Difference
from ablate.stats.welch import TOLERANCE

Direction = Literal["max", "min"]
Verdict = Literal["better", "worse", "equivalent", "no-gain", "no-loss", "inconclusive"]
Stop = Literal["settled", "futile", "max", "failed"]


@dataclass(frozen=True)
class Finding:
    """One question's answer. Its other fields keep their defaults where there is no test."""

    difference: Difference | None
    """None until every side has a score."""
    verdict: Verdict = "inconclusive"
    p_adjusted: float | None = None
    """Below 0.05 exactly when the verdict is `better` or `worse`."""
    p_margin: float | None = None
    """With a margin, and unless `better` or `worse`: the adjusted p-value of the margin's verdict."""
    low: float | None = None
    high: float | None = None
    """The corrected interval. It leaves out 0 exactly when the verdict is `better` or `worse`; otherwise it
    leaves out just those ends of the margin that the verdict rules out."""
    level: float = ALPHA
    """The corrected interval's confidence is 1 - level."""
    look: int | None = None
    """With looks: this rests on the seeds below that number. None while its first look waits for runs."""
    stop: Stop | None = None
    """With looks: why it gets no more seeds. None while it is open."""

    @property
    def liberal(self) -> bool:
        """Whether this `better` or `worse` would fall if Welch's test had to hold its level exactly."""
        found = self.difference
        if not found or found.p is None or found.safe_freedom or self.verdict not in ("better", "worse"):
            return False
        return found.worst_rate(found.p) > TOLERANCE * self.level

    @property
    def warning(self) -> str | None:
        """A sentence for a report, where few seeds put the verdict in doubt or make it differ from `p`."""
        found = self.difference
        if self.liberal:
            return "With so few seeds Welch's test can overstate the evidence for a difference."
        if (
            found
            and found.safe_freedom
            and self.verdict not in ("better", "worse")
            and (found.p or 0) < ALPHA
        ):
            return (
                "One variant has far fewer seeds, so the verdict uses a stricter test than the plain p-value."
            )
        return None


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A pair without a p-value is no part of the family."""
    ranked = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = max(highest, min(1.0, p * (len(ranked) - rank)))
    return adjusted


def verdict(delta: float, p: float | None, direction: Direction = "max") -> Verdict:
    """The verdict of one p-value, with no margin."""
    if p is None or not p < ALPHA:
        return "inconclusive"
    return "better" if delta * sign(direction) > 0 else "worse"


def sign(direction: Direction) -> int:
    """What turns a difference into a gain."""
    if direction not in ("max", "min"):
        raise ValueError(f"The direction is max or min, not '{direction}'.")
    return 1 if direction == "max" else -1


def judge(
    differences: Sequence[Difference | None],
    direction: Direction = "max",
    margin: float | None = None,
    shares: Sequence[float] | None = None,
) -> list[Finding]:
    """The findings of one family of tests.

    `shares` is for looks: the part of the 5% that each difference's look may spend. A difference without a
    test then counts towards the family too, since it may have one at the next look.
    """
    if margin is not None and not 0 < margin < math.inf:
        raise ValueError(f"The margin must be a number above 0, not {margin}.")
    spent = shares or [1.0] * len(differences)
    ps = [d.for_verdict().p if d else None for d in differences]
    ps = [(1.0 if shares else None) if p is None else p / share for p, share in zip(ps, spent, strict=True)]
    adjusted = holm(ps)
    ranks = {i: rank for rank, (_, i) in enumerate(sorted((p, i) for i, p in enumerate(ps) if p is not None))}
    size, rejected = len(ranks), sum(p is not None and p < ALPHA for p in adjusted)

    findings = []
    for index, (found, share, p) in enumerate(zip(differences, spent, adjusted, strict=True)):
        if found is None or found.test is None:
            findings.append(Finding(found))
            continue
        word, p_margin, shown = verdict(found.delta, p, direction), None, found.for_verdict()
        level = ALPHA * share / (size - min(ranks[index], rejected))
        if margin is not None and word == "inconclusive":
            # Holm's steps are unsafe here. Of many true gains at the margin, the few that were not found
            # better are those that came out low, and they would be tested at the most lenient level.
            level, shown = ALPHA * share / size, shown.with_slack()
            if size > 1 and shown.error:
                level = _margin_level(shown, margin, level)
            loss, gain = (
                min(1.0, 2 * p * ALPHA / level) for p in shown.one_sided(margin)[:: sign(direction)]
            )
            word = _RULED_OUT[loss < ALPHA, gain < ALPHA]
            p_margin = max(loss, gain) if word == "equivalent" else min(loss, gain)
        reach = shown.reach(level)
        findings.append(Finding(found, word, p, p_margin, found.delta - reach, found.delta + reach, level))
    return findings


def _margin_level(found: Difference, margin: float, level: float) -> float:
    """The level of a margin's interval in a family, so that false verdicts of all kinds share the 5%.

    A true gain at the margin hands its `level` to the other tests whenever it is found better. So a false
    `no-gain` may spend `level` only as often as it is missed. The floor keeps the interval short, and with
    few degrees of freedom the t interval is wide enough as it is.
    """
    missed = max(float(ndtr(-ndtri(level / 2) - margin / found.error)), 0.05)
    return min(level, 2 * float(stdtr(found.freedom, ndtri(level * missed))))


_RULED_OUT: dict[tuple[bool, bool], Verdict] = {
    (True, True): "equivalent",
    (True, False): "no-loss",
    (False, True): "no-gain",
    (False, False): "inconclusive",
}
