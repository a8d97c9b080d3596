"""A table's layout, its header, and what the cells of a column look like."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from ablate.ner.corpus.source import Source
from ablate.ner.corpus.tagged import is_tag

Row = tuple[int, list[str]]
"""A line's number and cells, less empty ones at its end."""
Want = Literal["corpus", "gold", "predicted"]
"""Which tags to take from a table that has both gold and predicted ones."""

SAMPLE = 5000
"""The rows by which a table is judged."""
TITLE_ROWS = 30

MARKER = re.compile(r"-DOCSTART-|###\s*MEDLINE\s*:?|#\s*newdoc\b(?:\s+id\s*=)?", re.IGNORECASE)
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "NC", "VC"}
GOLD_NAMES = "gold|goldtag|goldlabel|true|ytrue"
_PREDICTED = "predicted|pred|prediction|predictions|predictedtag|predtag|predictedlabel|predlabel|ypred"
# Within a role, an earlier name wins: beside `ner`, a column called `tag` holds parts of speech.
NAMES = {
    "token": "token|tokens|word|words|form|text",
    "tag": f"{GOLD_NAMES}|ner|nertag|nertags|nerlabel|ne|netag|iob|iob2|bio|iobtag|biotag"
    "|label|labels|entitytag|entitylabel|tag|tags|entity|entitytype|annotation|class|type",
    "predicted": _PREDICTED,
    "sentence": "sentenceid|sentid|sentenceidx|sentenceindex|sentenceno|sentencenr|sentencenum|sentencenumber"
    "|sentidx|sentno|sentnum|sid|sentence|sentences|sent",
    "number": "id|index|tokenid|wordid",
    "doc": "docid|documentid|doc|document|pmid|articleid|abstractid|file|filename",
}


@dataclass
class Layout:
    width: int
    token: int = 0
    tag: int | None = None
    sentence: int | None = None
    doc: int | None = None
    header: Row | None = None
    twins: tuple[int, ...] = ()
    """Other columns that could be the tag, but equal it in the first rows. Every row must bear that out."""
    idle: tuple[int, ...] = ()
    """Likewise, those that hold only O."""


def find_header(rows: list[Row], sheet: bool = False) -> tuple[Row, dict[str, int]] | None:
    """The row that names the columns, and the column of each role. Only a title can stand above it.

    One name alone could be a token, so it is a header only in a `sheet`.
    """
    first = [row for row in rows[: TITLE_ROWS * 2] if row[1]][:TITLE_ROWS]
    alone = sheet and all(len(cells) == 1 for _, cells in first)
    for row in first:
        cells = row[1]
        if len(cells) > 1 and any(is_tag(cell.strip()) and cell.strip()[1:2] in "-" for cell in cells[1:]):
            return None
        names = list(map(plain_name, cells))
        roles = {
            role: names.index(found[0])
            for role, known in NAMES.items()
            if (found := [name for name in known.split("|") if name in names])
        }
        if len(roles) > 1 or (alone and row is first[0] and "token" in roles):
            roles.pop("number", None)  # It may number either the tokens or the sentences.
            return row, roles
    return None


def plain_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def usual_width(body: list[list[str]]) -> int:
    widths = Counter(map(len, body))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def full_rows(layout: Layout, rows: list[Row]) -> list[Row]:
    return [row for row in rows if len(row[1]) == layout.width and not MARKER.match(row[1][0])]


def cells_of(rows: list[Row], at: int) -> list[str]:
    return [cells[at].strip() if at < len(cells) else "" for _, cells in rows]


def values_of(rows: list[Row], at: int) -> set[str]:
    return set(cells_of(rows, at))


def is_nersuite(full: list[Row]) -> bool:
    """Tag, first character, end character, token; then lemma, part of speech and chunk, or none of them."""
    return (
        bool(full)
        and all(
            len(cells) > 3 and is_count(cells[1]) and is_count(cells[2]) and int(cells[1]) < int(cells[2])
            for _, cells in full
        )
        and are_tags(values_of(full, 0))
        and not are_tags(values_of(full, 3))
    )


def is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 10


def is_stored(source: Source) -> bool:
    """Whether this is a run's own prediction file: token, gold and predicted tag, in IOB2."""
    return source.plain.name.endswith(".predictions.tsv")


def are_tags(cells: set[str]) -> bool:
    """`B` and `I` alone could be words or ids, so it takes an O or a type."""
    return all(map(is_tag, cells)) and any(cell == "O" or len(cell) > 2 for cell in cells)


def are_chunks(cells: set[str]) -> bool:
    return all(map(is_tag, cells)) and any(cell[2:] in _CHUNKS for cell in cells)


def are_entity_tags(cells: set[str], last: Set[str] = frozenset()) -> bool:
    """Not parts of speech, and not the phrase chunks that CoNLL-2003 has before its last column."""
    return ("O" in cells and bool((cells & last) - {"O"})) or (are_tags(cells) and not are_chunks(cells))
