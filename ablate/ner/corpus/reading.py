"""Reading a file, a folder or a glob, whole or a document at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Unpack

from ablate.ner.corpus import formats
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.sentence import Corpus, Sentence
from ablate.ner.corpus.source import Options, Source
from ablate.ner.corpus.tagged import RECASED, usual_spellings
from ablate.study.errors import InputError


def read(source: Path, *, format: str | None = None, **options: Unpack[Options]) -> Corpus:
    """The labelled sentences of a file, a folder or a glob. `labels` names integer tags.

    Document ids are unique. Among several files, one that marks no documents is a document.
    """
    corpus = Corpus()
    for part in stream(source, format=format, **options):
        corpus.sentences += part.sentences
        corpus.repairs += part.repairs
    if not corpus.sentences:
        raise InputError(f"{source}: found no sentences. Check that it is the right file, and its `format`.")
    corpus.sentences = name_unmarked(corpus.sentences)
    _unify_types(corpus)
    return corpus


def stream(
    source: Path, *, format: str | None = None, labelled: bool = True, **options: Unpack[Options]
) -> Iterator[Corpus]:
    """As `read`, but lazily, in parts. No part holds two documents; a long one may take several parts.

    Where the file has a text, a part's `text` covers its sentences. With `labelled=False`, labels
    are not needed and not looked at: there are no spans, and no token or sentence is mended to fit one.
    A part that only carries `repairs` has no sentences.
    """
    shared = Source(Path(source), labelled=labelled, **options)
    files = formats.choose([replace(shared, path=path) for path in find_files(Path(source))], format)
    for file, name in files:
        doc, empty = None, True
        for part in formats.READERS[name](file):
            if not part.sentences:
                continue
            if len(files) > 1 and part.sentences[0].doc is None:
                doc = doc or file.document(file.plain.stem)
                part.sentences = [replace(sentence, doc=doc) for sentence in part.sentences]
            part.repairs, empty = +shared.repairs, False
            shared.repairs.clear()
            yield part
        if empty and len(files) > 1:
            shared.repairs["files without sentences skipped"] += 1
    if shared.repairs:
        yield Corpus(repairs=shared.repairs)


def name_unmarked(sentences: list[Sentence]) -> list[Sentence]:
    """Where a file marks documents, the sentences before its first marker are one too."""
    docs = Counter(sentence.doc for sentence in sentences)
    if None not in docs or len(docs) == 1:
        return sentences
    names = Source(Path(), ids=Counter(doc for doc in docs if doc))
    named: list[Sentence] = []
    for doc, group in groupby(sentences, lambda sentence: sentence.doc):
        name = doc or names.document("unmarked")
        named += [sentence if doc else replace(sentence, doc=name) for sentence in group]
    return named


def _unify_types(corpus: Corpus) -> None:
    usual = usual_spellings(Counter(span.type for sentence in corpus.sentences for span in sentence.spans))
    for at, sentence in enumerate(corpus.sentences):
        if changed := sum(usual[span.type] != span.type for span in sentence.spans):
            corpus.repairs[RECASED] += changed
            spans = tuple(span._replace(type=usual[span.type]) for span in sentence.spans)
            corpus.sentences[at] = replace(sentence, spans=spans)
