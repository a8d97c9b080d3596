"""Tagged sentences as JSONL, columns, a displaCy page, PubTator or BioC. Each is written as it comes."""

import html
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import cycle, groupby
from typing import Any, TextIO

from ablate.ner.corpus.formats.writing import Annotated, write_bioc, write_pubtator
from ablate.ner.corpus.write import write_columns
from ablate.ner.predict.predictor import Passage

_COLOURS = ["#7aecec", "#feca74", "#aa9cfc", "#bfeeb7", "#ff9561", "#ffeb80", "#e4b7e1", "#bfe1d9"]
_HEAD = """<!DOCTYPE html>
<html><head><meta charset="utf-8"><title>Entities</title></head>
<body style="font-family: sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem">
"""


def record(passage: Passage) -> dict[str, Any]:
    """The keys of `ablate data convert`, so that `ablate score` reads it, and `entities`."""
    sentence = passage.sentence
    return {
        "doc": sentence.doc,
        "tokens": list(sentence.tokens),
        "spans": [list(span) for span in sentence.spans],
        **({"loose": list(sentence.loose)} if sentence.loose else {}),
        "entities": [entity._asdict() for entity in passage.entities],
    }


def _jsonl(passages: Iterable[Passage], stream: TextIO) -> None:
    for passage in passages:
        stream.write(json.dumps(record(passage), ensure_ascii=False) + "\n")


def _columns(passages: Iterable[Passage], stream: TextIO) -> None:
    write_columns((passage.sentence for passage in passages), stream, offsets=True)


def _page(passages: Iterable[Passage], stream: TextIO) -> None:
    from spacy.displacy import EntityRenderer

    renderer, unused = EntityRenderer(), cycle(_COLOURS)
    stream.write(_HEAD)
    for doc, members in groupby(passages, lambda passage: passage.sentence.doc):
        if doc is not None:
            stream.write(f"<h2>{html.escape(doc)}</h2>\n")
        for passage in members:
            marks = []
            for (start, end), span in zip(passage.bounds, passage.sentence.spans, strict=True):
                label = html.escape(span.type)  # displaCy escapes the text, but not the label.
                if label.upper() not in renderer.colors:
                    renderer.colors[label.upper()] = next(unused)
                marks.append({"start": start, "end": end, "label": label})
            stream.write(renderer.render_ents(passage.text, marks, None) + "\n")
    stream.write("</body></html>\n")


def annotated(passages: Iterable[Passage]) -> Iterator[Annotated]:
    """The input's texts, put together again. Where it had only tokens, each sentence is a line."""
    each, pieces, end, doc = None, [""], 0, None
    for passage in passages:
        offsets = passage.sentence.offsets
        before = "\n" if passage.before is None else passage.before
        if each is None or passage.sentence.doc != doc or (offsets and offsets[0][0] != end + len(before)):
            if each:
                yield replace(each, text="".join(pieces))
            doc, pieces, end, before = passage.sentence.doc, [], 0, passage.before or ""
            each = Annotated(doc or "unmarked", "", [], [], [])
        start, end = end + len(before), end + len(before) + len(passage.text)
        pieces += [before, passage.text]
        each.sentences.append((start, end))
        each.passages.append((start if passage.opens or not each.passages else each.passages.pop()[0], end))
        for (first, last), span in zip(passage.bounds, passage.sentence.spans, strict=True):
            each.mentions.append(span._replace(start=start + first, end=start + last))
    if each:
        yield replace(each, text="".join(pieces))


WRITERS: dict[str, Callable[[Iterable[Passage], TextIO], None]] = {
    "jsonl": _jsonl,
    "columns": _columns,
    "html": _page,
    "pubtator": lambda passages, stream: write_pubtator(annotated(passages), stream),
    "bioc": lambda passages, stream: write_bioc(annotated(passages), stream),
}
BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".pubtator": "pubtator",
    ".xml": "bioc",
    **dict.fromkeys([".html", ".htm"], "html"),
    **dict.fromkeys([".tsv", ".conll", ".iob", ".iob2", ".bio", ".txt"], "columns"),
}
