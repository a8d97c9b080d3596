"""From a text and mentions given in characters to sentences, mending and counting what does not fit."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ablate.ner.corpus.offsets.respelling import respelt
from ablate.ner.corpus.sentence import Corpus, Sentence, Span
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import PART
from ablate.ner.corpus.text import INVISIBLE, Offsets, sentence_offsets

_FLAT = str.maketrans("\t\r\n", "   ")


class Mention(NamedTuple):
    fragments: Offsets
    type: str
    line: int | None
    text: str | None = None
    """What the file says stands at those offsets."""


def document(
    source: Source, given_id: object, text: str, mentions: Sequence[Mention], breaks: Iterable[int] = ()
) -> Iterator[Corpus]:
    """The parts of one document. A sentence ends at each of `breaks`, such as a title's end."""
    edges = sorted({0, *breaks, len(text)})
    sentences = (found for start, end in pairwise(edges) for found in sentence_offsets(text, start, end))
    part = Corpus(text=text)
    doc = source.document(given_id)
    for sentence in place(source, doc, text, sentences, mentions):
        if len(part.sentences) == PART:
            yield part
            part = Corpus(text=text)
        part.sentences.append(sentence)
    if not part.sentences:
        source.repairs["documents without text skipped"] += 1
    yield part


def place(
    source: Source, doc: str, text: str, sentences: Iterable[Offsets], mentions: Sequence[Mention]
) -> Iterator[Sentence]:
    """Put mentions on tokens that were found without them."""
    spans = longest([_checked(source, text, mention) for mention in mentions], source)
    starts, ends = [span.start for span in spans], [span.end for span in spans]
    cuts = sorted({*starts, *ends})
    split: set[int] = set()
    crossing: set[int] = set()
    tokens: Offsets = []
    for sentence in sentences:
        for start, end in sentence:
            inner = cuts[bisect_right(cuts, start) : bisect_left(cuts, end)]
            split.update(inner)
            tokens += pairwise([start, *inner, end])
        if not tokens:
            continue
        source.check_length(len(tokens), None, f"in document {doc}, ")
        first, stop = bisect_left(starts, tokens[0][0]), bisect_left(starts, tokens[-1][1])
        if stop > first and ends[stop - 1] > tokens[-1][1]:
            crossing.add(stop)
            continue
        token_starts = [start for start, _ in tokens]
        yield Sentence(
            tuple(flat(text[start:end], source) for start, end in tokens),
            tuple(
                Span(bisect_left(token_starts, start), bisect_left(token_starts, end), kind)
                for start, end, kind in spans[first:stop]
            ),
            doc,
            offsets=tuple(tokens),
        )
        tokens = []
    inside = sum(span.start in split or span.end in split for span in spans)
    source.repairs["mentions that start or end inside a token, which was split"] += inside
    source.repairs["mentions across a sentence end, whose sentences were joined"] += len(crossing)


def flat(token: str, source: Source) -> str:
    """A token that a line of columns can hold, as stored predictions need."""
    if token.isprintable() or (flattened := token.translate(_FLAT)) == token:
        return token
    source.repairs["tokens whose tabs or line ends became spaces"] += 1
    return flattened.strip(" ") or " "


def longest(spans: list[Span], source: Source) -> list[Span]:
    """In order, without overlap. The longest stays; of equals, the earliest, then the first type by name."""
    distinct = set(spans)
    source.repairs["duplicate mentions dropped"] += len(spans) - len(distinct)
    taken = bytearray(max((span.end for span in spans), default=0))
    kept = []
    for span in sorted(distinct, key=lambda span: (span.start - span.end, span)):
        # Those kept are no shorter, so any that overlaps this one covers an end of it.
        if not taken[span.start] and not taken[span.end - 1]:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    source.repairs["overlapping mentions dropped"] += len(distinct) - len(kept)
    return sorted(kept)


def fitting(texts: Sequence[str], mentions: Sequence[Mention]) -> int:
    """Which of several readings of a text the mentions were counted in. The first wins a tie."""
    if len(set(texts)) == 1:
        return 0
    fits = [sum(_stands_at(text, mention) == mention.text for mention in mentions) for text in texts]
    return fits.index(max(fits))


def nearest(text: str, words: str, start: int) -> int:
    """Where `words` stand closest to `start`, or -1."""
    found = [
        at
        for at in (text.rfind(words, 0, max(start, 0) + len(words)), text.find(words, max(start, 0)))
        if at >= 0
    ]
    return min(found, key=lambda at: abs(at - start), default=-1)


def _stands_at(text: str, mention: Mention) -> str:
    return " ".join(text[start:end] for start, end in mention.fragments)


def _checked(source: Source, text: str, mention: Mention) -> Span:
    """The mention's covering span, in characters."""
    name = f"the mention {shown(mention.text)}" if mention.text else "a mention"
    if not mention.type.strip():
        raise source.fault(mention.line, f"{name} has no type. Add one.")
    for start, end in mention.fragments:
        if not 0 <= start < end <= len(text):
            raise source.fault(
                mention.line,
                f"{name} has the offsets {start}-{end}, which mark nothing in a text of {len(text):,} "
                "characters. Count characters from 0, with the end exclusive.",
            )
    start, end = min(start for start, _ in mention.fragments), max(end for _, end in mention.fragments)
    if mention.text and mention.text.strip():
        _check_text(source, text, mention, start, end)
    source.repairs["mentions in fragments made one covering span"] += len(mention.fragments) > 1
    length = end - start
    while start < end and (text[start].isspace() or text[start] in INVISIBLE):
        start += 1
    while start < end and (text[end - 1].isspace() or text[end - 1] in INVISIBLE):
        end -= 1
    if start == end:
        raise source.fault(mention.line, f"{name} covers only white space. Mend its offsets, or remove it.")
    source.repairs["mentions trimmed of outer spaces"] += end - start != length
    return Span(start, end, " ".join(mention.type.split()))


def _check_text(source: Source, text: str, mention: Mention, start: int, end: int) -> None:
    stated, found = (mention.text or "").strip(), _stands_at(text, mention)
    if "".join(stated.split()) in ("".join(found.split()), "".join(text[start:end].split())):
        return
    near = text.find(stated, max(start - 3, 0), start + 3 + len(stated))
    # Offsets that are off by one can lose nothing but punctuation, as in `Ca2+`, and pass for a respelling.
    shifted = near >= 0 and near != start and len(stated) == end - start
    if not shifted and respelt(found, stated):
        source.repairs["mentions spelt otherwise than their text"] += 1
        return
    near = nearest(text, stated, start)
    hint = f" It does stand at {near}-{near + len(stated)}." if near >= 0 else ""
    raise source.fault(
        mention.line,
        f"the mention is {shown(stated)}, but the text at {start}-{end} is {shown(found)}.{hint} "
        "Mend the offsets, or use the text as it was when it was labelled.",
    )
