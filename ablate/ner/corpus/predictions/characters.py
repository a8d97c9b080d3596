"""Predictions matched to gold by characters, whatever the tokens and sentences of each.

A position counts the characters of all tokens so far, and no white space. So it is the same in any
tokenisation of a text, and needs no offsets from the file.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

from ablate.ner.corpus.sentence import Given, Sentence, Span
from ablate.ner.corpus.text import solid


def text_of(sentences: Sequence[Sentence]) -> str:
    return "".join(solid("".join(sentence.tokens)) for sentence in sentences)


def in_order(predicted: list[Sentence], gold: Sequence[Sentence]) -> list[Sentence]:
    """With its documents in gold's order, where both have the same ids."""
    waiting: defaultdict[str, deque[Sentence]] = defaultdict(deque)
    for sentence in predicted:
        waiting[_article(sentence)].append(sentence)
    if waiting.keys() != set(map(_article, gold)):
        return predicted
    ordered = []
    for key, members in groupby(gold, _article):
        wanted = len(text_of(list(members)))
        while wanted > 0 and waiting[key]:
            ordered.append(waiting[key].popleft())
            wanted -= len(text_of(ordered[-1:]))
    return ordered + [sentence for rest in waiting.values() for sentence in rest]


def _article(sentence: Sentence) -> str:
    """Its document's id, less what writing it as a file's name may change."""
    return re.sub(r"~\d+$|[\W_]", "", sentence.doc or "")


def matched(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
    """Both on gold's sentences, with gold's tokens split where a prediction starts or ends inside one.

    The two have the same text. A prediction that runs past its sentence ends on an added, empty token.
    """
    waiting = deque(
        (Span(edges[start], edges[end], kind), start in sentence.loose)
        for sentence, edges in _edges(predicted)
        for start, end, kind in sentence.spans
        if edges[start] < edges[end]
    )
    sides: tuple[list[Sentence], list[Sentence]] = [], []
    for sentence, edges in _edges(gold):
        found = []
        while waiting and waiting[0][0].start < edges[-1]:
            found.append(waiting.popleft())
        cuts = sorted({at for span, _ in found for at in span[:2]})
        tokens: list[str] = []
        ends, index = edges[:1], [0]
        for token, (start, end) in zip(sentence.tokens, pairwise(edges), strict=True):
            inner = cuts[bisect_right(cuts, start) : bisect_left(cuts, end)]
            pieces = pairwise([start, *inner, end])
            tokens += [solid(token)[a - start : b - start] for a, b in pieces] if inner else [token]
            ends += [*inner, end]
            index.append(len(tokens))
        if cuts and cuts[-1] > edges[-1]:
            tokens.append("")
            ends.append(cuts[-1])
        own = [Span(index[start], index[end], kind) for start, end, kind in sentence.spans]
        loose = tuple(index[start] for start in sentence.loose)
        if len(tokens) != len(sentence.tokens):
            sentence = Sentence(tuple(tokens), tuple(own), sentence.doc, loose)
        spans = [Span(bisect_right(ends, s.start) - 1, bisect_left(ends, s.end), s.type) for s, _ in found]
        loose = tuple(span.start for span, (_, illegal) in zip(spans, found, strict=True) if illegal)
        sides[0].append(sentence)
        sides[1].append(replace(sentence, spans=tuple(spans), loose=loose, given=None))
    return sides


def as_given(sentences: Sequence[Sentence]) -> set[Given]:
    """The mentions as their file gave them, before any was dropped or widened."""
    found = set()
    for sentence, edges in _edges(sentences):
        if sentence.given is None:
            found |= {
                Given((edges[start], edges[end]), kind.casefold()) for start, end, kind in sentence.spans
            }
        for places, kind in sentence.given or ():
            found.add(Given(tuple(edges[0] + at for at in places), kind.casefold()))
    return found


def _edges(sentences: Sequence[Sentence]) -> Iterator[tuple[Sentence, list[int]]]:
    """Each sentence, with the position before each of its tokens and after its last."""
    edges = [0]
    for sentence in sentences:
        edges = list(accumulate((len(solid(token)) for token in sentence.tokens), initial=edges[-1]))
        yield sentence, edges
