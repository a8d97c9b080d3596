"""One dependency tree per sentence, over the corpus's own tokens, parsed once for all runs and studies."""

import json
import logging
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from ablate.errors import InputError
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.data.splits import read_split, tokens_digest
from ablate.ner.parses.pipelines import find_pipeline
from ablate.ner.parses.pool import DamagedPool, pooled
from ablate.ner.parses.team import BATCH, Parsed, Team, Texts
from ablate.store.cache import recall, remember
from ablate.store.files import FORMAT, check_format, digest, write_bytes
from ablate.store.integrity import discard, lost
from ablate.store.store import Store

log = logging.getLogger(__name__)

GOLD = "gold"
# Raised by hand when a change here alters the trees.
VERSION = 1
LOCK_SECONDS = 0.2
TIMED = 256
"""The sentences on which a parser's speed is measured, where there are none to parse anyway."""
_UNUSED = [
    "ner",
    "lemmatizer",
    "senter",
    "sentencizer",
    "entity_ruler",
    "merge_entities",
    "merge_noun_chunks",
]


class Parse(NamedTuple):
    heads: tuple[int, ...]
    """Each token's 0-based head. There is exactly one root, and it points at itself."""
    relations: tuple[str, ...]
    pos: tuple[str, ...]
    """Universal part-of-speech tags; empty strings for a corpus's own trees, or with no tagger."""


Parser = Callable[[Iterable[Sequence[str]]], Iterator[Parse]]


def check_parser(parser: str, folder: Path) -> str:
    """The parser in words, such as `en_core_web_sm 3.8.0`. Imports no spaCy."""
    return "the corpus's own trees" if parser.lower() == GOLD else find_pipeline(parser, folder).title


def prepare_parses(store: Store, split: str, parser: str, folder: Path, *, dry: bool = False) -> str:
    """Parse a stored split unless that was done, and give the key for `read_parses`. `dry` parses nothing."""
    if parser.lower() == GOLD:
        trees = gold_trees(read_split(store, split))
        key = digest([VERSION, GOLD, tokens_digest(store, split), trees])
        if not dry and not _body(store, key):
            _write(store, key, trees)
        return key
    parsing = Parsing(store, parser, folder)
    key = parsing.key(split)
    if not (dry or parsing.done(key)):
        list(parsing.steps(split))
    return key


def parsing_speed(store: Store, key: str) -> float | None:
    """Tokens a CPU second of the parser that made these parses. None for a corpus's own trees."""
    return recall(store, "parsing", key)


class Parsing:
    """One spaCy pipeline at work on a store's splits. It is loaded when it is first needed."""

    def __init__(self, store: Store, parser: str, folder: Path) -> None:
        self.store, self.parser, self.folder = store, parser, folder
        self.title, self.identity = check_parser(parser, folder), self._identity()
        self.team = Team(partial(batch_parser, parser, folder), [parser, str(folder.absolute())])

    def key(self, split: str) -> str:
        return digest([self.identity, tokens_digest(self.store, split)])

    def done(self, key: str) -> bool:
        return bool(_body(self.store, key) and parsing_speed(self.store, key))

    def check(self) -> None:
        """Raise InputError if it cannot be loaded. One that has parsed for this store is not tried again."""
        if not parsing_speed(self.store, self.identity):
            self.team.own([])

    def steps(self, split: str) -> Generator[None, None, None]:
        """Store a split's parses. Yields after each batch, and while another command uses this parser."""
        store, key = self.store, self.key(split)
        pool = store.cache / "parses" / f"{self.identity}.{FORMAT}.sqlite"
        pool.parent.mkdir(parents=True, exist_ok=True)
        lock, held = FileLock(pool.with_suffix(".lock")), None
        while not held:
            yield
            with suppress(Timeout):
                held = lock.acquire(LOCK_SECONDS)
        with held:
            texts = [sentence.tokens for sentence in read_split(store, split)]
            if not _body(store, key):
                try:
                    trees = yield from pooled(pool, texts, self._trees)
                except DamagedPool:
                    log.warning("%s was damaged, and is rebuilt.", pool)
                    pool.unlink()
                    trees = yield from pooled(pool, texts, self._trees)
                _write(store, key, trees)
            if not parsing_speed(store, self.identity):
                self._note_speed(texts[:TIMED], self.team.own(texts[:TIMED]).seconds)
            remember(store, "parsing", key, parsing_speed(store, self.identity))

    def _trees(self, texts: Texts) -> Iterator[Any]:
        log.info("Parsing %s sentences with %s.", f"{len(texts):,}", self.title)
        joined, seconds = 0, 0.0
        for parsed in self.team.parse(texts):
            if parsed:
                joined, seconds = joined + parsed.joined, seconds + parsed.seconds
            elif (
                self._identity() != self.identity
            ):  # A process that started late may have loaded the new one.
                raise InputError(f"The parser {self.parser} changed while in use. Run the command again.")
            yield from parsed.trees if parsed else [None]
        _report_joined(joined)
        if not parsing_speed(self.store, self.identity):
            self._note_speed(texts, seconds)

    def _identity(self) -> str:
        return digest([VERSION, find_pipeline(self.parser, self.folder).identity(self.store)])

    def _note_speed(self, texts: Texts, seconds: float) -> None:
        remember(self.store, "parsing", self.identity, sum(map(len, texts)) / max(seconds, 1e-6))


def batch_parser(parser: str, folder: Path) -> Callable[[Texts], Parsed]:
    """Counts the CPU time of parsing alone."""
    joined: list[int] = []
    parse = load_parser(parser, folder, joined.append)

    def timed(texts: Texts) -> Parsed:
        joined.clear()
        started = time.process_time()
        trees = list(parse(texts))
        return Parsed(trees, sum(joined), time.process_time() - started)

    return timed


def read_parses(store: Store, key: str) -> list[Parse]:
    """One for each sentence of the split, in order."""
    if (body := _body(store, key)) is None:
        raise lost(store.input("parses", key))
    return [Parse(*map(tuple, row)) for row in json.loads(body)]


def load_parser(parser: str, folder: Path, on_joined: Callable[[int], None] | None = None) -> Parser:
    """A function from sentences, each a sequence of tokens, to their trees. It streams.

    `on_joined` is told, in place of a warning, how many sentences of a call had several roots.
    """
    if parser.lower() == GOLD:
        raise InputError(
            "the parser 'gold' cannot parse new text. Give a CoNLL-U file that has its own trees."
        )
    pipeline = find_pipeline(parser, folder)
    with warnings.catch_warnings(action="ignore"):
        import spacy
        from spacy.tokens import Doc

    try:
        if pipeline.package:
            nlp = spacy.util.load_model_from_package(pipeline.package, exclude=_UNUSED)
        else:
            nlp = spacy.load(pipeline.path, exclude=_UNUSED)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"spaCy cannot load {parser}. Install or save it again. spaCy says: {error}"
        ) from None
    if not any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
        raise InputError(f"the spaCy pipeline {parser} has no parser. Choose one such as en_core_web_sm.")

    def document(tokens: Sequence[str]) -> Doc:
        # spaCy refuses an empty token, and its parser sets blank ones aside.
        words = [token if token.strip() else "_" for token in tokens]
        return Doc(nlp.vocab, words=words, sent_starts=[index == 0 for index in range(len(words))])

    def parse(sentences: Iterable[Sequence[str]]) -> Iterator[Parse]:
        joined = 0
        for doc in nlp.pipe(map(document, sentences), batch_size=BATCH):
            tree, changed = _rooted([t.head.i for t in doc], [t.dep_ for t in doc], [t.pos_ for t in doc])
            joined += changed
            yield tree
        (on_joined or _report_joined)(joined)

    return parse


def _rooted(heads: Sequence[int], relations: Sequence[str], pos: Sequence[str]) -> tuple[Parse, bool]:
    """The tree with any further roots hung from the first, and whether there were some."""
    heads, relations = list(heads), list(relations)
    roots = [index for index, head in enumerate(heads) if head == index]
    for index in roots[1:]:
        heads[index], relations[index] = roots[0], "dep"
    return Parse(tuple(heads), tuple(relations), tuple(pos)), len(roots) > 1


def _report_joined(count: int) -> None:
    if count:
        log.warning("Sentences with several roots, now attached to the first root: %s.", f"{count:,}")


def gold_trees(sentences: Sequence[Sentence]) -> list[Parse]:
    rooted = [
        _rooted(s.heads, s.relations or ["dep"] * len(s.heads), [""] * len(s.heads))
        for s in sentences
        if s.heads is not None and any(head == index for index, head in enumerate(s.heads))
    ]
    if len(rooted) < len(sentences):
        raise InputError(
            f"the parser 'gold' takes the corpus's own trees, but {len(sentences) - len(rooted):,} of "
            f"{len(sentences):,} sentences have none. Give CoNLL-U files with heads and a root "
            "for every sentence, or a treebank as `trees`, or choose a spaCy pipeline such as en_core_web_sm."
        )
    _report_joined(sum(changed for _, changed in rooted))
    return [tree for tree, _ in rooted]


def _write(store: Store, key: str, trees: list[Parse]) -> None:
    """The key is not the content's digest, so a first line holds that."""
    discard(path := store.input("parses", key))
    body = json.dumps(trees, separators=(",", ":")).encode()
    write_bytes(path, json.dumps({"format": FORMAT, "digest": digest(body)}).encode() + b"\n" + body)


def _body(store: Store, key: str) -> bytes | None:
    path = store.input("parses", key)
    try:
        line, _, body = path.read_bytes().partition(b"\n")
        head = json.loads(line)
        check_format(head["format"], path)
        return body if digest(body) == head["digest"] else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
