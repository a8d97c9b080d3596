"""Streams a vectors file: GloVe, word2vec or fastText text, or binary word2vec, gzipped or not."""

import gzip
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import numpy as np

from ablate.errors import InputError
from ablate.ner.vectors.index import Row
from ablate.ner.vectors.text import check_width, read_text

log = logging.getLogger(__name__)

MAX_WORD = 10_000

_NOT_VECTORS = {
    b"\xba\x16\x4f\x2f": "is a fastText model. Give the .vec file that comes with it.",
    b"PK\x03\x04": "is a zip archive or a workbook. Give the vectors in it as a text file.",
    b"\x93NUMPY": "is a NumPy array, which has no words. Save the vectors as text, a word a line.",
    b"\x80": "is a pickle, such as a gensim model. Save it with save_word2vec_format.",
}


def read_file(path: Path, *, quiet: bool = False) -> Iterator[Row]:
    """Each word with its vector (float32 [width]), in the file's order. `quiet` reports no headings."""
    try:
        with path.open("rb") as raw:
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            yield from read_stream(stream, str(path), quiet=quiet)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is truncated or damaged. Fetch or compress it again.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_stream(stream: IO[bytes], name: str, *, quiet: bool = False) -> Iterator[Row]:
    start = stream.read(1 << 16)
    stream.seek(0)
    for magic, problem in _NOT_VECTORS.items():
        if start.startswith(magic):
            raise InputError(f"{name} {problem}")
    return _binary(stream, name) if _is_binary(start, name) else read_text(stream, name, quiet=quiet)


def _is_binary(start: bytes, name: str) -> bool:
    sizes = re.match(rb"\d{1,12} (\d{1,9})\r?\n", start)
    if not sizes:
        return False
    body = start[sizes.end() :]
    # A first row that is text, and ends in written numbers.
    fields = body.lstrip().split(b"\n", 1)[0].split()
    if len(fields) > int(sizes[1]) and all(re.fullmatch(rb"[-+.,\deE]+", field) for field in fields[1:]):
        return False
    return ".bin" in Path(name.lower()).suffixes or bool(re.search(rb"[\x00-\x08\x0e-\x1f]", body[:4096]))


def _binary(stream: IO[bytes], name: str) -> Iterator[Row]:
    count, width = map(int, stream.readline().split())
    check_width(width, name)
    buffer, at, garbled = b"", 0, 0
    for number in range(1, count + 1):
        if len(buffer) - at < MAX_WORD + 4 * width:
            buffer, at = buffer[at:] + stream.read(1 << 20), 0
        space = buffer.find(b" ", at, at + MAX_WORD)
        if space < 0 or len(buffer) < space + 1 + 4 * width:
            raise InputError(
                f"{name} is truncated or damaged at vector {number:,} of {count:,}. Fetch it again."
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
        raise InputError(f"{name} has more than the {count:,} vectors in its header. Fetch it again.")
    if garbled == count:
        raise InputError(f"{name} has no vectors whose words are UTF-8. Give another file.")
    if garbled:
        log.warning("%s: vectors skipped because their word is not UTF-8: %s.", name, f"{garbled:,}")
