"""brat's standoff: a text in `NAME.txt` and its mentions in `NAME.ann`, or in BioNLP's `NAME.a1`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ablate.ner.corpus.offsets import Mention, document, fitting
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import BOM, Source, shown

_PLACES = r"(\d{1,12} +\d{1,12}(?:; *\d{1,12} +\d{1,12})*)"
# Only tabs show where a type with a space in it ends.
_TABBED = re.compile(rf"T\S*\t([^\t;]+?) {_PLACES}(?:\t(.*))?", re.DOTALL)
_SPACED = re.compile(r"T\S*\s+(\S+)\s+" + _PLACES.replace(" ", r"\s") + r"(?:\s(.*))?", re.DOTALL)
SUFFIXES = (".txt", ".ann", ".a1", ".a2")
"""The files of one document."""
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER = re.compile(r"[REAMN]\w*\d\w*\s|\*\s|#")


def partner(source: Source, suffix: str) -> Path | None:
    """The file of the pair that has this suffix."""
    if source.plain.suffix.lower() == suffix:
        return source.path
    names = [
        source.plain.stem + ending + packed for packed in ("", ".gz") for ending in (suffix, suffix.upper())
    ]
    return next((path for name in names if (path := source.path.with_name(name)).is_file()), None)


def mention_file(source: Source) -> Path | None:
    own = source.plain.suffix.lower() == ".a1"
    return source.path if own else partner(source, ".ann") or partner(source, ".a1")


def parts(source: Source) -> Iterator[Corpus]:
    text_path, mention_path = partner(source, ".txt"), mention_file(source)
    text = replace(source, path=text_path).text() if text_path else source.texts.get(source.plain.stem)
    if text is None or (mention_path is None and source.labelled):
        missing = source.plain.stem + (".txt" if text is None else ".ann")
        raise source.fault(
            None,
            f"brat needs {missing} beside it. Add that (an empty .ann says there is no mention), "
            "or move this away.",
        )
    mentions = []
    if source.labelled and mention_path:
        source = replace(source, path=mention_path)
        mentions = list(_mentions(source))
        if source.plain.suffix.lower() == ".a1" and (events := partner(source, ".a2")):
            lines = replace(source, path=events).lines()
            source.repairs["lines of events and their triggers skipped"] += sum(
                bool(line.strip()) for _, line in lines
            )
    # Saving on another system changes line ends and the byte-order mark, and leaves the offsets behind.
    bare = text.removeprefix(BOM)
    unix = re.sub("\r\n?", "\n", bare)
    texts = [bare, unix, unix.replace("\n", "\r\n"), text]
    best = fitting(source, texts, mentions)
    source.repairs["texts whose offsets count other line ends"] += best in (1, 2)
    return document(source, source.document(source.plain.stem), texts[best], mentions)


def _mentions(source: Source) -> Iterator[Mention]:
    for number, line in source.lines():
        line = line.strip()
        if match := _TABBED.fullmatch(line) or _SPACED.fullmatch(line):
            pairs = [fragment.split() for fragment in match[2].split(";")]
            yield Mention([(int(start), int(end)) for start, end in pairs], match[1], number, match[3])
        elif _OTHER.match(line):
            source.repairs["lines of relations, events, attributes and notes skipped"] += 1
        elif line:
            raise source.fault(
                number, f"found {shown(line)}, but a mention is written as in 'T1<tab>Disease 0 4<tab>Gout'."
            )
