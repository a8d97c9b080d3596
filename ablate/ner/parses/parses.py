"""One dependency tree per sentence, over the corpus's own tokens, parsed once for all runs and studies."""

import json
import logging
import sqlite3
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from ablate.errors import InputError
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.data.splits import read_split, tokens_digest
from ablate.ner.parses.pipelines import find_pipeline
from ablate.store.cache import recall, remember
from ablate.store.files import FORMAT, check_format, digest, write_bytes
from ablate.store.integrity import discard, lost
from ablate.store.store import Store

log = logging.getLogger(__name__)

GOLD = "gold"
# Raised by hand when a change here alters the trees.
VERSION = 1
BATCH = 128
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
    identity = digest([VERSION, find_pipeline(parser, folder).identity(store)])
    key = digest([identity, tokens_digest(store, split)])
    if dry or (_body(store, key) and parsing_speed(store, key)):
        return key
    parse = _TimedParser(parser, folder)
    pool = store.cache / "parses" / f"{identity}.{FORMAT}.sqlite"
    pool.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(pool.with_suffix(".lock")):
        texts = [sentence.tokens for sentence in read_split(store, split)]
        if not _body(store, key):
            try:
                trees = _pooled(pool, texts, parse)
            except _DamagedPool:
                log.warning("%s was damaged, and is made again.", pool)
                pool.unlink()
                trees = _pooled(pool, texts, parse)
            _write(store, key, trees)
        if not (speed := recall(store, "parsing", identity)):
            if not parse.tokens:
                list(parse(texts[:TIMED]))
            remember(store, "parsing", identity, speed := parse.tokens / max(parse.seconds, 1e-6))
        remember(store, "parsing", key, speed)
    return key


def parsing_speed(store: Store, key: str) -> float | None:
    """Tokens a CPU second of the parser that made these parses. None for a corpus's own trees."""
    return recall(store, "parsing", key)


@dataclass
class _TimedParser:
    """Loads the parser when it is first called, and counts the CPU time of parsing alone."""

    parser: str
    folder: Path
    tokens: int = 0
    seconds: float = 0.0

    def __call__(self, sentences: Iterable[Sequence[str]]) -> Iterator[Parse]:
        trees = load_parser(self.parser, self.folder)(sentences)
        started = time.process_time()
        for tree in trees:
            self.tokens += len(tree.heads)
            self.seconds += time.process_time() - started
            yield tree
            started = time.process_time()


def read_parses(store: Store, key: str) -> list[Parse]:
    """One for each sentence of the split, in order."""
    if (body := _body(store, key)) is None:
        raise lost(store.input("parses", key))
    return [Parse(*map(tuple, row)) for row in json.loads(body)]


def load_parser(parser: str, folder: Path) -> Parser:
    """A function from sentences, each a sequence of tokens, to their trees. It streams."""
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
        _report_joined(joined)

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
        log.warning("Sentences with several roots, which now hang from the first: %s.", f"{count:,}")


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


class _DamagedPool(Exception):
    pass


def _pooled(pool: Path, texts: list[tuple[str, ...]], parse: _TimedParser) -> list[Parse]:
    """Parse the sentences that the pool lacks. Folds, fractions and slices share theirs through it."""
    keys = [digest(text) for text in texts]
    trees: dict[str, Any] = {}
    try:
        with closing(sqlite3.connect(pool)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS trees (key TEXT PRIMARY KEY, tree BLOB, digest TEXT)"
            )
            for key in keys:
                if row := database.execute("SELECT tree, digest FROM trees WHERE key = ?", [key]).fetchone():
                    if digest(row[0]) != row[1]:
                        raise _DamagedPool
                    trees[key] = Parse(*json.loads(row[0]))
            if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in trees}:
                log.info(
                    "Parsing %s sentences with %s.", f"{len(new):,}", check_parser(parse.parser, parse.folder)
                )
                parsed = zip(new, parse(new.values()), strict=True)
                for count, (key, tree) in enumerate(parsed, 1):
                    trees[key], body = tree, json.dumps(tree).encode()
                    database.execute("INSERT INTO trees VALUES (?, ?, ?)", [key, body, digest(body)])
                    if count % 2000 == 0:  # An interrupted parse goes on from here.
                        database.commit()
                database.commit()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise _DamagedPool from error
        raise OSError(f"{pool}: {error}") from error
    return [trees[key] for key in keys]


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
