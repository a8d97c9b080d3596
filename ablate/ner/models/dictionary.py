"""The floor: the longest match of the training mentions, in their own case, each with its commonest type."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ablate.ner.corpus.sentence import Sentence, Span
from ablate.ner.data.splits import read_split
from ablate.ner.models.stored import DICTIONARY, check_model
from ablate.ner.parses.parses import Parse
from ablate.store.files import read_json, write_json
from ablate.store.results import Job, Training
from ablate.store.store import Store
from ablate.study.task import Loop


def train(job: Job, store: Store, loop: Loop) -> Training:
    types: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for sentence in read_split(store, job.inputs["train"]):
        for start, end, kind in sentence.spans:
            types[sentence.tokens[start:end]][kind] += 1
    entries = [[tokens, counts.most_common(1)[0][0]] for tokens, counts in types.items()]
    write_json(store.run(job.id).path / DICTIONARY, {"entries": entries})
    return Training(dev=None, parameters=0)


class Dictionary:
    def __init__(self, entries: list[tuple[list[str], str]]) -> None:
        self.root: dict[str | None, Any] = {}
        """A tree of tokens. Where a mention ends, the key None holds its type."""
        for tokens, kind in entries:
            node = self.root
            for token in tokens:
                node = node.setdefault(token, {})
            node[None] = kind

    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        return [replace(sentence, spans=self._match(sentence.tokens), loose=()) for sentence in sentences]

    def _match(self, tokens: Sequence[str]) -> tuple[Span, ...]:
        spans, start = [], 0
        while start < len(tokens):
            node, end, longest = self.root, start, None
            while end < len(tokens) and tokens[end] in node:
                node, end = node[tokens[end]], end + 1
                if None in node:
                    longest = Span(start, end, node[None])
            if longest:
                spans.append(longest)
            start = longest.end if longest else start + 1
        return tuple(spans)


def load(job: Job, store: Store, device: str) -> Dictionary:
    check_model(store, job.id, job.family)
    return Dictionary(read_json(store.run(job.id).path / DICTIONARY)["entries"])
