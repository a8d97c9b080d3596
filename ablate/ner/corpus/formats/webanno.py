"""WebAnno TSV 3, as WebAnno and INCEpTION export it. Its tokens and sentences are kept."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ablate.ner.corpus.formats.tables.columns import unquoted
from ablate.ner.corpus.offsets import Mention, place
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.text import Offsets, solid

OPENING = re.compile(r'"?#FORMAT=WebAnno TSV 3')
MAX_GAP = 10_000
"""Characters between tokens that are kept in the text."""

_ROW = re.compile(r"(\d{1,9})-\d{1,9}(\.\d+)?\t(\d{1,12})-(\d{1,12})")
_STACKED = re.compile(r"(?:\\.|[^|\\])+")
_NUMBERED = re.compile(r"(.*?)(?:(?<!\\)\[(\d+)\])?", re.DOTALL)
_TYPE_FEATURES = ("value", "label", "type", "category", "class", "tag")


@dataclass
class _Document:
    layers: list[tuple[str, str]] = field(default_factory=list)
    """The layer and the feature of each column after the token."""
    rows: list[tuple[int, re.Match[str], list[str]]] = field(default_factory=list)


def parts(source: Source) -> Iterator[Corpus]:
    found = _Document()
    for number, line in source.lines():
        cells = unquoted(line.rstrip().split("\t"), source) if '"' in line else line.rstrip().split("\t")
        first = cells[0].strip().strip('"') if cells else ""
        if len(cells) > 2 and (row := _ROW.fullmatch(f"{first}\t{cells[1].strip()}")):
            found.rows.append((number, row, cells))
        elif OPENING.match(first):
            if found.rows:
                yield _read(found, source)
            found = _Document()
        elif first.startswith("#T_SP="):
            layer, *features = first.removeprefix("#T_SP=").split("|")
            found.layers += [(layer, feature) for feature in features or [""]]
        elif first.startswith("#"):
            source.repairs["comment lines skipped"] += not first.startswith(("#Text=", "#T_", "#Sentence."))
        elif any(cells):
            raise source.fault(
                number,
                f"found {shown(line)}, but a token is written as in '1-1<tab>0-4<tab>Gout<tab>Disease'.",
            )
    yield _read(found, source)


def _read(found: _Document, source: Source) -> Corpus:
    column = _type_column(found.layers, source) if source.labelled else None
    pieces: list[str] = []
    sentences: defaultdict[str, Offsets] = defaultdict(list)
    marked: defaultdict[object, list[Mention]] = defaultdict(list)
    # The latest token's ends: in the file's UTF-16 units, and in characters of the text.
    first = last = start = end = 0
    for number, row, cells in found.rows:
        token = _token(cells[2], int(row[4]) - int(row[3]), number, source)
        if not row[2]:
            gap = min(int(row[3]) - last, MAX_GAP) if int(row[3]) >= last else 1
            pieces += [" " * gap, token]
            first, last, start, end = int(row[3]), int(row[4]), end + gap, end + gap + len(token)
            sentences[row[1]].append(extent := (start, end))
        elif pieces and first <= int(row[3]) <= int(row[4]) <= last:
            before = pieces[-1].encode("utf-16-le")[: 2 * (int(row[3]) - first)].decode("utf-16-le", "ignore")
            extent = (start + len(before), start + len(before) + len(token))
        else:
            raise source.fault(number, "this part of a token lies outside the token above it. Export again.")
        if column is None:
            continue
        if column >= len(cells):
            raise source.layout_fault(
                number, f"found {len(cells)} columns, but no column {column + 1}.", 2, 3
            )
        for at, (kind, key) in enumerate(_labels(cells[column], found.layers[column - 3])):
            units = marked[key or (number, at)]
            if (
                row[2] and units and units[-1].cover == (start, end)
            ):  # Some versions mark the whole token too.
                units.pop()
            units.append(Mention([extent], kind, number))
    text = "".join(pieces)
    whole = [own[0]._replace(fragments=[(own[0].cover[0], own[-1].cover[1])]) for own in marked.values()]
    mentions = [mention for mention in whole if mention.type and solid(text[slice(*mention.cover)])]
    source.repairs["annotations with no type or no text skipped"] += len(whole) - len(mentions)
    doc = source.document(source.plain.stem)
    return Corpus(list(place(source, doc, text, sentences.values(), mentions)), text=text)


def _token(cell: str, units: int, line: int, source: Source) -> str:
    """As written or unescaped, whichever has the length that its offsets give."""
    plain = re.sub(r"\\(.)", lambda match: " " if match[1] in "tnrf" else match[1], cell.strip())
    for token in (cell, plain):
        if len(token.encode("utf-16-le")) == 2 * units:
            return token
    raise source.fault(
        line, f"the token {shown(cell)} does not have its offsets' length, {units}. Export again."
    )


def _labels(cell: str, column: tuple[str, str]) -> Iterator[tuple[str, str | None]]:
    """Each annotation's type, and the number that ties its tokens together."""
    layer, feature = column
    for item in _STACKED.findall(cell.strip()):
        if item != "_" and (match := _NUMBERED.fullmatch(item)):
            bare = "" if feature else layer.rpartition(".")[2]
            yield bare if match[1] == "*" else re.sub(r"\\(.)", r"\1", match[1]), match[2]


def _type_column(layers: list[tuple[str, str]], source: Source) -> int | None:
    """The named-entity layer's value or a custom layer's. None where there is neither."""
    if source.columns:
        token, tag = source.columns
        if token != 3 or not tag or not 3 < tag <= 3 + len(layers):
            raise source.layout_fault(
                None, "in WebAnno TSV the token is column 3, and span layers follow it."
            )
        return tag - 1
    typed = {layer for layer, feature in layers if feature.lower() in _TYPE_FEATURES}
    found = [
        at
        for at, (layer, feature) in enumerate(layers, 3)
        if (layer.endswith(".NamedEntity") or "dkpro" not in layer)
        and (layer not in typed or feature.lower() in _TYPE_FEATURES)
    ]
    if len(found) > 1:
        named = ", ".join(f"{at + 1} ({'|'.join(layers[at - 3]).rpartition('.')[2]})" for at in found)
        raise source.layout_fault(None, f"columns {named} could each hold the entity types.", 2, found[0])
    return found[0] if found else None
