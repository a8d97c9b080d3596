"""spaCy's DocBin. Its tokens are kept, and so are its sentences and parse where it has them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from ablate.ner.corpus.offsets import Mention, place
from ablate.ner.corpus.offsets.checking import sound
from ablate.ner.corpus.sentence import Corpus, Sentence
from ablate.ner.corpus.source import Source
from ablate.ner.corpus.text import Offsets, sentence_offsets

if TYPE_CHECKING:
    from spacy.tokens import Doc


def parts(source: Source) -> Iterator[Corpus]:
    labelled = False
    for doc in _docs(source):
        if not (text := doc.text).strip():
            source.repairs["documents without text skipped"] += 1
            continue
        mentions = []
        if source.labelled:
            groups = ["sc"] if "sc" in doc.spans else list(doc.spans)
            spans = doc.ents or [span for group in groups for span in doc.spans[group]]
            mentions = [Mention([(span.start_char, span.end_char)], span.label_, None) for span in spans]
            labelled = labelled or bool(groups) or doc.has_annotation("ENT_IOB")
            if not groups:
                source.repairs["tokens with an unknown label taken as O"] += sum(
                    not token.ent_iob for token in doc
                )
        mentions = sound(replace(source, offsets="characters"), text, mentions, (0, len(text)))
        sentences = list(place(source, source.document(), text, _sentences(doc, text), mentions))
        if doc.has_annotation("DEP"):
            index = {token.idx: token.i for token in doc}
            sentences = [_parsed(sentence, doc, index) for sentence in sentences]
        yield Corpus(sentences, text=text)
    if source.labelled and not labelled:
        raise source.fault(None, "no document has entities. Set `doc.ents` before adding it to the DocBin.")


def _docs(source: Source) -> Iterator["Doc"]:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    with source.binary() as stream:
        content = stream.read()
    try:
        yield from DocBin().from_bytes(content).get_docs(Vocab())
    except (ValueError, KeyError, TypeError, IndexError):
        raise source.fault(
            None, "this DocBin is truncated or invalid. Save it again with `DocBin.to_disk`."
        ) from None


def _sentences(doc: "Doc", text: str) -> Iterator[Offsets]:
    tokens = [(token.idx, token.idx + len(token)) for token in doc]
    if any(token.is_sent_start is not None for token in doc[1:]):
        starts = [token.i for token in doc if token.is_sent_start]
    else:
        found = {sentence[0][0] for sentence in list(sentence_offsets(text, 0, len(text)))[1:]}
        starts = [at for at, (start, _) in enumerate(tokens) if start in found]
    for start, end in pairwise(sorted({0, *starts, len(tokens)})):
        yield tokens[start:end]


def _parsed(sentence: Sentence, doc: "Doc", index: dict[int, int]) -> Sentence:
    first = index[(sentence.offsets or ())[0][0]]
    tokens = doc[first : first + len(sentence.tokens)]
    heads = tuple(token.head.i - first for token in tokens)
    if len(heads) != len(sentence.tokens) or not all(0 <= head < len(heads) for head in heads):
        return sentence
    return replace(sentence, heads=heads, relations=tuple(token.dep_ for token in tokens))
