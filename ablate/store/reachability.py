"""What refers to what in a store, whatever the task: for cleaning it and for merging another into it."""

import re
from collections.abc import Iterable
from pathlib import Path

from ablate.store.files import DIGEST_LENGTH, DRAFTS, NewerFormat, digest, read_json
from ablate.store.store import Store

_DIGEST = f"[0-9a-f]{{{DIGEST_LENGTH}}}"
SMALL_BYTES = 1 << 16
"""An input up to this size may be a record that names other inputs."""
_CACHES = re.compile(
    rf"(vectors|{_DIGEST})\.lock|transformers/lock|checked/{_DIGEST}|contextual/{_DIGEST}\.(npy|lock)"
    rf"|(datasets|files|tokens|vectors|coverage|overlap|layers|transformers|arguments)/{_DIGEST}\.json"
    rf"|parses/{_DIGEST}\.\d+\.(lock|sqlite(-journal|-wal|-shm)?)"
    r"|wandb/failed-[0-9a-f]+|wandb/(wandb/)?logs/core-debug-[\d_]+\.log"
)


def by_digest(folder: Path, pattern: str = "*") -> list[Path]:
    """The entries that a digest names. A store may be a folder in which users keep files of their own."""
    return sorted(path for path in folder.glob(pattern) if re.fullmatch(f"(test-)?{_DIGEST}", path.name))


def manifest_files(store: Store) -> list[Path]:
    named = re.compile(rf"{_DIGEST}\.{_DIGEST}\.json")
    return sorted(path for path in store.studies.glob("*/*.json") if named.fullmatch(path.name))


def caches(store: Store) -> list[Path]:
    """What ablate made in the cache. `data/cache` is a name that users choose too."""
    found = [path for pattern in ("*", "*/*", "wandb/**/logs/*") for path in store.cache.glob(pattern)]
    ours = [path for path in found if _CACHES.fullmatch(path.relative_to(store.cache).as_posix())]
    ours += [path for path in store.cache.glob("*/*.json") if _is_answer(path)]
    code = [path for path in by_digest(store.cache / "code") if (path / "index.json").is_file()]
    return sorted([*code, *filter(Path.is_file, {*ours, *store.cache.glob(f"*/{DRAFTS}")})])


def _is_answer(path: Path) -> bool:
    """An answer on any topic is known by its own digest."""
    try:
        fields = read_json(path) if re.fullmatch(_DIGEST, path.stem) else {}
        return digest(fields["answer"]) == fields["digest"]
    except (OSError, ValueError, KeyError, NewerFormat):
        return False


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
