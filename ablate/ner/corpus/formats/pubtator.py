"""PubTator: `id|t|title`, `id|a|abstract`, then a line for each mention and relation."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ablate.ner.corpus.offsets import Mention, document, fitting
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source, shown

PASSAGE = re.compile(r"\s*([^|\s]+)\|([taTA])\|(.*)", re.DOTALL)
_MENTION = re.compile(r"\s*\S+\s+(\d{1,12})\s+(\d{1,12})[\t ](.*)", re.DOTALL)
_NUMBER = re.compile(r"T\d+")
_REORDERED = re.compile(
    r"\S+\s+(?:(?P<number>T\d+)\s+)?(?:(?P<before>\S.*?)\s)??"
    r"(?P<start>\d{1,12})\s(?P<end>\d{1,12})(?:\s(?P<after>.*))?"
)
# After a relation's two concepts in BioRED, and in place of a concept's id.
_NO_TEXT = ("Novel", "No", "None", "null", "NA")
_RELATION = re.compile(r"\s*\S+\s+[^\W\d]\S*\s+\S+\s+\S.*")


def parts(source: Source) -> Iterator[Corpus]:
    doc = None
    passages: dict[str, str] = {}
    rows: list[tuple[int, str]] = []
    for number, line in source.lines():
        if passage := PASSAGE.fullmatch(line):
            kind = passage[2].lower()
            if passages and (passage[1] != doc or kind == "t" or kind in passages):
                yield from _document(source, doc, passages, rows)
                passages, rows = {}, []
            doc, passages[kind] = passage[1], passage[3]
        elif not line.strip() or (passages and not source.labelled and line.split()[0] == doc):
            continue
        elif line.split()[0] == doc:
            rows.append((number, line))
        elif line.startswith("#"):
            source.repairs["comment lines skipped"] += 1
        else:
            expected = f"a mention of document {doc}, or " if doc else ""
            raise source.fault(
                number,
                f"found {shown(line)}, but expected {expected}a title as in '123|t|Title'. "
                "Keep a title or an abstract on one line, with its mentions below it.",
            )
    if passages:
        yield from _document(source, doc, passages, rows)


def _document(
    source: Source, doc: str | None, passages: dict[str, str], rows: list[tuple[int, str]]
) -> Iterator[Corpus]:
    # An editor or a spreadsheet may have padded the title after the offsets were counted.
    titles = [next(iter(passages.values()))] * 2
    titles[1] = titles[1].rstrip()
    texts = [" ".join([title, *list(passages.values())[1:]]) for title in titles]
    mentions = [mention for number, line in rows if (mention := _mention(source, number, line, texts[0]))]
    best = fitting(source, texts, mentions)
    return document(source, source.article(doc), texts[best], mentions, [len(titles[best])])


def _mention(source: Source, number: int, line: str, text: str) -> Mention | None:
    """None for a relation."""
    if match := _MENTION.fullmatch(line):
        start, end, rest = int(match[1]), int(match[2]), match[3]
        cells = rest.split("\t")
        if len(cells) > 1:
            return Mention([(start, end)], cells[1], number, cells[0])
        # Tabs turned to spaces: the text shows where the mention ends and its type starts.
        words, length = rest.split(), len(text[start:end].split())
        if len(words) > length:
            more = list(takewhile(lambda word: word.isalpha() and word not in _NO_TEXT, words[length + 1 :]))
            source.repairs["types with a space in them, in columns parted by spaces"] += bool(more)
            return Mention([(start, end)], " ".join([words[length], *more]), number, " ".join(words[:length]))
    elif mention := _reordered(number, line, text):
        return mention
    elif _RELATION.fullmatch(line) and not _NUMBER.fullmatch(line.split()[1]):
        source.repairs["relations skipped"] += 1
        return None
    raise source.fault(
        number, f"found {shown(line)}, but a mention is id, start, end, text and type, separated by tabs."
    )


def _reordered(number: int, line: str, text: str) -> Mention | None:
    """A numbered mention, as in `5 T1 Chemical 0 4 Zinc`, or one with its cells in another order."""
    if not (match := _REORDERED.fullmatch(line.strip())):
        return None
    start, end = int(match["start"]), int(match["end"])
    before, after = (
        [cell.strip() for cell in (match[side] or "").split("\t") if cell.strip()]
        for side in ("before", "after")
    )
    cells = before + after
    if len(cells) == 1 and before and match["number"]:
        return Mention([(start, end)], cells[0], number)
    if len(cells) < 2:
        return None
    kind, stated = cells[:2]
    if stated != text[start:end] and (kind == text[start:end] or not before):
        kind, stated = stated, kind
    # A relation between two genes has two numbers too, but no text of their distance.
    if (
        match["number"]
        or stated == text[start:end]
        or (len(stated) == end - start and stated not in _NO_TEXT)
    ):
        return Mention([(start, end)], kind, number, stated)
    return None
