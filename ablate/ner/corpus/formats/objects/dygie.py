"""DyGIE's JSON, as in SciERC: a document's sentences, and spans that count its tokens, end inclusive."""

from collections.abc import Iterator
from typing import Any, TypeGuard

from ablate.ner.corpus import offsets, tagged
from ablate.ner.corpus.formats.objects.records import Record, whole_number
from ablate.ner.corpus.sentence import Corpus, Span
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import Block


def wrote(record: Record) -> bool:
    return isinstance(record.get("sentences"), list) and not record.keys() & {"text", "tokens"}


def parts(records: Iterator[Record], source: Source) -> Iterator[Corpus]:
    return tagged.parts((block for record in records for block in _blocks(record, source)), source)


def _blocks(record: Record, source: Source) -> Iterator[Block]:
    sentences = record.get("sentences")
    if not _is_lists(sentences) or not all(type(token) is str for tokens in sentences for token in tokens):
        raise source.fault(record.line, f"`sentences` is {shown(sentences)}, but expected lists of tokens.")
    key = "predicted_ner" if source.predicted and "predicted_ner" in record else "ner"
    labels = record.get(key) if source.labelled else [[] for _ in sentences]
    if not _is_lists(labels) or len(labels) != len(sentences):
        raise source.fault(record.line, f"`{key}` is {shown(labels)}, but expected a list for each sentence.")
    doc, first = source.article(record.get("doc_key")), 0
    for tokens, items in zip(sentences, labels, strict=True):
        source.check_length(len(tokens), record.line)
        block = Block(doc, [record.line] * len(tokens), [offsets.flat(token, source) for token in tokens])
        offsets.put(block, [_span(item, first, len(tokens), record, source) for item in items], source)
        first += len(tokens)
        if tokens:
            yield block
        else:
            source.repairs["sentences without tokens skipped"] += 1


def _is_lists(value: object) -> TypeGuard[list[list[Any]]]:
    return isinstance(value, list) and all(isinstance(item, list) for item in value)


def _span(item: object, first: int, length: int, record: Record, source: Source) -> Span:
    if isinstance(item, list) and len(item) > 2 and isinstance(item[2], str) and item[2].strip():
        start, last = whole_number(item[0]), whole_number(item[1])
        if start is not None and last is not None and first <= start <= last < first + length:
            return Span(start - first, last - first + 1, " ".join(item[2].split()))
    raise source.fault(
        record.line,
        f"found {shown(item)} in the sentence of tokens {first} to {first + length - 1}, but expected "
        "[first token, last token, type]. Count tokens from 0 through the whole document.",
    )
