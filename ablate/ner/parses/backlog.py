"""The splits that are yet to be parsed. Their keys, and so all run ids, need no parsing."""

from collections.abc import Generator
from pathlib import Path

from ablate.ner.parses.parses import GOLD, Parsing, prepare_parses
from ablate.store.store import Store
from ablate.study.task import Backlog


class Unparsed(Backlog):
    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        self.parsers: dict[str, Parsing] = {}
        self.pending: dict[str, tuple[Parsing, Generator[None, None, None]]] = {}

    def add(self, split: str, parser: str) -> str:
        """As `prepare_parses`, with the parsing left to `advance`. Refuses now what it can."""
        if parser.lower() == GOLD:
            return prepare_parses(self.store, split, parser, self.folder)
        if parser not in self.parsers:
            self.parsers[parser] = Parsing(self.store, parser, self.folder)
        parsing = self.parsers[parser]
        if (key := parsing.key(split)) not in self.pending and not parsing.done(key):
            parsing.check()
            self.pending[key] = parsing, parsing.steps(split)
        return key

    def advance(self, cores: int) -> None:
        key, (current, steps) = next(iter(self.pending.items()))
        for parsing in self.parsers.values():
            parsing.team.limit(cores if parsing is current else 1)
        try:
            next(steps)
        except StopIteration:
            del self.pending[key]
        if not self.pending:
            self.close()

    def close(self) -> None:
        while self.parsers:
            self.parsers.popitem()[1].team.limit(1)
        for _, steps in self.pending.values():
            steps.close()
