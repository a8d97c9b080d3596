"""Sentences to files that `read` reads back."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from ablate.errors import InputError
from ablate.ner.corpus.formats.tables.columns import quoted
from ablate.ner.corpus.formats.tables.layout import MARKER
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.source import BOM, shown
from ablate.ner.corpus.tags import iob2


def write_jsonl(sentences: Iterable[Sentence], stream: TextIO) -> None:
    """A line a sentence: `doc`, `tokens`, `spans` and, where it has them, `loose`, `heads`, `relations`."""
    for sentence in sentences:
        line: dict[str, Any] = {"doc": sentence.doc, "tokens": sentence.tokens, "spans": sentence.spans}
        line |= {key: value for key in ("loose", "heads", "relations") if (value := getattr(sentence, key))}
        stream.write(json.dumps(line, ensure_ascii=False) + "\n")


def write_columns(sentences: Iterable[Sentence], stream: TextIO, *, offsets: bool = False) -> None:
    """Token, tab, IOB2 tag; an empty line after each sentence; `-DOCSTART- (id)` before each document.

    `offsets` puts a token's first and end character before its tag, where they are known.
    """
    doc = None
    for sentence in sentences:
        if sentence.doc not in (doc, None):
            doc = sentence.doc
            stream.write(f"-DOCSTART- ({' '.join(str(doc).split())})\tO\n\n")
        tags = iob2(sentence)
        if offsets and sentence.offsets:
            tags = [
                f"{start}\t{end}\t{tag}" for (start, end), tag in zip(sentence.offsets, tags, strict=True)
            ]
        rows = zip(sentence.tokens, tags, strict=True)
        stream.write("".join(f"{_cell(token)}\t{tag}\n" for token, tag in rows) + "\n")


def _cell(token: str) -> str:
    if token.isalnum():
        return token
    padded = token.strip(" ") not in (token, "")
    if padded or MARKER.match(token) or token.startswith(BOM) or any(mark in token for mark in "\t\r\n"):
        raise InputError(f"Columns cannot hold the token {shown(token)}. Write JSONL instead.")
    return '"' + token.replace('"', '""') + '"' if quoted(token) else token
