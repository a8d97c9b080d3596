"""What a model knows of words, characters and tags. All of it comes from training splits alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Self

import torch

from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import encode
from ablate.ner.parses.parses import Parse
from ablate.ner.settings import SCHEMES, Settings, Words
from ablate.ner.vectors.vectors import VectorSource

UNKNOWN_WORD = 0
PADDING, UNKNOWN_CHAR = 0, 1


@dataclass
class Lexicon:
    """Plain data and tensors, so that a checkpoint can hold its fields."""

    words: list[str]
    """Rows 1 and up of the word table."""
    chars: list[str]
    """Rows 2 and up of the character table."""
    types: list[str]
    lowercase: bool
    shift: torch.Tensor
    projection: torch.Tensor
    """A source vector `v` becomes `(v - shift) @ projection`: the PCA and the scaling."""
    scheme: str = "iob2"
    relations: list[str] = field(default_factory=list)
    """The dependency labels, where the model reads them."""
    longest: int = 1
    """The most tokens in a mention."""
    helper_types: list[list[str]] = field(default_factory=list)
    """The types of each helper corpus."""

    @classmethod
    def fit(
        cls,
        train: Sequence[Sentence],
        settings: Words,
        source: VectorSource | None,
        helpers: Sequence[Sequence[Sentence]] = (),
    ) -> tuple[Self, torch.Tensor]:
        """The lexicon, and the word table's starting rows, [1 + words, dim]."""
        every = [*train, *chain(*helpers)]
        forms = [form for form, _ in Counter(token for s in every for token in s.tokens).most_common()]
        keys = [form.lower() if settings.lowercase else form for form in forms]
        rows = {key: row for row, key in enumerate(dict.fromkeys(keys), 1)}
        found, vectors = _lookup(source, forms, settings.dim)
        # A row starts from the commonest of its spellings that the source has.
        spelling = {rows[keys[at]]: at for at in reversed(found.nonzero()[:, 0].tolist())}
        known = vectors[list(spelling.values())]
        shift, projection = _projection(known, settings)
        table = torch.randn(1 + len(rows), settings.dim) * settings.scale
        table[UNKNOWN_WORD] = 0
        table[list(spelling)] = (known - shift) @ projection
        chars = sorted({char for form in forms for char in form})
        types, *others = (sorted({span.type for s in part for span in s.spans}) for part in (train, *helpers))
        longest = max((end - start for s in every for start, end, _ in s.spans), default=1)
        lexicon = cls(list(rows), chars, types, settings.lowercase, shift, projection)
        return replace(lexicon, longest=longest, helper_types=others), table

    def extended(self, settings: Settings, parses: Sequence[Parse] | None) -> Self:
        """With what the parts other than the word table need. `parses` are the training split's."""
        labelled = parses if parses and settings.graph.labels else []
        relations = sorted({relation for parse in labelled for relation in parse.relations})
        return replace(self, scheme=settings.decoder.scheme, relations=relations)

    def of_corpus(self, number: int) -> Self:
        """With the types of a helper corpus, counted from 1. 0 is the dataset itself."""
        return replace(self, types=self.helper_types[number - 1]) if number else self

    @property
    def tags(self) -> list[str]:
        prefixes = "BIES" if self.scheme == "bioes" else "BI"
        return ["O", *(f"{prefix}-{kind}" for kind in self.types for prefix in prefixes)]

    def tags_of(self, sentence: Sentence) -> list[str]:
        return encode(sentence.spans, len(sentence.tokens), SCHEMES[self.scheme])

    def word_row(self, form: str) -> int:
        return self._word_rows.get(form.lower() if self.lowercase else form, UNKNOWN_WORD)

    def char_rows(self, form: str) -> list[int]:
        return [self._char_rows.get(char, UNKNOWN_CHAR) for char in form]

    def source_vectors(
        self, forms: Sequence[str], source: VectorSource | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Which forms the source has, [forms], and their vectors in the table's space, [forms, dim]."""
        found, vectors = _lookup(source, forms, len(self.shift))
        return found, (vectors - self.shift) @ self.projection

    @cached_property
    def _word_rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words, 1)}

    @cached_property
    def _char_rows(self) -> dict[str, int]:
        return {char: row for row, char in enumerate(self.chars, 2)}


def _lookup(
    source: VectorSource | None, forms: Sequence[str], width: int
) -> tuple[torch.Tensor, torch.Tensor]:
    if source is None:
        return torch.zeros(len(forms), dtype=torch.bool), torch.zeros(len(forms), width)
    found, vectors = source.lookup(forms)
    return torch.from_numpy(found), torch.from_numpy(vectors)


def _projection(known: torch.Tensor, settings: Words) -> tuple[torch.Tensor, torch.Tensor]:
    rows, width = known.double(), known.shape[1]
    shift, projection = rows.new_zeros(width), torch.eye(width, settings.dim, dtype=rows.dtype)
    if len(rows) > 1:
        if width > settings.dim:
            shift = rows.mean(0)
            projection = torch.linalg.eigh(torch.cov(rows.T)).eigenvectors.flip(1)[:, : settings.dim]
        if (spread := ((rows - shift) @ projection).std()) > 0:
            projection = projection * settings.scale / spread
    return shift.float(), projection.float().contiguous()
