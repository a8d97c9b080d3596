"""What every reader gives. Spans are the truth; tags are an encoding of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar


class Span(NamedTuple):
    """Token offsets, end exclusive."""

    start: int
    end: int
    type: str


class Given(NamedTuple):
    """A mention as its file gave it. `places` are its fragments' ends, counted without white space."""

    places: tuple[int, ...]
    type: str


@dataclass(frozen=True, slots=True)
class Sentence:
    tokens: tuple[str, ...]
    spans: tuple[Span, ...] = ()
    """In order, without overlap."""
    doc: str | None = None
    """Equal for the sentences of one document, even apart in the file. None where the file marks none."""
    loose: tuple[int, ...] = ()
    """Starts of the spans whose tags were not legal (`I-` after `O` in IOB2). Strict scoring skips them."""
    heads: tuple[int, ...] | None = None
    """The file's own parse: each token's 0-based head. The root points at itself."""
    relations: tuple[str, ...] | None = None
    """The label of each token's arc in that parse."""
    offsets: tuple[tuple[int, int], ...] | None = None
    """Each token's characters in the document's original text, where the file has one."""
    given: tuple[Given, ...] | None = field(default=None, compare=False, repr=False)
    """Where reading dropped or widened a mention: all that start here, counted from the sentence's start."""


_Shared = TypeVar("_Shared", str, Span)


class Pool(dict[Any, Any]):
    """One object for each distinct token or span. A string of its own would cost a token 60 bytes."""

    def shared(self, items: Sequence[_Shared]) -> tuple[_Shared, ...]:
        # Not `tuple(...)`, which grows its result and may keep room that it did not need.
        return (*map(self.setdefault, items, items),)


@dataclass
class Corpus:
    sentences: list[Sentence] = field(default_factory=list)
    repairs: Counter[str] = field(default_factory=Counter)
    """How often reading had to mend something, by a plain phrase such as 'overlapping mentions dropped'."""
    text: str | None = None
    """In a part given by `stream`: the text of its document from `start` on, into which `offsets` point."""
    start: int = 0
    """Above 0 only in a long raw text, which is never held whole."""
    breaks: tuple[int, ...] = ()
    """Where the text's passages end, in order, as a title does."""
