"""Each dataset's scores, its learning curves, and the quoted figures beside them."""

from collections.abc import Sequence

from ablate.report import wording
from ablate.report.comparisons import Comparison
from ablate.report.document import Block, Figure, Section, Table
from ablate.report.records import Records
from ablate.report.sections import ablation
from ablate.report.wording import Scale
from ablate.study.file.spec import Published

MAX_ROWS = 60
"""In a figure. The tables hold every row."""
MAX_SEEDS = 50
MAX_PANELS = 12
MAX_CURVES = 25


def first(shown: int, total: int, noun: str) -> str:
    """A caption's end, for a figure that was cut short."""
    return f" The first {shown} of {total:,} {noun} are shown." if total > shown else ""


def scores(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        blocks.append(ablation.ablation_table(records, dataset, comparisons, scale))
        if scored := records.scored(dataset):
            rows = [(records.labels[name], s.values(records.metric.name)) for name, s in scored.items()]
            measure = records.measure_name(scale.name) + wording.on(dataset.name, records.manifest)
            caption = f"Each seed's {measure} (circles), and their mean (bar)."
            if any(len(values) > MAX_SEEDS for _, values in rows):
                caption += f" Beyond {MAX_SEEDS} seeds, the circles are evenly spaced quantiles."
            caption += first(MAX_ROWS, len(rows), "variants")
            data = {"rows": rows[:MAX_ROWS], "axis": ablation.score_title(records, scale), "most": MAX_SEEDS}
            blocks.append(Figure(f"seeds {dataset.name}", caption, "seeds", data, dataset.name))
    return Section("Results", blocks)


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
        notes = [
            "Quoted figures were not reproduced, and get no significance test: their protocols may differ."
        ]
        for (source, protocol), number in sources.items():
            notes.append(f"[{number}] {source.rstrip('.')}{protocol and '; '}{protocol.rstrip('.')}.")
        columns = [("System", "l"), *((head, "r") for head in measures.values()), ("Source", "l")]
        caption = f"Test scores on {dataset.name}, beside published ones."
        notes += ablation.caveats(records, [dataset])
        blocks.append(
            Table.of(f"published {dataset.name}", caption, columns, [ours, theirs], notes, dataset.name)
        )
    if published is not None and not blocks:
        blocks.append(
            "None are shown. They need test scores on a whole, unchanged catalogue corpus for which ablate "
            "has published figures."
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
            dots = any(best for _, lines in panels for _, best in lines)
            caption = f"Dev {scale.name} by epoch{wording.on(dataset.name, records.manifest)}: a line per run"
            caption += ", with a dot at its best epoch." if dots else "."
            caption += first(MAX_PANELS, len(panels), "variants")
            caption += first(MAX_CURVES, max(len(lines) for _, lines in panels), "runs of a variant")
            shown = [[label, lines[:MAX_CURVES]] for label, lines in panels[:MAX_PANELS]]
            data = {"panels": shown, "axis": f"Dev {scale.name}", "direction": records.metric.direction}
            blocks.append(Figure(f"curves {dataset.name}", caption, "curves", data, dataset.name))
    return Section("Learning curves", blocks)
