"""How the store writes: whole or not at all, named by content, with a format version."""

import hashlib
import json
import logging
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ablate.errors import InputError

log = logging.getLogger(__name__)

FORMAT = 1
DIGEST_LENGTH = 16
DRAFTS = f".{'[0-9a-z_]' * 8}.draft"
"""Matches what a killed `committing` leaves behind."""


class NewerFormat(InputError):
    pass


def digest(value: Any) -> str:
    """The digest of bytes, or of plain data whatever the order of its keys."""
    if not isinstance(value, bytes):
        value = json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    return hashlib.sha256(value).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]


def checked_name(name: str) -> str:
    """`name`, if it is of a file or folder right inside another."""
    if name.startswith(".") or not name or re.search(r"[/\\\0]", name):
        raise InputError(f"{name!r} is not a valid name in the store.")
    return name


def draft_of(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:8]}.draft")


@contextmanager
def committing(path: Path) -> Iterator[Path]:
    """Yield a draft path, for a file or a folder, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        yield draft
        os.replace(draft, path)
    except OSError as error:
        if error.errno and str(error.filename or draft) == str(draft):
            error.filename = str(path)
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


def follow_umask(folder: Path) -> None:
    """Give a new folder's files the usual permissions. Some libraries write for the owner alone."""
    for file in folder.iterdir():
        if file.is_file():
            file.chmod(folder.stat().st_mode & 0o666)


def remove(path: Path) -> None:
    """A folder is renamed first, so that an interruption leaves none of it under its name."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(draft_of(path)))
    else:
        path.unlink(missing_ok=True)


def to_backup(path: Path) -> Path:
    """Rename a file to `NAME.1.bak`, or to the next free number."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def set_aside(path: Path, why: str) -> None:
    """Keep a file that is in the way, and say so."""
    kept = to_backup(path)
    log.warning("%s %s, and is kept as %s.", path, why, kept.name)


def cut_archive(path: Path) -> bool:
    """Whether a file that `torch.save` wrote has lost its end. Reads little."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return b"PK".startswith(stream.read(2).strip(b"\0")) and not zipfile.is_zipfile(stream)


def disk_fault(error: OSError, place: object = None) -> str:
    """The error in words. `place` stands in if it names no file."""
    where = f"{where}: " if (where := error.filename or place) else ""
    return (
        f"{where}{error.strerror or error}. Check the free disk space and the folder's permissions, and run "
        "the same command again: finished work is kept."
    )


def write_bytes(path: Path, content: bytes) -> None:
    with committing(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, fields: dict[str, Any]) -> None:
    write_bytes(path, json.dumps({"format": FORMAT, **fields}).encode())


def read_json(path: Path) -> dict[str, Any]:
    """The fields that `write_json` was given. Raises ValueError for a damaged file."""
    fields = json.loads(path.read_bytes())
    check_format(fields.pop("format", None) if isinstance(fields, dict) else None, path)
    return fields


def check_format(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise ValueError(f"{path} has no format version")
    if version > FORMAT:
        raise NewerFormat(
            f"{path} has format version {version}, and this ablate reads up to {FORMAT}. "
            "Upgrade ablate, or point ABLATE_HOME at another folder."
        )
