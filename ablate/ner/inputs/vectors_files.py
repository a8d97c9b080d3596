"""Streams a vectors file: GloVe, word2vec or fastText text, or binary word2vec, gzipped or not."""

import csv
import gzip
import io
import logging
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import numpy as np

from ablate.ner.inputs.vectors_index import Row
from ablate.study.errors import InputError

log = logging.getLogger(__name__)

MAX_WIDTH = 20_000
MAX_LINE = 1_000_000
MAX_WORD = 10_000
# How many lines, a title and column names say, may stand above the first vector.
MAX_TITLES = 3

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.ASCII)
_INTEGER = re.compile(r"[-+]?\d+", re.ASCII)
_SIZES = re.compile(r'[ \t"]*(\d{1,12})[ \t,;"]+(\d{1,9})[ \t,;"]*', re.ASCII)
_NOT_VECTORS = {
    b"\xba\x16\x4f\x2f": "is a fastText model. Give the .vec file that comes with it.",
    b"PK\x03\x04": "is a zip archive or a workbook. Give the vectors in it as a text file.",
    b"\x93NUMPY": "is a NumPy array, which has no words. Save the vectors as text, a word a line.",
    b"\x80": "is a pickle, such as a gensim model. Save it with save_word2vec_format.",
}

Fields = Callable[[str], list[str]]


def read_file(path: Path, *, quiet: bool = False) -> Iterator[Row]:
    """Each word with its vector (float32 [width]), in the file's order. `quiet` reports no headings."""
    try:
        with path.open("rb") as raw:
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            yield from read_stream(stream, str(path), quiet=quiet)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is cut short or damaged. Fetch or compress it again.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_stream(stream: IO[bytes], name: str, *, quiet: bool = False) -> Iterator[Row]:
    start = stream.read(1 << 16)
    stream.seek(0)
    for magic, problem in _NOT_VECTORS.items():
        if start.startswith(magic):
            raise InputError(f"{name} {problem}")
    return _binary(stream, name) if _is_binary(start, name) else _text(stream, name, quiet)


def _is_binary(start: bytes, name: str) -> bool:
    sizes = re.match(rb"\d{1,12} (\d{1,9})\r?\n", start)
    if not sizes:
        return False
    body = start[sizes.end() :]
    if re.match(rb"[^\n]*(?:[ \t][-+.\deE]+){%d}[ \t]*(?:[\r\n]|$)" % min(int(sizes[1]), 2), body[:20_000]):
        return False
    return ".bin" in Path(name.lower()).suffixes or bool(re.search(rb"[\x00-\x08\x0e-\x1f]", body[:4096]))


def _binary(stream: IO[bytes], name: str) -> Iterator[Row]:
    count, width = map(int, stream.readline().split())
    _check_width(width, name)
    buffer, at, garbled = b"", 0, 0
    for number in range(1, count + 1):
        if len(buffer) - at < MAX_WORD + 4 * width:
            buffer, at = buffer[at:] + stream.read(1 << 20), 0
        space = buffer.find(b" ", at, at + MAX_WORD)
        if space < 0 or len(buffer) < space + 1 + 4 * width:
            raise InputError(
                f"{name} is cut short or damaged at vector {number:,} of {count:,}. Fetch it again."
            )
        word, at = buffer[at:space].lstrip(b"\n"), space + 1 + 4 * width
        vector = np.frombuffer(buffer, "<f4", width, space + 1)
        if not np.isfinite(vector).all():
            raise InputError(f"{name}: vector {number:,} has a value that is not finite. Fetch it again.")
        try:
            text = word.decode()
        except UnicodeDecodeError:  # word2vec cuts long words short, even in mid-character.
            garbled += 1
        else:
            yield text, vector
    if (buffer[at:] + stream.read(16)).strip():
        raise InputError(f"{name} goes on after the {count:,} vectors that it announces. Fetch it again.")
    if garbled == count:
        raise InputError(f"{name} has no vectors whose words are UTF-8. Give another file.")
    if garbled:
        log.warning("%s: vectors passed over because their word is not UTF-8: %s.", name, f"{garbled:,}")


def _lines(stream: IO[bytes], name: str) -> Iterator[tuple[int, str]]:
    """The lines that hold more than separators, with their numbers."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise InputError(
                        f"{name}, line {number}: a line may have up to {MAX_LINE:,} characters. "
                        "Put each word and its values on a line of their own."
                    )
                if line.strip(' \t,;"\n\xa0\x1a'):
                    yield number, line.rstrip("\n")
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def _text(stream: IO[bytes], name: str, quiet: bool) -> Iterator[Row]:
    lines = _lines(stream, name)
    top = list(islice(lines, MAX_TITLES + 2))
    count, width, fields, first = _layout(top, name)
    for number, line in top[:first]:
        if not quiet and not _SIZES.fullmatch(line):
            log.warning("%s, line %s is taken for a heading: %r.", name, number, line[:40])
    rows = 0
    for number, line in chain(top[first:], lines):
        try:
            yield _row(fields(line), width)
        except (ValueError, csv.Error) as error:
            raise InputError(f"{name}, line {number}: {error}") from None
        rows += 1
    if count is not None and rows != count:
        raise InputError(
            f"{name} announces {count:,} vectors, but has {rows:,}. "
            "If it was cut short, fetch it again; if you edited it, correct or remove that first line."
        )


def _layout(top: list[tuple[int, str]], name: str) -> tuple[int | None, int, Fields, int]:
    """The announced number of rows, the width, how to cut a line, and the index of the first vector."""
    count = width = None
    readings = [max(((_width(cut, line), cut) for cut in _CUTS), key=lambda pair: pair[0]) for _, line in top]
    for index, (_, line) in enumerate(top):
        found, fields = readings[index]
        if count is None and (sizes := _SIZES.fullmatch(line)):
            count, width = int(sizes[1]), int(sizes[2])
        elif found and not _heading(fields(line), found, readings[-1][0]):
            _check_width(width := found if width is None else width, name)
            return count, width, fields, index
    found_text = f"line {top[0][0]} starts {top[0][1][:40]!r}" if top else "it is empty"
    raise InputError(f"{name} has no vectors: {found_text}. Each line needs a word and then its values.")


def _heading(fields: list[str], width: int, usual: int) -> bool:
    """Columns named 0, 1, 2..., or a title that ends in a whole number."""
    values = fields[-width:]
    if width > 2 and any(values == list(map(str, range(start, start + width))) for start in (0, 1)):
        return True
    return width == 1 < usual and len(fields) > 2 and bool(_INTEGER.fullmatch(values[0]))


def _width(cut: Fields, line: str) -> int:
    try:
        values = cut(line)[1:]
    except csv.Error:
        return 0
    return next((i for i, value in enumerate(reversed(values)) if not _NUMBER.fullmatch(value)), len(values))


def _by_blanks(line: str) -> list[str]:
    # Not str.split(): words may hold no-break spaces. A word that is itself blank keeps the first place.
    first, *rest = line.replace("\t", " ").split(" ")
    rest = list(filter(None, rest))
    return rest if not first and rest and not _NUMBER.fullmatch(rest[0]) else [first, *rest]


def _by(separator: str) -> Fields:
    def cut(line: str) -> list[str]:
        line = line.rstrip(separator + " ")
        # A lone quotation mark is a word, and opens no cell.
        quoted = (line.startswith('"') and not line.startswith(f'"{separator}')) or line.endswith('"')
        word, *values = next(csv.reader([line], delimiter=separator)) if quoted else line.split(separator)
        return [word, *(value.strip() for value in values)]

    return cut


# Of readings that find equally many numbers, the first wins.
_CUTS = [_by("\t"), _by(";"), _by_blanks, _by(",")]


def _row(fields: list[str], width: int) -> Row:
    words, values = fields[:-width], fields[-width:]
    try:
        vector = _floats(values) if words else None
    except ValueError:
        vector = None
    # GloVe 840B has words with spaces. But where the surplus ends in one more value, the row is too long.
    surplus = len(words) > 1 and _NUMBER.fullmatch(words[-1])
    if vector is None or (surplus and (not _INTEGER.fullmatch(words[-1]) or _INTEGER.fullmatch(values[0]))):
        numbers = sum(bool(_NUMBER.fullmatch(field)) for field in fields[1:])
        raise ValueError(
            f"{fields[0][:40]!r} has {numbers} numbers, but expected {width}, as the top of the file has, "
            "and nothing between or after them. Mend or remove the line."
        )
    if not np.isfinite(vector).all():
        raise ValueError(f"{fields[0][:40]!r} has a value that is not finite. Mend or remove the line.")
    return " ".join(words), vector


def _floats(values: list[str]) -> np.ndarray:
    with np.errstate(over="ignore"):
        try:
            return np.array(values, dtype=np.float32)
        except ValueError:  # Decimal commas.
            return np.array([value.replace(",", ".") for value in values], dtype=np.float32)


def _check_width(width: int, name: str) -> None:
    if not 1 <= width <= MAX_WIDTH:
        raise InputError(f"{name} has vectors of width {width:,}, but expected 1 to {MAX_WIDTH:,}.")
