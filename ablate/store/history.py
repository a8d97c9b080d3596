"""`history.jsonl`: all numbers that a run logged in training, a row to a line. It holds no test score.

The first line has the format version, and a random token that tells this training from another of the
same run. Rows are only added, except that a resumed run first drops those that it is about to log again.
"""

import json
import math
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ablate.store.files import FORMAT, check_format, write_bytes
from ablate.store.results import Epoch

STEPS = "epoch", "step", "global_step", "iter", "iteration"
"""The names under which a script says how far it has come."""
TEST_NAME = re.compile(r"(?:(?<![A-Za-z])(?:test|predict)|Test|TEST)(?:ing|set)?(?![a-z])")
"""Found in the name of a value that may be a test score."""


class Row(NamedTuple):
    values: dict[str, float]
    step: float | None
    """How many optimizer steps were done, if that is known. A script's step and epoch are its own."""
    epoch: float


class History:
    def __init__(self, path: Path) -> None:
        self.path = path

    def token(self) -> str:
        """Empty if there is no history, as for a run that an earlier release trained."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError), self.path.open("rb") as lines:
            header = json.loads(first := lines.readline())
            check_format(header["format"], self.path)
            return str(header["token"]) if first.endswith(b"\n") else ""
        return ""

    def begin(self) -> None:
        """Start the file, unless an earlier attempt has."""
        if not self.token():
            write_bytes(self.path, _line({"format": FORMAT, "token": secrets.token_hex(4)}))

    def rows(self) -> Iterator[Row]:
        """In order, up to the first line that is cut or damaged."""
        return (row for row, _ in self._read() if row)

    def with_curve(self, curve: list[Epoch], metric: str) -> Iterator[Row]:
        """The rows, and then the points of the run's curve that they lack."""
        scored = None
        for row in self.rows():
            scored = row.epoch if f"dev_{metric}" in row.values else scored
            yield row
        # A script's rows go by its own epochs and its curve by its scores, so the two are never mixed.
        if scored is None:
            yield from (Row(curve_values(point, metric), None, point.epoch) for point in curve)

    def cut(self, stale: Callable[[Row], bool]) -> None:
        """Drop the first row that is `stale` or damaged, and all after it."""
        size = 0
        for row, length in self._read():
            if row and stale(row):
                break
            size += length
        os.truncate(self.path, size)

    def append(self, row: Row) -> None:
        # JSON has no nan.
        values = {name: value if math.isfinite(value) else str(value) for name, value in row.values.items()}
        with self.path.open("ab", buffering=0) as file:
            file.write(_line({"epoch": row.epoch, "step": row.step, "values": values}))

    def _read(self) -> Iterator[tuple[Row | None, int]]:
        """Each line's row, which is None for the header, and its bytes."""
        if not self.token():
            return
        with self.path.open("rb") as lines, suppress(ValueError, KeyError, TypeError, AttributeError):
            yield None, len(lines.readline())
            for line in lines:
                if not line.endswith(b"\n"):
                    return
                fields = json.loads(line)
                values = {name: float(value) for name, value in fields["values"].items()}
                yield Row(values, fields["step"], fields["epoch"]), len(line)


def curve_values(point: Epoch, metric: str) -> dict[str, float]:
    return {f"dev_{metric}": point.dev} | ({} if point.loss is None else {"train_loss": point.loss})


def _line(fields: dict[str, object]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"
