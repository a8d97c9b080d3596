"""PubAnnotation's JSON: a `text` and its `denotations`."""

from collections.abc import Iterator

from ablate.ner.corpus.formats.objects.records import Record, children, whole_number
from ablate.ner.corpus.offsets import Mention, Text, documents
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source, shown


def wrote(record: Record) -> bool:
    return "denotations" in record or (
        "sourcedb" in record and not record.keys() & {"spans", "entities", "label"}
    )


def parts(records: Iterator[Record], source: Source) -> Iterator[Corpus]:
    return documents(source, (_text(record, source) for record in records))


def _text(record: Record, source: Source) -> Text:
    if not isinstance(text := record.get("text"), str):
        raise source.fault(record.line, f"found no `text` among {shown(list(record))}. Export it too.")
    holders = [record, *children(record, "tracks", source)] if source.labelled else []
    holders = [holder for holder in holders if holder.get("denotations")]
    if len(holders) > 1:
        raise source.fault(
            record.line, f"the text has {len(holders)} projects' annotations. Export one project."
        )
    return Text(record.get("sourceid"), text, _mentions(holders[0], source) if holders else [])


def _mentions(holder: Record, source: Source) -> list[Mention]:
    items = children(holder, "denotations", source)
    mentions = [_mention(item, source) for item in items]
    by_id = {str(item.get("id")): mention for item, mention in zip(items, mentions, strict=True)}
    relations = children(holder, "relations", source)
    # A mention in fragments is a chain from its last fragment, which has the type, back to its first.
    chained = {
        str(r.get("subj")): str(r.get("obj")) for r in relations if r.get("pred") == "_lexicallyChainedTo"
    }
    source.repairs["relations skipped"] += len(relations) - len(chained)
    for key, mention in by_id.items():
        while mention.type != "_FRAGMENT" and (key := chained.pop(key, "")) in by_id:
            mention.fragments[:0] = by_id[key].fragments
    return [mention for mention in mentions if mention.type != "_FRAGMENT"]


def _mention(item: Record, source: Source) -> Mention:
    spans = [item["span"]] if isinstance(item.get("span"), Record) else children(item, "span", source)
    places = [(whole_number(span.get("begin")), whole_number(span.get("end"))) for span in spans]
    fragments = [(start, end) for start, end in places if start is not None and end is not None]
    if not fragments or fragments != places or not isinstance(item.get("obj"), str):
        raise source.fault(
            item.line,
            f'found {shown(item)}, but expected {{"span": {{"begin": 0, "end": 4}}, "obj": "Disease"}}.',
        )
    return Mention(fragments, item["obj"], item.line)
