"""What a report opens with: the table, the plot of differences, and a short line for each answer."""

from collections import Counter
from collections.abc import Sequence

from ablate.report import wording
from ablate.report.comparisons import ADAPTIVE, Answer, Answers, remedy
from ablate.report.document import Block, Bullets, Folded, Section
from ablate.report.records import Records
from ablate.report.sections import differences, overview, sentences
from ablate.report.sections.ablation import best
from ablate.report.sections.factors import spans
from ablate.report.wording import Scale, named

MAX_LINES = 12
"""Of one kind of answer. More are counted, and folded."""
MAX_DATASETS = 4


def summary(records: Records) -> str:
    manifest = records.manifest
    seeds = sorted({len(v.seeds) for v in manifest.variants if not (v.deterministic or v.external)})
    text = f"{wording.count(len(manifest.variants), 'variant')}"
    names = [dataset.name for dataset in manifest.datasets]
    where = wording.listing(names) if len(names) <= MAX_DATASETS else f"{len(names):,} datasets"
    text += wording.on(where, manifest)
    if seeds:
        least = f"{seeds[0]} to " if len(seeds) > 1 else ""
        text += f", with {least}{wording.count(seeds[-1], 'seed')}"
    return f"{text}." if records.imported else f"{text}, scored on the {records.split} split."


def opening(records: Records, answers: Answers, scale: Scale) -> Section:
    alert, (lines, folded) = unfinished(records), _lines(records, answers, scale)
    blocks: list[Block] = [alert] if alert else []
    blocks += overview.stated(records, answers, scale) or [overview.default(records, answers, scale)]
    blocks += differences.opening(records, answers, scale)
    return Section("Findings", [*blocks, *([Bullets(lines)] if lines else []), *folded])


def findings(records: Records, answers: Answers, scale: Scale) -> list[str]:
    """The opening's lines as plain text, less those that are folded."""
    lines = [unfinished(records), *_lines(records, answers, scale)[0]]
    return [wording.quoted(line) for line in lines if line]


def _lines(records: Records, answers: Answers, scale: Scale) -> tuple[list[str], list[Folded]]:
    lines: list[str] = []
    folded: list[Folded] = []

    def tell(told: Sequence[Answer], texts: list[str], noun: str, room: int) -> None:
        if len(texts) <= room:
            lines.extend(texts)
            return
        lines.append(_tally(told, noun, scale))
        # Beyond this, each dataset's own page has them.
        if len(texts) <= 10 * MAX_LINES:
            folded.append(Folded(f"Each of the {len(texts):,} {noun}", [Bullets(texts)]))

    effects = [e for e in answers.effects if e.difference]
    pooled = [p for p in answers.pooled if p.difference]
    pairs = [c for c in answers.comparisons if c.difference]
    for joint, noun in (False, "main effects"), (True, "interactions"):
        own = [e for e in effects if sentences.is_interaction(records, e) == joint]
        tell(own, [sentences.effect(records, e, scale, effects) for e in own], noun, MAX_LINES // (1 + joint))
    tell(
        pooled, [sentences.pooled(records, p, scale) for p in pooled], "comparisons over datasets", MAX_LINES
    )
    noun, room = (
        ("comparisons on single datasets", MAX_LINES - len(pooled)) if pooled else ("comparisons", MAX_LINES)
    )
    tell(pairs, [sentences.comparison(records, c, scale) for c in pairs], noun, max(room, 0))
    distinct = [c for c in pairs if not sentences.same_runs(records, c)]
    lines += _outlook(records, pooled or distinct, records.independence.notes if pooled else [])
    lines += sentences.early(records, [*pairs, *pooled, *effects])
    if not (pairs or effects):
        lines += _leaders(records, scale)
    if not (answers.comparisons or answers.effects) and len(records.variants) > 1:
        lines.append("No difference was tested, since no variant names another under 'against'.")
    if moved := spans(records, scale):
        lines += moved if len(moved) <= MAX_LINES else []
        lines.append(
            "Factors get no verdict, since means also differ by chance. Their tables give confidence "
            "intervals."
        )
    return lines, folded


def _tally(told: Sequence[Answer], noun: str, scale: Scale) -> str:
    tally = Counter(answer.outcome for answer in told)
    counts = wording.listing(f"{tally[o]:,} {scale.verdict(o)}" for o in sentences.OUTCOMES if tally[o])
    text = f"The {len(told):,} {noun} have these verdicts: {counts}."
    if lost := sum(bool(answer.failed) for answer in told):
        text += f" Runs failed in {lost:,} of them, which use only the seeds that finished."
    return text


def _outlook(records: Records, told: Sequence[Answer], notes: list[str]) -> list[str]:
    """Said once, where each inconclusive line would repeat it."""
    if not any(a.outcome == "inconclusive" and a.finding.low != a.finding.high for a in told):
        return notes
    text = "Inconclusive does not mean equal: any difference within the confidence interval is plausible."
    if remedies := sorted({remedy(answer, records) for answer in told} - {""}):
        text += f" To settle it: {', or '.join(remedies)}."
    if ADAPTIVE in remedies:
        text += " Adaptive seeds, as in 'seeds: {min: 5, max: 20}', add runs only where a test is undecided."
    return [*notes, text]


def _leaders(records: Records, scale: Scale) -> list[str]:
    found, datasets = [], records.manifest.datasets
    extreme = "highest" if records.metric.direction == "max" else "lowest"
    for dataset in datasets if len(datasets) <= MAX_DATASETS else []:
        scored = records.scored(dataset)
        if names := best(records, dataset) or list(scored):
            who = wording.listing(named(records.labels[name]) for name in names)
            verb = "has" if len(names) == 1 else "share"
            what, of = (f"the {extreme} mean", ":") if len(scored) > 1 else ("a", " of")
            score = scale.spread(scored[names[0]].values(records.metric.name))
            text = f"{who} {verb} {what} {records.measure_name(scale.name)}{of} {score}."
            found.append(wording.opening(dataset.name, records.manifest, text))
            found[-1] += sentences.survivors(records, dataset.name, scored)
    return found


def unfinished(records: Records) -> str | None:
    """What a half-finished study must say before anything else."""
    parts = []
    samples = records.finals.values()
    if any(sample.partial for sample in samples):
        done, due = sum(len(sample.seeds) for sample in samples), sum(sample.due for sample in samples)
        if records.imported:
            return f"Only {done:,} of the {due:,} runs have a score, and the verdicts use only those."
        parts.append(f"{done:,} of its {due:,} final scores are available")
    factors = [ref for ref in records.manifest.uses if ref.kind == "factor"]
    if missing := sum(records.run(ref) is None for ref in factors):
        parts.append(f"{len(factors) - missing:,} of its {len(factors):,} factor runs are done")
    if going := sum(search.ended is None for search in records.manifest.searches):
        parts.append(f"{wording.count(going, 'search')} {'has' if going == 1 else 'have'} not ended")
    if not parts:
        return None
    return f"This study is incomplete: {wording.listing(parts)}. Its figures and verdicts may still change."
