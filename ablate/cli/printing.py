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
    from rich.console import Console, Group
    from rich.rule import Rule
    from rich.table import Table
    from rich.text import Text

    table, cells = Table.grid(padding=(0, 2)), []
    for index, (name, *column) in enumerate(zip(header, *rows, strict=True)):
        table.add_column(justify="right" if counts and index else "left", no_wrap=True)
        # A whole column is one cell, since rich takes about a second to lay out a thousand rows.
        body = [Text("\n".join(" ".join(str(cell).splitlines()) for cell in column))] if column else []
        cells.append(Group(Text(str(name)), *([] if counts else [Rule(characters="-")]), *body))
    table.add_row(*cells)
    for line in Console(width=1_000_000, height=1).render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())
