"""One file being read: its bytes, its lines, and the faults found in it."""

import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, TypedDict, cast

from ablate.errors import InputError
from ablate.ner.corpus.sentence import Pool

MAX_TOKENS = 10_000
"""In a sentence."""
MAX_CHARACTERS = 200_000_000
"""In a line, and in a file that has to be read whole."""

OFFSETS = ("characters", "bytes")
BAD_OFFSETS = ("refuse", "skip")

_ARTICLE = re.compile(r"(PMC|PMID)\W?\d+|[1-9]\d{4,}", re.IGNORECASE)
BOM = "\ufeff"
# Bytes that did not decode, and the NULs of UTF-16 or of a binary file.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Columns(NamedTuple):
    """A table's layout as the user states it, counted from 1. Unlabelled input needs no `tag`."""

    token: int
    tag: int | None = None


class Options(TypedDict, total=False):
    """What a user can say of a file, beside its format. Each is a field of `Source`."""

    encoding: str | None
    labels: Sequence[str] | None
    columns: Columns | None
    offsets: str | None
    bad_offsets: str | None


@dataclass
class Misses:
    """The mentions whose offsets do not match their text."""

    checked: int = 0
    count: int = 0
    as_bytes: int = 0
    """Those that would fit if offsets counted bytes."""
    first: InputError | None = None


@dataclass
class Source:
    """The files of one reading share `repairs`, `ids`, `articles`, `misses` and `pool`."""

    path: Path
    encoding: str | None = None
    labels: Sequence[str] | None = None
    labelled: bool = True
    """False where labels are neither needed nor looked at."""
    columns: Columns | None = None
    offsets: str | None = None
    """One of `OFFSETS`. None is characters, with bytes looked for as the cause of a fault."""
    bad_offsets: str | None = None
    predicted: bool = False
    """Where a file has both gold and predicted labels, the predicted are wanted."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """Gold's texts by document id, for predictions that come without them."""
    repairs: Counter[str] = field(default_factory=Counter)
    ids: Counter[str] = field(default_factory=Counter)
    articles: dict[tuple[Path | None, str], str] = field(default_factory=dict)
    misses: Misses = field(default_factory=Misses)
    pool: Pool = field(default_factory=Pool, repr=False)

    @property
    def columns_flag(self) -> str:
        return "--predicted-columns" if self.predicted else "--columns"

    @property
    def plain(self) -> Path:
        """The path without `.gz`."""
        return self.path.with_suffix("") if self.path.suffix.lower() == ".gz" else self.path

    def fault(self, line: int | None, problem: str) -> InputError:
        unit = "row" if self.plain.suffix.lower() in (".parquet", ".arrow") else "line"
        return InputError(f"{self.path}, {unit} {line}: {problem}" if line else f"{self.path}: {problem}")

    def layout_fault(self, line: int | None, problem: str, token: int = 0, tag: int = 1) -> InputError:
        """A refusal of a table's layout. `token` and `tag`, counted from 0, fill in the example."""
        if self.columns:
            return self.fault(line, f"{problem} Check what `columns` ({self.columns_flag}) states.")
        return self.fault(
            line,
            f"{problem} To state the layout, counting from 1, add for example `columns: "
            f"{{token: {token + 1}, tag: {tag + 1}}}` to the study, or pass {self.columns_flag} "
            f"token={token + 1},tag={tag + 1}.",
        )

    def document(self, given: object = None) -> str:
        """An id for the next document that no earlier one has: the given one where it can be."""
        stated = "" if given is None else str(given).strip()
        name = base = stated or str(len(self.ids) + 1)
        while name in self.ids:
            self.ids[base] += 1
            name = f"{base}~{self.ids[base]}"
        self.ids[name] = 1
        if stated and name != stated:
            self.repairs["repeated document ids made unique"] += 1
        return name

    def article(self, given: object) -> str:
        """The id of a passage's document. One that comes again in a file names the same document.

        Several files may each count from 1, so across files only an id like PubMed's does.
        """
        if not (stated := "" if given is None else str(given).strip()):
            return self.document()
        key = (None if _ARTICLE.fullmatch(stated) else self.path, stated)
        if key in self.articles:
            self.repairs["passages joined to the document whose id they repeat"] += 1
        else:
            self.articles[key] = self.document(stated)
        return self.articles[key]

    def check_length(self, tokens: int, line: int | None, where: str = "") -> None:
        if tokens > MAX_TOKENS:
            raise self.fault(
                line,
                f"{where}a sentence has more than {MAX_TOKENS:,} tokens, the limit. "
                "Mark where sentences end, as with an empty line after each.",
            )

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.plain != self.path else self.path.open("rb") as stream:
                yield cast(IO[bytes], stream)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.fault(
                None, f"this gzip file is truncated or invalid ({error}). Download or compress it again."
            ) from None
        except OSError as error:
            raise self.fault(None, f"cannot read it: {error.strerror}.") from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines without their ends. Joined files have byte-order marks inside, so any line may."""
        with self.opened(newline=None) as stream:
            number = 0
            while line := stream.readline(MAX_CHARACTERS + 1):
                number += 1
                if not line.isascii() or "\0" in line or len(line) > MAX_CHARACTERS:
                    self.check(line, number)
                    line = line.lstrip(BOM)
                yield number, line.rstrip("\n")

    def text(self) -> str:
        """The whole file, with its line ends and byte-order mark as they are."""
        with self.opened(newline="") as stream:
            text = stream.read(MAX_CHARACTERS + 1)
        self.check(text, 1)
        return text

    @contextmanager
    def opened(self, newline: str | None) -> Iterator[IO[str]]:
        with self.binary() as raw:
            try:
                stream = io.TextIOWrapper(raw, self.encoding or "utf-8", "surrogateescape", newline)
            except LookupError:
                problem = f"'{self.encoding}' is not a known encoding. Try cp1252, latin-1 or utf-16."
                raise self.fault(None, problem) from None
            try:
                yield stream
            except UnicodeError:
                raise self._not_text(None) from None

    def check(self, text: str, line: int) -> None:
        """Refuse what `opened` gave, from this line on, if it is no text or is too long."""
        if found := _NOT_TEXT.search(text):
            cause = " (it holds a NUL character)" if found[0] == "\0" else ""
            raise self._not_text(line + text.count("\n", 0, found.start()), cause)
        if len(text) > MAX_CHARACTERS:
            raise self.fault(
                line, f"over {MAX_CHARACTERS:,} characters in one piece, the limit. Split the file."
            )

    def _not_text(self, line: int | None, cause: str = "") -> InputError:
        return self.fault(
            line,
            f"this is not {self.encoding or 'UTF-8'} text{cause}. Save it as UTF-8, or name its encoding "
            "with a dataset's `encoding` key, as in `encoding: cp1252` or `encoding: utf-16`.",
        )


def stated_options(
    encoding: str | None = None,
    labels: Sequence[str] | None = None,
    columns: str | Mapping[str, int] | None = None,
    offsets: str | None = None,
    bad_offsets: str | None = None,
) -> Options:
    """From a command's flags, checked."""
    offsets, bad_offsets = offsets and offsets.lower(), bad_offsets and bad_offsets.lower()
    for flag, value, known in (("--offsets", offsets, OFFSETS), ("--bad-offsets", bad_offsets, BAD_OFFSETS)):
        if value is not None and value not in known:
            raise InputError(f"{flag}: found {shown(value)}, but expected {' or '.join(known)}.")
    places = stated_columns(columns)
    return Options(encoding=encoding, labels=labels, columns=places, offsets=offsets, bad_offsets=bad_offsets)


def stated_columns(given: str | Mapping[str, int] | None) -> Columns | None:
    """From a mapping, or from a flag: `token=4,tag=1`, `{token: 4, tag: 1}` or `4,1`."""
    if given is None:
        return None
    text = given if isinstance(given, str) else ",".join(f"{key}={at}" for key, at in given.items())
    items = [item for item in re.sub(r"[{}\s'\"]", "", text.lower()).split(",") if item]
    found = [re.fullmatch(r"(?:(token|tag)[=:])?([1-9]\d{0,3})", item) for item in items]
    places = {
        match[1] or key: int(match[2]) for key, match in zip(Columns._fields, found, strict=False) if match
    }
    if "token" not in places or len(set(places.values())) != len(items):
        raise InputError(
            f"columns: found {shown(given)}, but expected two different columns, counted from 1, "
            "as in token=4,tag=1."
        )
    return Columns(**places)


def shown(value: object) -> str:
    """A value from a file, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
