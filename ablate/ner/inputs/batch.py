"""Sentences as tensors. Tokens lie end to end, so that only the layers that need padding pay for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ablate.ner.corpus.sentence import Sentence
from ablate.ner.inputs.features import PARTS_OF_SPEECH, abbreviation_roles
from ablate.ner.inputs.graphs import edges_of, heads_of, labels_of
from ablate.ner.inputs.lexicon import PADDING, UNKNOWN_WORD, Lexicon
from ablate.ner.parses.parses import Parse
from ablate.ner.settings import Settings
from ablate.ner.vectors import subwords
from ablate.ner.vectors.vectors import VectorSource

CHUNK = 1024
"""Sentences are batched within chunks of this many, so that a stream gives what a whole split does."""


@dataclass
class Batch:
    """B sentences, of N tokens in all, the longest having T."""

    sentences: list[int]
    """Their numbers in the split."""
    tokens: list[tuple[str, ...]]
    """Their text."""
    corpus: int
    """0, or the number of the helper corpus that they come from."""
    longest: int
    """T."""
    lengths: Tensor
    """[B]"""
    words: Tensor
    """[N]: rows of the word table, 0 for a word that training never saw."""
    rare: Tensor
    """[N]: whether the word occurs once in this split."""
    unseen: Tensor
    """[U]: the tokens that have no row, but a vector in the source."""
    unseen_vectors: Tensor
    """[U, dim]"""
    chars: Tensor
    """[W, L]: the characters of the batch's W distinct spellings, padded with 0."""
    spelling: Tensor
    """[N]: each token's row in `chars`."""
    pos: Tensor
    """[N]: the number of each token's part of speech. Empty without `features.pos`."""
    abbreviations: Tensor
    """[N]: the number of each token's role in an abbreviation. Empty without `features.abbreviations`."""
    contextual: Tensor
    """[N, width]: a frozen transformer's vectors. Empty without one."""
    pretrain: Tensor
    """[N, dim]: the vectors that were fitted to unlabelled text. Empty without `pretrain.text`."""
    edges: Tensor
    """[2, E]: each token in row 0 gathers from the token in row 1. The first N are the self-loops."""
    edge_labels: Tensor
    """[E]: the number of each edge's dependency label and direction. Empty without `graph.labels`."""
    tags: Tensor
    """[N]: the gold tags' numbers."""
    cells: Tensor
    """[N]: each token's place in a flattened [T, B] grid."""
    reversed_cells: Tensor
    """[N]: the same, with each sentence read backwards."""

    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        """Lightning calls this, and so does not walk through the text in search of tensors."""
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        moved = {name: value.to(device, non_blocking=non_blocking) for name, value in tensors.items()}
        return replace(self, **moved)  # type: ignore[arg-type]

    def pad(self, x: Tensor, *, reverse: bool = False) -> Tensor:
        """[N, ...] to [T, B, ...], with zeros after each sentence's end."""
        grid = x.new_zeros(self.longest * len(self.sentences), *x.shape[1:])
        grid.index_copy_(0, self.reversed_cells if reverse else self.cells, x)
        return grid.unflatten(0, (self.longest, -1))

    def unpad(self, x: Tensor, *, reverse: bool = False) -> Tensor:
        """[T, B, ...] to [N, ...]."""
        return x.flatten(0, 1).index_select(0, self.reversed_cells if reverse else self.cells)

    def at_end(self, x: Tensor) -> Tensor:
        """[T, B, ...] to [B, ...]: each sentence's last token."""
        count = len(self.sentences)
        return x.flatten(0, 1).index_select(
            0, (self.lengths - 1) * count + torch.arange(count, device=x.device)
        )

    def edge_softmax(self, logits: Tensor) -> Tensor:
        """[E, heads] to the same: weights that sum to 1 over the edges along which a token gathers."""
        to, fixed = self.edges[0], logits.detach()
        peaks = fixed[: len(self.words)].scatter_reduce(0, to[:, None].expand_as(fixed), fixed, "amax")
        weights = (logits - peaks.index_select(0, to)).exp()
        return weights / torch.zeros_like(peaks).index_add_(0, to, weights).index_select(0, to)

    @property
    def mask(self) -> Tensor:
        """[T, B]: true on tokens, false on padding."""
        return torch.arange(self.longest, device=self.lengths.device)[:, None] < self.lengths


class Encoded:
    """A split turned into arrays once, from which any of its batches is cut quickly."""

    def __init__(
        self,
        sentences: Sequence[Sentence],
        parses: Sequence[Parse] | None,
        lexicon: Lexicon,
        source: VectorSource | None,
        settings: Settings,
        *,
        contextual: Sequence[np.ndarray] = (),
        corpus: int = 0,
        pretrain: VectorSource | None = None,
    ) -> None:
        """`contextual` holds a frozen transformer's vectors for each sentence."""
        self.sentences, self.settings, self.contextual, self.corpus = sentences, settings, contextual, corpus
        lexicon = lexicon.of_corpus(corpus)
        self.lengths = _array([len(sentence.tokens) for sentence in sentences])
        self.starts = np.cumsum(self.lengths) - self.lengths
        numbers: dict[str, int] = {}
        self.forms = _array([numbers.setdefault(t, len(numbers)) for s in sentences for t in s.tokens])

        self.rows = _array([lexicon.word_row(form) for form in numbers])
        self.rare = np.bincount(self.rows[self.forms])[self.rows] == 1
        unknown = np.flatnonzero(self.rows == UNKNOWN_WORD)
        names = list(numbers)
        found, self.vectors = lexicon.source_vectors([names[form] for form in unknown], source)
        self.vector_rows = np.full(len(numbers), -1)
        self.vector_rows[unknown] = np.where(found.numpy(), np.arange(len(unknown)), -1)
        self.pretrain = subwords.lookup(pretrain, names) if pretrain else np.empty(0, np.float32)

        limit = settings.chars.max_length
        self.form_lengths = _array([min(len(form), limit) for form in numbers])
        self.chars = np.full((len(numbers), limit), PADDING, dtype=np.int32)
        for number, form in enumerate(numbers):
            self.chars[number, : self.form_lengths[number]] = lexicon.char_rows(form[:limit])

        # A type that training lacks cannot be predicted. Scores come from the spans, so it still counts.
        tags = {tag: number for number, tag in enumerate(lexicon.tags)}
        self.tags = _array([tags.get(tag, 0) for s in sentences for tag in lexicon.tags_of(s)])
        trees = zip_longest(sentences, parses or [])
        self.heads = _array(
            [*chain(*(heads_of(s.tokens, parse, settings.graph.source) for s, parse in trees))]
        )
        self.relations = _numbered([p.relations for p in parses or []], lexicon.relations)
        self.pos = _numbered([p.pos for p in parses or []], PARTS_OF_SPEECH if settings.features.pos else [])
        marked = sentences if settings.features.abbreviations else []
        self.abbreviations = _array([role for s in marked for role in abbreviation_roles(s.tokens)])

    def batch(self, sentences: Sequence[int] | np.ndarray) -> Batch:
        lengths = self.lengths[sentences]
        column = np.repeat(np.arange(len(lengths)), lengths)
        first = (np.cumsum(lengths) - lengths)[column]
        position = np.arange(len(column)) - first
        tokens = self.starts[sentences][column] + position
        forms = self.forms[tokens]
        distinct, spelling = np.unique(forms, return_inverse=True)
        # One filter's width of padding gives every word the maximum that padding to `max_length` would.
        columns = self.form_lengths[distinct].max() + self.settings.chars.width
        unseen = np.flatnonzero(self.vector_rows[forms] >= 0)
        heads, gather = self.heads[tokens] + first, self.settings.graph.gather
        arrays = {
            "lengths": lengths,
            "words": self.rows[forms],
            "rare": self.rare[forms],
            "unseen": unseen,
            "chars": self.chars[distinct, :columns].astype(np.int64),
            "spelling": spelling,
            "pos": self.pos[tokens] if len(self.pos) else self.pos,
            "abbreviations": self.abbreviations[tokens] if len(self.abbreviations) else self.abbreviations,
            "contextual": np.concatenate(
                [self.contextual[at] for at in sentences] if self.contextual else [np.empty(0, np.float32)]
            ),
            "pretrain": self.pretrain[forms] if len(self.pretrain) else self.pretrain,
            "edges": edges_of(heads, gather),
            "edge_labels": labels_of(heads, self.relations[tokens], gather)
            if len(self.relations)
            else _array([]),
            "tags": self.tags[tokens],
            "cells": position * len(lengths) + column,
            "reversed_cells": (lengths[column] - 1 - position) * len(lengths) + column,
        }
        return Batch(
            sentences=[int(number) for number in sentences],
            tokens=[self.sentences[number].tokens for number in sentences],
            corpus=self.corpus,
            longest=int(lengths.max()),
            unseen_vectors=self.vectors[self.vector_rows[forms[unseen]]],
            **{name: torch.from_numpy(array) for name, array in arrays.items()},
        )


def _numbered(rows: Sequence[Sequence[str]], known: Sequence[str]) -> np.ndarray:
    """The labels end to end, numbered from 1, with 0 for an unknown one. Empty where none is known."""
    numbers = {label: number for number, label in enumerate(known, 1)}
    return _array([numbers.get(label, 0) for row in rows for label in row] if known else [])


def _array(numbers: list[int]) -> np.ndarray:
    return np.array(numbers, dtype=np.int64)
