"""Answers that were slow to find, kept in the store's cache so that a rerun reads no large file."""

import logging
import time
from pathlib import Path
from typing import Any

from ablate.store.files import digest, file_digest, read_json, write_json
from ablate.store.store import Store

log = logging.getLogger(__name__)

# A file that changed more recently than this could change again within one tick of its disk's clock.
SETTLED_SECONDS = 2
# Below this size, hashing a file costs no more than looking its digest up.
SMALL_BYTES = 1 << 16


def recall(store: Store, topic: str, question: Any) -> Any:
    """The answer that was remembered for `question` (plain data), or None."""
    path = _path(store, topic, question)
    try:
        fields = read_json(path)
        if digest(fields["answer"]) == fields["digest"]:
            return fields["answer"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    log.warning("%s was damaged, and is rebuilt.", path)
    path.unlink(missing_ok=True)
    return None


def remember(store: Store, topic: str, question: Any, answer: Any) -> None:
    write_json(_path(store, topic, question), {"answer": answer, "digest": digest(answer)})


def content_digest(store: Store, path: Path, *, ours: bool = False) -> str:
    """A file's digest, read again only when its size or time changes.

    `ours` marks a file that is only ever replaced whole, and so needs no time to settle.
    """
    status = path.stat()
    if status.st_size < SMALL_BYTES:
        return file_digest(path)
    question = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if (known := recall(store, "files", question)) is None:
        settled = ours or time.time() - status.st_mtime > SETTLED_SECONDS
        known = file_digest(path)
        if settled:
            remember(store, "files", question, known)
    return known


def _path(store: Store, topic: str, question: Any) -> Path:
    return store.cached(topic, f"{digest(question)}.json")
