"""Results go to standard output, and messages to standard error."""

import logging
import sys
from collections.abc import Iterable, Sequence


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # Looked up each time: the live display swaps the stream, to keep itself below the messages.
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def show_messages() -> None:
    logger = logging.getLogger("ablate")
    logger.handlers, logger.propagate = [Messages()], False
    logger.setLevel(logging.INFO)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
