"""Texts with mentions by character offsets, written as PubTator, BioC XML or brat."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from xml.sax.saxutils import escape

from ablate.ner.corpus.sentence import Span
from ablate.ner.corpus.text import Offsets

# Each becomes one space, so that offsets hold.
_NOT_IN_A_LINE = re.compile("[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
_NOT_IN_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")


@dataclass
class Annotated:
    id: str
    text: str
    sentences: Offsets
    passages: Offsets
    mentions: list[Span]
    """In characters, in order."""


def write_pubtator(texts: Iterable[Annotated], stream: TextIO) -> None:
    """The title is the first of several passages, or else the first sentence."""
    for each in texts:
        name, text = re.sub(r"[\s|]", "_", each.id), _NOT_IN_A_LINE.sub(" ", each.text)
        ends = (end for _, end in (each.passages if len(each.passages) > 1 else each.sentences))
        cut = next((end for end in ends if text[end : end + 1] == " "), len(text))
        stream.write(f"{name}|t|{text[:cut]}\n{name}|a|{text[cut + 1 :]}\n")
        for start, end, kind in each.mentions:
            stream.write(f"{name}\t{start}\t{end}\t{text[start:end]}\t{kind}\t-\n")
        stream.write("\n")


def write_bioc(texts: Iterable[Annotated], stream: TextIO) -> None:
    stream.write('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n')
    stream.write("<collection><source>ablate</source><date></date><key></key>\n")
    for each in texts:
        stream.write(f"<document><id>{_xml(each.id)}</id>\n")
        starts = [mention.start for mention in each.mentions]
        for first, last in each.passages:
            stream.write(f"<passage><offset>{first}</offset><text>{_xml(each.text[first:last])}</text>\n")
            for at in range(bisect_left(starts, first), bisect_left(starts, last)):
                start, end, kind = each.mentions[at]
                stream.write(
                    f'<annotation id="{at + 1}"><infon key="type">{_xml(kind)}</infon>'
                    f'<location offset="{start}" length="{end - start}"/>'
                    f"<text>{_xml(each.text[start:end])}</text></annotation>\n"
                )
            stream.write("</passage>\n")
        stream.write("</document>\n")
    stream.write("</collection>\n")


def _xml(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text), {"\r": "&#13;", "\ufeff": "&#65279;"})


def write_brat(texts: Iterable[Annotated], folder: Path) -> None:
    """A pair of files for each text, named by its id as far as a file's name can be."""
    folder.mkdir(exist_ok=True)
    used: Counter[str] = Counter()
    for each in texts:
        name = re.sub(r"[^\w-]", "_", each.id)[:60]
        used[name.casefold()] += 1
        name += f"~{used[name.casefold()]:04}" if used[name.casefold()] > 1 else ""
        (folder / f"{name}.txt").write_text(each.text + "\n", encoding="utf-8", newline="")
        (folder / f"{name}.ann").write_text("".join(_brat_lines(each)), encoding="utf-8", newline="")


def _brat_lines(each: Annotated) -> Iterable[str]:
    """brat has no line end inside a span, so a mention across one is in fragments."""
    for number, (start, end, kind) in enumerate(each.mentions, 1):
        lines = list(re.compile(r"\S(?:[^\r\n]*\S)?").finditer(each.text, start, end))
        places = ";".join(f"{line.start()} {line.end()}" for line in lines)
        yield f"T{number}\t{kind} {places}\t{_NOT_IN_A_LINE.sub(' ', ' '.join(line[0] for line in lines))}\n"
