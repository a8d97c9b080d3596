"""BioC, in XML or JSON. Parsed here, as the `bioc` package keeps no line numbers for messages."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any
from xml.parsers import expat

from ablate.ner.corpus.formats.objects.records import Record, children, values, whole_number
from ablate.ner.corpus.offsets import Mention, document
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source, shown

MAX_DEPTH = 100
MAX_GAP = 10_000_000
"""Characters between the end of a passage and the offset of the next."""

_LISTED = ("passage", "sentence", "annotation", "location", "relation")
_TYPES = ("type", "entity_type", "label", "class", "category")


def parts(source: Source) -> Iterator[Corpus]:
    opening = next((line.lstrip()[0] for _, line in source.lines() if line.strip()), "{")
    for record in _xml_documents(source) if opening == "<" else _json_documents(source):
        yield from _document(record, source)


def _json_documents(source: Source) -> Iterator[Record]:
    for line, value in values(source):
        waiting = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, list):
                waiting += reversed(item)
            elif isinstance(item, Record) and "passages" in item:
                yield item
            elif isinstance(item, Record) and (keys := item.keys() & {"documents", "pubtator3"}):
                waiting.append(item[min(keys)])
            else:
                problem = f"found {shown(item)}, but BioC has `documents`, each with `passages`."
                raise source.fault(getattr(item, "line", line), problem)


def _xml_documents(source: Source) -> Iterator[Record]:
    """Each document, in the shape that BioC's JSON has."""
    parser = expat.ParserCreate()
    opened: list[tuple[Record, list[str]]] = []
    done: list[Record] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        record = Record(attributes)
        record.line = parser.CurrentLineNumber
        if not opened and name.rpartition(":")[2] not in ("collection", "document"):
            raise source.fault(
                record.line, f"found <{name}>, but BioC opens with <collection>. No other XML is read."
            )
        if len(opened) == MAX_DEPTH:
            raise source.fault(record.line, f"elements are nested over {MAX_DEPTH} deep, the limit.")
        opened.append((record, []))

    def end(name: str) -> None:
        (record, pieces), name = opened.pop(), name.rpartition(":")[2]
        if name == "document":
            done.append(record)
        elif opened:
            parent, text = opened[-1][0], "".join(pieces)
            if name in _LISTED:
                _child(parent, name + "s", []).append(record)
            elif name == "infon":
                _child(parent, "infons", Record())[record.get("key", "").lower()] = text
            elif name in ("id", "offset", "text"):
                parent[name] = text
            elif lost := [kind for kind in _LISTED if kind + "s" in record]:
                raise source.fault(
                    record.line, f"found <{lost[0]}> inside <{name}>, which BioC does not have."
                )
            else:  # Markup inside a text, such as italics.
                opened[-1][1].append(text)

    def entity(*_: object) -> None:
        raise source.fault(
            parser.CurrentLineNumber, "this XML defines its own entities. Replace them with their text."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: opened[-1][1].append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        for _, line in source.lines():
            parser.Parse(line + "\n", False)
            yield from done
            done.clear()
        parser.Parse("", True)
    except expat.ExpatError as error:
        problem = f"this is not well-formed XML: {expat.ErrorString(error.code)}. Fix it, or export again."
        raise source.fault(error.lineno, problem) from None
    yield from done


def _child(parent: Record, key: str, empty: Any) -> Any:
    if type(parent.get(key)) is not type(empty):
        parent[key] = empty
    return parent[key]


def _number(record: Record, key: str, source: Source) -> int:
    if (number := whole_number(record.get(key))) is None or number < 0:
        raise source.fault(
            record.line, f"`{key}` is {shown(record.get(key))}, but expected a count of characters."
        )
    return number


def _document(record: Record, source: Source) -> Iterator[Corpus]:
    pieces: list[str] = []
    breaks = [0]
    places: list[tuple[int, int]] = []
    slack = 0
    mentions = list(_mentions(record, 0, source))
    for passage in children(record, "passages", source):
        sentences = children(passage, "sentences", source)
        whole = bool(str(passage.get("text") or "").strip()) or not sentences
        shift = 0
        for holder in [passage] if whole else sentences:
            if not (text := holder.get("text")):
                mentions += [] if whole else _mentions(holder, shift, source)
                continue
            if not isinstance(text, str):
                raise source.fault(holder.line, f"`text` is {shown(text)}, but expected a string.")
            gap = _number(holder, "offset", source) - breaks[-1]
            if gap > MAX_GAP:
                raise source.fault(
                    holder.line, f"this offset lies {gap:,} characters past the text before it. Fix it."
                )
            # Passages that overlap, as where each starts at 0, are laid end to end with their mentions.
            shift = 1 - gap if gap < 0 else 0
            pieces.append(" " * (gap + shift) + text)
            breaks.append(breaks[-1] + len(pieces[-1]))
            slack += gap + shift - bool(places)
            places.append((breaks[-1] - len(text), breaks[-1]))
            for inner in [holder, *sentences] if whole else [holder]:
                mentions += [
                    m._replace(passage=places[-1], slack=slack) for m in _mentions(inner, shift, source)
                ]
        if not whole or not passage.get("text"):
            mentions += _mentions(passage, shift, source)
    for at, mention in enumerate(mentions):
        if places and not mention.passage:
            inside = max(bisect_right(places, mention.cover[0], key=lambda place: place[0]) - 1, 0)
            mentions[at] = mention._replace(passage=places[inside])
    return document(source, source.article(record.get("id")), "".join(pieces), mentions, breaks)


def _mentions(holder: Record, shift: int, source: Source) -> Iterator[Mention]:
    if source.labelled and isinstance(relations := holder.get("relations"), list):
        source.repairs["relations skipped"] += len(relations)
    for annotation in children(holder, "annotations", source) if source.labelled else []:
        places = [
            (_number(location, "offset", source) + shift, _number(location, "length", source))
            for location in children(annotation, "locations", source)
        ]
        if not (fragments := [(start, start + length) for start, length in places if length]):
            source.repairs["annotations with no place in the text skipped"] += 1
            continue
        infons = _child(annotation, "infons", Record())
        kind = next((str(infons[key]) for key in _TYPES if infons.get(key)), "")
        if not kind:
            raise source.fault(
                annotation.line, "this annotation has no type. Add an infon with the key `type`."
            )
        yield Mention(fragments, kind, annotation.line, str(annotation.get("text") or ""))
