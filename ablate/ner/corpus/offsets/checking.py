"""Whether mentions stand where their offsets say, and the causes that make many miss at once."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ablate.errors import InputError
from ablate.ner.corpus.offsets.respelling import respelt
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.text import Offsets, solid

SKIPPED = "mentions with bad offsets skipped"
BYTES = "`offsets: bytes` (--offsets bytes)"


class Mention(NamedTuple):
    fragments: Offsets
    type: str
    line: int | None
    text: str | None = None
    """What the file says stands at those offsets."""
    passage: tuple[int, int] | None = None
    """Its passage's characters, where passages have offsets of their own."""
    slack: int = 0
    """How far that passage lies past where it would, if one space parted each from the next."""

    def moved(self, by: int) -> "Mention":
        return self._replace(fragments=[(start + by, end + by) for start, end in self.fragments])

    @property
    def cover(self) -> tuple[int, int]:
        return min(start for start, _ in self.fragments), max(end for _, end in self.fragments)


def sound(source: Source, text: str, mentions: Sequence[Mention], edges: Sequence[int]) -> list[Mention]:
    """The mentions that fit the text, in characters. The rest are noted in `source.misses`.

    `edges` are the text's start, the ends of its passages, and its end.
    """
    source.misses.checked += len(mentions)
    if source.offsets == "bytes":
        converted = from_bytes(text, mentions)
        # Gold in bytes may be scored against predictions in characters.
        if _exact(text, mentions) > _exact(text, converted):
            source.repairs["texts whose offsets count characters, not bytes"] += 1
        else:
            mentions = converted
    if all(fits(text, mention) for mention in mentions):
        return list(mentions)
    as_bytes = mentions if source.offsets else from_bytes(text, mentions)
    passages = defaultdict(list)
    for mention, other in zip(mentions, as_bytes, strict=True):
        at = min(max(bisect_right(edges, mention.cover[0]), 1), len(edges) - 1)
        passages[mention.passage or (edges[max(at - 1, 0)], edges[at])].append((mention, other))
    kept = []
    for passage, pairs in passages.items():
        own = [mention for mention, _ in pairs]
        if not all(fits(text, other) for _, other in pairs) and (by := _shift(text, own, passage)):
            source.repairs["passages whose offsets were all shifted to fit"] += 1
            kept += [mention.moved(by) for mention in own]
            continue
        for mention, other in pairs:
            if fits(text, mention):
                kept.append(mention)
                continue
            source.misses.count += 1
            source.misses.as_bytes += fits(text, other)
            source.misses.first = source.misses.first or source.fault(mention.line, _problem(text, mention))
    return kept


def conclude(source: Source) -> None:
    """After the last file: refuse all the bad offsets at once, or count them as skipped."""
    misses = source.misses
    if not misses.count:
        return
    if source.bad_offsets == "skip":
        source.repairs[SKIPPED] += misses.count
        source.repairs[f"skipped mentions that would fit with {BYTES}"] += misses.as_bytes
        return
    cause = (
        f" {misses.as_bytes:,} of them fit if offsets count bytes: set {BYTES}." if misses.as_bytes else ""
    )
    raise InputError(
        f"{misses.first} In all, {misses.count:,} of {misses.checked:,} mentions "
        f"{'has' if misses.count == 1 else 'have'} bad offsets.{cause} "
        "To read the rest, set `bad_offsets: skip` (--bad-offsets skip)."
    )


def from_bytes(text: str, mentions: Sequence[Mention]) -> list[Mention]:
    """With offsets that count UTF-8 bytes turned into characters. One inside a character becomes -1."""
    if text.isascii():
        return list(mentions)
    ends: dict[tuple[int, int], list[int]] = {}

    def place(offset: int, passage: tuple[int, int]) -> int:
        start, end = passage
        if passage not in ends:
            ends[passage] = list(accumulate((len(char.encode()) for char in text[start:end]), initial=start))
        at = bisect_left(ends[passage], offset)
        return start + at if ends[passage][at : at + 1] == [offset] else -1

    whole = (0, len(text))
    return [
        m._replace(
            fragments=[(place(a, m.passage or whole), place(b, m.passage or whole)) for a, b in m.fragments]
        )
        for m in mentions
    ]


def fitting(source: Source, texts: Sequence[str], mentions: Sequence[Mention]) -> int:
    """Which of several readings of a text the mentions were counted in. The first wins a tie."""
    if len(set(texts)) == 1:
        return 0
    counts = [
        _exact(text, from_bytes(text, mentions) if source.offsets == "bytes" else mentions) for text in texts
    ]
    return counts.index(max(counts))


def fits(text: str, mention: Mention) -> bool:
    if not _is_inside(text, mention) or not solid(text[slice(*mention.cover)]):
        return False
    if is_as_stated(text, mention):
        return True
    stated, (start, end) = (mention.text or "").strip(), mention.cover
    near = text.find(stated, max(start - 3, 0), start + 3 + len(stated))
    # Offsets that are off by one can lose nothing but punctuation, as in `Ca2+`, and pass for a respelling.
    shifted = near >= 0 and near != start and len(stated) == end - start
    return not shifted and respelt(_stands_at(text, mention), stated)


def is_as_stated(text: str, mention: Mention) -> bool:
    """But for white space. True too where the file does not say what should stand there."""
    stated = "".join((mention.text or "").split())
    found = _stands_at(text, mention), text[slice(*mention.cover)]
    return not stated or any(stated == "".join(words.split()) for words in found)


def _is_inside(text: str, mention: Mention) -> bool:
    return all(0 <= start < end <= len(text) for start, end in mention.fragments)


def _stands_at(text: str, mention: Mention) -> str:
    return " ".join(text[start:end] for start, end in mention.fragments)


def _exact(text: str, mentions: Sequence[Mention]) -> int:
    return sum(_stands_at(text, mention) == mention.text for mention in mentions)


def _shift(text: str, mentions: list[Mention], passage: tuple[int, int]) -> int:
    """The one distance that puts all of a passage's mentions on their text, where none is; else 0."""
    if not all(mention.text for mention in mentions) or _exact(text, mentions):
        return 0
    first = next((mention for mention in mentions if len(mention.fragments) == 1), mentions[0])
    # One mention could be moved onto any other occurrence, so it takes a cause: its passage's offset.
    alone = len({mention.cover for mention in mentions}) == 1
    tried = (
        {first.slack, passage[0] if first.passage else 0}
        if alone
        else [at - first.cover[0] for at in _places(text, str(first.text), passage)]
    )
    found = [by for by in tried if all(fits(text, mention.moved(by)) for mention in mentions)]
    return found[0] if len(found) == 1 else 0


def _places(text: str, words: str, passage: tuple[int, int]) -> Iterator[int]:
    at = passage[0] - 1
    while (at := text.find(words, at + 1, passage[1])) >= 0:
        yield at


def _problem(text: str, mention: Mention) -> str:
    stated, (start, end) = (mention.text or "").strip(), mention.cover
    name = f"the mention {shown(stated)}" if stated else "a mention"
    near = (
        min(_places(text, stated, (0, len(text))), key=lambda at: abs(at - start), default=-1)
        if stated
        else -1
    )
    hint = f" The text is found at {near}-{near + len(stated)}." if near >= 0 else ""
    if not _is_inside(text, mention):
        where = f"the offsets {start}-{end}, which mark" if start >= 0 <= end else "offsets that mark"
        return (
            f"{name} has {where} nothing in a text of {len(text):,} characters.{hint} "
            "Count from 0, with the end exclusive."
        )
    if is_as_stated(text, mention):
        return f"{name} covers only white space. Fix its offsets, or remove it."
    found = shown(_stands_at(text, mention))
    return (
        f"the mention is {shown(stated)}, but the text at {start}-{end} is {found}.{hint} Fix the offsets, "
        "or use the text as it was when it was labelled."
    )
