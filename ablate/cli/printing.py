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


def size(count: int) -> str:
    unit, name = next((u, n) for u, n in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if count >= u or n == "kB")
    return f"{count / unit:,.1f} {name}"


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]], *, counts: bool = False) -> None:
    """No cell is cut or wrapped. `counts` sets all columns but the first flush right, with no rule."""
    from rich.cells import cell_len
    from rich.control import strip_control_codes

    columns = []  # Padded here, since rich's Table is slow at a thousand rows.
    for index, column in enumerate(zip(header, *rows, strict=True)):
        lines = (" ".join(str(cell).splitlines()) for cell in column)
        cells = [strip_control_codes(line).expandtabs() for line in lines]
        width = max(map(cell_len, cells))
        if not counts:
            cells.insert(1, "-" * width)
        pad = str.rjust if counts and index else str.ljust
        columns.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
