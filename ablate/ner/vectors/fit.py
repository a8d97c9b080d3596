"""Word vectors from text alone: positive pointwise mutual information, reduced by SVD."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from scipy import sparse
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from ablate.ner.vectors.index import Row
from ablate.ner.vectors.subwords import ngrams, unit

WINDOW = 2
# Flattens the contexts' frequencies, which keeps rare ones from dominating.
SMOOTHING = 0.75
MAX_NGRAMS = 200_000
RIDGE = 2.0
EVEN_COUNT = 5
"""A word that occurs this often has half of its vector from its contexts, and half from its n-grams."""


def fit(sentences: Sequence[Sequence[str]], dim: int) -> Iterator[Row]:
    """A unit vector of width `dim` for each lower-cased word."""
    words = sorted({token.lower() for tokens in sentences for token in tokens})
    return zip(words, unit(_reduced(sentences, words, dim)), strict=True)


def pretrain(
    sentences: Sequence[Sequence[str]], counts: Mapping[str, int], dim: int, *, subwords: bool
) -> Iterator[Row]:
    """Vectors for the words of `counts` and, with `subwords`, for the n-grams that several of them have."""
    words = list(counts)
    vectors = unit(_reduced(sentences, words, dim)).astype(np.float32)
    # Positive associations give all words a large share in common, which tells none from another.
    vectors = unit(vectors - vectors.mean(axis=0))
    grams, spellings = _spellings(words if subwords else [])
    if not grams:
        return zip(words, vectors, strict=True)
    with threadpool_limits(1):
        table = ridge_regression(spellings, vectors, RIDGE, solver="sparse_cg", tol=1e-2).reshape(dim, -1).T
    own = np.array([[count / (count + EVEN_COUNT)] for count in counts.values()], np.float32)
    vectors = own * vectors + (1 - own) * (spellings @ table)
    return chain(zip(words, vectors, strict=True), zip(grams, table, strict=True))


def _spellings(words: Sequence[str]) -> tuple[list[str], sparse.csr_array]:
    """The n-grams that words share, and the weight of each in each word: [words, n-grams]."""
    counts = Counter(gram for word in words for gram in ngrams(word))
    shared = [gram for gram, count in counts.most_common(MAX_NGRAMS) if count > 1]
    numbers = {gram: number for number, gram in enumerate(shared)}
    weights, columns, ends = list[float](), list[int](), [0]
    for grams in map(ngrams, words):
        columns += [numbers[gram] for gram in grams if gram in numbers]
        weights += [max(len(grams), 1) ** -0.5] * (len(columns) - ends[-1])
        ends.append(len(columns))
    return shared, sparse.csr_array((weights, columns, ends), (len(words), len(shared)), np.float32)


def _reduced(sentences: Sequence[Sequence[str]], words: Sequence[str], dim: int) -> np.ndarray:
    # One thread, since their number changes the rounding.
    with threadpool_limits(1):
        association = _association(sentences, {word: row for row, word in enumerate(words)})
        rank = min(dim, len(words))
        left, weights, _ = randomized_svd(association, rank, n_iter=4, random_state=0)
        vectors = left * np.sqrt(weights)
        if rank < dim:
            # Too few words to fill the width. A rotation keeps all distances and leaves no column empty.
            vectors = vectors @ np.linalg.qr(np.random.RandomState(0).normal(size=(dim, rank)))[0].T
    return vectors


def _association(sentences: Sequence[Sequence[str]], rows: dict[str, int]) -> sparse.csr_array:
    """[words, contexts]. A context is a word on the left or on the right, or a sentence's edge.

    A word that has no row counts as an edge.
    """
    edge = len(rows)
    stream = [edge] * WINDOW
    for tokens in sentences:
        stream += [rows.get(token.lower(), edge) for token in tokens] + [edge] * WINDOW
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
