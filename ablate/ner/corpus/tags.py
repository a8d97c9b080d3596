"""Spans to tags and back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ablate.ner.corpus.sentence import Sentence, Span

# The prefixes of a span's first, inner and last token, and of a span of one token.
SCHEMES = {"iob2": "BIIB", "iob1": "IIII", "iobes": "BIES", "bilou": "BILU", "io": "IIII"}


def encode(spans: Iterable[Span], length: int, scheme: str = "iob2") -> list[str]:
    """The tags of `length` tokens. Spans are in order. `io` cannot part neighbours of one type."""
    first, inner, last, single = tuple(SCHEMES[scheme])
    tags = ["O"] * length
    for start, end, kind in spans:
        if not 0 <= start < end <= length:
            raise ValueError(f"the span {start}-{end} does not fit {length} tokens")
        prefixes = single if end - start == 1 else first + inner * (end - start - 2) + last
        tags[start:end] = [f"{prefix}-{kind}" for prefix in prefixes]
        if scheme == "iob1" and start and tags[start - 1][2:] == kind:
            tags[start] = f"B-{kind}"
    return tags


def decode(tags: Sequence[str]) -> tuple[Span, ...]:
    """The spans of tags in any scheme, legal or not, as seqeval's default mode finds them."""
    spans = []
    start, kind = 0, None
    for at, tag in enumerate(tags):
        if tag == "O":
            if kind is not None:
                spans.append(Span(start, at, kind))
                kind = None
            continue
        found = tag[2:] or "_"
        if found != kind or tag[0] in "BSU":
            if kind is not None:
                spans.append(Span(start, at, kind))
            start, kind = at, found
        if tag[0] in "ESLU":
            spans.append(Span(start, at + 1, found))
            kind = None
    if kind is not None:
        spans.append(Span(start, len(tags), kind))
    return tuple(spans)


def tagged(sentence: Sentence, tags: list[str], scheme: str) -> Sentence:
    """The sentence with the spans of a model's tags in place of its own."""
    spans = decode(tags)
    legal = encode(spans, len(tags), scheme)
    loose = tuple(start for start, end, _ in spans if tags[start:end] != legal[start:end])
    return replace(sentence, spans=spans, loose=loose)


def iob2(sentence: Sentence) -> list[str]:
    """The sentence's IOB2 tags. A loose span opens with `I-`, unless that would join it to its neighbour."""
    tags = encode(sentence.spans, len(sentence.tokens))
    for start in sentence.loose:
        if tags[start].startswith("B-") and not (start and tags[start - 1][2:] == tags[start][2:]):
            tags[start] = "I" + tags[start][1:]
    return tags
