"""The formats, and which one a file has."""

from collections.abc import Iterator

from ablate.ner.corpus import columns, spreadsheet, tagged
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source

FORMATS = ("columns", "csv", "conllu", "pubtator", "bioc", "brat", "jsonl", "docbin", "text")


def choose(files: list[Source], format: str | None) -> list[tuple[Source, str]]:
    return [(file, format or ("csv" if file.plain.suffix == ".csv" else "columns")) for file in files]


def read_parts(source: Source, format: str) -> Iterator[Corpus]:
    return tagged.parts((spreadsheet if format == "csv" else columns).blocks(source), source)
