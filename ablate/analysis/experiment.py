"""A sheet as an experiment: variants, datasets and runs, and what a reader must be told of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

from ablate.analysis import examples, runs
from ablate.analysis.rows import ChosenColumns, select
from ablate.analysis.runs import ImportedRun
from ablate.analysis.sheet import Sheet, quoted
from ablate.errors import InputError

MAX_PAIRS = 20_000
"""Of a variant and a dataset."""


@dataclass(frozen=True)
class Question:
    columns: ChosenColumns
    against: str | None = None
    """By default, the first variant with a score."""
    direction: str = "max"
    margin: float | None = None
    where: Sequence[tuple[str, str]] = ()
    """Columns and values. A row needs one of the values of each column."""

    def __post_init__(self) -> None:
        if self.direction not in ("max", "min"):
            raise InputError(f"--direction: found {self.direction!r}, but expected max or min.")
        if self.margin is not None and not (isinstance(self.margin, Real) and 0 < self.margin < math.inf):
            raise InputError(f"--margin: found {self.margin!r}, but expected a number above 0.")


@dataclass(frozen=True)
class Experiment:
    question: Question
    """With the columns and the baseline as the sheet names them."""
    runs: list[ImportedRun]
    """In the sheet's order."""
    overlaps: dict[str, dict[str, float]]
    """By dataset and another: the share of its examples that both have."""
    notes: list[str]
    warnings: list[str]


def experiment(sheet: Sheet, question: Question) -> Experiment:
    notes: list[str] = []
    warnings: list[str] = []
    rows = select(sheet, question.columns, question.where, notes, warnings)
    frame, by, against = rows.frame, rows.columns.by, question.against
    scored = list(frame.variant[frame.state == "done"].unique())
    if frame.variant.nunique() < 2:
        raise sheet.fault(
            None, f"--by: '{by}' is '{scored[0]}' in every run, so there is nothing to compare."
        )
    if against is None:
        against = scored[0]
    elif len(meant := sheet.values(by, against, "--against")) > 1:
        raise sheet.fault(None, f"--against: '{against}' may be {quoted(meant)}. Spell it as the table does.")
    elif (against := meant[0]) not in scored:
        raise sheet.fault(None, f"--against: '{against}' has no finished run with a score among these rows.")
    _check_size(sheet, len(frame.variant.unique()), len(frame.dataset.unique()))
    warnings += runs.doubts(rows, question.direction)
    if rows.columns.example:
        found = examples.of_examples(rows, against, warnings)
        overlaps = examples.overlaps(rows, notes, warnings)
    else:
        found, overlaps = runs.of_seeds(rows, warnings), {}
    return Experiment(
        replace(question, columns=rows.columns, against=against), found, overlaps, notes, warnings
    )


def _check_size(sheet: Sheet, variants: int, datasets: int) -> None:
    if variants * datasets > MAX_PAIRS:
        raise sheet.fault(
            None,
            f"{variants:,} variants on {datasets:,} datasets exceed the limit of {MAX_PAIRS:,} pairs. --by "
            "and --dataset should name columns whose values many runs share.",
        )
