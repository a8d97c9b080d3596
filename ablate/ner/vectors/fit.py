"""Word vectors from the training text alone: positive pointwise mutual information, reduced by SVD."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from ablate.ner.vectors.index import Row

WINDOW = 2
# Flattens the contexts' frequencies, which keeps rare ones from dominating.
SMOOTHING = 0.75


def fit(sentences: Sequence[Sequence[str]], dim: int) -> Iterator[Row]:
    """A unit vector of width `dim` for each lower-cased word."""
    words = sorted({token.lower() for tokens in sentences for token in tokens})
    # One thread, since their number changes the rounding.
    with threadpool_limits(1):
        association = _association(sentences, {word: row for row, word in enumerate(words)})
        rank = min(dim, len(words))
        left, weights, _ = randomized_svd(association, rank, n_iter=4, random_state=0)
        vectors = left * np.sqrt(weights)
        if rank < dim:
            # Too few words to fill the width. A rotation keeps all distances and leaves no column empty.
            vectors = vectors @ np.linalg.qr(np.random.RandomState(0).normal(size=(dim, rank)))[0].T
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return zip(words, vectors, strict=True)


def _association(sentences: Sequence[Sequence[str]], rows: dict[str, int]) -> sparse.csr_array:
    """[words, contexts]. A context is a word on the left or on the right, or a sentence's edge."""
    edge = len(rows)
    stream = [edge] * WINDOW
    for tokens in sentences:
        stream += [rows[token.lower()] for token in tokens] + [edge] * WINDOW
    text = np.array(stream)
    at = np.flatnonzero(text != edge)
    counts = sparse.csr_array((edge, 2 * (edge + 1)))
    for step in (*range(-WINDOW, 0), *range(1, WINDOW + 1)):
        contexts = text[at + step] + (edge + 1) * (step > 0)
        counts += sparse.csr_array((np.full(len(at), 1 / abs(step)), (text[at], contexts)), counts.shape)
    pairs = counts.tocoo()
    smoothed = counts.sum(axis=0) ** SMOOTHING
    information = np.log(pairs.data / counts.sum(axis=1)[pairs.row] / (smoothed / smoothed.sum())[pairs.col])
    return sparse.csr_array((np.maximum(information, 0), (pairs.row, pairs.col)), counts.shape)
