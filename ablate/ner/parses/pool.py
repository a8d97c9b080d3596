"""One parser's trees by sentence, through which folds, fractions and slices share theirs."""

import json
import sqlite3
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ablate.ner.parses.team import BATCH, Texts
from ablate.store.files import digest

KEPT_EVERY = 16 * BATCH
"""Sentences. An interrupted parse goes on from the last multiple, and so in the same batches."""


class DamagedPool(Exception):
    pass


def pooled(
    pool: Path, texts: Texts, parse: Callable[[Texts], Iterator[Any]]
) -> Generator[None, None, list[Any]]:
    """Parse the sentences that the pool lacks, and return every tree. Yields wherever `parse` gives None."""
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
                        raise DamagedPool
                    trees[key] = json.loads(row[0])
            new = {key: text for key, text in zip(keys, texts, strict=True) if key not in trees}
            numbered = enumerate(new, 1)
            for tree in parse(list(new.values())) if new else ():
                if tree is None:
                    yield
                    continue
                count, key = next(numbered)
                trees[key], body = tree, json.dumps(tree).encode()
                database.execute("INSERT INTO trees VALUES (?, ?, ?)", [key, body, digest(body)])
                if count % KEPT_EVERY == 0:
                    database.commit()
            database.commit()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise DamagedPool from error
        raise OSError(f"{pool}: {error}") from error
    return [trees[key] for key in keys]
