"""The ablation table: a row per variant, with its components, scores, difference and cost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median

import pandas as pd

from ablate.report import wording
from ablate.report.comparisons import Comparison
from ablate.report.document import Table
from ablate.report.records import Records, Sample
from ablate.report.sections import sentences
from ablate.report.sections.ticks import Ticks
from ablate.report.wording import NOTHING, Scale, named
from ablate.stats import Difference
from ablate.store.manifest import Dataset, VariantRecord

SPEED_NOTE = "Tokens/s: tagging speed per CPU second (on a GPU, per second), without loading or parsing."


def row_label(records: Records, variant: VariantRecord) -> str:
    some_tuned = variant.name in records.tuned and records.tuned != records.variants.keys()
    return records.labels[variant.name] + (" †" if variant.external else " ‡" if some_tuned else "")


def score_title(records: Records, scale: Scale) -> str:
    """'Test F1'. An imported metric keeps its name as it is."""
    return scale.name if records.imported else wording.capital(records.measure_name(scale.name))


def seeds_cell(sample: Sample) -> str:
    return f"{len(sample.seeds)} of {sample.due}" if sample.partial else str(len(sample.seeds))


def cost_cells(sample: Sample, external: bool = False) -> list[str]:
    """The mean parameters and training time of a run."""
    results = [] if external else [run.result for run in sample.runs]
    sizes = [result.parameters for result in results if result.parameters is not None]
    times = [result.seconds for result in results if result.seconds is not None]
    return [wording.size(fmean(sizes) if sizes else None), wording.duration(fmean(times) if times else None)]


def speed_cells(sample: Sample) -> list[str]:
    """The median tokens a second, without parsing and, for a model that reads parses, with it."""
    speeds = [run.result.speed for run in sample.runs if run.result.speed]
    columns = [own.tagging for own in speeds], [own.with_parsing for own in speeds if own.with_parsing]
    return [f"{float(f'{median(values):.2g}'):,.0f}" if values else NOTHING for values in columns]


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
        rows[-1] += speed_cells(sample)
        rows += [[*[""] * len(start), *test] for test in tests[1:]]

    columns = [
        ("Variant", "l"),
        *((part, "c") for part in ticks.columns),
        *((head, "r") for head in measures.values()),
    ]
    columns += [(f"Δ {scale.name}", "r"), ("Against", "l"), ("Seeds", "r"), ("Params", "r"), ("Time", "r")]
    columns += [("Tokens/s", "r"), ("With parsing", "r")]
    full = [row for row in rows if len(row) == len(columns)]
    # Runs from elsewhere may have no costs, and a column of dashes says nothing.
    for x in -4, -3, -2, -1:
        for row in full if all(row[x] == NOTHING for row in full) else []:
            row[x] = ""
    costs = [word for x, word in ((-4, "parameters"), (-3, "time")) if any(row[x] for row in full)]
    notes = _notes(records, dataset, [c for own in pairs.values() for c in own], ticks)
    notes += [f"{wording.capital(wording.listing(costs))}: per training run."] if costs else []
    if any(row[-2] for row in full):
        notes.append(
            SPEED_NOTE + " 'With parsing' includes the parser's time." * any(row[-1] for row in full)
        )
    what = records.measure_name("scores" if len(measures) > 1 else scale.name)
    table = Table.of(
        f"ablation {dataset.name}",
        f"Ablation{wording.on(dataset.name, records.manifest)}: {what}.",
        columns,
        [rows],
        notes,
        dataset.name,
    )
    for name in best(records, dataset):
        table.bold.add((first_rows[name], 1 + len(ticks.columns) + list(measures).index(metric.name)))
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
                    scale.verdict(c.outcome) + _doubt(records, c),
                ]
                for c in pairs[variant.name]
            ] or [[]]
            rows += [[*start, *tests[0]], *([*[""] * len(start), *test] for test in tests[1:])]
    heads = ["Dataset", "Variant", "Seeds", score_title(records, scale), "Against", "Δ"]
    return Table.of("", "", [(head, "l") for head in [*heads, "Verdict"]], [rows]).frame


def best(records: Records, dataset: Dataset) -> list[str]:
    """The variants with the best mean score, where there is more than one to choose from."""
    means = {name: fmean(s.values(records.metric.name)) for name, s in records.scored(dataset).items()}
    if len(means) < 2:
        return []
    top = (max if records.metric.direction == "max" else min)(means.values())
    return [name for name, mean in means.items() if mean == top]


def caveats(records: Records, datasets: Sequence[Dataset], runs: bool = True) -> list[str]:
    """What must stand under any table of these datasets' final scores.

    Without `runs`, missing and failed runs are left to the table's marks.
    """
    notes = []
    if records.split == "dev":
        notes.append(
            "These are dev scores, which also selected each run's best epoch. The test split was not scored."
        )
    if any(refits := [variant.refit for variant in records.variants.values()]):
        note = (
            "A row marked train+dev was retrained on both splits, for the number of epochs selected on dev."
        )
        notes.append(note if all(refits) else f"{note} Comparing it with another row is not like for like.")
    if any(variant.members for variant in records.variants.values()):
        notes.append(
            "An ensemble has separate members for each seed; its parameters and time are summed over them."
        )
    holders = defaultdict(list)
    for dataset in datasets:
        own = list(dataset.caveats)
        if len(dataset.folds) > 1:
            own.append(
                f"A seed's score pools its {len(dataset.folds)} folds; the SD and the confidence intervals "
                "do not account for the choice of training set."
            )
        samples = {name: records.finals[dataset.name, name] for name in records.variants if runs}
        if any(sample.partial for sample in samples.values()):
            own.append(f"Some runs are missing{'' if records.imported else ', so the figures may change'}.")
        if failed := [
            f"{named(records.labels[n])} ({len(s.failed)})" for n, s in samples.items() if s.failed
        ]:
            own.append(f"Failed runs, whose seeds are left out: {wording.listing(failed)}.")
        for note in own:
            holders[note].append(dataset.name)
    return notes + [
        f"{wording.listing(names)}: {note}" if len(names) < len(datasets) else note
        for note, names in holders.items()
    ]


def origins(records: Records, names: Iterable[str]) -> list[str]:
    """What the marks of these variants' `row_label` mean."""
    variants, notes = [records.variants[name] for name in names], []
    if any(variant.external for variant in variants):
        notes.append("† Ran elsewhere; only its predictions were scored here.")
    if records.tuned == records.variants.keys():
        notes.append("Every variant was tuned on dev.")
    elif any(variant.name in records.tuned for variant in variants):
        notes.append("‡ Tuned on dev; the others were not tuned.")
    return notes


def tests_note(records: Records, differences: Iterable[Difference | None]) -> list[str]:
    """Names the tests behind these differences."""
    seeds = (s.seeds[0] for s in records.finals.values() if s.seeds)
    units = wording.listing(dict.fromkeys(wording.plural(scores.unit) for scores in seeds if scores.counts))
    tested = [found for found in differences if found and found.test]
    methods = dict.fromkeys(found.method(units.replace(" and ", " or ")) for found in tested)
    notes = [f"Tested by {'; or '.join(methods)}."] if methods else []
    if any(not found.documents for found in tested):
        notes.append("The test is over seeds only, so it ignores the sampling of examples.")
    return notes


def _notes(records: Records, dataset: Dataset, comparisons: Sequence[Comparison], ticks: Ticks) -> list[str]:
    several = any(len(sample.seeds) > 1 for sample in records.scored(dataset).values())
    notes = ["Mean ± SD over seeds; the best mean is bold." if several else "The best score is bold."]
    notes += ticks.notes()
    notes += ["Lower is better."] if records.metric.direction == "min" else []
    notes += sentences.legend(records, comparisons) + sentences.early(records, comparisons)
    notes += wording.flag_notes(sentences.flags(c) for c in comparisons if c.difference)
    return notes + origins(records, records.variants) + caveats(records, [dataset])


def _doubt(records: Records, comparison: Comparison) -> str:
    if comparison.failed:
        return f" ({wording.count(comparison.failed, 'run')} failed)"
    return sentences.unfinished(records) if comparison.partial and comparison.p_adjusted is not None else ""


def _by_variant(comparisons: Sequence[Comparison], dataset: Dataset) -> dict[str, list[Comparison]]:
    pairs = defaultdict(list)
    for comparison in comparisons:
        if comparison.dataset == dataset.name:
            pairs[comparison.variant].append(comparison)
    return pairs


def _delta(comparison: Comparison, scale: Scale) -> str:
    if comparison.difference is None:
        return NOTHING
    delta = scale.signed(comparison.difference.delta)
    return f"{delta} {sentences.mark(comparison)} {sentences.flags(comparison)}".strip()
