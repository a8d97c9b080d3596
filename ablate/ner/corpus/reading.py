"""Reading a file, a folder or a glob, whole or a document at a time."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Unpack

from ablate.errors import InputError
from ablate.ner.corpus import formats
from ablate.ner.corpus.offsets.checking import conclude
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.sentence import Corpus, Pool, Sentence
from ablate.ner.corpus.source import Options, Source
from ablate.ner.corpus.tagged import RECASED, usual_spellings

log = logging.getLogger(__name__)


def read(
    source: Path, *, format: str | None = None, positions: bool = True, **options: Unpack[Options]
) -> Corpus:
    """The labelled sentences of a file, a folder or a glob. `labels` names integer tags.

    Among several files, one that marks no documents is a document. Without `positions`, sentences have
    no `offsets` and no `given`, which take several times the memory of all the rest.
    """
    return whole(Source(Path(source), **options), format, positions=positions)


def whole(
    shared: Source, format: str | None = None, texts: dict[str, str] | None = None, positions: bool = True
) -> Corpus:
    """All that `shared.path` stands for. `texts` gets the text of each document that has one."""
    corpus = Corpus()
    for part in _parts(shared, format):
        corpus.sentences += [_kept(sentence, shared.pool, positions) for sentence in part.sentences]
        corpus.repairs += part.repairs
        if texts is not None and part.text is not None:
            texts.setdefault(str(part.sentences[0].doc), part.text)
    if not corpus.sentences:
        skipped = "".join(f" {what.capitalize()}: {count:,}." for what, count in corpus.repairs.items())
        raise InputError(
            f"{shared.path}: found no sentences.{skipped} Check that it is the right file, and its `format`."
        )
    if shared.offsets == "bytes" and not shared.misses.checked and not shared.predicted:
        log.warning("%s has no mentions given by offsets, so `offsets: bytes` changes nothing.", shared.path)
    corpus.sentences = name_unmarked(corpus.sentences)
    _unify_types(corpus)
    return corpus


def _kept(sentence: Sentence, pool: Pool, positions: bool) -> Sentence:
    """Readers of texts leave sharing to this, so that a stream of them holds no vocabulary."""
    if sentence.offsets is None and sentence.given is None:
        return sentence
    offsets, given = (sentence.offsets, sentence.given) if positions else (None, None)
    tokens, spans = pool.shared(sentence.tokens), pool.shared(sentence.spans)
    return replace(sentence, tokens=tokens, spans=spans, offsets=offsets, given=given)


def stream(
    source: Path, *, format: str | None = None, labelled: bool = True, **options: Unpack[Options]
) -> Iterator[Corpus]:
    """As `read`, but lazily, in parts. No part holds two documents; a long one may take several parts.

    Where the file has a text, a part's `text` covers its sentences. With `labelled=False`, labels
    are not needed and not looked at: there are no spans, and no token or sentence is mended to fit one.
    A part that only carries `repairs` has no sentences.
    """
    return _parts(Source(Path(source), labelled=labelled, **options), format)


def _parts(shared: Source, format: str | None) -> Iterator[Corpus]:
    files = formats.choose([replace(shared, path=path) for path in find_files(shared.path)], format)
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
    conclude(shared)
    if repairs := +shared.repairs:
        yield Corpus(repairs=repairs)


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
