"""JSON lines: tokens with tags or spans, a sentence each; or a text with character spans, a document each."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from ablate.ner.corpus import offsets, tagged
from ablate.ner.corpus.formats.objects.records import Record, values, whole_number
from ablate.ner.corpus.sentence import Corpus, Span
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import Block

_TOKENS = ("tokens", "words")
_TEXT = ("text", "data", "content")
_TAGS = ("ner_tags", "ner_labels", "ner", "labels", "tags", "label")
_PREDICTED = ("predictions", "predicted", "prediction", "pred_tags", "preds", "pred")
_SPANS = ("spans", "entities", "ents", "label", "labels")
_DOC = ("doc", "doc_id", "document_id", "pmid")


def parts(records: Iterator[Record], source: Source) -> Iterator[Corpus]:
    if (first := next(records, None)) is None:
        return iter(())
    records = chain([first], records)
    if has_tokens(first):
        return tagged.parts(blocks(records, source), source)
    return offsets.documents(source, _texts(records, source))


def records(source: Source) -> Iterator[Record]:
    for line, value in values(source):
        for item in value if isinstance(value, list) and not _is_pair(value) else [value]:
            if _is_pair(item):
                item[1]["text"] = item[0]
                item = item[1]
            if not isinstance(item, Record):
                raise source.fault(
                    line, f"found {shown(item)}, but expected an object with `tokens` or `text`."
                )
            if source.labelled and item.get("answer") in ("reject", "ignore"):
                source.repairs["examples marked reject or ignore skipped"] += 1
            else:
                yield item


def _is_pair(value: object) -> bool:
    """`[text, {"entities": ...}]`, as in spaCy's tutorials."""
    return isinstance(value, list) and [type(item) for item in value] == [str, Record]


def _first(record: Record, keys: tuple[str, ...]) -> Any:
    """The first of these keys' values that holds something; failing that, an empty one, or None."""
    found = [record[key] for key in keys if record.get(key) is not None]
    return next((value for value in found if value not in ([], "")), found[0] if found else None)


def has_tokens(record: Record) -> bool:
    """Prodigy's tokens are objects, and spans that are objects count characters of the text."""
    tokens, spans = _first(record, _TOKENS), _first(record, _SPANS)
    if tokens is None:
        return False
    if not isinstance(_first(record, _TEXT), str) or _is_tags(_first(record, _TAGS)):
        return True
    return not any(
        isinstance(items, list) and items and isinstance(items[0], Record) for items in (tokens, spans)
    )


def _is_tags(value: object) -> bool:
    return isinstance(value, list) and bool(value) and not isinstance(value[0], list | Record)


def blocks(records: Iterator[Record], source: Source) -> Iterator[Block]:
    doc = stated = None
    for record in records:
        tokens = _first(record, _TOKENS)
        if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
            raise source.fault(record.line, f"`tokens` is {shown(tokens)}, but expected a list of strings.")
        if (given := _first(record, _DOC)) != stated:
            stated, doc = given, None if given is None else source.article(given)
        source.check_length(len(tokens), record.line)
        block = Block(doc, [record.line] * len(tokens), [offsets.flat(token, source) for token in tokens])
        if source.labelled:
            _label(block, record, source)
        _parse(block, record, source)
        if tokens:
            yield block
        else:
            source.repairs["sentences without tokens skipped"] += 1


def _label(block: Block, record: Record, source: Source) -> None:
    length, preferred = len(block.tokens), _PREDICTED if source.predicted else ()
    tags, items = _first(record, preferred + _TAGS), _first(record, _SPANS)
    if _is_tags(tags):
        if len(tags) != length or not all(type(tag) in (str, int, float) for tag in tags):
            raise source.fault(
                record.line,
                f"found {length} tokens and the {len(tags)} tags {shown(tags)}. Give each token one tag.",
            )
        block.tags = [str(tag) for tag in tags]
    elif isinstance(items, list):
        spans = []
        for item in items:
            mention = _mention(item, record, source)
            (start, end), kind = mention.fragments[0], " ".join(mention.type.split())
            if not 0 <= start < end <= length:
                raise source.fault(
                    record.line,
                    f"the span {start}-{end} does not fit {length} tokens. "
                    "Count tokens from 0, with the end exclusive.",
                )
            spans.append(Span(start, end, kind))
        offsets.put(block, spans, source)
        if isinstance(loose := record.get("loose"), list):
            block.loose = tuple(span.start for span in block.spans if span.start in loose)
    elif length:
        raise source.fault(
            record.line,
            f"found no list of tags or spans among {shown(list(record))}. Add `ner_tags` or `spans`.",
        )


def _parse(block: Block, record: Record, source: Source) -> None:
    """The parse that `write_jsonl` wrote. Other tools count heads otherwise, so theirs are left alone."""
    heads, relations, length = record.get("heads"), record.get("relations"), len(block.tokens)
    if heads is None or not {"doc", "spans"} <= record.keys():
        return
    if (
        not isinstance(heads, list)
        or len(heads) != length
        or not all(type(h) is int and 0 <= h < length for h in heads)
    ):
        raise source.fault(
            record.line, f"`heads` is {shown(heads)}, but expected a token's index, from 0, for each token."
        )
    block.heads = tuple(heads)
    if isinstance(relations, list) and len(relations) == length:
        block.relations = tuple(map(str, relations))


def _texts(records: Iterator[Record], source: Source) -> Iterator[offsets.Text]:
    keyed = False
    for record in records:
        text, items = _first(record, _TEXT), _first(record, _SPANS) if source.labelled else []
        doc = _first(record, (*_DOC, "id"))
        text = source.texts.get(str(doc)) if text is None else text
        if not isinstance(text, str):
            raise source.fault(
                record.line,
                f"found no text among {shown(list(record))}. Add `text`, or `tokens` on every line.",
            )
        # Prodigy leaves `spans` out where there are none.
        keyed = keyed or items is not None
        source.repairs["texts with no list of spans, read as having no mention"] += items is None
        if not isinstance(items or [], list):
            raise source.fault(record.line, f"found the labels {shown(items)}, but expected a list of spans.")
        mentions = [_mention(item, record, source) for item in items or []]
        yield offsets.Text(doc, text, mentions)
    if not keyed:
        raise source.fault(None, "no text has `spans`, `entities` or `label`. Export the labels too.")


def _mention(item: object, record: Record, source: Source) -> offsets.Mention:
    fields: list[Any] = [None] * 4
    if isinstance(item, Record):
        names = ("start", "start_offset", "start_char"), ("end", "end_offset", "end_char"), ("label", "type")
        fields = [_first(item, keys) for keys in (*names, ("text",))]
    elif isinstance(item, list) and len(item) == 3:
        fields = [*item, None]
    start, end, kind = whole_number(fields[0]), whole_number(fields[1]), fields[2]
    line = item.line if isinstance(item, Record) else record.line
    if type(kind) is int:
        if not source.labels or not 0 <= kind < len(source.labels):
            raise source.fault(
                line, f"the span {shown(item)} has a number for its label. Name it under the `labels` key."
            )
        kind = source.labels[kind]
    if start is None or end is None or not isinstance(kind, str) or not kind.strip():
        raise source.fault(
            line,
            f'found the span {shown(item)}, but expected [0, 4, "Disease"] '
            'or {"start": 0, "end": 4, "label": "Disease"}.',
        )
    return offsets.Mention([(start, end)], kind, line, fields[3] if isinstance(fields[3], str) else None)
