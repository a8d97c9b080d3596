"""Sentences and tokens of raw text. Every punctuation mark is a token, as in NCBI-disease and BC5CDR."""

import re
from collections.abc import Iterator

from ablate.ner.corpus.sentence import Sentence

Offsets = list[tuple[int, int]]

_ACCENTS = "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f"
INVISIBLE = "\u200b\u2060\ufeff"
# Chinese and Japanese put no spaces between words, so each of their characters is a token.
_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
# A soft hyphen or a combining accent is part of its word.
_TOKEN = re.compile(rf"{_LETTER}(?:{_LETTER}+|[\u00ad{_ACCENTS}]+)*+|[^\s{INVISIBLE}][{_ACCENTS}]*")
_BLANK = re.compile(rf"[\s{INVISIBLE}]+")
_LINE_END = re.compile("\r\n|[\n\r\x85\u2028]|([\f\u2029])")


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_STOPS = frozenset(".?!。？！")
_CLOSERS = frozenset(")]\"'”’»")
_OPENERS = frozenset("([\"'“‘«")
_NEVER_LAST = _words("vs cf viz Dr Drs Prof Mr Mrs St approx Fig Figs fig figs Eq Ref Refs Suppl")
_BEFORE_NUMBERS = _words("no No nos Nos ca al p pp vol Vol ref refs Tab resp")
_COMMON_FIRST = _words("A An The This These Those We It In Our They There However After All")
_JOINING = _words(", - ( / a an and as at by for from in of on or than that the to was were with")


def solid(text: str) -> str:
    """Without white space and invisible marks: what any tokenisation of it keeps."""
    return text if text.isalnum() else _BLANK.sub("", text)


def split_text(text: str) -> Iterator[Sentence]:
    """The sentences of `text`, with each token's characters in `offsets`. Only white space is left out."""
    for offsets in sentence_offsets(text, 0, len(text)):
        yield Sentence(tuple(text[start:end] for start, end in offsets), offsets=tuple(offsets))


def sentence_offsets(text: str, start: int, end: int) -> Iterator[Offsets]:
    """The tokens of each sentence of `text[start:end]`."""
    sentence: Offsets = []
    for match in _TOKEN.finditer(text, start, end):
        if sentence and _ends(text, sentence, match):
            yield sentence
            sentence = []
        sentence.append(match.span())
    if sentence:
        yield sentence


def _ends(text: str, sentence: Offsets, following: re.Match[str]) -> bool:
    """Whether the sentence ends before the token `following`."""
    start, end = sentence[-1]
    last, word = text[start:end], following[0]
    if end == following.start():
        return last in "。？！" and word not in _CLOSERS
    gap = text[end : following.start()]
    breaks = 0 if gap == " " else sum(2 if hard else 1 for hard in _LINE_END.findall(gap))
    if breaks > 1:
        return True
    if last in _STOPS or last in _CLOSERS:
        words = [text[a:b] for a, b in sentence[-8:]]
        while words and words[-1] in _CLOSERS:
            words.pop()
        if words and words[-1] in _STOPS:
            after = text[following.end() : following.end() + 1]
            if word in _OPENERS and words[-2:] == ["al", "."]:
                return False
            # `c-myc` and `beta-Blocker` keep their small letter at the start of a sentence.
            opening = after if word in _OPENERS else word + after if after == "-" else word
            return _stop_ends(words, opening, first=len(sentence) <= 2, new_line=breaks > 0)
    # A heading or an item of a list ends with its line; wrapped prose goes on.
    return breaks > 0 and not _lower_word(word) and last not in _JOINING and word not in ",.;:()"


def _lower_word(word: str) -> bool:
    """`p53`, `mRNA` and `β` open sentences; `coli` does not."""
    return word.isascii() and word.isalpha() and word.islower()


def _stop_ends(words: list[str], opening: str, first: bool, new_line: bool) -> bool:
    """Whether the stop that closes `words` ends the sentence, where the next would open with `opening`."""
    before = words[-2] if len(words) > 1 else ""
    if words[-1] != ".":
        return new_line or not _lower_word(opening)
    if before in _NEVER_LAST or "".join(words[-4:]).lower() in ("e.g.", "i.e."):
        return False
    if first and (before.isdecimal() or len(before) == 1):  # the number of an item, or an initial
        return False
    dotted = len(before) == 1 and before.isalpha() and words[-3:-2] == ["."]  # i.v., U.S.
    short = dotted or before in _BEFORE_NUMBERS
    if _lower_word(opening):
        return new_line and len(before) > 3
    if not opening[:1].isalnum():
        return new_line
    if opening[0].isdecimal():
        return not short
    # "i.v. LPS" and "U.S. Food" go on; "i.v. Rats" and "U.S. The" do not.
    return not dotted or (opening.istitle() if before.islower() else opening in _COMMON_FIRST)
