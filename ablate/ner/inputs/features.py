"""Token features that need no training. Their numbers are stored in weights, so add only at the ends."""

from collections.abc import Sequence
from enum import IntEnum

PARTS_OF_SPEECH = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
MAX_LETTERS = 10
MAX_TOKENS = 5
"""Of an abbreviation, which fine tokenisation may cut up: `A - T`."""


class Role(IntEnum):
    NONE = 0
    LOOKS_SHORT = 1
    SHORT_FORM = 2
    OPENS_LONG_FORM = 3
    IN_LONG_FORM = 4


def abbreviation_roles(tokens: Sequence[str]) -> list[Role]:
    """Finds `long form ( LF )` within the sentence, by the letter matching of Schwartz and Hearst (2003)."""
    roles = [Role.LOOKS_SHORT if _looks_short(token) else Role.NONE for token in tokens]
    for at, token in enumerate(tokens):
        if token != "(":
            continue
        inside = tokens[at + 1 : at + MAX_TOKENS + 2]
        size = next((count for count, closer in enumerate(inside) if closer in (")", ";", ",")), 0)
        short = "".join(inside[:size])
        if short != short.lower() and (start := _long_form(tokens, at, short)) is not None:
            roles[start:at] = [Role.OPENS_LONG_FORM] + [Role.IN_LONG_FORM] * (at - start - 1)
            roles[at + 1 : at + 1 + size] = [Role.SHORT_FORM] * size
    return roles


def _looks_short(token: str) -> bool:
    return len(token) <= MAX_LETTERS and sum(map(str.isupper, token)) >= 2


def _long_form(tokens: Sequence[str], end: int, short: str) -> int | None:
    """The start of the shortest run before `end` that opens with the first letter and holds the rest."""
    letters = [letter for letter in short.lower() if letter.isalnum()]
    if not 2 <= len(letters) <= MAX_LETTERS:
        return None
    for start in reversed(range(max(0, end - 2 * len(letters) - 2), end)):
        text = iter("".join(tokens[start:end]).lower())
        if next(text, "") == letters[0] and all(letter in text for letter in letters[1:]):
            return start
    return None
