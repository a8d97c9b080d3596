"""The text of `pretrain.text`: found, read, and cleared of held-out and repeated sentences."""

import logging
import re
import sys
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from ablate.errors import InputError, suggest
from ablate.ner.corpus import stream
from ablate.ner.corpus.paths import find_files
from ablate.ner.data import audit
from ablate.ner.data.catalogue import CORPORA, EDITIONS
from ablate.ner.data.dataset_entry import in_catalogue
from ablate.ner.data.sources import Part
from ablate.store.download import fetch
from ablate.store.store import Store

log = logging.getLogger(__name__)

Tokens = tuple[str, ...]
EVERY = "catalogue"
MAX_TOKENS = 25_000_000
DISTINCTIVE = 20
"""A held-out sentence of this many letters and digits is also looked for inside and across sentences."""
# Treebanks spell brackets as -LRB- and the like.
_NO_LETTER = re.compile(r"-[lr][rsc]b-|[\W_]")


@dataclass(frozen=True)
class Text:
    sentences: list[Tokens]
    """In lower case."""
    held_out: int
    """How many were removed as dev or test sentences."""
    repeated: int
    """How many others were removed because they came before."""


def corpora(source: str, folder: Path) -> Sequence[str]:
    """The catalogue corpora that an item names, if any. A file or folder of that name comes first."""
    if source.strip().lower() == EVERY and not (folder / source).exists():
        return EDITIONS
    if not (listed := in_catalogue(source, folder)):
        return []
    if listed[1] not in (None, "train") or not CORPORA[listed[0]].has_splits:
        raise InputError(
            f"{source} is not a training split, and only training splits are used. Name a corpus that has "
            "one."
        )
    return [listed[0]]


def check(sources: Sequence[str], folder: Path) -> None:
    """Find the user's files, without reading or downloading."""
    for source in sources:
        if not corpora(source, folder):
            path, near = _path(source, folder), suggest(source, [EVERY, *CORPORA], cutoff=0.8)
            if not path.exists() and not path.suffix and near.startswith("Did"):
                raise InputError(f"{source}: no such file, folder or catalogue corpus. {near}")
            find_files(path)


def locate(sources: Sequence[str], folder: Path, store: Store) -> list[Part]:
    """Downloads the catalogue's training splits, and no others."""
    parts = []
    for source in sources:
        if not (names := corpora(source, folder)):
            parts.append(Part((), _path(source, folder)))
        for name in names:
            listed = CORPORA[name].downloads
            path = fetch(store, listed["train"][0]) if listed else CORPORA[name].paths(store)["train"][0]
            parts.append(Part((), path, name))
    return list(dict.fromkeys(parts))


def _path(source: str, folder: Path) -> Path:
    return folder / (Path(source).expanduser() if source.startswith("~/") else source)


def read(parts: Sequence[Part], held_out: Iterable[Tokens]) -> Text:
    sentences = _sentences(parts)
    keys = list(map(_letters, sentences))
    leaks = _leaks(keys, set(map(_letters, held_out)))
    kept: dict[str, Tokens] = {}
    for key, tokens in zip(keys, sentences, strict=True):
        if key not in leaks:
            kept.setdefault(key, tokens)
    removed = sum(key in leaks for key in keys)
    return Text(list(kept.values()), removed, len(keys) - removed - len(kept))


def _sentences(parts: Sequence[Part]) -> list[Tokens]:
    sentences: list[Tokens] = []
    size, repairs = 0, Counter[str]()
    for part in parts:
        before = size
        for piece in stream(part.path, labelled=False):
            sentences += [tuple(sys.intern(token.lower()) for token in s.tokens) for s in piece.sentences]
            size += sum(len(sentence.tokens) for sentence in piece.sentences)
            repairs += piece.repairs
            if size > MAX_TOKENS:
                raise InputError(
                    f"with {part.name} it has over {MAX_TOKENS:,} tokens, the limit. Name less text, or "
                    "train vectors with another tool and give their file as words.vectors."
                )
        if size == before:
            raise InputError(f"{part.path}: found no sentences. Check that it is the right file.")
    if repairs:
        log.warning("Repairs in reading the pre-training text: %s.", audit.tally(repairs))
    return sentences


def _letters(tokens: Tokens) -> str:
    """A sentence's letters and digits: what neither case, accents, punctuation nor tokenisation change."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFKD", "".join(tokens)).casefold())


def _leaks(keys: Sequence[str], held_out: set[str]) -> set[str]:
    """The held-out sentences, and those of the text that hold one, alone or with their neighbours."""
    lengths = defaultdict(set)
    for key in held_out:
        if len(key) >= DISTINCTIVE:
            lengths[key[:DISTINCTIVE]].add(len(key))
    whole, ends, leaks = "".join(keys), list(accumulate(map(len, keys))), set(held_out)
    for start in (at for at in range(len(whole)) if whole[at : at + DISTINCTIVE] in lengths):
        for length in lengths[whole[start : start + DISTINCTIVE]]:
            if whole[start : start + length] in held_out:
                leaks.update(keys[bisect_right(ends, start) : bisect_right(ends, start + length - 1) + 1])
    return leaks
