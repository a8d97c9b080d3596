"""Raw text, read a block at a time, so that memory does not grow with the file."""

from collections.abc import Iterator

from ablate.ner.corpus.sentence import Corpus, Sentence
from ablate.ner.corpus.source import BOM, Source
from ablate.ner.corpus.tagged import PART
from ablate.ner.corpus.text import sentence_offsets

BLOCK = 1 << 16
"""Characters read at once."""


def parts(source: Source) -> Iterator[Corpus]:
    """The sentences that `split_text` finds in the whole file, less its byte-order mark."""
    if source.labelled:
        raise source.fault(
            None,
            f"this is plain text, with no labels. For brat, put {source.plain.stem}.ann beside it. "
            "If it is a corpus, name its `format`; if not, move it away.",
        )
    doc = source.document(source.plain.stem)
    start, line = 0, 1
    with source.opened(newline="") as stream:
        text, more = stream.read(1).removeprefix(BOM), True
        while more:
            size = max(BLOCK, len(text))
            block = stream.read(size)
            text, more = text + block, len(block) == size
            source.check(text, line)
            found = list(sentence_offsets(text, 0, len(text)))
            if longest := max(found, key=len, default=None):
                source.check_length(len(longest), line + text.count("\n", 0, longest[0][0]))
            # The block may end inside the word that decides where the last but one sentence ends.
            settled = found[:-2] if more else found
            sentences = [
                Sentence(
                    tuple(text[a:b] for a, b in tokens),
                    doc=doc,
                    offsets=tuple((start + a, start + b) for a, b in tokens),
                )
                for tokens in settled
            ]
            for at in range(0, len(sentences), PART):
                yield Corpus(sentences[at : at + PART], text=text, start=start)
            cut = settled[-1][-1][1] if settled else 0
            text, start, line = text[cut:], start + cut, line + text.count("\n", 0, cut)
