"""Vectors as text, a word and its values a line. The top of the file shows its separator and its width."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

import numpy as np

from ablate.errors import InputError
from ablate.ner.vectors.index import Row

log = logging.getLogger(__name__)

MAX_WIDTH = 20_000
MAX_LINE = 1_000_000
# How many lines show the layout, and how many of them, a title and column names say, may be headings.
TOP = 12
MAX_HEADINGS = 5

_NUMBER = re.compile(
    r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?|[-+]?(nan|inf)", re.ASCII | re.IGNORECASE
)
_INTEGER = re.compile(r"[-+]?\d+", re.ASCII)
_SIZES = re.compile(r'[ \t"]*(\d{1,12})[ \t,;"]+(\d{1,9})[ \t,;"]*', re.ASCII)
_QUOTED = re.compile(r'"((?:[^"]|"")+)"(?=[ \t;,])')
_UNDECODED = re.compile("[\udc80-\udcff]")
_AS_TYPED = str.maketrans(",−", ".-")


@dataclass(frozen=True)
class _Layout:
    separator: str
    quoted: bool = False
    """Every word is in quotation marks, as R writes them. Otherwise only those that need them are."""
    width: int = 0

    def fields(self, line: str) -> list[str]:
        """The word, or its first part, and then the rest of the line's cells."""
        separator = self.separator
        line = line.rstrip(separator + " \t")
        if (match := _QUOTED.match(line)) and self._is_quoting(match[1]):
            first, line = match[1].replace('""', '"'), line[match.end() + 1 :]
        else:
            if separator == " ":
                line = line.replace("\t", " ")
                # An indented line, unless it has only values: then the word itself is blank.
                if line.startswith(" ") and len(list(filter(None, line.split(" ")))) != self.width:
                    line = line.lstrip(" ")
            first, _, line = line.partition(separator)
        # Not str.split(): words may hold no-break spaces.
        if separator == " ":
            return [first, *filter(None, line.split(" "))]
        return [first.strip(" ") or first, *(cell.strip(' "') for cell in line.split(separator) if line)]

    def _is_quoting(self, inside: str) -> bool:
        return self.quoted or (self.separator != " " and any(mark in inside for mark in ',;"\t'))

    def numbers(self, line: str) -> list[str]:
        return list(filter(_NUMBER.fullmatch, self.fields(line)[1:]))

    def trailing_numbers(self, line: str) -> int:
        cells = self.fields(line)[:0:-1]
        return next((at for at, cell in enumerate(cells) if not _NUMBER.fullmatch(cell)), len(cells))

    def is_heading(self, line: str) -> bool:
        """A title or column names: few numbers and only whole ones, or the columns' own numbers."""
        numbers = self.numbers(line)
        if self.width > 2 and numbers in ([str(n + start) for n in range(self.width)] for start in (0, 1)):
            return True
        decimals = len(re.findall(r"\d\.\d", line))  # Under any separator.
        few = 2 * len(numbers) < self.width and decimals < max(3, self.width)
        return few and all(map(_INTEGER.fullmatch, numbers))

    def row(self, line: str) -> Row:
        """Raises ValueError, in a user's words."""
        fields = self.fields(line)
        words, values = fields[: -self.width], fields[-self.width :]
        vector = _floats(values) if words else None
        if vector is None or (len(words) > 1 and not self._is_one_word(words, values)):
            odd = next((cell for cell in fields[1:] if not _NUMBER.fullmatch(cell)), None)
            found = f"{len(fields) - 1} values" if odd is None else f"{odd[:40]!r} among its values"
            raise ValueError(f"{fields[0][:40]!r} has {found}, but expected {self.width} numbers")
        if not np.isfinite(vector).all():
            raise ValueError(f"{fields[0][:40]!r} has a value that is not finite")
        return self.separator.join(words), vector

    def _is_one_word(self, parts: list[str], values: list[str]) -> bool:
        """GloVe 840B has words with spaces. But if the last part looks like a value, the row is too long."""
        if _INTEGER.fullmatch(parts[-1]):
            return self.separator != "\t" and not all(map(_INTEGER.fullmatch, values))
        return self.separator != "\t" and not _NUMBER.fullmatch(parts[-1])


def read_text(stream: IO[bytes], name: str, *, quiet: bool) -> Iterator[Row]:
    lines = _lines(stream, name)
    top = list(islice(lines, TOP))
    if not top:
        raise InputError(f"{name} is empty. Each line needs a word and then its values.")
    layout = _guess([line for _, line in top if not _SIZES.fullmatch(line)])
    count = None
    for number, line in top[:MAX_HEADINGS]:
        if count is None and (sizes := _SIZES.fullmatch(line)):
            count, layout = int(sizes[1]), replace(layout, width=int(sizes[2]))
        elif not layout.is_heading(line):
            break
        elif not quiet:
            log.warning("%s, line %s is treated as a header: %r.", name, number, line[:40])
        top.pop(0)
    _check_top(top, layout, name)
    rows = garbled = 0
    for number, line in chain(top, lines):
        try:
            row = layout.row(line)
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}. Fix or remove the line.") from None
        rows += 1
        if _UNDECODED.search(row[0]):  # word2vec cuts long words short, even in mid-character.
            garbled += 1
        else:
            yield row
    if 2 * garbled > rows:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    if garbled:
        log.warning("%s: vectors skipped because their word is not UTF-8: %s.", name, f"{garbled:,}")
    if count is not None and rows != count:
        raise InputError(
            f"{name} announces {count:,} vectors, but has {rows:,}. If it was truncated, download it again; "
            "if you edited it, correct or remove that first line."
        )


def check_width(width: int, name: str) -> None:
    if not 1 <= width <= MAX_WIDTH:
        raise InputError(f"{name} has vectors of width {width:,}, but expected 1 to {MAX_WIDTH:,}.")


def _lines(stream: IO[bytes], name: str) -> Iterator[tuple[int, str]]:
    """The lines that hold more than separators, with their numbers."""
    with io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if number == 1 and "\0" in line and _UNDECODED.search(line):
                raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.")
            if len(line) == MAX_LINE:
                raise InputError(
                    f"{name}, line {number}: a line may have up to {MAX_LINE:,} characters. "
                    "Put each word and its values on a line of their own."
                )
            if line.strip(' \t,;"\n\xa0\x1a\ufeff'):
                yield number, line.rstrip("\n").removeprefix("\ufeff" if number == 1 else "")


def _guess(lines: list[str]) -> _Layout:
    """The separator that finds most numbers, and the width that most lines have under it."""
    quoted = len(lines) > 1 and all(map(_QUOTED.match, lines[1:][-3:]))
    # Of those that do equally well, the first wins. Decimal commas make a comma find more than it should.
    separators = [mark for mark in "\t;" if 2 * sum(mark in line[2:] for line in lines) > len(lines)]
    separators += [" "] if separators else [" ", ","]
    layouts = [_Layout(separator, quoted) for separator in separators]
    widths = {layout: Counter(filter(None, map(layout.trailing_numbers, lines))) for layout in layouts}
    usual = {
        layout: max(((times, width) for width, times in found.items()), default=(0, 0))
        for layout, found in widths.items()
    }
    best = max(layouts, key=lambda layout: usual[layout][1])
    return replace(best, width=usual[best][1])


def _check_top(top: list[tuple[int, str]], layout: _Layout, name: str) -> None:
    if not top or not layout.width:
        found = f"line {top[0][0]} starts {top[0][1][:40]!r}" if top else "there is only a header"
        raise InputError(f"{name} has no vectors: {found}. Each line needs a word and then only its values.")
    check_width(layout.width, name)
    words = [layout.fields(line)[0] for _, line in top]
    if all(not word or (_NUMBER.fullmatch(word) and not _INTEGER.fullmatch(word)) for word in words):
        raise InputError(f"{name} has values but no words. Put each word at the start of its line.")


def _floats(values: list[str]) -> np.ndarray | None:
    with np.errstate(over="ignore"):
        for cells in (values, (value.translate(_AS_TYPED) for value in values)):
            try:
                return np.array(list(cells), dtype=np.float32)
            except ValueError:
                continue
    return None
