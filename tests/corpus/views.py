"""Corpora in forms that are short to assert on."""

from pathlib import Path

import pytest

from ablate.errors import InputError
from ablate.ner.corpus import read, stream

CASES = Path(__file__).parent / "cases"
BROUGHT = Path(__file__).parent / "brought"


def marked(corpus):
    """Each sentence as in `[Disease renal colic] hurts`."""
    lines = []
    for sentence in getattr(corpus, "sentences", corpus):
        words = list(sentence.tokens)
        for start, end, kind in sentence.spans:
            words[start] = f"[{kind} {words[start]}"
            words[end - 1] += "]"
        lines.append(" ".join(words))
    return lines


def docs(corpus):
    return [sentence.doc for sentence in corpus.sentences]


def blind(path, **options):
    return [sentence for part in stream(path, labelled=False, **options) for sentence in part.sentences]


def refusal(path, **options):
    with pytest.raises(InputError) as error:
        read(path, **options)
    return str(error.value).replace(f"{path.parent}/", "")
