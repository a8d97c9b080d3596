"""A word's vector from those of its character n-grams, which an index holds beside its words."""

from collections.abc import Sequence

import numpy as np

from ablate.ner.vectors.index import VectorSource

SIZES = range(3, 7)
LONGEST = 100
"""Of a longer word, only this many last characters give n-grams."""
MARK = "\0"
"""Starts an n-gram's name in the index. No corpus may hold it, so no word has that name."""


def ngrams(word: str) -> list[str]:
    """Each once, with the word's edges marked."""
    edged = f"<{word}>"[-LONGEST:]
    found = (MARK + edged[at : at + size] for size in SIZES for at in range(len(edged) - size + 1))
    return list(dict.fromkeys(found))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def lookup(source: VectorSource, forms: Sequence[str]) -> np.ndarray:
    """Unit vectors, [forms, width]. A word that the source lacks has the sum of its n-grams', or zeros."""
    words = [form.lower() for form in forms]
    found, vectors = source.lookup(words)
    rows: dict[str, int] = {}
    missing = {
        at: [rows.setdefault(gram, len(rows)) for gram in ngrams(words[at])] for at in np.flatnonzero(~found)
    }
    _, table = source.lookup(list(rows))
    for at, grams in missing.items():
        vectors[at] = table[grams].sum(axis=0)
    return unit(vectors)
