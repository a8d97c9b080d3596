"""Unlabelled input that can be read only once, such as standard input."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ablate.errors import InputError
from ablate.ner.corpus import formats
from ablate.ner.corpus.formats import plain
from ablate.ner.corpus.reading import stream
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Columns, Source

HEAD_LINES = 400
"""More than finding a format looks at."""
_GZIP = b"\x1f\x8b"


def parts(
    pipe: IO[bytes], *, format: str | None = None, encoding: str | None = None, columns: Columns | None = None
) -> Iterator[Corpus]:
    """As `stream` with no labels. Raw text is read as it comes; a corpus goes through a temporary file."""
    head = b"".join(islice(iter(lambda: pipe.readline(plain.BLOCK), b""), HEAD_LINES))
    packed = head.startswith(_GZIP)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stdin.gz" if packed else "stdin")
        path.write_bytes(head)
        try:
            source = Source(path, encoding, labelled=False, columns=columns)
            if not packed and formats.choose([source], format)[0][1] == "text":
                yield from plain.parts(_Piped(path, encoding, labelled=False, rest=_Rejoined(head, pipe)))
                return
            with path.open("ab") as copy:
                shutil.copyfileobj(pipe, copy)
            yield from stream(path, format=format, encoding=encoding, columns=columns, labelled=False)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "standard input")) from None


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, pipe: IO[bytes]) -> None:
        self.head, self.pipe = io.BytesIO(head), pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head.read(len(buffer)) or self.pipe.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass(kw_only=True)
class _Piped(Source):
    rest: _Rejoined

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        yield io.BufferedReader(self.rest)
