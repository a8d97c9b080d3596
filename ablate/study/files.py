"""How the store writes: whole or not at all, named by content, with a format version."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ablate.study.errors import InputError

FORMAT = 1
DIGEST_LENGTH = 16


def digest(value: Any) -> str:
    """The digest of bytes, or of plain data whatever the order of its keys."""
    if not isinstance(value, bytes):
        value = json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    return hashlib.sha256(value).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]


@contextmanager
def committing(path: Path) -> Iterator[Path]:
    """Yield a draft path, for a file or a folder, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with committing(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, fields: dict[str, Any]) -> None:
    write_bytes(path, json.dumps({"format": FORMAT, **fields}).encode())


def read_json(path: Path) -> dict[str, Any]:
    """The fields that `write_json` was given. Raises ValueError for a damaged file."""
    fields = json.loads(path.read_bytes())
    check_format(fields.pop("format", None), path)
    return fields


def check_format(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise ValueError(f"{path} has no format version")
    if version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, and this ablate reads up to {FORMAT}. "
            "Upgrade ablate, or point ABLATE_HOME at another folder."
        )
