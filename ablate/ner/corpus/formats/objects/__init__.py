"""Formats made of objects, in JSON or in Arrow. The objects' keys show which tool wrote them."""

from collections.abc import Iterator
from itertools import chain, islice

from ablate.ner.corpus.formats.objects import dygie, jsonl, label_studio, pubannotation
from ablate.ner.corpus.formats.objects.records import Record
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source

HEAD = 100
"""The objects by which a file is judged."""


def parts(records: Iterator[Record], source: Source) -> Iterator[Corpus]:
    head = list(islice(records, HEAD))
    reader = next(
        (kind for kind in (dygie, pubannotation, label_studio) if any(map(kind.wrote, head))), jsonl
    )
    return reader.parts(chain(head, records), source)
