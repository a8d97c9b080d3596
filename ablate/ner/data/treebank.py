"""Trees from a treebank without entity tags, laid on the sentences that have the same tokens."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ablate.errors import InputError
from ablate.ner.corpus import Sentence, stream
from ablate.ner.corpus.paths import find_files

_ESCAPES = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "``": '"',
    "''": '"',
    "\\/": "/",
    "\\*": "*",
}
"""The Penn Treebank's. They also stand inside tokens, as in `-LSB-Ca2+-RSB-i`."""
_ESCAPED = re.compile("|".join(map(re.escape, _ESCAPES)))

Trees = dict[tuple[str, ...], Sentence]
"""A treebank's sentences by their unescaped tokens."""


def read_trees(path: Path) -> Trees:
    """Of sentences that come twice, the first is kept."""
    trees: Trees = {}
    files = find_files(path)
    # A treebank's folder also holds its raw text, statistics and lists of ids.
    for file in [file for file in files if ".conll" in file.name.lower()] or files:
        for part in stream(file, format="conllu", labelled=False):
            for sentence in part.sentences:
                if any(head == index for index, head in enumerate(sentence.heads or ())):
                    trees.setdefault(_plain(sentence.tokens), sentence)
    if not trees:
        raise InputError(f"{path}: found no trees. Give CoNLL-U with each word's head in the seventh column.")
    return trees


def with_trees(sentences: Sequence[Sentence], trees: Trees) -> list[Sentence]:
    """Those that have a tree, each with it. They keep their own tokens."""
    return [
        replace(sentence, heads=tree.heads, relations=tree.relations)
        for sentence in sentences
        if (tree := trees.get(_plain(sentence.tokens)))
    ]


def cut_otherwise(sentences: Sequence[Sentence], trees: Trees) -> int:
    """How many have no tree only because the treebank cuts their text into other tokens."""
    texts = {"".join(tokens) for tokens in trees}
    plain = (_plain(sentence.tokens) for sentence in sentences)
    return sum(tokens not in trees and "".join(tokens) in texts for tokens in plain)


def _plain(tokens: Iterable[str]) -> tuple[str, ...]:
    return tuple(_ESCAPED.sub(lambda found: _ESCAPES[found[0]], token) for token in tokens)
