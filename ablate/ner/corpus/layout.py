"""Which column of a table holds what: from its header or, without one, from its first rows."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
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
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "NC", "VC"}
_PREDICTED = "predicted|pred|prediction|predictions|predictedtag|predtag|predictedlabel|predlabel|ypred"
# Within a role, an earlier name wins: beside `ner`, a column called `tag` holds parts of speech.
_NAMES = {
    "token": "token|tokens|word|words|form|text",
    "tag": "gold|goldtag|goldlabel|true|ytrue|ner|nertag|nertags|nerlabel|ne|netag|iob|iob2|bio|iobtag|biotag"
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
        names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
        roles = {
            role: names.index(found[0])
            for role, known in _NAMES.items()
            if (found := [name for name in known.split("|") if name in names])
        }
        if len(roles) > 1 or (alone and row is first[0] and "token" in roles):
            roles.pop("number", None)  # It may number either the tokens or the sentences.
            return row, roles
    return None


def judge(rows: list[Row], source: Source, want: Want) -> Layout:
    """The layout of a table that starts with `rows`."""
    header, roles = find_header(rows, source.plain.suffix.lower() == ".csv") or (None, {})
    rows = [row for row in rows if not header or row[0] > header[0]]
    if header:
        if "token" not in roles:
            raise source.fault(
                header[0], f"the header {shown(header[1])} has no column called `token`. Name one so."
            )
        layout = Layout(len(header[1]), header=header, token=roles["token"], tag=roles.get("tag"))
        layout.sentence, layout.doc = roles.get("sentence"), roles.get("doc")
        _complete(layout, rows, roles, want)
    else:
        layout = Layout(usual_width([cells for _, cells in rows if cells and not MARKER.match(cells[0])]))
        _place_tokens(layout, rows)
    full = _full(layout, rows)
    _check_tokens(layout, full, source)
    if not source.labelled:
        layout.tag = None
    elif layout.tag is None:
        layout.tag = _tag_column(layout, full, source, want)
    return layout


def usual_width(body: list[list[str]]) -> int:
    widths = Counter(map(len, body))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _full(layout: Layout, rows: list[Row]) -> list[Row]:
    return [row for row in rows if len(row[1]) == layout.width and not MARKER.match(row[1][0])]


def _column(rows: list[Row], at: int) -> list[str]:
    return [cells[at].strip() if at < len(cells) else "" for _, cells in rows]


def _groups_rows(column: list[str]) -> bool:
    """Whether most cells repeat the one above, or leave it to stand."""
    return any(column) and 2 * sum(below in (above, "") for above, below in pairwise(column)) >= len(column)


def _complete(layout: Layout, rows: list[Row], roles: dict[str, int], want: Want) -> None:
    """Place the columns that the header calls by names of its own."""
    body = [row for row in rows if row[1]]
    if want == "predicted" and "predicted" not in roles and all(map(is_tag, _column(body, layout.width - 1))):
        layout.tag = layout.width - 1
    elif want == "predicted" or layout.tag is None:
        layout.tag = roles.get("predicted", layout.tag)
    if layout.sentence is None and body and body[-1][0] - body[0][0] < len(body):
        for at in sorted(set(range(layout.width)) - set(roles.values()), reverse=True):
            column = _column(body, at)
            if at < layout.token and _groups_rows(column):
                layout.sentence = at
                return


def _place_tokens(layout: Layout, rows: list[Row]) -> None:
    """Pass over first columns that are empty, or that number the documents, sentences or tokens."""
    full = _full(layout, rows)
    empty_rows = {number for number, cells in rows if not cells}
    while layout.token < layout.width - 2:
        column = _column(full, layout.token)
        ids = [cell for cell in column if cell]
        is_id = all(map(_SENTENCE_ID.fullmatch, ids)) or (len(column) > 5 and _groups_rows(column))
        if ids and (len(column) < 2 or not is_id or all(map(is_tag, _column(full, layout.token + 1)))):
            return
        steps = [int(b) - int(a) for a, b in pairwise(ids) if _small(a) and _small(b)]
        repeats = sum(below in (above, "") for above, below in pairwise(column))
        if ids and repeats and (len(ids) < len(column) or repeats >= steps.count(1)):
            same = zip(full, pairwise(column), strict=False)
            if sum(row[0] + 1 in empty_rows and below in (above, "") for row, (above, below) in same) > 1:
                layout.doc = layout.token  # Empty rows part its sentences.
            else:
                layout.doc = layout.doc if layout.sentence is None else layout.sentence
                layout.sentence = layout.token
        layout.token += 1


def _small(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 10


def _check_tokens(layout: Layout, full: list[Row], source: Source) -> None:
    odd = [row for row in full if not row[1][layout.token] or row[1][layout.token].strip().count(" ") > 2]
    if 2 * len(odd) > len(full):
        raise source.fault(
            odd[0][0],
            f"found {shown(odd[0][1][layout.token])} where a token should be, and so in most rows. "
            "Give each token a row; for whole texts, use JSONL with `text`.",
        )


def _tag_column(layout: Layout, full: list[Row], source: Source, want: Want) -> int:
    """The last column, unless the tags are plainly in another."""
    last = layout.width - 1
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
    tokens = _column(full, layout.token)
    if all(map(is_tag, tokens)) and any(len(token) > 2 for token in tokens):
        raise source.fault(
            full[0][0], "found tags where the tokens should be. Put the token first and its tag last."
        )
    if want == "gold" and is_stored(source) and last == 2:
        return 1
    values = {at: set(_column(full, at)) for at in range(layout.token + 1, layout.width)}
    others = [at for at in values if at != last and _are_entity_tags(values[at], values[last])]
    if not others:
        return last
    before = others[-1]
    numbered = source.labels and all(map(INTEGER.fullmatch, values[last]))
    if want == "gold" and before == last - 1:
        return before
    if values[before] == {"O"}:
        return last
    if not numbered and "O" not in values[last] and not all(map(is_tag, values[last])) and len(others) == 1:
        return before
    if differing := next((row for row in full if row[1][before].strip() != row[1][last].strip()), None):
        raise source.fault(
            differing[0],
            f"columns {before + 1} and {last + 1} both look like entity tags, and they differ. "
            "Keep one, or add a header that calls one column `token` and one `label`.",
        )
    return last


def is_stored(source: Source) -> bool:
    """Whether this is a run's own prediction file: token, gold and predicted tag, in IOB2."""
    return source.plain.name.endswith(".predictions.tsv")


def _are_entity_tags(cells: set[str], last: set[str]) -> bool:
    """Not parts of speech, and not the phrase chunks that CoNLL-2003 has before its last column."""
    if "O" in cells and (cells & last) - {"O"}:
        return True
    kinds = {cell[2:] for cell in cells} - {""}
    return all(map(is_tag, cells)) and not kinds & _CHUNKS and bool(kinds or "O" in cells)
