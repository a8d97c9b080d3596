"""The paper's four variants as LightningModules. Each is the tagger under one preset of `presets.MODELS`."""

from typing import Any, ClassVar, Self

from ablate.ner import presets
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.models.tagger import NeuralTagger
from ablate.ner.settings import Settings
from ablate.ner.vectors.vectors import VectorSource


class Variant(NeuralTagger):
    model: ClassVar[str]

    @classmethod
    def untrained(cls, train: list[Sentence], source: VectorSource | None = None, **settings: Any) -> Self:
        """A new module for these sentences. `settings` are a study's, such as `lstm={"hidden": 50}`."""
        resolved = Settings.model_validate(presets.resolve(cls.model, {}, settings).settings)
        lexicon, table = Lexicon.fit(train, resolved.words, source)
        return cls(resolved, lexicon.extended(resolved, None), table)


class GloveTagger(Variant):
    """Word vectors, BiLSTM, softmax."""

    model = "glove"


class CharTagger(Variant):
    """Adds a character CNN's output to each word vector."""

    model = "char"


class GCNTagger(Variant):
    """Adds graph convolutions over the parse, between the BiLSTM and the softmax."""

    model = "gcn"


class GATTagger(Variant):
    """Has graph attention in place of the convolutions' equal weights."""

    model = "gat"


MODULES = {variant.model: variant for variant in (GloveTagger, CharTagger, GCNTagger, GATTagger)}
