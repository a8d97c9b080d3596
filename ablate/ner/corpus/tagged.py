"""From tokens with a tag each to sentences. The tag scheme is judged over the whole file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from ablate.errors import InputError
from ablate.ner.corpus.sentence import Corpus, Given, Sentence, Span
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

    def sentence(self) -> Sentence:
        return Sentence(
            tuple(self.tokens), self.spans, self.doc, self.loose, self.heads, self.relations, given=self.given
        )


def is_tag(cell: str) -> bool:
    """Whether this is `O`, or has the prefix of a scheme."""
    return cell in ("O", "o") or _PREFIXED.fullmatch(cell) is not None


def parts(blocks: Iterable[Block], source: Source) -> Iterator[Corpus]:
    """The blocks' sentences, a document at a time."""
    if source.labelled:
        blocks = list(blocks)
        find_spans(blocks, source)
    part: list[Sentence] = []
    for block in blocks:
        if part and (block.doc != part[-1].doc or len(part) == PART):
            yield Corpus(part)
            part = []
        part.append(block.sentence())
    if part:
        yield Corpus(part)


def find_spans(blocks: list[Block], source: Source, predicted: bool = False) -> None:
    """Fill in the spans of the blocks that have tags."""
    blocks = [block for block in blocks if block.tags]
    standard, bare = _standard_tags(blocks, source)
    prefixes = {tag[0] for tag in standard.values()}
    for block in blocks:
        block.tags = [standard[tag] for tag in block.tags]
        block.spans = decode(block.tags)
    if bare:
        return
    if prefixes & {"E", "S"}:
        if not predicted and not prefixes & {"B", "S"}:  # IOE
            return
        for block in blocks:
            block.loose = tuple(
                start
                for start, end, _ in block.spans
                if block.tags[start][0] + block.tags[end - 1][0] not in ("SS", "BE")
            )
    elif not _is_iob1(blocks, predicted):
        for block in blocks:
            block.loose = tuple(start for start, _, _ in block.spans if block.tags[start][0] == "I")
    if loose := sum(len(block.loose) for block in blocks):
        source.repairs["mentions with illegal tags kept, such as I- after O"] += loose


def _is_iob1(blocks: list[Block], predicted: bool) -> bool:
    """IOB1 has `B-` only to part two neighbours of one type, and IO has none."""
    openers: Counter[str] = Counter()
    for block in blocks:
        for start, _, kind in block.spans:
            prefix = block.tags[start][0]
            if prefix == "B" and not (start and block.tags[start - 1][2:] == kind):
                return False
            openers[prefix] += 1
    # A weak IOB2 model gives files that are legal IOB1 by accident, so predictions need more evidence.
    return not predicted or (openers["B"] > 0 and openers["I"] >= 10)


def _standard_tags(blocks: list[Block], source: Source) -> tuple[dict[str, str], bool]:
    """Each tag of the file as `O` or a B, I, E or S tag; and whether they were bare type names."""

    def fault(tag: str, problem: str, layout: bool = False) -> InputError:
        block = next(block for block in blocks if tag in block.tags)
        at = block.tags.index(tag)
        refuse = source.layout_fault if layout and block.in_table else source.fault
        return refuse(block.lines[at], f"{shown(block.tokens[at])} has the tag {shown(tag)}, {problem}")

    counts = Counter(chain.from_iterable(block.tags for block in blocks))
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
                tag, "which is no tag. Use O outside mentions, and tags such as B-Disease in them.", True
            )
        if re.search(r"[|;,+] ?[BI]-\w| I-|(^| )O( |$)", name):
            raise fault(tag, "which holds several tags. Keep one a token.")
        if matches and tag not in matches:
            example = names[next(iter(matches))]
            raise fault(
                tag, f"with no prefix, but others are like {shown(example)}. Mend it, or make it O.", True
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
