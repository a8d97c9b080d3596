"""Which column of a table holds what: from its header or, without one, from its first rows."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import INTEGER, is_tag

Row = tuple[int, list[str]]
"""A line's number and cells, less empty ones at its end."""
Want = Literal["corpus", "gold", "predicted"]
"""Which tags to take from a table that has both gold and predicted ones."""

SAMPLE = 5000
"""The rows by which a table is judged."""
TITLE_ROWS = 30

MARKER = re.compile(r"-DOCSTART-|###\s*MEDLINE\s*:?|#\s*newdoc\b(?:\s+id\s*=)?", re.IGNORECASE)
_SENTENCE_ID = re.compile(r"(?:s|sent|sentence)?[\s:_#-]*\d+(?:\.0)?", re.IGNORECASE)
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_PREDICTED = "predicted|pred|prediction|predictions|predictedtag|predtag|predictedlabel|predlabel|ypred"
# Within a role, an earlier name wins: beside `ner`, a column called `tag` holds parts of speech.
_NAMES = {
    "token": "token|tokens|word|words|form|text",
    "tag": "gold|goldtag|goldlabel|true|ytrue|ner|nertag|nertags|nerlabel|ne|netag|iob|iob2|bio|iobtag|biotag"
    "|label|labels|entitytag|entitylabel|tag|tags|entity|entitytype|class|type",
    "predicted": _PREDICTED,
    "sentence": "sentenceid|sentid|sentenceidx|sentenceindex|sentenceno|sentencenr|sentencenum|sentencenumber"
    "|sentidx|sentno|sentnum|sid|sentence|sentences|sent",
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


def find_header(rows: list[Row]) -> tuple[Row, dict[str, int]] | None:
    """The row that names the columns, and the column of each role. Only a title can stand above it."""
    for row in [row for row in rows[: TITLE_ROWS * 2] if row[1]][:TITLE_ROWS]:
        cells = row[1]
        if len(cells) > 1 and any(is_tag(cell.strip()) and cell.strip()[1:2] in "-" for cell in cells[1:]):
            return None
        names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
        roles = {
            role: names.index(found[0])
            for role, known in _NAMES.items()
            if (found := [name for name in known.split("|") if name in names])
        }
        if "token" in roles and len(roles) > 1:
            return row, roles
    return None


def judge(rows: list[Row], source: Source, want: Want) -> Layout:
    """The layout of a table that starts with `rows`."""
    header, roles = find_header(rows) or (None, {})
    rows = [row for row in rows if not header or row[0] > header[0]]
    body = [cells for _, cells in rows if cells and not MARKER.match(cells[0])]
    width = usual_width(body)
    if header:
        layout = Layout(
            len(header[1]), roles["token"], roles.get("tag"), roles.get("sentence"), roles.get("doc")
        )
        layout.header = header
        if want == "predicted" or layout.tag is None:
            layout.tag = roles.get("predicted", layout.tag)
    else:
        layout = Layout(width)
        _place_tokens(layout, rows)
    full = _full(layout, rows)
    if 2 * len(prose := [row for row in full if row[1][layout.token].strip().count(" ") > 2]) > len(full):
        raise source.fault(
            prose[0][0],
            f"found {shown(prose[0][1][layout.token])} where a token should be. Give each token a row; "
            "for whole texts, use JSONL with `text`.",
        )
    if not source.labelled:
        layout.tag = None
    elif layout.tag is None:
        layout.tag = _tag_column(layout, rows, source, want)
    return layout


def usual_width(body: list[list[str]]) -> int:
    widths = Counter(map(len, body))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _full(layout: Layout, rows: list[Row]) -> list[Row]:
    return [row for row in rows if len(row[1]) == layout.width and not MARKER.match(row[1][0])]


def _place_tokens(layout: Layout, rows: list[Row]) -> None:
    """Pass over first columns that are empty, or that number the sentences or the tokens."""
    full = _full(layout, rows)
    while layout.token < layout.width - 2:
        column = [cells[layout.token].strip() for _, cells in full]
        ids = [cell for cell in column if cell]
        following = [cells[layout.token + 1].strip() for _, cells in full]
        if ids and (
            len(column) < 2 or all(map(is_tag, following)) or not all(map(_SENTENCE_ID.fullmatch, ids))
        ):
            return
        steps = [int(b) - int(a) for a, b in zip(ids, ids[1:], strict=False) if _small(a) and _small(b)]
        counts_tokens = len(ids) == len(column) and 1 in steps and steps.count(0) < steps.count(1)
        if ids and not counts_tokens:
            layout.doc, layout.sentence = layout.sentence, layout.token
        layout.token += 1


def _small(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 10


def _tag_column(layout: Layout, rows: list[Row], source: Source, want: Want) -> int:
    """The last column, unless the tags are plainly in another."""
    last = layout.width - 1
    full = _full(layout, rows)
    if not full or (want == "predicted" and last == 0):
        return last
    if last == layout.token:
        raise source.fault(
            full[0][0],
            f"found {shown(full[0][1][last])} and no tag after it. Give each token a line, then a tab "
            "and its tag; or name the file's `format`.",
        )
    if want == "predicted":
        return last
    values = {at: {cells[at].strip() for _, cells in full} for at in range(layout.token + 1, layout.width)}
    kinds = {at: {cell[2:] for cell in cells} - {""} for at, cells in values.items()}
    others = [
        at
        for at, cells in values.items()
        if at != last and all(map(is_tag, cells)) and (kinds[at] - _CHUNKS or cells == {"O"})
    ]
    if not others:
        return last
    before = others[-1]
    if not any(map(is_tag, values[last])) and not (
        source.labels and all(map(INTEGER.fullmatch, values[last]))
    ):
        return before if kinds[before] else last
    if want == "gold" and before == last - 1:
        return before
    differing = next((row for row in full if row[1][before].strip() != row[1][last].strip()), None)
    if differing and kinds[before]:
        raise source.fault(
            differing[0],
            f"columns {before + 1} and {last + 1} both hold entity tags, and they differ. "
            "Keep one, or add a header that calls one column `token` and one `label`.",
        )
    return last
