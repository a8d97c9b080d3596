"""The study's further metrics: each variant's scores, and each pair's difference with its interval."""

from collections.abc import Iterator

from ablate.report import wording
from ablate.report.comparisons import Answers, Comparison
from ablate.report.document import Section, Table
from ablate.report.records import Records
from ablate.report.sections.ablation import caveats
from ablate.report.sections.sentences import early
from ablate.report.wording import NOTHING, Scale
from ablate.store.manifest import Dataset


def metrics(records: Records, answers: Answers, scale: Scale) -> Section:
    scales = {}
    for metric in records.further:
        if values := [value for sample in records.finals.values() for value in sample.values(metric.name)]:
            like = records.metric.model_copy(update={"name": metric.name})
            scales[metric.name] = Scale.of(like, values)
    tables = [
        table
        for dataset in records.manifest.datasets
        for table in _table(
            records, dataset, [c for c in answers.comparisons if c.dataset == dataset.name], scales, scale
        )
    ]
    return Section("Further metrics", list(tables))


def _table(
    records: Records, dataset: Dataset, comparisons: list[Comparison], scales: dict[str, Scale], main: Scale
) -> Iterator[Table]:
    samples, groups = records.scored(dataset), []
    tests: dict[str, dict[str, None]] = {}
    units = next((wording.plural(s.seeds[0].unit) for s in samples.values()), "")
    lower = {metric.name for metric in records.further if metric.direction == "min"}
    for name, scale in scales.items():
        rows: list[list[str]] = []
        for variant, sample in samples.items():
            values = sample.values(name)
            some = f" ({len(values)} of {len(sample.seeds)})" if 0 < len(values) < len(sample.seeds) else ""
            start = ["" if rows else name + " ↓" * (name in lower), records.labels[variant]]
            start.append(scale.spread(values) + some)
            cells = []
            for c in (c for c in comparisons if c.variant == variant):
                if found := c.others[name]:
                    delta = wording.flagged(scale.signed(found.delta), c.failed)
                    cells.append([records.labels[c.against], delta, scale.interval(found.low, found.high)])
                    if found.test:
                        tests.setdefault(found.method(units), {})[name] = None
                else:
                    cells.append([records.labels[c.against], NOTHING, NOTHING])
            rows += [[*start, *(cells[0] if cells else [])], *(["", "", "", *cell] for cell in cells[1:])]
        groups.append(rows)
    if not any(groups):
        return
    columns = [("Metric", "l"), ("Variant", "l"), ("Score", "r"), ("Against", "l"), ("Δ", "r")]
    notes = [f"Mean ± SD over seeds. These metrics are descriptive: only {main.name} gets verdicts."]
    notes += ["↓ Lower is better."] if lower & scales.keys() else []
    notes += [
        f"{wording.listing(names)}: uncorrected confidence intervals from {test}."
        for test, names in tests.items()
    ]
    notes += [wording.SURVIVORS_NOTE] if any(c.failed for c in comparisons) else []
    caption = f"Further {records.measure_name('metrics')}{wording.on(dataset.name, records.manifest)}."
    notes += early(records, comparisons)
    notes += caveats(records, [dataset])
    columns.append(("95% interval", "r"))
    yield Table.of(f"metrics {dataset.name}", caption, columns, groups, notes, dataset=dataset.name)
