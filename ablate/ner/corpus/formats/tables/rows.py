"""From the rows of a table, a token each, to sentences."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from ablate.ner.corpus.formats.tables.judging import judge
from ablate.ner.corpus.formats.tables.layout import MARKER, SAMPLE, Layout, Row, Want
from ablate.ner.corpus.formats.tables.tag_column import check_rivals
from ablate.ner.corpus.source import MAX_TOKENS, Source, shown
from ablate.ner.corpus.tagged import Block, is_tag

_FILLERS = {"-X-", "O", "_", "-", "-DOCSTART-"}


def blocks(rows: Iterator[Row], source: Source, want: Want = "corpus") -> Iterator[Block]:
    head = list(islice(rows, SAMPLE))
    layout = judge(head, source, want)
    if layout.header:
        if titles := sum(1 for number, cells in head if cells and number < layout.header[0]):
            source.repairs["lines above the header skipped"] += titles
        head = [row for row in head if row[0] > layout.header[0]]
    found = _blocks(chain(head, rows), layout, source)
    first = list(islice(found, 50))
    if want != "predicted" and source.labelled:
        _check_spacing(first, source)
    for block in chain(first, found):
        block.in_table = True
        yield block


def _blocks(rows: Iterator[Row], layout: Layout, source: Source) -> Iterator[Block]:
    width, token_at, tag_at = layout.width, layout.token, layout.tag
    header = layout.header[1] if layout.header else None
    keyed = layout.sentence is not None or layout.doc is not None
    block = Block()
    doc_key = sentence_key = ""
    seen: set[tuple[str, str]] = set()
    # A document gets its id with its first token, so that two markers in a row make one document.
    pending: str | None = None
    named = False
    for number, cells in rows:
        if not cells:
            if block.tokens and layout.sentence is None:
                yield block
                block = Block(block.doc)
            continue
        first = cells[token_at if token_at < len(cells) and not cells[0].startswith(("-", "#")) else 0]
        if first.startswith(("-", "#")) and (marker := MARKER.match(first)):
            rest = " ".join([first[marker.end() :], *cells[token_at + 1 :]])
            pending = _marked_id(rest) or pending or ""
            # What follows -DOCSTART- without brackets may be a filler, the same for every document.
            named = first[0] == "#" or rest.lstrip().startswith("(")
            continue
        if token_at and cells[0].startswith("#") and len(cells) != width:
            source.repairs["comment lines skipped"] += 1
            continue
        if cells == header:
            source.repairs["repeated headers skipped"] += 1
            doc_key = sentence_key = ""
            if block.tokens:
                yield block
                block = Block(block.doc)
            continue
        if len(cells) != width:
            cells = _fitted(cells, number, layout, source)
        ended = False
        if keyed:
            # An empty cell continues the one above, as in a merged cell.
            if layout.doc is not None and (key := cells[layout.doc].strip()) and key != doc_key:
                pending, doc_key, named = key, key, True
            if (
                layout.sentence is not None
                and (key := cells[layout.sentence].strip())
                and key != sentence_key
            ):
                ended, sentence_key = True, key
                source.repairs["sentence ids that came again, read as new sentences"] += (
                    doc_key,
                    key,
                ) in seen
                seen.add((doc_key, key))
        if ended or pending is not None:
            if block.tokens:
                yield block
            block = Block(
                block.doc if pending is None else (source.article if named else source.document)(pending)
            )
            pending = None
        token = cells[token_at]
        if " " in token and (trimmed := token.strip(" ")) and trimmed != token:
            source.repairs["tokens trimmed of outer spaces"] += 1
            token = trimmed
        block.tokens.append(token)
        block.lines.append(number)
        if tag_at is not None:
            if not cells[tag_at]:
                problem = f"{shown(token)} has no tag. Add one: O if it is in no mention."
                raise source.layout_fault(number, problem, token_at, tag_at)
            if layout.twins or layout.idle:
                check_rivals(layout, (number, cells), source)
            block.tags.append(cells[tag_at])
        if len(block.lines) > MAX_TOKENS:
            source.check_length(len(block.lines), block.lines[0])
    if block.tokens:
        yield block


def _marked_id(rest: str) -> str:
    if bracketed := re.match(r"\s*\((.*)\)", rest):
        return bracketed[1]
    return next((word for word in rest.split() if word not in _FILLERS), "").lstrip(":")


def _fitted(cells: list[str], number: int, layout: Layout, source: Source) -> list[str]:
    """A row of another width than most, made to fit where that leaves no doubt."""
    missing = layout.width - len(cells)
    if missing > 0 and (layout.header or layout.tag != layout.width - 1 or len(cells) == layout.token + 1):
        return cells + [""] * missing
    if (layout.tag is None and not layout.header) or (
        source.columns and missing < 0 and _fits(cells, layout)
    ):
        return cells
    # Tabs typed to line the columns up.
    filled = cells[: layout.token + 1] + [cell for cell in cells[layout.token + 1 :] if cell.strip()]
    if (
        not layout.header
        and layout.tag == layout.width - 1
        and len(filled) == layout.token + 2 == layout.width
    ):
        return filled
    raise source.layout_fault(
        number,
        f"found {len(cells)} columns, {shown(cells)}, where other lines have {layout.width}. "
        "Give every line the same columns; in CSV, put quotes round a token that holds the separator.",
    )


def _fits(cells: list[str], layout: Layout) -> bool:
    """Whether a row that is too wide has its tag in place, and no other after it."""
    at = layout.tag
    return at is not None and is_tag(cells[at].strip()) and not any(map(is_tag, cells[layout.width :]))


def _check_spacing(first: list[Block], source: Source) -> None:
    """An empty line after every line, as doubled line ends leave, would make each token a sentence."""
    if any(len(block.tokens) > 1 for block in first):
        return
    tags = [block.tags[0] for block in first]
    if len(first) >= 20 or any(a[:2] == "B-" and b == "I" + a[1:] for a, b in pairwise(tags)):
        raise source.fault(
            first[0].lines[0],
            "every sentence has a single token. Remove the empty line after each token, and keep one "
            "between sentences; or give the tokens of a sentence the same sentence number.",
        )
