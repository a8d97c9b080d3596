"""Batches of sentences that a test spells out."""

from ablate.ner.corpus.sentence import Sentence, Span
from ablate.ner.inputs.batch import Encoded
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.layers.stack import Outside, Stack
from ablate.ner.parses.parses import Parse
from ablate.ner.settings import Settings


def sentence(length, *spans):
    return Sentence(tuple(f"w{at}" for at in range(length)), tuple(Span(*span) for span in spans))


def encoded(sentences, heads=None, **settings):
    """The split and its lexicon."""
    settings = Settings.model_validate({"model": "char", **settings})
    parses = heads and [
        Parse(heads=tree, relations=["dep"] * len(tree), pos=["X"] * len(tree)) for tree in heads
    ]
    lexicon = Lexicon.fit(sentences, settings.words, None)[0].extended(settings, parses)
    return Encoded(sentences, parses, lexicon, None, settings), lexicon


def made(part, width, lexicon=None, /, **settings):
    """The layer that these settings of the part choose."""
    settings = Settings.model_validate({"model": "char", part: settings})
    return Stack(settings, lexicon, None, Outside(), width).make(part)


def whole(split):
    return split.batch(list(range(len(split.sentences))))
