"""Scores as people and spreadsheets write them: decimal commas, percent signs, true and false."""

import math
import re
from collections.abc import Collection

_TRUTH = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero"], 1.0),
    **dict.fromkeys(["false", "falsch", "faux", "falso"], 0.0),
}
_GRADES = {
    **dict.fromkeys(["yes", "y", "t", "correct", "right", "pass", "passed"], 1.0),
    **dict.fromkeys(["no", "n", "f", "incorrect", "wrong", "fail", "failed"], 0.0),
}
_NOTHING = re.compile(r"|-+|[–—?]|n/?a|<na>|nan|none|null|#.*[!?a]", re.IGNORECASE)
_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
"""A thousand and more, or a few and a fraction."""
LARGEST = 1e100
"""Beyond it, a variance overflows."""


class BadScore(Exception):
    def __init__(self, cell: str, problem: str) -> None:
        self.cell, self.problem = cell, problem


def is_nothing(cell: str) -> bool:
    return bool(_NOTHING.fullmatch(cell))


def canonical(cell: str) -> str:
    """One spelling for `1e-3`, `0.001` and `0,001`, and one for `True` and `true`."""
    if not _PLAIN.fullmatch(cell):
        return cell.lower() if cell.lower() in _TRUTH else cell
    if whole := re.fullmatch(r"\+?(-?)0*(\d+)([.,]0*)?", cell):  # A float would round a long id.
        return whole[1] + whole[2]
    return repr(float(cell.replace(",", "."))).removesuffix(".0")


def scores(cells: Collection[str], separator: str = "") -> dict[str, float]:
    """The value of each of one column's distinct cells. NaN where one holds no score, such as `OOM`."""
    filled = [cell for cell in cells if not is_nothing(cell)]
    numeric = [cell for cell in filled if re.search(r"\d", cell)]
    found = _numbers(numeric, separator)
    others = [cell for cell in filled if cell not in found]
    known = _TRUTH if numeric else _TRUTH | _GRADES
    if any(cell.lower() in known for cell in others):
        # Leaving out a grade such as `partial` would move the mean.
        if strange := next((cell for cell in others if cell.lower() not in known), None):
            raise BadScore(strange, "is neither true nor false, as other cells are. Write it as a number.")
        found |= {cell: known[cell.lower()] for cell in others}
    elif others and not numeric:
        raise BadScore(others[0], "is not a number, nor is any other cell of the column. Is it the metric?")
    return {cell: found.get(cell, math.nan) for cell in cells}


def _numbers(cells: list[str], separator: str) -> dict[str, float]:
    texts = {cell: cell.removesuffix("%").strip().lstrip("'").replace("−", "-") for cell in cells}
    found, unsure, decimal_marks, group_marks = {}, {}, set(), set()
    for cell, text in texts.items():
        if either := _EITHER.fullmatch(text):
            unsure[cell] = either[1]
        elif _PLAIN.fullmatch(text):
            found[cell] = float(text.replace(",", "."))
            decimal_marks |= {mark for mark in ".," if mark in text}
        elif grouped := _GROUPED.fullmatch(text):
            found[cell] = float(text.replace(grouped[1], "").replace(",", "."))
            group_marks.add(grouped[1])
        else:
            raise BadScore(cell, "is not a number. A cell must hold one run's score, or nothing.")

    if not decimal_marks:
        # Beside 987, a spreadsheet's 1.234 may well be a thousand.
        hundreds = any(100 <= abs(value) < 1000 for value in found.values())
        if separator != ";":
            decimal_marks = {"."}
        elif not hundreds and len(set(unsure.values())) == 1:
            decimal_marks = {".", ","}
    for cell, mark in unsure.items():
        if mark not in decimal_marks | group_marks:
            small, large = (texts[cell].replace(mark, new) for new in (".", ""))
            raise BadScore(
                cell,
                f"may be {small} or {large}. Save the column with no thousands separator, and with more or "
                "fewer decimals than three.",
            )
        found[cell] = float(texts[cell].replace(mark, "" if mark in group_marks else "."))

    bare = [cell for cell in cells if not cell.endswith("%") and found[cell]]
    if bare and (percent := next((cell for cell in cells if cell.endswith("%")), None)):
        raise BadScore(
            bare[0], f"has no percent sign, but '{percent}' has. Write all scores in the same format."
        )
    return {cell: value if abs(value) < LARGEST else math.nan for cell, value in found.items()}
