"""Differences as tables and forest plots: on each dataset, over datasets, and a factorial's effects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ablate.report import wording
from ablate.report.comparisons import Answer, Answers, Comparison, PooledComparison, remedy
from ablate.report.document import Block, Figure, Section, Table
from ablate.report.records import Records
from ablate.report.sections import ablation, sentences
from ablate.report.sections.results import MAX_ROWS, first
from ablate.report.wording import Scale, named, quoted
from ablate.stats import Pooled

Row = dict[str, Any]
"""As `plots.differences` takes it."""
MAX_FOREST = 42
"""The rows of a forest plot that has every pair on every dataset. About a page."""
MAX_FORESTS = 3
"""Otherwise, so many pairs get a forest plot of their own."""
UNSORTED = 12
"""A plot of more pairs than this, all against one variant, has the largest gain first."""
_STOPS = {"futile": "stopped for futility", "max": "at max", "failed": "runs failed"}


def opening(records: Records, answers: Answers, scale: Scale) -> list[Figure]:
    """The figures that show the whole answer."""
    datasets = [dataset.name for dataset in records.manifest.datasets]
    figures = _effects_figure(records, answers, scale)
    if pooled := _told(answers.pooled):
        rows = [row for pair in pooled for row in _forest(records, answers, pair, scale)]
        what = f"{_what(records, scale)} on each dataset, and their mean."
        if len(rows) > MAX_FOREST:
            rows = _pair_rows(records, pooled, scale)
            what = f"{_what(records, scale)}, as the mean over datasets." + first(
                MAX_ROWS, len(pooled), "pairs"
            )
        return [*figures, _figure(records, "pooled", what, rows, scale)]
    told = _told(answers.comparisons)
    if len(datasets) == 1 or not told:
        return figures + ([_dataset_figure(records, told, scale)] if told else [])
    by_pair: dict[str, list[Row]] = defaultdict(list)
    for c in told[:MAX_ROWS]:
        by_pair[quoted(sentences.pair(records, c))].append(_row(c, c.dataset, scale))
    rows = [row for head, own in by_pair.items() for row in ({"head": head}, *own)]
    what = f"{_what(records, scale)} on each dataset.{first(MAX_ROWS, len(told), 'comparisons')}"
    return [*figures, _figure(records, "differences", what, rows, scale)]


def by_dataset(records: Records, answers: Answers, scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        if own := [c for c in _told(answers.comparisons) if c.dataset == dataset.name]:
            rows = [
                [
                    *_names(records, c),
                    *_cells(c, scale),
                    _seeds(records, c),
                    remedy(c, records),
                ]
                for c in own
            ]
            columns = [("Variant", "l"), ("Against", "l"), *_columns(scale), ("Seeds", "l")]
            notes = [*_notes(records, own, answers.comparisons), *ablation.caveats(records, [dataset])]
            caption = f"{_what(records, scale)}{wording.on(dataset.name, records.manifest)}."
            columns.append(("To settle it", "l"))
            blocks.append(
                Table.of(f"differences {dataset.name}", caption, columns, [rows], notes, dataset.name)
            )
            if len(records.manifest.datasets) > 1:
                blocks.append(replace(_dataset_figure(records, own, scale), dataset=dataset.name))
    return Section("Differences", blocks)


def over_datasets(records: Records, answers: Answers, scale: Scale) -> Section:
    if not (pooled := _told(answers.pooled)):
        return Section("Over datasets", [])
    rows = []
    for pair in pooled:
        found = _pooled(pair)
        wins = f"{found.wins(records.metric.direction)} of {len(found.datasets)}"
        spread = [
            wording.p_value(found.p_heterogeneity),
            scale.interval(*new) if (new := found.new_dataset) else "",
        ]
        cells = [*_cells(pair, scale, plain_p=False), _seeds(records, pair)]
        rows.append([*_names(records, pair), *cells, wins, *spread])
    columns = [("Variant", "l"), ("Against", "l"), *_columns(scale), ("Seeds", "l")]
    columns += [("Wins", "r"), ("Disagreement p", "r")]
    notes = [
        "Δ is the mean of the datasets' differences, and its verdict is about these datasets only.",
        "Disagreement p tests for heterogeneity: a small value means that the difference varies between "
        "datasets.",
        *(["The last column is the 95% prediction interval."] if any(row[-1] for row in rows) else []),
        *_notes(records, pooled, answers.pooled),
        *records.independence.notes,
    ]
    if left := dict.fromkeys(name for pair in pooled for name in _pooled(pair).left_out):
        notes.append(
            f"Left out of the comparisons that could not be tested on them: {wording.listing(left)}."
        )
    caption = f"{_what(records, scale)} over datasets."
    blocks: list[Block] = [Table.of("pooled", caption, [*columns, ("A new dataset", "r")], [rows], notes)]
    pooled = _by_gain(records, pooled)
    forests = [_forest(records, answers, pair, scale) for pair in pooled]
    if sum(map(len, forests)) > MAX_FOREST:
        for pair, forest in zip(pooled[:MAX_FORESTS], forests, strict=False):
            what = f"{sentences.pair(records, pair)} on each dataset, and their mean."
            if len(pooled) > MAX_FORESTS:
                what += f" It is one of the {MAX_FORESTS} largest gains among {len(pooled):,} pairs."
            if len(forest) <= 2 * MAX_ROWS:
                blocks.append(_figure(records, f"forest {pair.variant} {pair.against}", what, forest, scale))
    return Section("Over datasets", blocks)


def effects(records: Records, answers: Answers, scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        if own := [e for e in answers.effects if e.dataset == dataset.name and e.difference]:
            groups = [
                [
                    [e.effect, *_cells(e, scale), _seeds(records, e)]
                    for e in own
                    if sentences.is_interaction(records, e) == joint
                ]
                for joint in (False, True)
            ]
            notes = ["A main effect is the mean score with a component minus that without it."]
            if groups[1]:
                notes.append("The interaction a:b is the effect of a with b, minus its effect without b.")
            notes += [*_notes(records, own, answers.effects), *ablation.caveats(records, [dataset])]
            caption = f"The components' effects{wording.on(dataset.name, records.manifest)}, "
            caption += f"in {records.measure_name(scale.name)}."
            columns = [("Effect", "l"), *_columns(scale), ("Seeds", "l")]
            blocks.append(Table.of(f"effects {dataset.name}", caption, columns, groups, notes, dataset.name))
    return Section("Effects", blocks)


def _told(answers: Sequence[Any]) -> list[Any]:
    return [answer for answer in answers if answer.difference]


def _by_gain(records: Records, pairs: Sequence[Any]) -> list[Any]:
    return sorted(pairs, key=lambda pair: pair.difference.delta, reverse=records.metric.direction == "max")


def _pooled(pair: PooledComparison) -> Pooled:
    assert isinstance(pair.difference, Pooled)
    return pair.difference


def _what(records: Records, scale: Scale) -> str:
    return f"Differences in {records.measure_name(scale.name)}"


def _names(records: Records, pair: Comparison | PooledComparison) -> list[str]:
    return [records.labels[pair.variant], records.labels[pair.against]]


def _columns(scale: Scale) -> list[tuple[str, str]]:
    heads = [f"Δ {scale.name}", "95% interval", "Corrected interval", "p", "Adjusted p"]
    return [*((head, "r") for head in heads), ("Verdict", "l")]


def _cells(answer: Answer, scale: Scale, plain_p: bool = True) -> list[str]:
    found, finding = answer.difference, answer.finding
    assert found
    verdict = f"{sentences.mark(answer)} {scale.verdict(answer.verdict)}"
    verdict = verdict if found.test else f"not tested: {found.untested}"
    return [
        scale.signed(found.delta),
        scale.interval(found.low, found.high),
        scale.interval(finding.low, finding.high),
        wording.p_value(found.p) if plain_p else "",
        wording.p_value(finding.p_adjusted),
        f"{verdict} {sentences.flags(answer)}".strip(),
    ]


def _seeds(records: Records, answer: Answer) -> str:
    """With looks: the seeds that it rests on, and why it stopped if it is not settled."""
    if not records.looks:
        return ""
    used = list(dict.fromkeys(sentences.seeds(records, answer).values()))
    each = len(used) == 1 or isinstance(answer, Comparison)
    counts = " and ".join(map(str, used)) if each else f"{min(used)} to {max(used)}"
    return f"{counts} ({stop})" if (stop := _STOPS.get(answer.finding.stop or "")) else counts


def _notes(records: Records, shown: Sequence[Answer], family: Sequence[Answer]) -> list[str]:
    notes = ablation.tests_note(records, [answer.difference for answer in shown])
    if size := sum(answer.p_adjusted is not None for answer in family):
        looks = " and for the interim analyses" if records.looks else ""
        notes.append(
            "Verdicts use the corrected confidence interval, which accounts for "
            f"{wording.count(size, 'test')}{looks}."
        )
    if any(answer.verdict in ("equivalent", "no-gain", "no-loss") for answer in shown):
        notes += sentences.legend(records, shown)
    if records.looks:
        notes.append("Each test uses the seeds up to the interim analysis at which it stopped.")
    notes += ["Lower is better."] if records.metric.direction == "min" else []
    return notes + wording.flag_notes(map(sentences.flags, shown))


def _row(answer: Answer, label: str, scale: Scale) -> Row:
    found, finding = answer.difference, answer.finding
    assert found
    row = {
        "label": label,
        "delta": found.delta,
        "value": scale.signed(found.delta),
        "outcome": answer.outcome,
    }
    row["verdict"] = f"{scale.verdict(answer.outcome)} {sentences.flags(answer)}".strip()
    if found.test:
        row |= {"plain": [found.low, found.high], "corrected": [finding.low, finding.high]}
    return row


def _pair_rows(records: Records, pairs: Sequence[Comparison | PooledComparison], scale: Scale) -> list[Row]:
    pairs = pairs[:MAX_ROWS]
    shared = len({pair.against for pair in pairs}) == 1
    if shared and len(pairs) > UNSORTED:
        pairs = _by_gain(records, pairs)
    rows: list[Row] = (
        [{"head": quoted(f"Against {named(records.labels[pairs[0].against])}")}] if shared else []
    )
    for pair in pairs:
        ours, theirs = _names(records, pair)
        rows.append(_row(pair, ours, scale) | ({} if shared else {"under": f"vs {theirs}"}))
        if isinstance(found := pair.difference, Pooled):
            rows[-1] |= {"pooled": True, "dots": [own.delta for own in found.datasets.values()]}
            if found.left_out:
                rows[-1]["label"] += f" ({len(found.datasets)} datasets)"
    return rows


def _forest(records: Records, answers: Answers, pair: PooledComparison, scale: Scale) -> list[Row]:
    found = _pooled(pair)
    rows: list[Row] = [{"head": quoted(sentences.pair(records, pair))}]
    rows += [
        _row(c, c.dataset + " (not pooled)" * (c.dataset not in found.datasets), scale)
        for c in answers.comparisons
        if c.variant == pair.variant and c.against == pair.against and c.difference
    ]
    rows.append(_row(pair, f"Mean of {len(found.datasets)}", scale) | {"pooled": True})
    rows += [{"label": "A new dataset", "new": list(new)}] if (new := found.new_dataset) else []
    return [*rows, {"note": sentences.agreement(records, found, always=True)}]


def _dataset_figure(records: Records, own: Sequence[Comparison], scale: Scale) -> Figure:
    name = own[0].dataset
    what = f"{_what(records, scale)}{wording.on(name, records.manifest)}."
    what += first(MAX_ROWS, len(own), "pairs")
    return _figure(records, f"differences {name}", what, _pair_rows(records, own, scale), scale)


def _effects_figure(records: Records, answers: Answers, scale: Scale) -> list[Figure]:
    several = len(records.manifest.datasets) > 1
    # Main effects first, so that a figure that is cut short keeps them.
    told = sorted(_told(answers.effects), key=lambda e: sentences.is_interaction(records, e))
    groups: dict[str, list[Row]] = defaultdict(list)
    for e in told[:MAX_ROWS]:
        kind = "Interactions" if sentences.is_interaction(records, e) else "Main effects"
        head = quoted(f"{kind[:-1]} {named(e.effect)}") if several else kind
        groups[head].append(_row(e, e.dataset if several else e.effect, scale))
    rows = [row for head, own in groups.items() for row in ({"head": head}, *own)]
    what = f"Effects of the components on {records.measure_name(scale.name)}."
    return (
        [_figure(records, "effects", what + first(MAX_ROWS, len(told), "effects"), rows, scale)]
        if rows
        else []
    )


def _figure(records: Records, name: str, what: str, rows: list[Row], scale: Scale) -> Figure:
    caption = [what]
    if any("corrected" in row for row in rows):
        rule = "better or worse if it excludes 0"
        rule += ", and otherwise by how it compares with the margin" if records.margin else ""
        caption.append(
            "Thin lines are confidence intervals corrected for multiple tests. They decide the verdict: "
            f"{rule}."
        )
    caption += wording.flag_notes(row.get("verdict", "") for row in rows)
    better = "higher" if records.metric.direction == "max" else "lower"
    data: Row = {
        "rows": rows,
        "axis": f"Difference in {records.measure_name(scale.name)} ({better} is better)",
    }
    if records.margin:
        data["margin"] = [records.margin, wording.setting(records.margin)]
    return Figure(name, " ".join(caption), "differences", data)
