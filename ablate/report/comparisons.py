"""Each `against` pair on each dataset: its test, corrected for the others, and what to say of it."""

from dataclasses import dataclass

from ablate.report import stats, wording
from ablate.report.records import Records, Sample
from ablate.report.stats import Difference, System
from ablate.report.wording import Scale
from ablate.stats import ALPHA, MAX_SEEDS, Verdict, holm, verdict
from ablate.store.results import Metric


@dataclass(frozen=True)
class Comparison:
    dataset: str
    variant: str
    against: str
    difference: Difference | None
    """None until both sides have a finished seed."""
    p_adjusted: float | None
    verdict: Verdict
    partial: bool
    """Some of its seeds are missing."""
    alpha: float
    """The level that its p must fall below, beside the pairs that are settled already."""
    seeds: int = 0
    against_seeds: int = 0
    failed: int = 0
    """How many runs of the pair failed."""

    @property
    def outcome(self) -> str:
        """The verdict, but for a pair without a p-value."""
        return self.verdict if self.p_adjusted is not None else "not tested"


def compare_all(records: Records) -> list[Comparison]:
    manifest, metric = records.manifest, records.metric
    pairs = [
        (d.name, v.name, other) for d in manifest.datasets for v in manifest.variants for other in v.against
    ]
    differences = [
        difference_of(records, *((name, records.finals[dataset, name]) for name in (against, variant)))
        for dataset, variant, against in pairs
    ]
    adjusted = holm([difference.p if difference else None for difference in differences])
    unsettled = sum(p >= ALPHA for p in adjusted if p is not None)
    return [
        Comparison(
            *pair,
            difference,
            p,
            verdict(difference.delta if difference else 0, p, metric.direction),
            any(records.finals[pair[0], name].partial for name in pair[1:]),
            ALPHA / max(unsettled, 1),
            *_counts(*(records.finals[pair[0], name] for name in pair[1:])),
        )
        for pair, difference, p in zip(pairs, differences, adjusted, strict=True)
    ]


def _counts(ours: Sample, theirs: Sample) -> tuple[int, int, int]:
    return len(ours.seeds), len(theirs.seeds), len(ours.failed | theirs.failed)


def difference_of(records: Records, *sides: tuple[str, Sample]) -> Difference | None:
    """The second sample minus the first, each given with its variant. None until both have a seed."""
    if not all(sample.seeds for _, sample in sides):
        return None
    a, b = (System.of(s.seeds, records.metric, records.variants[name].deterministic) for name, s in sides)
    return stats.difference(a, b, records.metric.formula)


def outlook(difference: Difference, metric: Metric, scale: Scale, alpha: float, split: str = "test") -> str:
    """For an inconclusive test: what gain is still possible, and what could settle it."""
    assert difference.low is not None and difference.high is not None
    if difference.low == difference.high == 0:
        return "Their scores are identical."
    gain = difference.high if metric.direction == "max" else -difference.low
    loss = -difference.low if metric.direction == "max" else difference.high
    if gain > 0 and loss > 0:
        possible = f"A gain of up to {scale.plain(gain)}, or a loss of up to {scale.plain(loss)}, is possible"
    else:
        side = f"gain of up to {scale.plain(gain)}" if gain > 0 else f"loss of up to {scale.plain(loss)}"
        doubt = "correcting for the other comparisons" if alpha < ALPHA else "allowing for chance"
        possible = f"The interval points to a {side}, but that does not hold after {doubt}"
    if seeds := difference.seeds_needed(alpha):
        return f"{possible}. About {seeds} seeds each could settle it, if the difference stays as it is."
    if difference.documents:
        return (
            f"{possible}. The {split} set is the limit: more seeds would not settle a difference this small."
        )
    return f"{possible}. Even {MAX_SEEDS} seeds each would not settle a difference this small."


def sentence(comparison: Comparison, records: Records, scale: Scale) -> str:
    """What one comparison found, in plain words."""
    pair = comparison.variant, comparison.against
    return _found(comparison, records, scale) + records.survivors(comparison.dataset, pair)


def _found(comparison: Comparison, records: Records, scale: Scale) -> str:
    ours, theirs = records.labels[comparison.variant], records.labels[comparison.against]
    start = f"On {comparison.dataset}{' (dev)' if records.split == 'dev' else ''}"
    start += ", so far, " if comparison.partial else ", "
    difference = comparison.difference
    if difference is None:
        return f"{start}{ours} cannot be compared with {theirs}: one of them has no score."
    pair = comparison.variant, comparison.against
    ids = [[run.ref.id for run in records.finals[comparison.dataset, name].runs] for name in pair]
    if ids[0] == ids[1]:
        return f"{start}{ours} and {theirs} do not differ: their settings come to the same runs."
    delta = f"{scale.signed(difference.delta)} {scale.name}"
    if comparison.p_adjusted is None:
        fix = "Run at least two, and better five"
        if any(
            records.variants[name].external and len(own) == 1 for name, own in zip(pair, ids, strict=True)
        ):
            fix = "Give a file per seed, or set 'deterministic: true' for a system with no randomness"
        why = {
            "one seed": f"a single seed says nothing of chance. {fix}",
            "one document": f"the {records.split} set is too small to resample",
            "no spread": "every seed gave the same score, and there are no per-example results",
        }[difference.untested or "one seed"]
        return f"{start}{ours} differs from {theirs} by {delta}, which is not tested: {why}."
    interval = scale.interval(difference.low, difference.high)
    figures = f"{delta} (95% interval {interval}; adjusted {wording.p_clause(comparison.p_adjusted)})"
    tuned = [records.labels[name] for name in pair if name in records.tuned]
    uneven = f" Only {tuned[0]} was tuned here." if len(tuned) == 1 else ""
    if comparison.verdict != "inconclusive":
        return f"{start}{ours} is {comparison.verdict} than {theirs}: {figures}.{uneven}"
    ahead = outlook(difference, records.metric, scale, comparison.alpha, records.split)
    return f"{start}{ours} against {theirs} is inconclusive: {figures}. {ahead}{uneven}"
