"""CSV as spreadsheets save it: a token a row, and a column that numbers the sentences."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ablate.ner.corpus.formats.tables import rows
from ablate.ner.corpus.formats.tables.layout import TITLE_ROWS, Row, Want, find_header, usual_width
from ablate.ner.corpus.source import Source
from ablate.ner.corpus.tagged import Block, is_tag

SEPARATORS = ",;\t|"


def blocks(source: Source, want: Want = "corpus") -> Iterator[Block]:
    return rows.blocks(_rows(source), source, want)


def separator(head: list[str]) -> str | None:
    """The separator that gives the first lines a header or, failing that, tags or columns."""

    def merit(candidate: str) -> tuple[bool, int, int]:
        table = [_trimmed(next(csv.reader([line[:10_000]], delimiter=candidate), [])) for line in head]
        body = [cells for cells in table if cells]
        tagged = sum(len(cells) > 1 and is_tag(cells[-1].strip()) for cells in body)
        return find_header(list(enumerate(table))) is not None, tagged, usual_width(body) - 1

    best = max(SEPARATORS, key=merit)
    return best if any(merit(best)) else None


def is_regular(lines: list[str]) -> bool:
    """Whether a separator cuts most of these lines into as many cells as spaces do, or more."""
    table = [next(csv.reader([line], delimiter=separator(lines) or ","), []) for line in lines]
    return usual_width(table) >= usual_width([line.split() for line in lines])


def _rows(source: Source) -> Iterator[Row]:
    lines = (line for _, line in source.lines())
    head = list(islice(lines, 4 * TITLE_ROWS))
    if head and head[0].strip('"').lower().startswith("sep="):
        head[0] = ""
    reader = csv.reader(_ended(chain(head, lines)), delimiter=separator(head) or ",")
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and any("\n" in cell.strip() for cell in cells):
                raise csv.Error
            yield number, _trimmed([cell.strip("\n") for cell in cells])
            number = reader.line_num + 1
    except csv.Error:
        raise source.fault(
            number, 'a quote opens a cell and does not close on its line. Write the token " as """" in CSV.'
        ) from None


def _ended(lines: Iterable[str]) -> Iterator[str]:
    return (line + "\n" for line in lines)


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
