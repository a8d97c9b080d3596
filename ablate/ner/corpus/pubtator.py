"""PubTator: `id|t|title`, `id|a|abstract`, then a line for each mention and relation."""

import re
from collections.abc import Iterator

from ablate.ner.corpus.offsets import Mention, document, fitting
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source, shown

PASSAGE = re.compile(r"\s*([^|\s]+)\|([taTA])\|(.*)", re.DOTALL)
_MENTION = re.compile(r"\s*\S+\s+(\d{1,12})\s+(\d{1,12})[\t ](.*)", re.DOTALL)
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
    best = fitting(texts, mentions)
    return document(source, doc, texts[best], mentions, [len(titles[best])])


def _mention(source: Source, number: int, line: str, text: str) -> Mention | None:
    if match := _MENTION.fullmatch(line):
        start, end, rest = int(match[1]), int(match[2]), match[3]
        cells = rest.split("\t")
        if len(cells) > 1:
            return Mention([(start, end)], cells[1], number, cells[0])
        # Tabs turned to spaces: the text shows where the mention ends and its type starts.
        words, length = rest.split(), len(text[start:end].split())
        if len(words) > length:
            return Mention([(start, end)], words[length], number, " ".join(words[:length]))
    elif _RELATION.fullmatch(line):
        return None
    raise source.fault(
        number, f"found {shown(line)}, but a mention is id, start, end, text and type, parted by tabs."
    )
