"""From tokens with a tag each to sentences. The tag scheme is judged over the whole file."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise

from ablate.errors import InputError
from ablate.ner.corpus.sentence import Corpus, Given, Pool, Sentence, Span
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tags import decode

UNTYPED = "Entity"
"""The type of plain `B` and `I` tags."""
RECASED = "types respelt in their commonest letter case"
PART = 1000
"""Sentences in a streamed part, at most."""

_PREFIXED = re.compile(r"([BIESLUM])(?:\s*[-_–]\s*(\S.*))?", re.IGNORECASE)
_PREFIXES = {"L": "E", "U": "S", "M": "I"}
INTEGER = re.compile(r"-?\d{1,9}(?:\.0+)?")

Spans = tuple[Span, ...]
Starts = tuple[int, ...]


@dataclass(slots=True)
class Block:
    """A sentence as its file has it."""

    doc: str | None = None
    lines: list[int] = field(default_factory=list)
    """Each token's line."""
    tokens: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    spans: tuple[Span, ...] = ()
    """With `loose`, in place of tags where the file gives spans."""
    loose: tuple[int, ...] = ()
    heads: tuple[int, ...] | None = None
    relations: tuple[str, ...] | None = None
    given: tuple[Given, ...] | None = None
    in_table: bool = False

    def sentence(self, pool: Pool | None = None) -> Sentence:
        tokens, spans, relations = tuple(self.tokens), self.spans, self.relations
        if pool is not None:
            tokens, spans = pool.shared(tokens), spans and pool.shared(spans)
            relations = relations and pool.shared(relations)
        return Sentence(tokens, spans, self.doc, self.loose, self.heads, relations, given=self.given)


class _Tags:
    """A file's tags, at four bytes each, until its end shows what they mean."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = defaultdict(count().__next__)
        self.first: dict[str, Block] = {}
        """Where each tag first stands, for a message."""
        self.column = array("I")
        self.edges = array("Q", [0])

    def add(self, block: Block) -> None:
        self.column.fromlist([*map(self.numbers.__getitem__, block.tags)])
        self.edges.append(len(self.column))
        if len(self.first) < len(self.numbers):
            for tag in block.tags:
                self.first.setdefault(tag, block)

    def counts(self) -> dict[str, int]:
        return dict(zip(self.numbers, Counter(self.column).values(), strict=True))

    def rows(self, names: dict[str, str]) -> Iterator[list[str]]:
        """Each block's tags under these names."""
        by_number = [names[tag] for tag in self.numbers]
        for start, end in pairwise(self.edges):
            yield [by_number[number] for number in self.column[start:end]]


def is_tag(cell: str) -> bool:
    """Whether this is `O`, or has the prefix of a scheme."""
    return cell in ("O", "o") or _PREFIXED.fullmatch(cell) is not None


def parts(blocks: Iterable[Block], source: Source) -> Iterator[Corpus]:
    """The blocks' sentences, a document at a time."""
    part: list[Sentence] = []
    for sentence in _labelled(blocks, source) if source.labelled else map(Block.sentence, blocks):
        if part and (sentence.doc != part[-1].doc or len(part) == PART):
            yield Corpus(part)
            part = []
        part.append(sentence)
    if part:
        yield Corpus(part)


def _labelled(blocks: Iterable[Block], source: Source) -> list[Sentence]:
    tags, sentences = _Tags(), []
    for block in blocks:
        tags.add(block)
        sentences.append(block.sentence(source.pool))
    for at, (spans, loose) in enumerate(zip(*_decoded(tags, source), strict=True)):
        if spans:
            sentences[at] = replace(sentences[at], spans=spans, loose=loose)
    return sentences


def find_spans(blocks: list[Block], source: Source, predicted: bool = False) -> None:
    """Fill in the spans of the blocks that have tags."""
    tags = _Tags()
    for block in blocks:
        tags.add(block)
    for block, spans, loose in zip(blocks, *_decoded(tags, source, predicted), strict=True):
        if spans:
            block.spans, block.loose = spans, loose


def _decoded(tags: _Tags, source: Source, predicted: bool = False) -> tuple[list[Spans], list[Starts]]:
    """Each block's spans, and the starts of the loose ones."""
    standard, bare = _standard_tags(tags, source)
    prefixes = {tag[0] for tag in standard.values()}
    closed = bool(prefixes & {"E", "S"})
    found, loose = [], []
    for row in tags.rows(standard):
        found.append(spans := source.pool.shared(decode(row)))
        loose.append(_loose(row, spans, closed) if spans else ())
    is_ioe = not predicted and not prefixes & {"B", "S"}
    if bare or (is_ioe if closed else _is_iob1(tags.rows(standard), found, predicted)):
        return found, [()] * len(found)
    if illegal := sum(map(len, loose)):
        source.repairs["mentions with illegal tags kept, such as I- after O"] += illegal
    return found, loose


def _loose(row: list[str], spans: Spans, closed: bool) -> Starts:
    """Judged as IOBES where the scheme closes its spans, and else as IOB2."""
    if closed:
        return tuple(
            [start for start, end, _ in spans if row[start][0] + row[end - 1][0] not in ("SS", "BE")]
        )
    return tuple([start for start, _, _ in spans if row[start][0] == "I"])


def _is_iob1(rows: Iterable[list[str]], found: list[Spans], predicted: bool) -> bool:
    """IOB1 has `B-` only to part two neighbours of one type, and IO has none."""
    openers: Counter[str] = Counter()
    for row, spans in zip(rows, found, strict=True):
        for start, _, kind in spans:
            prefix = row[start][0]
            if prefix == "B" and not (start and row[start - 1][2:] == kind):
                return False
            openers[prefix] += 1
    # A weak IOB2 model gives files that are legal IOB1 by accident, so predictions need more evidence.
    return not predicted or (openers["B"] > 0 and openers["I"] >= 10)


def _standard_tags(tags: _Tags, source: Source) -> tuple[dict[str, str], bool]:
    """Each tag of the file as `O` or a B, I, E or S tag; and whether they were bare type names."""

    def fault(tag: str, problem: str, layout: bool = False) -> InputError:
        block = tags.first[tag]
        at = block.tags.index(tag)
        refuse = source.layout_fault if layout and block.in_table else source.fault
        return refuse(block.lines[at], f"{shown(block.tokens[at])} has the tag {shown(tag)}, {problem}")

    counts = tags.counts()
    names = {tag: tag.strip() for tag in counts}
    if all(INTEGER.fullmatch(name) for name in names.values()):
        for tag, name in names.items():
            index = int(float(name))
            if source.labels is None:
                raise fault(
                    tag,
                    "a number, and nothing names the labels. List them in order under the `labels` key, "
                    "as in `labels: [O, B-Disease, I-Disease]`.",
                    layout=True,
                )
            if not 0 <= index < len(source.labels):
                raise fault(tag, f"but `labels` names only 0 to {len(source.labels) - 1}. List them all.")
            names[tag] = source.labels[index]

    inside = {tag: name for tag, name in names.items() if name not in ("O", "o")}
    matches = {tag: match for tag, name in inside.items() if (match := _PREFIXED.fullmatch(name))}
    for tag, name in inside.items():
        if not any(map(str.isalpha, name)) or re.fullmatch(r"[BIESLU][-_]|O-.*", name):
            raise fault(
                tag,
                "which is not a valid tag. Use O outside mentions, and tags such as B-Disease in them.",
                True,
            )
        if re.search(r"[|;,+] ?[BI]-\w| I-|(^| )O( |$)", name):
            raise fault(tag, "which holds several tags. Keep one tag per token.")
        if matches and tag not in matches:
            example = names[next(iter(matches))]
            raise fault(
                tag, f"with no prefix, but others are like {shown(example)}. Fix it, or make it O.", True
            )
    if inside and not matches and len(inside) == len(names):
        raise fault(
            next(iter(inside)),
            "and no token has O or a tag such as B-Disease, so these do not look like entity tags. "
            "Put the tags in the last column, or name the file's `format`.",
            layout=True,
        )
    untyped = [tag for tag, match in matches.items() if not match[2]]
    if untyped and len(untyped) < len(matches):
        raise fault(untyped[0], "with no type, but other tags have one. Add it, as in B-Disease.")

    kinds = {tag: matches[tag][2] or UNTYPED if matches else name for tag, name in inside.items()}
    spellings: Counter[str] = Counter()
    for tag, kind in kinds.items():
        spellings[kind] += counts[tag]
    usual = usual_spellings(spellings)
    standard = dict.fromkeys(counts, "O")
    for tag, kind in kinds.items():
        prefix = matches[tag][1].upper() if matches else "I"
        standard[tag] = f"{_PREFIXES.get(prefix, prefix)}-{usual[kind]}"
        if usual[kind] != kind:
            source.repairs[RECASED] += counts[tag]
    return standard, not matches


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each type, the commonest of those that differ from it in letter case alone."""
    commonest: dict[str, str] = {}
    return {kind: commonest.setdefault(kind.casefold(), kind) for kind, _ in counts.most_common()}
