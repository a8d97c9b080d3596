"""The scores, their differences, and the quoted figures beside them."""

from collections.abc import Sequence

from ablate.report import wording
from ablate.report.comparisons import Comparison, remedy
from ablate.report.document import Block, Figure, Section, Table
from ablate.report.records import Records
from ablate.report.sections import ablation
from ablate.report.wording import MARKS, Scale
from ablate.stats import Difference
from ablate.store.manifest import Dataset
from ablate.study.spec import Published

MAX_ROWS = 40
"""In a figure. The tables hold every row."""
MAX_PANELS = 12
MAX_CURVES = 25
MAX_OVERVIEW = 4


def first(shown: int, total: int, noun: str) -> str:
    """A caption's end, for a figure that was cut short."""
    return f" The first {shown} of {total:,} {noun} are shown." if total > shown else ""


def scores(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> Section:
    datasets = records.manifest.datasets
    blocks: list[Block] = []
    if 1 < len(datasets) <= MAX_OVERVIEW:
        blocks.append(ablation.overview_table(records, comparisons, scale))
    for dataset in datasets:
        blocks.append(ablation.ablation_table(records, dataset, comparisons, scale))
        if scored := records.scored(dataset):
            rows = [[records.labels[name], s.values(records.metric.name)] for name, s in scored.items()]
            caption = (
                f"Each seed's {records.split} {scale.name} on {dataset.name} (circles), and their mean (bar)."
            )
            data = {"rows": rows[:MAX_ROWS], "axis": f"{wording.capital(records.split)} {scale.name}"}
            blocks.append(
                Figure(
                    f"seeds {dataset.name}", caption + first(MAX_ROWS, len(rows), "variants"), "seeds", data
                )
            )
    return Section("Results", blocks)


def differences(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> Section:
    blocks: list[Block] = []
    family = sum(comparison.p_adjusted is not None for comparison in comparisons)
    for dataset in records.manifest.datasets:
        if not (
            own := [(c, c.difference) for c in comparisons if c.dataset == dataset.name and c.difference]
        ):
            continue
        rows, drawn = [], []
        for c, d in own:
            ours, theirs = records.labels[c.variant], records.labels[c.against]
            verdict = f"{MARKS[c.verdict]} {c.verdict}" if d.p is not None else f"not tested: {d.untested}"
            figures = [
                scale.signed(d.delta),
                scale.interval(d.low, d.high),
                *map(wording.p_value, (d.p, c.p_adjusted)),
            ]
            rows.append([ours, theirs, *figures, wording.flagged(verdict, c.failed), remedy(c, records)])
            lost = f" ({wording.count(c.failed, 'run')} failed)" if c.failed else ""
            drawn.append([ours, theirs + lost, d.delta, d.low, d.high, c.outcome])
        columns = [("Variant", "l"), ("Against", "l"), (f"Δ {scale.name}", "r"), ("95% interval", "r")]
        columns += [("p", "r"), ("Adjusted p", "r"), ("Verdict", "l"), ("To settle it", "l")]
        notes = [
            _method(records, dataset, [d for _, d in own]),
            f"Verdicts use p after Holm's correction over the study's {wording.count(family, 'test')}; "
            "the intervals are not corrected.",
            *(["Lower is better."] if records.metric.direction == "min" else []),
            *([wording.SURVIVORS_NOTE] if any(c.failed for c, _ in own) else []),
            *ablation.caveats(records, [dataset]),
        ]
        caption = f"Differences in {records.split} {scale.name} on {dataset.name}"
        data = {"rows": drawn[:MAX_ROWS], "axis": f"Difference in {records.split} {scale.name}"}
        cut = first(MAX_ROWS, len(drawn), "pairs")
        if any(c.failed for c, _ in own):
            cut += " A pair with failed runs rests on the surviving seeds."
        blocks += [
            Table.of(f"differences {dataset.name}", f"{caption}.", columns, [rows], notes),
            Figure(
                f"differences {dataset.name}", f"{caption}, with 95% intervals.{cut}", "differences", data
            ),
        ]
    return Section("Differences", blocks)


def quoted(records: Records, published: Sequence[Published] | None, scale: Scale) -> Section:
    """Published figures are for the whole corpus's test split, and stand beside nothing else."""
    blocks: list[Block] = []
    measures = {**records.reporter.leading, records.metric.name: scale.name}
    for dataset in records.manifest.datasets:
        own = [
            row for row in published or () if row.dataset.casefold() == (dataset.catalogue or "").casefold()
        ]
        if not own or not dataset.catalogue or records.split != "test":
            continue
        ours = [
            [
                records.labels[name],
                *(scale.spread(s.values(key)) for key in measures),
                "scored here" if records.variants[name].external else "this study",
            ]
            for name, s in records.scored(dataset).items()
        ]
        sources: dict[tuple[str, str], int] = {}
        theirs = []
        for row in own:
            number = sources.setdefault((row.source, row.protocol), len(sources) + 1)
            theirs.append(
                [row.system, *(scale.plain(getattr(row, key)) for key in measures), f"quoted [{number}]"]
            )
        notes = ["Quoted figures were not rerun and are not tested against: their protocols may differ."]
        for (source, protocol), number in sources.items():
            notes.append(f"[{number}] {source.rstrip('.')}{protocol and '; '}{protocol.rstrip('.')}.")
        columns = [("System", "l"), *((head, "r") for head in measures.values()), ("Source", "l")]
        caption = f"Test scores on {dataset.name}, beside published ones."
        notes += ablation.caveats(records, [dataset])
        blocks.append(Table.of(f"published {dataset.name}", caption, columns, [ours, theirs], notes))
    if published is not None and not blocks:
        blocks.append(
            "None are shown: published figures apply only to test scores on a whole, unchanged catalogue "
            "corpus for which some are on file."
        )
    return Section("Published results", blocks)


def curves(records: Records, scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        panels = []
        for name, sample in records.scored(dataset).items():
            results = [run.result for run in sample.runs if len(run.result.curve) > 1]
            lines = [[[[e.epoch, e.dev] for e in result.curve], result.best_epoch] for result in results]
            panels += [(records.labels[name], lines)] if lines else []
        if panels:
            caption = (
                f"Dev {scale.name} by epoch on {dataset.name}: a line per run, with a dot at its best epoch."
            )
            caption += first(MAX_PANELS, len(panels), "variants")
            caption += first(MAX_CURVES, max(len(lines) for _, lines in panels), "runs of a variant")
            shown = [[label, lines[:MAX_CURVES]] for label, lines in panels[:MAX_PANELS]]
            data = {"panels": shown, "axis": f"Dev {scale.name}", "direction": records.metric.direction}
            blocks.append(Figure(f"curves {dataset.name}", caption, "curves", data))
    return Section("Learning curves", blocks)


def _method(records: Records, dataset: Dataset, found: Sequence[Difference]) -> str:
    tested = [difference.documents for difference in found if difference.p is not None]
    if not tested:
        return "None of these could be tested."
    if not any(tested):
        return "Welch's t-test over seeds only, which leaves out the choice of examples."
    unit = next(sample.seeds[0].unit for sample in records.scored(dataset).values() if sample.seeds[0].counts)
    text = f"A t-test that counts both the seeds and {wording.count(max(tested), unit)}"
    text += " (the corpus marks no documents)." if unit.startswith("block") else "."
    return text + ("" if all(tested) else " Pairs without per-example results count seeds only.")
