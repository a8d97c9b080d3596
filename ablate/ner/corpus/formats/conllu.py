"""CoNLL-U, with entity tags in MISC. Parsed here, as the `conllu` package keeps no line numbers."""

import re
from collections.abc import Iterator

from ablate.ner.corpus.formats.tables.layout import MARKER
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import Block, is_tag

ID = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")
_KEYS = ("ner", "ne", "namedentity", "named_entity", "ner_tag", "nertag", "entity")
# These hold other things too, so they count only where their value is a tag. "" is a tag with no key.
_VAGUE_KEYS = ("name", "bio", "iob", "label", "tag", "")

Word = tuple[int, list[str]]


def blocks(source: Source) -> Iterator[Block]:
    tagged = any_word = False
    for doc, words in _sentences(source):
        block = Block(doc)
        tags = _tags(words)
        lines, words = len(words), [word for word in words if word[1][0].isdecimal()]
        source.repairs["lines of multiword tokens and empty nodes skipped"] += lines - len(words)
        for at, (number, cells) in enumerate(words, 1):
            if int(cells[0]) != at:
                problem = f"found word {cells[0]}, but expected {at}. Number each sentence's words from 1."
                raise source.fault(number, problem)
            block.lines.append(number)
            block.tokens.append(cells[1])
            if source.labelled:
                block.tags.append(tags.get(at, "O"))
        if any(cells[6] != "_" for _, cells in words):
            block.heads = tuple(_head(at, word, len(words), source) for at, word in enumerate(words))
            block.relations = tuple(cells[7] for _, cells in words)
        tagged, any_word = tagged or bool(tags), any_word or bool(words)
        if words:
            yield block
    if source.labelled and any_word and not tagged:
        raise source.fault(
            None,
            "no word has an entity tag. Put them in the MISC column, as in NER=B-Disease; "
            "or set `format: columns` and state the `columns`.",
        )


def _sentences(source: Source) -> Iterator[tuple[str | None, list[Word]]]:
    doc = None
    words: list[Word] = []
    for number, line in source.lines():
        line = line.strip()
        if not line or line[0] == "#":
            if words and (not line or MARKER.match(line)):
                yield doc, words
                words = []
            if marker := MARKER.match(line):
                doc = source.article(line[marker.end() :])
            elif line:
                source.repairs["comment lines skipped"] += 1
            continue
        cells = [cell.strip(" ") or " " for cell in line.split("\t")] if "\t" in line else line.split()
        if len(cells) != 10 or not ID.fullmatch(cells[0]):
            raise source.fault(
                number,
                f"found {len(cells)} columns, {shown(cells)}, but a word in CoNLL-U has 10, its number "
                "first. Fix the line, or set `format: columns` and state the `columns`.",
            )
        if words and cells[0].partition("-")[0] == "1" and words[-1][1][0].isdecimal():
            yield doc, words
            words = []
        words.append((number, cells))
        source.check_length(len(words), words[0][0])
    if words:
        yield doc, words


def _tags(words: list[Word]) -> dict[int, str]:
    """By word number. A tag on a token of several words, such as `1-2`, covers those without their own."""
    tags = {}
    for _, cells in words:
        if "." in cells[0] or (tag := _tag(cells[9])) is None:
            continue
        first, _, last = cells[0].partition("-")
        numbers = range(int(first), min(int(last or first), len(words)) + 1)
        opening, closing = tag, tag
        if len(numbers) > 1 and tag[1:2] == "-":
            prefixes = {"B": "BI", "E": "IE", "L": "IL", "S": "BE", "U": "BL"}.get(tag[0], "II")
            opening, closing = prefixes[0] + tag[1:], prefixes[1] + tag[1:]
        for number in numbers:
            inner = "I" + tag[1:] if tag[1:2] == "-" else tag
            tags[number] = opening if number == numbers[0] else closing if number == numbers[-1] else inner
    return tags


def _tag(misc: str) -> str | None:
    pairs = (item.rpartition("=") for item in misc.split("|"))
    items = {key.strip().lower(): value.strip() for key, _, value in pairs}
    for key in _KEYS:
        # Brackets under `Entity` are coreference chains, which nest.
        if key in items and not (key == "entity" and re.search(r"[()]", items[key])):
            return "O" if items[key] in ("", "_") else items[key]
    return next((items[key] for key in _VAGUE_KEYS if is_tag(items.get(key, ""))), None)


def _head(at: int, word: Word, length: int, source: Source) -> int:
    number, cells = word
    if not (cells[6].isdecimal() and len(cells[6]) < 10 and int(cells[6]) <= length):
        raise source.fault(
            number, f"the head is {shown(cells[6])}, but expected a word's number, from 0 to {length}."
        )
    return int(cells[6]) - 1 if int(cells[6]) else at
