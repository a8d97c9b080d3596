"""A vector source as the store keeps it: an SQLite table from word to vector, and a record of what it is."""

import hashlib
import logging
import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from ablate.store.cache import content_digest
from ablate.store.files import DIGEST_LENGTH, draft_of, file_digest, write_json
from ablate.store.integrity import discard, intact_record, lost
from ablate.store.store import Store

log = logging.getLogger(__name__)

Row = tuple[str, np.ndarray]
TABLE = "vectors.sqlite"
RECORD = "source.json"


class VectorSource:
    """Opens a folder that `write_index` made. Holds nothing of it in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (record := intact_record(path / RECORD, lambda record: {TABLE: record["bytes"]})):
            raise lost(path)
        self.width: int = record["width"]
        self.words: int = record["words"]

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Which words were found (bool [n]), and their vectors (float32 [n, width], zeros where missing).

        A word is looked up as it is, and else in lower case.
        """
        found = np.zeros(len(words), dtype=bool)
        vectors = np.zeros((len(words), self.width), dtype=np.float32)
        # Immutable: no locks are taken, so this works on a network disk and in a read-only folder.
        address = f"{(self.path / TABLE).absolute().as_uri()}?mode=ro&immutable=1"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                for index, word in enumerate(words):
                    for form in dict.fromkeys([word, word.lower()]):
                        query = database.execute("SELECT vector FROM vectors WHERE word = ?", [_bytes(form)])
                        if row := query.fetchone():
                            found[index], vectors[index] = True, np.frombuffer(row[0], "<f4")
                            break
        except sqlite3.DatabaseError:
            raise lost(self.path) from None
        return found, vectors


def is_indexed(store: Store, key: str) -> bool:
    path, hasher = store.input("vectors", key), partial(content_digest, store, ours=True)
    return bool(intact_record(path / RECORD, lambda record: {TABLE: record["digest"]}, hasher))


def write_index(store: Store, rows: Iterable[Row], key: str | None = None) -> str:
    """Stream rows into the store, under `key` or else the digest of their words and values.

    The caller holds the lock on vector sources. Of a word's several rows, the first is kept.
    """
    folder = store.inputs / "vectors"
    for stale in folder.glob(".*.draft"):  # A killed command leaves its draft, which can be gigabytes.
        shutil.rmtree(stale)
    draft = draft_of(folder / TABLE)
    draft.mkdir(parents=True)
    try:
        content = _fill(draft, rows)
        key = key or content
        if not is_indexed(store, key):
            discard(path := store.input("vectors", key))
            draft.rename(path)
    except sqlite3.OperationalError as error:
        raise OSError(f"{folder}: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return key


def _fill(draft: Path, rows: Iterable[Row]) -> str:
    content = hashlib.sha256()
    width = repeated = words = 0
    with closing(sqlite3.connect(draft / TABLE)) as database:
        database.executescript(
            "PRAGMA page_size = 16384; PRAGMA cache_size = -32768; PRAGMA journal_mode = OFF;"
            "CREATE TABLE vectors (word BLOB PRIMARY KEY, vector BLOB NOT NULL);"
        )
        for word, vector in rows:
            name, values = _bytes(word), vector.astype("<f4", copy=False).tobytes()
            if database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (name, values)).rowcount:
                content.update(b"%d %d %b%b" % (len(name), len(values), name, values))
                width, words = len(vector), words + 1
            else:
                repeated += 1
        database.commit()
    if repeated:
        log.warning("Vectors skipped because their word is a duplicate: %s.", f"{repeated:,}")
    table = draft / TABLE
    record = {"width": width, "words": words, "bytes": table.stat().st_size, "digest": file_digest(table)}
    write_json(draft / RECORD, record)
    return content.hexdigest()[:DIGEST_LENGTH]


def _bytes(word: str) -> bytes:
    return word.encode(errors="surrogatepass")
