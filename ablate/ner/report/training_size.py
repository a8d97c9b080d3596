"""Score against training size, for datasets that differ in `fraction` alone."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from ablate.report import wording
from ablate.report.document import Block, Figure, Section, Table
from ablate.report.records import Records
from ablate.report.sections.ablation import caveats
from ablate.report.wording import Scale
from ablate.store.manifest import Dataset

MAX_LINES = 8


def training_size(records: Records, scale: Scale) -> Section:
    series: dict[str, dict[float, Dataset]] = defaultdict(dict)
    for dataset in records.manifest.datasets:
        if dataset.series:
            series[dataset.series].setdefault(dataset.fraction, dataset)
    curves = [[points[share] for share in sorted(points)] for points in series.values() if len(points) > 1]
    return Section("Training size", [block for curve in curves for block in _curve(records, curve, scale)])


def _curve(records: Records, datasets: list[Dataset], scale: Scale) -> Iterator[Block]:
    """A system that ran elsewhere is left out, since nothing shows what it was trained on."""
    name = datasets[-1].name.removesuffix(f"@{datasets[-1].fraction!r}")
    sizes = [round(fmean(fold["train"]["sentences"] for fold in dataset.sizes)) for dataset in datasets]
    values = {
        records.labels[variant.name]: found
        for variant in records.manifest.variants
        if not variant.external
        and any(found := [records.finals[d.name, variant.name].values(records.metric.name) for d in datasets])
    }
    if not values:
        return
    axis = f"{wording.capital(records.split)} {scale.name}"
    lines = [
        [label, [[size, seeds] for size, seeds in zip(sizes, found, strict=True) if seeds]]
        for label, found in values.items()
    ]
    caption = f"{axis} on {name} against training size: the mean over seeds, and one standard deviation."
    if len(lines) > MAX_LINES:
        caption += f" The first {MAX_LINES} of {len(lines):,} variants are shown."
    data = {"lines": lines[:MAX_LINES], "size": "Training sentences", "axis": axis}
    yield Figure(f"training size {name}", caption, "training_size", data)
    groups = [
        [
            [
                *(["", ""] if row else [f"{100 * dataset.fraction:.3g}%", f"{size:,}"]),
                label,
                str(len(found[index])),
                scale.spread(found[index]),
            ]
            for row, (label, found) in enumerate(values.items())
        ]
        for index, (dataset, size) in enumerate(zip(datasets, sizes, strict=True))
    ]
    columns = [("Fraction", "r"), ("Sentences", "r"), ("Variant", "l"), ("Seeds", "r"), (axis, "r")]
    notes = [
        "Mean ± SD over seeds. The training subsets are nested and shared by all seeds, so the SD does not "
        "account for the choice of subset. The full dev split is used at every size.",
        *dict.fromkeys(note for dataset in datasets for note in caveats(records, [dataset])),
    ]
    yield Table.of(f"training size {name}", f"{axis} on {name} by training size.", columns, groups, notes)
