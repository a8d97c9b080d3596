"""Tag a stream of sentences with a trained model, and place its spans in the original text."""

import logging
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ablate.errors import InputError
from ablate.ner import presets
from ablate.ner.corpus.sentence import Corpus, Sentence
from ablate.ner.data import audit
from ablate.ner.parses.parses import GOLD, Parse, gold_trees, load_parser
from ablate.store.results import Job
from ablate.store.store import Store

log = logging.getLogger(__name__)


class Entity(NamedTuple):
    """A mention. `start` and `end` count characters of its document; None where only tokens were given."""

    start: int | None
    end: int | None
    label: str
    text: str


@dataclass(frozen=True)
class Passage:
    """A sentence with the text that it covers."""

    sentence: Sentence
    original: str | None
    """From its first token's start to its last one's end. None where only tokens were given."""
    before: str | None = None
    """The text since the sentence before, or since the document's start."""
    opens: bool = False
    """Whether a passage of the input, such as an abstract after its title, starts with it."""

    @property
    def text(self) -> str:
        return " ".join(self.sentence.tokens) if self.original is None else self.original

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """Each span's characters in `text`."""
        sentence = self.sentence
        if self.original is None or not sentence.offsets:
            ends = [
                (len(" ".join(sentence.tokens[:end])), len(" ".join(sentence.tokens[start:end])))
                for start, end, _ in sentence.spans
            ]
            return [(end - length, end) for end, length in ends]
        offsets, first = sentence.offsets, sentence.offsets[0][0]
        return [(offsets[start][0] - first, offsets[end - 1][1] - first) for start, end, _ in sentence.spans]

    @property
    def entities(self) -> list[Entity]:
        offsets, text = self.sentence.offsets, self.text
        return [
            Entity(
                offsets[start][0] if offsets else None,
                offsets[end - 1][1] if offsets else None,
                kind,
                text[a:b],
            )
            for (start, end, kind), (a, b) in zip(self.sentence.spans, self.bounds, strict=True)
        ]


def passages(parts: Iterable[Corpus]) -> Iterator[Passage]:
    """The sentences of a reader's parts. What it had to mend is said at the end."""
    repairs: Counter[str] = Counter()
    doc, end = None, 0
    for part in parts:
        repairs += part.repairs
        for sentence in part.sentences:
            if part.text is None or not (offsets := sentence.offsets):
                yield Passage(replace(sentence, offsets=None), None)
            else:
                start = offsets[0][0]
                end = end if sentence.doc == doc and end <= start else 0
                before = part.text[max(end - part.start, 0) : start - part.start].rjust(start - end)
                opens = bisect_left(part.breaks, end) < bisect_right(part.breaks, start)
                doc, end = sentence.doc, offsets[-1][1]
                yield Passage(sentence, part.text[start - part.start : end - part.start], before, opens)
    if repairs:
        log.warning("Repairs in reading: %s.", audit.tally(repairs))


class Predictor:
    def __init__(self, job: Job, store: Store, parser: str | None, device: str) -> None:
        """`parser` is `gold`, a package or a path; None for a model that uses no parse."""
        self.job, self.parser = job, parser
        self.parse = load_parser(parser, Path()) if parser and parser.lower() != GOLD else None
        self.model = presets.family(job).load(job, store, device)

    def tag(self, given: Iterable[Passage]) -> Iterator[Passage]:
        """Lazily, and with the batches and threads of the run's own scoring, since both change rounding."""
        import torch

        from ablate.ner.models.neural import CHUNK

        waiting = iter(given)
        while chunk := list(islice(waiting, CHUNK)):
            sentences = [passage.sentence for passage in chunk]
            parses, threads = self._parses(sentences), torch.get_num_threads()
            torch.set_num_threads(self.job.threads)
            try:
                predicted = self.model.predict(sentences, parses)
            finally:
                torch.set_num_threads(threads)
            for passage, found in zip(chunk, predicted, strict=True):
                yield replace(
                    passage, sentence=replace(passage.sentence, spans=found.spans, loose=found.loose)
                )

    def _parses(self, sentences: list[Sentence]) -> list[Parse] | None:
        if self.parse:
            return list(self.parse(sentence.tokens for sentence in sentences))
        if self.parser and any(sentence.heads is None for sentence in sentences):
            raise InputError(
                "This run was trained on its corpus's own trees, and this input lacks them. "
                "Give CoNLL-U with heads, or name a spaCy pipeline with --parser."
            )
        return gold_trees(sentences) if self.parser else None
