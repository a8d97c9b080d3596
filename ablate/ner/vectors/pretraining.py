"""Vectors that are fitted to unlabelled text once, and kept in the store under that text's digest."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from ablate.errors import InputError
from ablate.ner.data import datasets, sources
from ablate.ner.data.splits import read_split, tokens_digest
from ablate.ner.settings import Pretrain
from ablate.ner.vectors import unlabelled
from ablate.ner.vectors.index import Row
from ablate.ner.vectors.vectors import index_once
from ablate.store.cache import recall, remember
from ablate.store.files import digest
from ablate.store.store import Store

log = logging.getLogger(__name__)

# Raised by hand when a change alters which sentences are kept, or the vectors that they give.
VERSION = 1
MIN_COUNT = 3
"""A rarer word has no vector of its own."""
MAX_WORDS = 100_000


@dataclass(frozen=True)
class Summary:
    """Of the text that is kept."""

    digest: str
    sentences: int
    tokens: int
    held_out: int
    repeated: int


@dataclass(frozen=True)
class Pretrained:
    key: str
    parts: list[sources.Part]
    text: Summary

    @property
    def named(self) -> str:
        """By base name, never by path."""
        listed = ", ".join(part.name for part in self.parts if part.corpus)
        own = [part.name for part in self.parts if not part.corpus]
        return ", ".join([*own, f"the training text of {listed}"] if listed else own)

    @property
    def size(self) -> str:
        text = self.text
        return (
            f"{text.tokens:,} tokens in {text.sentences:,} sentences, after removing {text.held_out:,} that "
            f"match a dev or test sentence and {text.repeated:,} repeats (digest {self.key})"
        )


def prepare(
    store: Store, settings: Pretrain, folder: Path, held_out: Sequence[str], *, dry: bool
) -> Pretrained:
    """`held_out` are the splits whose sentences are removed. A `dry` call reads the text, and fits nothing.

    The key follows from the text that is kept, so a test set that shares nothing with it changes no run's id.
    """
    parts = unlabelled.locate(settings.text, folder, store)

    def files() -> list[list[tuple[str, str]]]:
        found = sources.digests({"text": parts}, store)
        return [[(Path(file).name, key) for file, key in named.items()] for _, named in found]

    before = files()

    @cache
    def text() -> unlabelled.Text:
        log.info("Reading the pre-training text.")
        found = unlabelled.read(parts, (s.tokens for split in held_out for s in read_split(store, split)))
        if files() != before:
            raise InputError("its files changed while they were being read. Run the command again.")
        return found

    def rows() -> Iterator[Row]:
        from ablate.ner.vectors.fit import pretrain

        log.info("Fitting vectors to the pre-training text. This is done once.")
        return pretrain(text().sentences, _frequent(text()), settings.dim, subwords=settings.subwords)

    question = [VERSION, datasets.code_digest(), before, sorted({tokens_digest(store, s) for s in held_out})]
    if (known := recall(store, "pretraining", question)) is None:
        remember(store, "pretraining", question, known := asdict(_summary(text())))
    # Not the digest of the vectors, since the last bits of an SVD differ between machines.
    key = digest(["pretrain", VERSION, known["digest"], settings.dim, settings.subwords])
    if not dry:
        index_once(store, key, rows)
    return Pretrained(key, parts, Summary(**known))


def _frequent(text: unlabelled.Text) -> dict[str, int]:
    counts = Counter(token for tokens in text.sentences for token in tokens)
    ranked = sorted((-count, word) for word, count in counts.items() if count >= MIN_COUNT)
    return {word: counts[word] for _, word in ranked[:MAX_WORDS]}


def _summary(text: unlabelled.Text) -> Summary:
    if len(_frequent(text)) < 2:
        raise InputError(
            f"too little is left to learn from: {len(text.sentences):,} sentences, after removing "
            f"{text.held_out:,} that match a dev or test sentence and {text.repeated:,} repeats. "
            "Name more text."
        )
    content = hashlib.sha256()
    for tokens in sorted(text.sentences):
        content.update(json.dumps(tokens).encode())
    tokens_kept = sum(map(len, text.sentences))
    return Summary(content.hexdigest(), len(text.sentences), tokens_kept, text.held_out, text.repeated)
