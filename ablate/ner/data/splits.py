"""A split as the store keeps it. Its bytes enter run ids, so they hold no file name and no document id."""

import json
from collections.abc import Sequence
from itertools import groupby

from ablate.ner.corpus.sentence import Sentence, Span
from ablate.store.cache import recall, remember
from ablate.store.files import check_format, digest
from ablate.store.store import Store

# Not the store's own version: raising that one must not change these bytes, and with them every run's id.
SPLIT_FORMAT = 1


def write_split(store: Store, sentences: Sequence[Sentence]) -> str:
    """Copy a split into the store, with its documents numbered from 1, and give its digest."""
    return store.put("splits", _content(sentences))


def split_digest(sentences: Sequence[Sentence]) -> str:
    """What `write_split` would give."""
    return digest(_content(sentences))


def _content(sentences: Sequence[Sentence]) -> bytes:
    rows = [
        [None if doc is None else number, s.tokens, s.spans, s.loose, s.heads, s.relations]
        for number, (doc, members) in enumerate(groupby(sentences, lambda s: s.doc), 1)
        for s in members
    ]
    return json.dumps({"format": SPLIT_FORMAT, "sentences": rows}, separators=(",", ":")).encode()


def read_split(store: Store, digest: str) -> list[Sentence]:
    """The sentences that `write_split` was given, less their character offsets."""
    fields = json.loads(store.get("splits", digest))
    check_format(fields["format"], store.input("splits", digest))
    return [
        Sentence(
            tokens=tuple(tokens),
            spans=tuple(Span(*span) for span in spans),
            doc=None if doc is None else str(doc),
            loose=tuple(loose),
            heads=None if heads is None else tuple(heads),
            relations=None if relations is None else tuple(relations),
        )
        for doc, tokens, spans, loose, heads, relations in fields["sentences"]
    ]


def tokens_digest(store: Store, split: str) -> str:
    """The digest of a split's text alone, which relabelling leaves as it is."""
    if (known := recall(store, "tokens", split)) is None:
        known = digest([sentence.tokens for sentence in read_split(store, split)])
        remember(store, "tokens", split, known)
    return known
