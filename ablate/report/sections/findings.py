"""The few sentences at the top of a report."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from ablate.report import wording
from ablate.report.comparisons import Comparison, sentence
from ablate.report.records import Records
from ablate.report.sections.ablation import best
from ablate.report.sections.factors import spans
from ablate.report.wording import Scale

_OUTCOMES = ("better", "worse", "equivalent", "no-gain", "no-loss", "inconclusive", "not tested")
MAX_SENTENCES = 8
MAX_DATASETS = 4


def summary(records: Records) -> str:
    manifest = records.manifest
    seeds = sorted({len(v.seeds) for v in manifest.variants if not (v.deterministic or v.external)})
    text = f"{wording.count(len(manifest.variants), 'variant')} on "
    text += wording.listing(dataset.name for dataset in manifest.datasets)
    if seeds:
        least = f"{seeds[0]} to " if len(seeds) > 1 else ""
        text += f", with {least}{wording.count(seeds[-1], 'seed')}"
    return f"{text}, scored on the {records.split} split."


def findings(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> list[str]:
    found = [text] if (text := unfinished(records)) else []
    extreme = "highest" if records.metric.direction == "max" else "lowest"
    datasets = records.manifest.datasets
    for dataset in datasets if len(datasets) <= MAX_DATASETS else []:
        scored = records.scored(dataset)
        if names := best(records, dataset) or list(scored):
            who = wording.listing(records.labels[name] for name in names)
            verb = "has" if len(names) == 1 else "share"
            what, of = (f"the {extreme} mean", ":") if len(scored) > 1 else ("a", " of")
            score = scale.spread(scored[names[0]].values(records.metric.name))
            found.append(f"On {dataset.name}, {who} {verb} {what} {records.split} {scale.name}{of} {score}.")
            found[-1] += records.survivors(dataset.name, scored)

    told = [comparison for comparison in comparisons if comparison.difference]
    if len(told) <= MAX_SENTENCES:
        found += [sentence(comparison, records, scale) for comparison in told]
    else:
        found += _grouped(records, told, scale)
    if not comparisons and len(records.variants) > 1:
        found.append("No difference was tested, since no variant names another under 'against'.")
    if moved := spans(records, scale):
        found += moved if len(moved) <= MAX_SENTENCES else []
        found.append("Factors get no verdict, since chance alone spreads means. Their tables have intervals.")
    return found


def _grouped(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> list[str]:
    """Too many comparisons for a sentence each: a sentence per dataset and verdict."""
    tally = Counter(comparison.outcome for comparison in comparisons)
    counts = wording.listing(f"{tally[outcome]:,} {outcome}" for outcome in _OUTCOMES if tally[outcome])
    found = [f"The {len(comparisons):,} comparisons came out {counts}."]
    if lost := sum(bool(comparison.failed) for comparison in comparisons):
        found[0] += f" Runs failed in {lost:,} of them, which rest on the surviving seeds."
    datasets = records.manifest.datasets
    for dataset, outcome in product(datasets if len(datasets) <= MAX_DATASETS else [], _OUTCOMES):
        pairs = [
            f"{records.labels[c.variant]} against {records.labels[c.against]} "
            f"({scale.signed(c.difference.delta)}{', on surviving seeds' if c.failed else ''})"
            for c in comparisons
            if c.difference and c.dataset == dataset.name and c.outcome == outcome
        ]
        if pairs:
            found.append(f"On {dataset.name}, {outcome}: {wording.listing(pairs, comma='; ')}.")
    if tally["inconclusive"]:
        found.append("Under Differences, each inconclusive pair has its interval and what could settle it.")
    return found


def unfinished(records: Records) -> str | None:
    """What a half-finished study must say before anything else."""
    parts = []
    samples = records.finals.values()
    if any(sample.partial for sample in samples):
        done, due = sum(len(sample.seeds) for sample in samples), sum(sample.due for sample in samples)
        parts.append(f"{done:,} of its {due:,} final scores are in")
    factors = [ref for ref in records.manifest.uses if ref.kind == "factor"]
    if missing := sum(records.run(ref) is None for ref in factors):
        parts.append(f"{len(factors) - missing:,} of its {len(factors):,} factor runs are done")
    if going := sum(search.ended is None for search in records.manifest.searches):
        parts.append(f"{wording.count(going, 'search')} {'has' if going == 1 else 'have'} not ended")
    if not parts:
        return None
    return f"This study is incomplete: {wording.listing(parts)}. Its figures and verdicts may still change."
