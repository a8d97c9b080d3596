"""Where the gain comes from: scores on parts of the split, and errors by kind."""

import re
from collections.abc import Iterator
from statistics import fmean

from ablate.ner.scoring import f1
from ablate.report.document import Block, Section, Table
from ablate.report.records import Records, Sample
from ablate.report.sections.ablation import caveats
from ablate.report.wording import NOTHING, Scale, capital
from ablate.store.manifest import Dataset

MAX_COLUMNS = 7
"""Variants side by side. More go into further tables."""
_TITLES = {"seen": "In training"}
_ERRORS = {
    "boundary": "Boundary: a gold mention that is predicted with wrong boundaries.",
    "type": "Type: the right span, with the wrong type.",
    "missed": "Missed: a gold mention that no prediction overlaps.",
    "spurious": "Spurious: a prediction that overlaps no gold mention.",
}


def breakdown(records: Records, scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        blocks += [*_parts(records, dataset, scale), *_errors(records, dataset)]
    return Section("Where the gain comes from", blocks)


def _parts(records: Records, dataset: Dataset, scale: Scale) -> Iterator[Table]:
    samples = {name: s for name, s in records.scored(dataset).items() if s.seeds[0].breakdowns}
    sizes: dict[str, dict[str, float]] = {}
    for scores in (scores for sample in samples.values() for scores in sample.seeds):
        for title, rows in scores.breakdowns.items():
            sizes.setdefault(title, {}).update({row: counts[-1] for row, counts in rows.items()})
    # A title with a single row only repeats the whole split's score.
    sizes = {title: rows for title, rows in sizes.items() if len(rows) > 1}
    names = list(samples) if sizes else []
    for start in range(0, len(names), MAX_COLUMNS):
        shown = names[start : start + MAX_COLUMNS]
        groups = [
            [
                [
                    _TITLES.get(title, capital(title)) if index == 0 else "",
                    row,
                    f"{rows[row]:,.0f}",
                    *(_cell(samples[name], title, row, scale) if rows[row] else NOTHING for name in shown),
                ]
                for index, row in enumerate(sorted(rows, key=_natural))
            ]
            for title, rows in sizes.items()
        ]
        columns = [("By", "l"), ("Part", "l"), ("Gold", "r"), *((records.labels[n], "r") for n in shown)]
        notes = [
            "Mean ± SD over seeds. Gold is the number of gold mentions in each part. No significance tests "
            "are run here."
        ]
        caption = f"{capital(records.split)} {scale.name} on parts of {dataset.name}."
        yield Table.of(
            f"breakdown {dataset.name}",
            caption,
            columns,
            groups,
            notes + caveats(records, [dataset]),
            dataset.name,
        )


def _cell(sample: Sample, title: str, row: str, scale: Scale) -> str:
    return scale.spread([f1(*seed.breakdowns.get(title, {}).get(row, [0, 0, 0])) for seed in sample.seeds])


def _errors(records: Records, dataset: Dataset) -> Iterator[Table]:
    samples = records.scored(dataset)
    kinds = list(
        dict.fromkeys(kind for s in samples.values() for scores in s.seeds for kind in scores.errors)
    )
    if not kinds:
        return
    rows = []
    for name, sample in samples.items():
        means = [fmean(scores.errors.get(kind, 0) for scores in sample.seeds) for kind in kinds]
        rows.append([records.labels[name], *(f"{mean:,.1f}" for mean in [*means, sum(means)])])
    columns = [("Variant", "l"), *((capital(kind), "r") for kind in [*kinds, "all"])]
    notes = ["Mean counts over seeds.", *(_ERRORS[kind] for kind in kinds if kind in _ERRORS)]
    caption = f"Errors on the {records.split} split of {dataset.name}."
    yield Table.of(
        f"errors {dataset.name}", caption, columns, [rows], notes + caveats(records, [dataset]), dataset.name
    )


def _natural(text: str) -> list[tuple[int, str]]:
    """Sorts '2' before '10'."""
    return [
        (int(part), "") if part.isdecimal() else (0, part.casefold()) for part in re.split(r"(\d+)", text)
    ]
