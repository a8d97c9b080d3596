"""Where an example's tokens, mentions and arcs go in its drawing. All lengths are pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import east_asian_width

from ablate.ner.parses.parses import Parse

_LETTER, _SMALL_LETTER, _GAP, _LEVEL, _ROW = 8, 6, 10, 17, 24


@dataclass
class Example:
    """A sentence, with the mentions that each of several sources marks in it."""

    tokens: Sequence[str]
    rows: Sequence[tuple[str, Sequence[tuple[int, int, str]]]]
    """A label and its (start, end, type) spans. The first row is the gold one."""
    parse: Parse | None


@dataclass
class Drawing:
    width: int
    height: int
    baseline: int
    tokens: list[tuple[int, str]]
    """The middle of each, and its text."""
    arcs: list[tuple[int, int, int, str]]
    """The head's x, the child's x, the top's y, and the relation."""
    rows: list[tuple[str, int, list[tuple[int, int, str, str]]]]
    """A label, its y, and for each mention: x, width, type and one of `gold`, `right`, `wrong`."""


def lay_out(example: Example) -> Drawing:
    widths = [max(_length(token), 2) * _LETTER for token in example.tokens]
    for start, end, kind in (span for _, spans in example.rows for span in spans):
        widths[start] += max(0, _length(kind) * _SMALL_LETTER + _GAP - sum(widths[start:end]))
    lefts = [_GAP]
    for width in widths:
        lefts.append(lefts[-1] + width + _GAP)
    middles = [left + width // 2 for left, width in zip(lefts, widths, strict=False)]

    # Short arcs first, each one level above all that it spans.
    levels = [0] * len(widths)
    raised = []
    heads, relations = (example.parse.heads, example.parse.relations) if example.parse else ((), ())
    pairs = [(head, child) for child, head in enumerate(heads) if head != child]
    for head, child in sorted(pairs, key=lambda pair: abs(pair[0] - pair[1])):
        low, high = sorted((head, child))
        level = max(levels[low:high]) + 1
        levels[low:high] = [level] * (high - low)
        raised.append((head, child, level))
    foot = max(levels, default=0) * _LEVEL + 10
    arcs = [
        (middles[head] + (4 if child > head else -4), middles[child], foot - level * _LEVEL, relations[child])
        for head, child, level in raised
    ]

    gold = set(map(tuple, example.rows[0][1]))
    rows = []
    for index, (label, spans) in enumerate(example.rows):
        marks = []
        for start, end, kind in spans:
            state = "gold" if index == 0 else "right" if (start, end, kind) in gold else "wrong"
            marks.append((lefts[start] - 2, lefts[end] - lefts[start] - _GAP + 4, kind, state))
        rows.append((label, foot + 24 + index * _ROW, marks))
    tokens = list(zip(middles, example.tokens, strict=True))
    return Drawing(lefts[-1], foot + 24 + len(rows) * _ROW, foot + 15, tokens, arcs, rows)


def _length(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
