"""A split as the store keeps it. Its bytes enter run ids, so they hold no file name and no document id."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from ablate.ner.corpus.sentence import Pool, Sentence, Span
from ablate.store.cache import recall, remember
from ablate.store.files import DIGEST_LENGTH, check_format, committing
from ablate.store.integrity import discard, intact, lost
from ablate.store.store import Store

# Not the store's own version: raising that one must not change these bytes, and with them every run's id.
SPLIT_FORMAT = 1
_OPENING = f'{{"format":{SPLIT_FORMAT},"sentences":'.encode()

# A split is one JSON value, but is written and read in pieces: whole, it takes many times its size.
_ROWS_A_PIECE = 200
_BYTES_A_PIECE = 1 << 16


def write_split(store: Store, sentences: Sequence[Sentence]) -> str:
    """Copy a split into the store, with its documents numbered from 1, and give its digest."""
    key = split_digest(sentences)
    if not intact(path := store.input("splits", key), key):
        discard(path)
        with committing(path) as draft, draft.open("wb") as stream:
            stream.writelines(_content(sentences))
    return key


def split_digest(sentences: Sequence[Sentence]) -> str:
    """What `write_split` would give."""
    return _digest(_content(sentences))


def _content(sentences: Sequence[Sentence]) -> Iterator[bytes]:
    yield _OPENING
    yield from _json_list(
        [None if doc is None else number, s.tokens, s.spans, s.loose, s.heads, s.relations]
        for number, (doc, members) in enumerate(groupby(sentences, lambda s: s.doc), 1)
        for s in members
    )
    yield b"}"


def _json_list(rows: Iterator[Any]) -> Iterator[bytes]:
    yield b"["
    comma = b""
    while some := list(islice(rows, _ROWS_A_PIECE)):
        yield comma + json.dumps(some, separators=(",", ":"), check_circular=False)[1:-1].encode()
        comma = b","
    yield b"]"


def _digest(pieces: Iterable[bytes]) -> str:
    """The store's `digest` of them, joined."""
    whole = hashlib.sha256()
    for piece in pieces:
        whole.update(piece)
    return whole.hexdigest()[:DIGEST_LENGTH]


def read_split(store: Store, digest: str) -> list[Sentence]:
    """The sentences that `write_split` was given, less their character offsets."""
    pool = Pool()
    return [
        Sentence(
            tokens=pool.shared(tokens),
            spans=pool.shared([Span(*span) for span in spans]) if spans else (),
            doc=None if doc is None else pool.setdefault(doc, str(doc)),
            loose=tuple(loose),
            heads=None if heads is None else tuple(heads),
            relations=None if relations is None else pool.shared(relations),
        )
        for doc, tokens, spans, loose, heads, relations in _rows(store, digest)
    ]


def _rows(store: Store, digest: str) -> Iterator[list[Any]]:
    if not intact(path := store.input("splits", digest), digest):
        raise lost(path)
    with path.open("rb") as stream:
        if stream.read(len(_OPENING)) != _OPENING:
            check_format(json.loads(path.read_bytes())["format"], path)
            raise lost(path)
        # One character, `[` or a comma, stands before each row. The bytes are ASCII.
        decode, text, at = json.JSONDecoder().raw_decode, "", 0
        while piece := stream.read(max(_BYTES_A_PIECE, len(text) - at)):
            text, at = text[at:] + piece.decode(), 0
            with suppress(json.JSONDecodeError):  # The piece ends, inside a row or after the last.
                while True:
                    row, at = decode(text, at + 1)
                    yield row
    if text[at:] not in ("]}", "[]}"):
        raise lost(path)


def tokens_digest(store: Store, split: str) -> str:
    """The digest of a split's text alone, which relabelling leaves as it is."""
    if (known := recall(store, "tokens", split)) is None:
        known = _digest(_json_list(tokens for _, tokens, *_ in _rows(store, split)))
        remember(store, "tokens", split, known)
    return known
