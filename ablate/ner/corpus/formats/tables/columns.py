"""A token a line, in columns parted by tabs or spaces."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

from ablate.ner.corpus.formats.tables import rows
from ablate.ner.corpus.formats.tables.layout import MARKER, SAMPLE, Row, Want, find_header, usual_width
from ablate.ner.corpus.source import Source
from ablate.ner.corpus.tagged import Block, is_tag

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_TYPED = re.compile(r"[BIESLU][-_]\S+")
# Not a confidence or a concept's id, which some tools put after a mention's tag.
_TYPE_WORD = re.compile(r"[^\d:=]*[^\W\d_][^\d:=]*|[&/]")
_METADATA = re.compile(r"#\s*[\w.-]+ =(?: |$)")


def blocks(source: Source, want: Want = "corpus") -> Iterator[Block]:
    return rows.blocks(_rows(source), source, want)


def quoted(token: str) -> bool:
    """Whether a spreadsheet put quotes round this token, as it does where one holds a quote or a comma."""
    return bool((match := _QUOTED.fullmatch(token)) and re.search('[",]', match[1]))


def _rows(source: Source) -> Iterator[Row]:
    lines = source.lines()
    head = list(islice(lines, SAMPLE))
    body = [line.rstrip() for _, line in head if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    tabbed = 2 * sum("\t" in line for line in body) >= len(body)
    table = [line.split("\t") if "\t" in line else _words(line) for line in body]
    # A type with a space in it makes a line look wider, and a line that ends in O has none.
    plain = usual_width([cells for cells in table if cells[-1] == "O"] or table)
    width = usual_width([cells if tabbed else _whole_types(cells, plain) for cells in table])
    numbered = sum(cells[0].isdecimal() for cells in table) > 0.9 * len(table) and width > 2
    opening = True
    for number, line in chain(head, lines):
        line = line.rstrip()
        if not line:
            opening = True
            yield number, []
            continue
        if opening and line[0] == "#" and _is_comment(line, width, numbered):
            source.repairs["comment lines skipped"] += 1
            continue
        cells = line.split("\t")
        if len(cells) == 1:
            cells = _spaced(line, width, tabbed, source)
        if '"' in line:
            cells = unquoted(cells, source)
        opening = opening and MARKER.match(line) is not None
        yield number, cells


def _words(line: str) -> list[str]:
    """Not `split()`: a no-break space is part of a token."""
    return [word for word in line.split(" ") if word]


def _whole_types(words: list[str], width: int) -> list[str]:
    """Give the words after a tag back to its type, as in `B-Drug name`, while the line is too wide."""
    words = list(words)
    for at in range(len(words) - 2, 0, -1):
        if len(words) > width and _TYPED.fullmatch(words[at]):
            rest = list(takewhile(lambda word: word != "O" and not _TYPED.match(word), words[at + 1 :]))
            inner = [word for word in rest[:-1] if not word.isdecimal()]
            if rest and len(words) - len(rest) >= width and all(map(_TYPE_WORD.fullmatch, inner + rest[-1:])):
                words[at : at + 1 + len(rest)] = [" ".join([words[at], *rest])]
    return words


def _is_comment(line: str, width: int, numbered: bool) -> bool:
    """`#` is a token too, so a comment has to look like no row. `numbered`: rows open with a number."""
    if MARKER.match(line):
        return False
    if "\t" in line:
        cells = line.split("\t")
        return numbered and not any(map(is_tag, cells)) and find_header([(0, cells)]) is None
    words = _whole_types(_words(line), width)
    remark = not words[0].strip("#") and len(words) not in (1, width) and not is_tag(words[-1])
    return remark or _METADATA.match(line) is not None


def _spaced(line: str, width: int, tabbed: bool, source: Source) -> list[str]:
    """The cells of a line without tabs."""
    if width == 1 or MARKER.match(line):
        return [line]
    words = _words(line)
    if (
        len(words) > width
        and (whole := _whole_types(words, width)) != words
        and (len(whole) == width or whole[-1] != words[-1])
    ):
        source.repairs["types with a space in them, in columns parted by spaces"] += 1
        words = whole
    if tabbed and not is_tag(words[-1]):
        return [line]
    if len(words) == width - 1 and line[0] == " " and is_tag(words[-1]):
        return [" ", *words]
    extra = len(words) - width
    if extra > 0 and is_tag(words[-1]) and not any(is_tag(word) and word[1:2] in "-" for word in words[1:-1]):
        source.repairs["tokens with a space in them, in columns parted by spaces"] += 1
        return [" ".join(words[: extra + 1]), *words[extra + 1 :]]
    return words


def unquoted(cells: list[str], source: Source) -> list[str]:
    every = len(cells) > 1 and _QUOTED.fullmatch(cells[-1])
    plain = [
        cell[1:-1].replace('""', '"') if (every and _QUOTED.fullmatch(cell)) or quoted(cell) else cell
        for cell in cells
    ]
    if plain != cells:
        source.repairs["lines freed of a spreadsheet's quotes"] += 1
    return plain if any(plain) else []
