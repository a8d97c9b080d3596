"""The formats, and which one a file has."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from ablate.errors import InputError, suggest
from ablate.ner.corpus import tagged
from ablate.ner.corpus.formats import bioc, brat, conllu, docbin, objects, plain, pubtator, webanno
from ablate.ner.corpus.formats.objects import arrow, dygie, jsonl, label_studio, pubannotation
from ablate.ner.corpus.formats.tables import columns, spreadsheet
from ablate.ner.corpus.formats.tables.layout import MARKER, usual_width
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source

TABLES = {"columns": columns.blocks, "csv": spreadsheet.blocks}
READERS: dict[str, Callable[[Source], Iterator[Corpus]]] = {
    "columns": lambda source: tagged.parts(columns.blocks(source), source),
    "csv": lambda source: tagged.parts(spreadsheet.blocks(source), source),
    "conllu": lambda source: tagged.parts(conllu.blocks(source), source),
    "pubtator": pubtator.parts,
    "bioc": bioc.parts,
    "brat": brat.parts,
    "webanno": webanno.parts,
    "jsonl": lambda source: objects.parts(jsonl.records(source), source),
    "label-studio": lambda source: label_studio.parts(jsonl.records(source), source),
    "pubannotation": lambda source: pubannotation.parts(jsonl.records(source), source),
    "dygie": lambda source: dygie.parts(jsonl.records(source), source),
    "arrow": lambda source: objects.parts(arrow.records(source), source),
    "docbin": docbin.parts,
    "text": plain.parts,
}
FORMATS = tuple(READERS)

_BY_SUFFIX = {
    **dict.fromkeys((".ann", ".a1", ".a2"), "brat"),
    **dict.fromkeys(arrow.SUFFIXES, "arrow"),
    ".spacy": "docbin",
    ".conllu": "conllu",
    ".pubtator": "pubtator",
    ".xml": "bioc",
}
_JSON = (".json", ".jsonl", ".ndjson")
_COLUMNS = (".tsv", ".tab", ".conll", ".iob", ".iob1", ".iob2", ".iobes", ".bio", ".bioes", ".bilou", ".bmes")
_UNREAD = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "Save the sheet as CSV UTF-8."),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".zst"), "Unpack it first."),
    **dict.fromkeys((".pdf", ".doc", ".docx", ".rtf"), "Save it as plain text."),
}
_TAG = re.compile(r"O|[BIESLU](-\w.*)?")


def choose(files: list[Source], format: str | None) -> list[tuple[Source, str]]:
    """The files to read, each with its format. The files of a brat document count once."""
    if format is not None and (format := format.strip().lower()) not in READERS:
        raise InputError(f"'{format}' is not a corpus format. {suggest(format, FORMATS)}")
    chosen = {}
    for file in files:
        name = format or detect(file)
        check_options(file, name)
        key = brat.partner(file, ".txt") if name == "brat" else None
        chosen[key or file.path] = (file, name)
    return list(chosen.values())


def check_options(source: Source, name: str) -> None:
    if source.columns and name not in (*TABLES, "webanno"):
        raise source.fault(
            None,
            f"`columns` ({source.columns_flag}) is for a table with a token in each row, and this is {name}. "
            "Remove it, or set `format: columns`.",
        )


def detect(source: Source) -> str:
    """By the file's suffix where that settles it, and else by its first lines."""
    suffix = source.plain.suffix.lower()
    if suffix in _UNREAD:
        raise source.fault(None, f"a {suffix} file is not read. {_UNREAD[suffix]}")
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix == ".txt" and brat.mention_file(source):
        return "brat"
    head = [line[:10_000].strip() for _, line in islice(source.lines(), 200) if line.strip()]
    opening = "\n".join(head[:40])
    if any(map(webanno.OPENING.match, head[:10])):
        return "webanno"
    if suffix in _JSON or re.match(r'(\[\s*)?\{\s*"[^"\n]*"\s*:', opening):
        return "bioc" if re.search(r'"(documents|passages)"\s*:\s*\[', opening) else "jsonl"
    if re.match(r"<\?xml|<!DOCTYPE collection|<collection\b", opening):
        return "bioc"
    if suffix == ".csv":
        return "csv"
    body = [line for line in head if line[0] != "#" and not MARKER.match(line)]
    if any(pubtator.PASSAGE.match(line) for line in body[:5]):
        return "pubtator"
    if source.columns:
        tabbed, parted = (sum(bool(re.search(marks, line)) for line in body) for marks in ("\t", "[,;|]"))
        return "csv" if 2 * parted > len(body) > 2 * tabbed and spreadsheet.is_regular(body) else "columns"
    if body and all(map(_is_conllu, body[:5])):
        return "conllu"
    return _table_or_text(source, body, suffix in _COLUMNS or any(map(MARKER.match, head)))


def _is_conllu(line: str) -> bool:
    cells = line.split("\t")
    return len(cells) == 10 and bool(conllu.ID.fullmatch(cells[0]) and re.fullmatch(r"\d+|_", cells[6]))


def _table_or_text(source: Source, body: list[str], columns_by_name: bool) -> str:
    def tagged_lines(separators: str) -> int:
        rows = [re.split(separators, line) for line in body]
        return sum(len(cells) > 1 and bool(_TAG.fullmatch(cells[-1].strip('" '))) for cells in rows)

    spaced, tabbed = tagged_lines(r"\s"), sum("\t" in line for line in body)
    if 2 * tagged_lines("[,;|]") > max(len(body), 2 * spaced, 2 * tabbed) and (
        source.labelled or len(body) > 1
    ):
        return "csv"
    if columns_by_name or (source.labelled and not body):
        return "columns"
    if source.labelled:
        numbered = all(tagged.INTEGER.fullmatch(line.split()[-1]) for line in body)
        inner = sum(any(map(_TAG.fullmatch, line.split()[:8])) for line in body)
        return "columns" if spaced or tabbed or numbered or inner > 0.9 * len(body) else "text"
    # Prose taken for columns would lose all but the first word of each line, so this asks for more.
    rows = [line.split("\t") if "\t" in line else line.split() for line in body]
    width = usual_width(rows)
    regular = [cells for cells in rows if len(cells) == width and " " not in "".join(cells[1:])]
    if len(body) < 2 or len(regular) < 0.8 * len(rows):
        return "text"
    if width == 1:
        sentences = sum(len(line) > 100 or re.search(r"\w[.?!。]$", line) is not None for line in body)
        return "columns" if 2 * sentences < len(body) and len(regular) == len(rows) else "text"
    # `Vitamin B` and `Vitamin E` end in tags, but a tagged file has `O` too, or types.
    spaced *= any(re.fullmatch(r"O|[BIESLU]-\w.*", cells[-1]) for cells in rows)
    return "columns" if 2 * max(spaced, tabbed) > len(body) else "text"
