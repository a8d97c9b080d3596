"""What refers to what in a store, whatever the task: for cleaning it and for merging another into it."""

import re
from collections.abc import Iterable
from pathlib import Path

from ablate.study.files import DIGEST_LENGTH
from ablate.study.store import Store

_DIGEST = f"[0-9a-f]{{{DIGEST_LENGTH}}}"
SMALL_BYTES = 1 << 16
"""An input up to this size may be a record that names other inputs."""


def by_digest(folder: Path, pattern: str = "*") -> list[Path]:
    """The entries that a digest names. A store may be a folder in which users keep files of their own."""
    return sorted(path for path in folder.glob(pattern) if re.fullmatch(f"(test-)?{_DIGEST}", path.name))


def manifest_files(store: Store) -> list[Path]:
    named = re.compile(rf"{_DIGEST}\.{_DIGEST}\.json")
    return sorted(path for path in store.studies.glob("*/*.json") if named.fullmatch(path.name))


def inputs_named_by(store: Store, records: Iterable[Path]) -> set[Path]:
    """The stored inputs whose digests stand in these files, or in those inputs in turn."""
    unseen: dict[str, list[Path]] = {}
    for path in by_digest(store.inputs, "*/*"):
        unseen.setdefault(path.name, []).append(path)
    named, waiting = set(), list(records)
    while waiting:
        for key in re.findall(_DIGEST.encode(), waiting.pop().read_bytes()):
            for path in unseen.pop(key.decode(), []):
                named.add(path)
                if path.is_file() and path.stat().st_size <= SMALL_BYTES:
                    waiting.append(path)
    return named
