"""From a text and mentions given in characters to sentences, mending and counting what does not fit."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ablate.ner.corpus.offsets.checking import BYTES, Mention, fits, fitting, from_bytes, is_as_stated, sound
from ablate.ner.corpus.sentence import Corpus, Given, Sentence, Span
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import PART, Block
from ablate.ner.corpus.text import Offsets, sentence_offsets, solid

__all__ = ["Mention", "Text", "document", "documents", "fitting", "flat", "place", "put"]

_FLAT = str.maketrans("\t\r\n", "   ")


class Text(NamedTuple):
    id: object
    text: str
    mentions: list[Mention]


def documents(source: Source, texts: Iterable[Text]) -> Iterator[Corpus]:
    """The parts of a file whose mentions may come without their words, so that nothing checks each one.

    Spans that cut words are then the only sign of offsets counted in another way.
    """
    total = mended = spoilt = 0
    cutting: list[tuple[int | None, str]] = []
    for given_id, text, mentions in texts:
        yield from document(source, source.article(given_id), text, mentions)
        total += len(mentions)
        bare = [mention for mention in mentions if not mention.text]
        for mention, other in zip(bare, from_bytes(text, bare), strict=True):
            mention = other if source.offsets == "bytes" else mention
            cuts, clean = _cuts_a_word(text, mention), fits(text, other) and not _cuts_a_word(text, other)
            mended, spoilt = mended + (cuts and clean), spoilt + (not cuts and not clean)
            if cuts:
                cutting.append((mention.line, text[slice(*mention.cover)]))
    in_bytes = not source.offsets and mended >= 3 and not spoilt
    if in_bytes or (len(cutting) >= 10 and 2 * len(cutting) > total):
        fix = (
            "Count characters from 0, with the end exclusive. If this is intended, give each span its `text`."
        )
        if in_bytes:
            fix = f"{mended:,} do not if offsets count bytes: set {BYTES}, or else `offsets: characters`."
        raise source.fault(
            cutting[0][0],
            f"{len(cutting):,} of {total:,} spans start or end inside a word, "
            f"as {shown(cutting[0][1])} does. {fix}",
        )


def _cuts_a_word(text: str, mention: Mention) -> bool:
    around = [text[at - 1 : at + 1] for at in mention.cover if 0 < at < len(text)]
    return any(pair.isascii() and pair.isalnum() for pair in around)


def document(
    source: Source, doc: str, text: str, mentions: Sequence[Mention], breaks: Iterable[int] = ()
) -> Iterator[Corpus]:
    """The parts of one text. A sentence ends at each of `breaks`, such as a title's end."""
    edges = tuple(sorted({0, *breaks, len(text)}))
    sentences = (found for start, end in pairwise(edges) for found in sentence_offsets(text, start, end))
    part = Corpus(text=text, breaks=edges)
    for sentence in place(source, doc, text, sentences, sound(source, text, mentions, edges)):
        if len(part.sentences) == PART:
            yield part
            part = Corpus(text=text, breaks=edges)
        part.sentences.append(sentence)
    if not part.sentences:
        source.repairs["documents without text skipped"] += 1
    yield part


def place(
    source: Source, doc: str, text: str, sentences: Iterable[Offsets], mentions: Sequence[Mention]
) -> Iterator[Sentence]:
    """Put mentions on tokens that were found without them. Their offsets are known to fit."""
    spans = _longest([_covering(source, text, mention) for mention in mentions], source)
    mended = len(spans) < len(mentions) or any(len(mention.fragments) > 1 for mention in mentions)
    waiting = sorted(mentions, key=lambda mention: mention.cover, reverse=True) if mended else []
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
        given = []
        while waiting and waiting[-1].cover[0] < tokens[-1][1]:
            given.append(_given(text, tokens[0][0], waiting.pop()))
        yield Sentence(
            tuple(flat(text[start:end], source) for start, end in tokens),
            tuple(
                Span(bisect_left(token_starts, start), bisect_left(token_starts, end), kind)
                for start, end, kind in spans[first:stop]
            ),
            doc,
            offsets=tuple(tokens),
            given=tuple(given) if mended else None,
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


def _given(text: str, origin: int, mention: Mention) -> Given:
    places = [len(solid(text[origin:at])) for fragment in sorted(mention.fragments) for at in fragment]
    # Fragments with only white space between them are one.
    return Given(tuple(at for at in places if places.count(at) == 1), " ".join(mention.type.split()))


def put(block: Block, spans: list[Span], source: Source) -> None:
    """Give a sentence the spans that count its own tokens."""
    block.spans = tuple(_longest(spans, source))
    if len(block.spans) < len(spans):
        edges = list(accumulate((len(solid(token)) for token in block.tokens), initial=0))
        block.given = tuple(Given((edges[start], edges[end]), kind) for start, end, kind in spans)


def _longest(spans: list[Span], source: Source) -> list[Span]:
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


def _covering(source: Source, text: str, mention: Mention) -> Span:
    """The mention's covering span, in characters."""
    if not mention.type.strip():
        name = f"the mention {shown(mention.text)}" if mention.text else "a mention"
        raise source.fault(mention.line, f"{name} has no type. Add one.")
    start, end = mention.cover
    source.repairs["mentions spelt otherwise than their text"] += not is_as_stated(text, mention)
    source.repairs["mentions in fragments made one covering span"] += len(mention.fragments) > 1
    while not solid(text[start]):
        start += 1
    while not solid(text[end - 1]):
        end -= 1
    source.repairs["mentions trimmed of outer spaces"] += (start, end) != mention.cover
    return Span(start, end, " ".join(mention.type.split()))
