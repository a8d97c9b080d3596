"""Whether a stored input is as it was written, and what happens if it is not."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ablate.errors import RunError
from ablate.store.files import file_digest, read_json, remove

log = logging.getLogger(__name__)

Hasher = Callable[[Path], str]


def intact(path: Path, expected: str | int, hasher: Hasher = file_digest) -> bool:
    """Whether the file is there with this digest or, where hashing would be too slow, this size."""
    return path.is_file() and expected == (path.stat().st_size if isinstance(expected, int) else hasher(path))


def intact_record(
    path: Path, listed: Callable[[Any], Mapping[str, str | int]], hasher: Hasher = file_digest
) -> dict[str, Any]:
    """The record of an input that is a folder. Empty unless all the files `listed` in it are `intact`."""
    try:
        record = read_json(path) if path.is_file() else {}
        whole = all(intact(path.parent / name, expected, hasher) for name, expected in listed(record).items())
    except (FileNotFoundError, ValueError, KeyError):
        return {}
    return record if whole else {}


def lost(path: Path) -> RunError:
    return RunError(f"{path} is missing or damaged. Run the study again to restore it.")


def discard(path: Path) -> None:
    """Make room for an input that is not intact to be written again."""
    if path.exists():
        log.warning("%s was damaged, and is written again.", path)
        if path.is_dir():  # A file is replaced whole, so that no other command finds it gone.
            remove(path)
