"""Which column of a table holds what: as the user states it, or from its header or first rows."""

import re
from collections.abc import Set
from itertools import pairwise

from ablate.ner.corpus.formats.tables.layout import (
    GOLD_NAMES,
    MARKER,
    NAMES,
    TITLE_ROWS,
    Layout,
    Row,
    Want,
    are_entity_tags,
    are_tags,
    cells_of,
    find_header,
    full_rows,
    is_count,
    is_nersuite,
    plain_name,
    usual_width,
    values_of,
)
from ablate.ner.corpus.formats.tables.tag_column import find_tags, settle
from ablate.ner.corpus.source import Columns, Source, shown
from ablate.ner.corpus.tagged import INTEGER, is_tag

_SENTENCE_ID = re.compile(r"(?:s|sent|sentence)?[\s:_#-]*\d+(?:\.0)?", re.IGNORECASE)


def judge(rows: list[Row], source: Source, want: Want) -> Layout:
    """The layout of a table that starts with `rows`."""
    header, roles = find_header(rows, source.plain.suffix.lower() == ".csv") or (None, {})
    if source.columns:
        return _stated(rows, source, source.columns, header, roles)
    rows = [row for row in rows if not header or row[0] > header[0]]
    if header:
        if "token" not in roles:
            raise source.layout_fault(
                header[0],
                f"the header {shown(header[1])} has no column called `token`. Give a column that name.",
            )
        layout = Layout(len(header[1]), header=header, token=roles["token"], tag=roles.get("tag"))
        layout.sentence, layout.doc = roles.get("sentence"), roles.get("doc")
        _complete(layout, rows, roles, want)
    else:
        layout = Layout(_body_width(rows))
        _place_tokens(layout, rows)
    full = full_rows(layout, rows)
    _check_tokens(layout, full, source)
    if not source.labelled:
        layout.tag = None
    elif layout.tag is None:
        layout.tag = find_tags(layout, full, source, want)
    elif header and want != "predicted" and plain_name(header[1][layout.tag]) not in GOLD_NAMES.split("|"):
        named = [at for at, cell in enumerate(header[1]) if plain_name(cell) in NAMES["tag"].split("|")]
        settle(layout, layout.tag, [at for at in named if are_entity_tags(values_of(full, at))], full)
    return layout


def _stated(
    rows: list[Row], source: Source, columns: Columns, header: Row | None, roles: dict[str, int]
) -> Layout:
    """The user places token and tag. A header, and columns that number sentences, are still found."""
    token, tag = columns.token - 1, columns.tag - 1 if columns.tag and source.labelled else None
    if tag is None and source.labelled:
        raise source.layout_fault(None, "the column of the tags is not stated.")
    body = [row for row in rows if row[1] and not MARKER.match(row[1][0])]
    if not header and tag is not None and len(tags := cells_of(body, tag)) > 2:
        typed = any(is_tag(cell) and len(cell) > 2 for cell in tags)
        first = next(at for at, cell in enumerate(tags) if is_tag(cell)) if typed else 0
        if 0 < first < TITLE_ROWS and tags[first - 1] and not INTEGER.fullmatch(tags[first - 1]):
            header = body[first - 1]
    rows = [row for row in rows if not header or row[0] > header[0]]
    layout = Layout(len(header[1]) if header else _body_width(rows), header=header)
    if body and max(token, tag or 0) >= layout.width:
        raise source.layout_fault(
            body[0][0], f"the table has no column {max(token, tag or 0) + 1}: it has {layout.width}."
        )
    if roles:
        layout.sentence, layout.doc = roles.get("sentence"), roles.get("doc")
    else:
        _place_tokens(layout, rows)
    if {layout.sentence, layout.doc} & ({token, tag} - {None}) or (not roles and layout.token != token):
        layout.sentence = layout.doc = None
    layout.token, layout.tag = token, tag
    _place_sentences(layout, rows, {token, tag, layout.doc})
    _check_tokens(layout, full_rows(layout, rows), source)
    return layout


def _body_width(rows: list[Row]) -> int:
    return usual_width([cells for _, cells in rows if cells and not MARKER.match(cells[0])])


def _groups_rows(column: list[str]) -> bool:
    """Whether most cells repeat the one above, or leave it to stand."""
    return any(column) and 2 * sum(below in (above, "") for above, below in pairwise(column)) >= len(column)


def _complete(layout: Layout, rows: list[Row], roles: dict[str, int], want: Want) -> None:
    """Place the columns that the header calls by names of its own."""
    body = [row for row in rows if row[1]]
    tags = [at for at in range(layout.width) if at != layout.token and all(map(is_tag, cells_of(body, at)))]
    if want == "predicted" and "predicted" not in roles and tags:
        layout.tag = tags[-1]
    elif want == "predicted" or layout.tag is None:
        layout.tag = roles.get("predicted", layout.tag)
    _place_sentences(layout, rows, set(roles.values()))


def _place_sentences(layout: Layout, rows: list[Row], taken: Set[int | None]) -> None:
    """With no empty row to end a sentence, a column before the token may group the rows."""
    body = [row for row in rows if row[1]]
    if layout.sentence is None and body and body[-1][0] - body[0][0] < len(body):
        for at in reversed(range(layout.token)):
            column = cells_of(body, at)
            if at not in taken and _groups_rows(column) and not are_tags(set(column)):
                layout.sentence = at
                return


def _place_tokens(layout: Layout, rows: list[Row]) -> None:
    """Pass over first columns that are empty, or that number the documents, sentences or tokens."""
    full = full_rows(layout, rows)
    if is_nersuite(full):
        layout.token = 3
        return
    empty_rows = {number for number, cells in rows if not cells}
    while layout.token < layout.width - 2:
        column = cells_of(full, layout.token)
        if are_tags(set(column)):
            return
        ids = [cell for cell in column if cell]
        is_id = all(map(_SENTENCE_ID.fullmatch, ids)) or (len(column) > 5 and _groups_rows(column))
        if ids and (len(column) < 2 or not is_id or all(map(is_tag, cells_of(full, layout.token + 1)))):
            return
        steps = [int(b) - int(a) for a, b in pairwise(ids) if is_count(a) and is_count(b)]
        repeats = sum(below in (above, "") for above, below in pairwise(column))
        if ids and repeats and (len(ids) < len(column) or repeats >= steps.count(1)):
            same = zip(full, pairwise(column), strict=False)
            if sum(row[0] + 1 in empty_rows and below in (above, "") for row, (above, below) in same) > 1:
                layout.doc = layout.token  # Empty rows part its sentences.
            else:
                layout.doc = layout.doc if layout.sentence is None else layout.sentence
                layout.sentence = layout.token
        layout.token += 1


def _check_tokens(layout: Layout, full: list[Row], source: Source) -> None:
    odd = [row for row in full if not row[1][layout.token] or row[1][layout.token].strip().count(" ") > 2]
    if 2 * len(odd) > len(full):
        raise source.layout_fault(
            odd[0][0],
            f"found {shown(odd[0][1][layout.token])} where a token should be, and so in most rows. "
            "Give each token a row; for whole texts, use JSONL with `text`.",
        )
