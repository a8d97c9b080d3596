"""Corpus files, read into sentences of tokens and spans. Importing this loads no heavy library."""

from ablate.ner.corpus.formats import FORMATS
from ablate.ner.corpus.reading import read, stream
from ablate.ner.corpus.sentence import Corpus, Sentence, Span

__all__ = ["FORMATS", "Corpus", "Sentence", "Span", "read", "stream"]
