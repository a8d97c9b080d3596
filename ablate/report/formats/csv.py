"""CSV that a spreadsheet opens without running any of it."""

import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]")


def render(frame: pd.DataFrame) -> str:
    """A name that a spreadsheet would take for a formula gets an apostrophe in front."""
    safe = frame.copy()
    for column in frame.select_dtypes(exclude="number"):
        safe[column] = [f"'{text}" if _FORMULA.match(text) else text for text in frame[column]]
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.10g")
