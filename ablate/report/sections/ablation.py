"""The ablation table: a row per variant, with its components, scores, difference and cost."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from ablate.report import wording
from ablate.report.comparisons import Comparison
from ablate.report.document import Table
from ablate.report.records import Records, Sample
from ablate.report.sections.ticks import Ticks
from ablate.report.wording import MARKS, NOTHING, Scale
from ablate.store.manifest import Dataset, VariantRecord

LEGEND = "▲ better, ▼ worse, ○ inconclusive, at the 5% level after Holm's correction."


def row_label(records: Records, variant: VariantRecord) -> str:
    some_tuned = variant.name in records.tuned and records.tuned != records.variants.keys()
    return records.labels[variant.name] + (" †" if variant.external else " ‡" if some_tuned else "")


def seeds_cell(sample: Sample) -> str:
    return f"{len(sample.seeds)} of {sample.due}" if sample.partial else str(len(sample.seeds))


def cost_cells(sample: Sample, external: bool = False) -> list[str]:
    """The mean parameters and training time of a run."""
    results = [] if external else [run.result for run in sample.runs]
    sizes = [result.parameters for result in results if result.parameters is not None]
    times = [result.seconds for result in results if result.seconds is not None]
    return [wording.size(fmean(sizes) if sizes else None), wording.duration(fmean(times) if times else None)]


def ablation_table(
    records: Records, dataset: Dataset, comparisons: Sequence[Comparison], scale: Scale
) -> Table:
    metric = records.metric
    measures = {**records.reporter.leading, metric.name: scale.name, **records.reporter.trailing}
    ticks = Ticks(records.manifest, [dataset])
    pairs = _by_variant(comparisons, dataset)
    rows: list[list[str]] = []
    first_rows = {}
    for variant in records.manifest.variants:
        sample = records.finals[dataset.name, variant.name]
        first_rows[variant.name] = len(rows)
        start = [row_label(records, variant), *ticks.cells(variant.name)]
        start += [scale.spread(sample.values(key)) for key in measures]
        tests = [[_delta(c, scale), records.labels[c.against]] for c in pairs[variant.name]] or [["", ""]]
        rows.append([*start, *tests[0], seeds_cell(sample), *cost_cells(sample, variant.external)])
        rows += [[*[""] * len(start), *test] for test in tests[1:]]

    columns = [
        ("Variant", "l"),
        *((part, "c") for part in ticks.columns),
        *((head, "r") for head in measures.values()),
    ]
    columns += [(f"Δ {scale.name}", "r"), ("Against", "l"), ("Seeds", "r"), ("Params", "r"), ("Time", "r")]
    table = Table.of(
        f"ablation {dataset.name}",
        f"Ablation on {dataset.name}: {records.split} {'scores' if len(measures) > 1 else scale.name}.",
        columns,
        [rows],
        [*_notes(records, [dataset], comparisons), "Params and time are those of one training run."],
    )
    for name in best(records, dataset):
        table.bold.add((first_rows[name], 1 + len(ticks.columns) + list(measures).index(metric.name)))
    return table


def overview_table(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> Table:
    """All datasets side by side."""
    datasets = records.manifest.datasets
    ticks = Ticks(records.manifest, datasets)
    pairs = [_by_variant(comparisons, dataset) for dataset in datasets]
    winners = [best(records, dataset) for dataset in datasets]
    columns = [("Variant", "l"), *((part, "c") for part in ticks.columns), ("Against", "l")]
    for dataset in datasets:
        columns += [(dataset.name, "r"), (f"Δ {scale.name}", "r")]
    rows: list[list[str]] = []
    bold = set()
    for variant in records.manifest.variants:
        for index, against in enumerate(variant.against or [""]):
            row = [row_label(records, variant), *ticks.cells(variant.name)]
            row = [*(row if index == 0 else [""] * len(row)), records.labels.get(against, "")]
            for number, dataset in enumerate(datasets):
                sample = records.finals[dataset.name, variant.name]
                score = scale.spread(sample.values(records.metric.name)) if index == 0 else ""
                if index == 0 and variant.name in winners[number]:
                    # Without comparisons, the table drops their empty columns.
                    bold.add((len(rows), len(row) if comparisons else 1 + len(ticks.columns) + number))
                row += [score, _delta(pairs[number][variant.name][index], scale) if against else ""]
            rows.append(row)
    caption = f"{wording.capital(records.split)} {scale.name} on each dataset."
    table = Table.of("overview", caption, columns, [rows], _notes(records, datasets, comparisons))
    table.bold = bold
    return table


def compact_frame(records: Records, comparisons: Sequence[Comparison], scale: Scale) -> pd.DataFrame:
    """The ablation table cut down to a terminal's width."""
    several = len(records.manifest.datasets) > 1
    rows = []
    for dataset in records.manifest.datasets:
        pairs = _by_variant(comparisons, dataset)
        for variant in records.manifest.variants:
            sample = records.finals[dataset.name, variant.name]
            start = [dataset.name if several else "", records.labels[variant.name], seeds_cell(sample)]
            start.append(scale.spread(sample.values(records.metric.name)))
            tests = [
                [
                    records.labels[c.against],
                    scale.signed(c.difference.delta if c.difference else None),
                    c.outcome + (f" ({wording.count(c.failed, 'run')} failed)" if c.failed else ""),
                ]
                for c in pairs[variant.name]
            ] or [[]]
            rows += [[*start, *tests[0]], *([*[""] * len(start), *test] for test in tests[1:])]
    heads = ["Dataset", "Variant", "Seeds", f"{wording.capital(records.split)} {scale.name}", "Against", "Δ"]
    return Table.of("", "", [(head, "l") for head in [*heads, "Verdict"]], [rows]).frame


def best(records: Records, dataset: Dataset) -> list[str]:
    """The variants with the best mean score, where there is more than one to choose from."""
    means = {name: fmean(s.values(records.metric.name)) for name, s in records.scored(dataset).items()}
    if len(means) < 2:
        return []
    top = (max if records.metric.direction == "max" else min)(means.values())
    return [name for name, mean in means.items() if mean == top]


def caveats(records: Records, datasets: Sequence[Dataset]) -> list[str]:
    """What must stand under any table of these datasets' final scores."""
    notes = []
    if records.split == "dev":
        notes.append(
            "These are dev scores, which also chose each run's epoch. The test split was not scored."
        )
    for dataset in datasets:
        own = list(dataset.caveats)
        if len(dataset.folds) > 1:
            own.append(
                f"A seed's score pools its {len(dataset.folds)} folds; "
                "the spread and the intervals leave out the choice of training set."
            )
        if any(records.finals[dataset.name, name].partial for name in records.variants):
            own.append("Some runs are missing, so the figures may change.")
        if failed := [
            f"{records.labels[name]} ({len(sample.failed)})"
            for name in records.variants
            if (sample := records.finals[dataset.name, name]).failed
        ]:
            own.append(f"Failed runs, whose seeds are left out: {wording.listing(failed)}.")
        notes += [f"{dataset.name}: {note}" if len(datasets) > 1 else note for note in own]
    return notes


def _notes(records: Records, datasets: Sequence[Dataset], comparisons: Sequence[Comparison]) -> list[str]:
    notes = ["Mean ± SD over seeds; the best mean is bold."]
    notes += Ticks(records.manifest, datasets).notes()
    notes += ["Lower is better."] if records.metric.direction == "min" else []
    notes += [LEGEND] if comparisons else []
    if any(c.difference and c.p_adjusted is None for c in comparisons):
        notes.append("? Could not be tested.")
    if any(c.failed and c.difference and c.dataset in {d.name for d in datasets} for c in comparisons):
        notes.append(wording.SURVIVORS_NOTE)
    if any(variant.external for variant in records.manifest.variants):
        notes.append("† Ran elsewhere; only its predictions were scored here.")
    if records.tuned == records.variants.keys():
        notes.append("Every variant was tuned on dev.")
    elif records.tuned:
        notes.append("‡ Tuned on dev; the others were not tuned.")
    return notes + caveats(records, datasets)


def _by_variant(comparisons: Sequence[Comparison], dataset: Dataset) -> dict[str, list[Comparison]]:
    pairs = defaultdict(list)
    for comparison in comparisons:
        if comparison.dataset == dataset.name:
            pairs[comparison.variant].append(comparison)
    return pairs


def _delta(comparison: Comparison, scale: Scale) -> str:
    if comparison.difference is None:
        return NOTHING
    mark = MARKS[comparison.verdict] if comparison.p_adjusted is not None else "?"
    return wording.flagged(f"{scale.signed(comparison.difference.delta)} {mark}", comparison.failed)
