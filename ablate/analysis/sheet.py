"""A table of runs as text, and how its columns and values are named."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import pandas as pd

from ablate.analysis.numbers import canonical
from ablate.errors import InputError
from ablate.report import wording

SETTINGS = ("params", "config", "hparams")
"""The prefixes under which trackers keep a run's settings."""
OUTCOMES = ("metrics", "summary")
AGAIN = "\0"
"""Ends the name of a column whose heading an earlier one has."""


@dataclass(frozen=True)
class Sheet:
    source: str
    """What messages call it."""
    cells: pd.DataFrame
    """Stripped text, empty where a cell is. The index is each row's number in the source."""
    unit: str = "line"
    """What those numbers count."""
    separator: str = ""

    def only(self, rows: "pd.Series[bool]") -> "Sheet":
        return replace(self, cells=self.cells[rows])

    def fault(self, row: Any, problem: str) -> InputError:
        return InputError(f"{self.source}{'' if row is None else f', {self.unit} {row}'}: {problem}")

    def places(self, rows: "pd.Index[Any]") -> str:
        """'lines 4, 9 and 12'."""
        return f"{self.unit}{'s' * (len(rows) > 1)} {wording.listing(map(str, rows), 5)}"

    def column(self, name: str, flag: str) -> str:
        """The column that the user means by `name`."""
        columns = [column for column in self.cells if isinstance(column, str) and not column.endswith(AGAIN)]
        found = matches(name, columns)
        if not found:
            raise self.fault(None, f"{flag}: there is no column '{name}'. {nearest(name, columns)}")
        if len(found) > 1:
            raise self.fault(None, f"{flag}: '{name}' may be {quoted(found)}. Give the whole name.")
        if (twin := found[0] + AGAIN) in self.cells and not self.cells[twin].equals(self.cells[found[0]]):
            raise self.fault(None, f"{flag}: two columns are named '{found[0]}'. Rename one.")
        return found[0]

    def values(self, column: str, value: str, flag: str) -> list[str]:
        """The cells of `column` that the user means by `value`: itself or, failing that, the same number."""
        known = list(self.cells[column].unique())
        if value in known:
            return [value]
        if found := [cell for cell in known if canonical(cell) == canonical(value)]:
            return found
        fix = nearest(value, filter(None, known))
        raise self.fault(None, f"{flag}: no row has '{value}' in the column '{column}'. {fix}")

    def named(self, pattern: str) -> list[str]:
        """The columns whose last name, as `words` writes it, is `pattern`."""
        return [name for name in map(str, self.cells) if re.fullmatch(pattern, words(leaf(name)))]


def matches(name: str, columns: Iterable[str]) -> list[str]:
    """`name` itself; else in another letter case; else with a prefix more or less, as in `params.model`."""
    by_key = {column: _key(column) for column in columns}
    key = _key(name)
    tests: list[Callable[[str], bool]] = [
        lambda column: column == name,
        lambda column: by_key[column] == key,
        lambda column: any(by_key[column] == f"{prefix}.{key}" for prefix in SETTINGS + OUTCOMES),
        lambda column: by_key[column].endswith(f".{key}"),
        lambda column: any(key == f"{prefix}.{by_key[column]}" for prefix in SETTINGS + OUTCOMES),
    ]
    return next((found for test in tests if (found := list(filter(test, by_key)))), [])


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def leaf(name: str) -> str:
    return name.rpartition(".")[2]


def words(name: str) -> str:
    """'run id' for `Run ID`, `run_id` and `runId`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def nearest(name: str, known: Iterable[str]) -> str:
    """The fix for an unknown name, among names that may be very many."""
    names = list(known)
    spellings = {leaf(n).casefold(): n for n in names if n[:1].isalpha()} | {n.casefold(): n for n in names}
    near = get_close_matches(name.casefold(), spellings, n=1)
    near = near or [key for key in spellings if key and (key in name.casefold() or name.casefold() in key)]
    if near:
        return f"Did you mean '{spellings[near[0]]}'?"
    return f"Choose from {quoted(names, 30)}." if names else "There is none to choose from."


def quoted(values: Iterable[str], most: int = 5) -> str:
    return wording.listing((f"'{v[:60]}{'…' * (len(v) > 60)}'" for v in values), most)


def each(cells: "pd.Series[Any]", function: Callable[[str], Any]) -> "pd.Series[Any]":
    """`function` of every cell, called once for each distinct one."""
    codes, distinct = pd.factorize(cells)
    return pd.Series([function(cell) for cell in distinct]).take(codes).set_axis(cells.index)
