"""Which rows of a sheet are runs, and what each says: its variant, dataset, seed, example and score."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ablate.analysis import numbers
from ablate.analysis.sheet import Sheet, each, quoted, words
from ablate.errors import InputError
from ablate.report import wording

SEED = r"(\w+ )*seed( \w+)?|random state"
_RUN_ID = "run id|run uuid|run"
_RUN_LABEL = r"run|run id|id|name|run name|trial|fold|rep|repeat|repetition|unnamed \d+"
_MEAN = "mean|average|avg|overall|total|mittelwert|durchschnitt|gesamt|moyenne|promedio"
_SUMMARY = rf"(.+ )?({_MEAN}|subtotal|sum|summe|median|min|max|sd|std|stdev|std dev|standard deviation)"
_STATES = {
    **dict.fromkeys(["failed", "fail", "failure", "crashed", "killed", "error", "errored"], "failed"),
    **dict.fromkeys(["aborted", "cancelled", "canceled", "timeout", "oom", "diverged", "pruned"], "failed"),
    **dict.fromkeys(["running", "pending", "scheduled", "queued", "waiting", "unfinished"], "unfinished"),
    **dict.fromkeys(["preempted", "preempting", "interrupted", "incomplete"], "unfinished"),
}


@dataclass(frozen=True)
class ChosenColumns:
    """By the user's names, or once `found`, by the sheet's."""

    by: str
    metric: str
    dataset: str | None = None
    seed: str | None = None
    example: str | None = None

    @property
    def given(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}

    def found(self, sheet: Sheet) -> "ChosenColumns":
        names: dict[str, str] = {}
        for role, name in self.given.items():
            column = sheet.column(name, f"--{role}")
            if other := next((other for other in names if names[other] == column), None):
                raise InputError(f"--{other} and --{role} both name '{column}'. Each needs its own column.")
            names[role] = column
        return ChosenColumns(**names)


@dataclass(frozen=True)
class Rows:
    sheet: Sheet
    columns: ChosenColumns
    seeds: list[str]
    """The columns that tell one variant's runs apart: the user's, or those that are named so."""
    frame: pd.DataFrame
    """`dataset`, `variant`, `seed`, `example` (text, empty where there is none), `score`, and `state`
    (`done`, `failed` or `unfinished`) with its `reason`. The index is the sheet's."""


def select(
    sheet: Sheet,
    columns: ChosenColumns,
    where: Sequence[tuple[str, str]],
    notes: list[str],
    warnings: list[str],
) -> Rows:
    """Adds a sentence to `notes` or `warnings` for whatever it leaves out."""
    if sheet.cells.empty:
        raise sheet.fault(
            None, "there is no run in it. It needs a header, and below that a row for each run."
        )
    columns = columns.found(sheet)
    sheet, chosen = _filtered(sheet, where, notes, warnings)
    seeds = _seed_columns(sheet, columns)
    if seeds and not columns.seed:
        notes.append(f"Runs are told apart by {quoted(seeds)}.")
    for why, rows in _no_runs(sheet, columns, seeds):
        if len(gone := sheet.cells.index.intersection(rows.index[rows])):
            warnings.append(f"Left out: {wording.count(len(gone), 'row')} {why} ({sheet.places(gone)}).")
            sheet = sheet.only(~rows[sheet.cells.index])
    if sheet.cells.empty:
        raise sheet.fault(None, f"no row is left. {' '.join(warnings)}")

    cells = sheet.cells
    state, reason = _states(sheet, columns, chosen)
    written = cells[columns.metric].where(state == "done", "")
    try:
        score = written.map(numbers.scores(list(written.unique()), sheet.separator)).astype(float)
    except numbers.BadScore as bad:
        row = (written == bad.cell).idxmax()
        raise sheet.fault(row, f"{quoted([bad.cell])} in '{columns.metric}' {bad.problem}") from None
    lacking = score.isna() & (state == "done")
    shown = each(
        written[lacking], lambda cell: f"its {columns.metric} is {quoted([cell]) if cell else 'empty'}"
    )
    state, reason = state.mask(lacking, "failed"), reason.mask(lacking, shown)
    if score.isna().all():
        raise sheet.fault(None, f"no finished run has a score: {wording.listing(reason.unique(), 4, '; ')}.")

    parts = [
        each(cells[name], lambda c: "" if numbers.is_nothing(c) else numbers.canonical(c)) for name in seeds
    ]
    frame = {
        "dataset": cells[columns.dataset] if columns.dataset else "",
        "variant": cells[columns.by],
        "seed": ["/".join(row) if any(row) else "" for row in zip(*map(list, parts), strict=True)] or "",
        "example": each(cells[columns.example], _example_id) if columns.example else "",
    }
    outcome = {"score": score, "state": state, "reason": reason}
    return Rows(sheet, columns, seeds, pd.DataFrame(frame | outcome))


def _example_id(cell: str) -> str:
    return cell.removesuffix(".0")


def _filtered(
    sheet: Sheet, where: Sequence[tuple[str, str]], notes: list[str], warnings: list[str]
) -> tuple[Sheet, list[str]]:
    """The rows that have, in each column of `where`, one of its values; and those columns."""
    allowed: dict[str, list[str]] = {}
    for name, value in where:
        column = sheet.column(name, "--where")
        allowed.setdefault(column, []).extend(sheet.values(column, value, "--where"))
    kept = sheet
    for column, values in allowed.items():
        same = set(map(numbers.canonical, values))
        if others := [
            c for c in kept.cells[column].unique() if c not in values and numbers.canonical(c) in same
        ]:
            warnings.append(f"--where left out the rows whose '{column}' is written {quoted(others)}.")
        kept = kept.only(kept.cells[column].isin(values))
    if kept.cells.empty:
        raise sheet.fault(None, "no row meets every --where at once.")
    if where:
        notes.append(f"--where kept {len(kept.cells):,} of {wording.count(len(sheet.cells), 'row')}.")
    return kept, list(allowed)


def _seed_columns(sheet: Sheet, columns: ChosenColumns) -> list[str]:
    if columns.seed:
        return [columns.seed]
    for pattern in SEED, _RUN_ID:
        names = [name for name in sheet.named(pattern) if name not in columns.given.values()]
        names = [name for name in names if not all(map(numbers.is_nothing, sheet.cells[name].unique()))]
        if names:
            # A constant one, such as the data's seed, tells nothing apart.
            return [name for name in names if sheet.cells[name].nunique() > 1] or names[:1]
    return []


def _no_runs(
    sheet: Sheet, columns: ChosenColumns, seeds: list[str]
) -> Iterator[tuple[str, "pd.Series[bool]"]]:
    cells = sheet.cells
    yield "with a mean or total of others", _summaries(sheet, columns, seeds)
    keys = [name for name in (columns.by, columns.dataset, columns.example) if name]
    lone = (cells != "").sum(axis=1) == 1
    if cells.shape[1] > 2:
        yield "with only a remark", lone & ~cells[columns.by].isin([*cells[columns.by][~lone].unique(), ""])
    for name in keys:
        yield f"with nothing in '{name}'", cells[name] == ""


def _summaries(sheet: Sheet, columns: ChosenColumns, seeds: list[str]) -> "pd.Series[bool]":
    """A word such as `mean` is not enough: it is also a kind of pooling."""
    cells = sheet.cells

    def says(name: str, pattern: str) -> "pd.Series[bool]":
        """Whether a cell has no digit, and is these words."""
        test = re.compile(pattern).fullmatch
        return each(cells[name], lambda cell: not _has_digit(cell) and bool(test(words(cell))))

    found = pd.Series(False, cells.index)
    counters = {*seeds, *sheet.named(_RUN_LABEL), columns.example} - {columns.by, columns.dataset, None}
    for name in map(str, counters):
        marked = says(name, _SUMMARY)
        if marked.any() and all(map(_has_digit, filter(None, cells[name][~marked]))):
            found |= marked
    if columns.dataset:
        marked = says(columns.dataset, _MEAN)
        found |= marked & (cells[columns.dataset][~marked].nunique() > 1)

    variants, marked = cells[columns.by], says(columns.by, _SUMMARY)
    if marked.any() and not marked.all():
        for name in seeds:
            found |= marked & (cells[name] == "") & all(cells[name][~marked])
        sizes = variants.map(variants.value_counts())
        below = marked[::-1].cummin()[::-1] | ~each(variants, lambda c: len(words(c).split()) < 2)
        found |= marked & below & (sizes == 1) & (sizes[~marked & (variants != "")].min() > 1)
    return found


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))


def _states(
    sheet: Sheet, columns: ChosenColumns, chosen: list[str]
) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """A run that stopped early has a score too: that of its last epoch."""
    state, reason = (pd.Series(text, sheet.cells.index, dtype=object) for text in ("done", ""))
    for name in sheet.named("(run )?(state|status)"):
        cells = sheet.cells[name]
        said = each(cells, str.lower)
        # For one question, `failed` may be the grade.
        graded = columns.example and not said.isin(["finished", "completed"]).any()
        if not (graded or name in chosen or name in columns.given.values()):
            stopped = said.isin(_STATES)
            state = state.mask(stopped, said.map(_STATES))
            reason = reason.mask(stopped, f"its {name} is " + cells)
    return state, reason
