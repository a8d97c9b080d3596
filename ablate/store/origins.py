"""Which study a manifest belongs to. A name does not tell: any folder may hold a `study.yaml`."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ablate.store.files import digest, read_json, write_json

SUFFIX = ".origins"
"""Of the folder beside a manifest. Studies with equal settings and inputs each have a file in it."""


class Origin(BaseModel):
    source: str = ""
    """The study's file or folder when it ran. Empty for a study that is not known."""
    home: str = ""
    """Where the store was then."""
    command: str = ""
    written: float = 0.0
    merged: bool = False
    study: dict[str, Any] | None = None
    """As it was stated, with `overrides` laid over it: a study with no file is made again from this."""
    overrides: list[str] = []

    def place(self, home: Path) -> Path | None:
        """Where the study is now, if its store is at `home`. It may have moved or been copied along."""
        if not self.source:
            return None
        source = Path(self.source)
        if os.path.exists(source) and not os.path.exists(self.home):  # The store moved alone.
            return source.resolve()
        with suppress(ValueError):  # There is no relative path between two drives.
            if os.path.exists(along := home.resolve() / os.path.relpath(source, self.home)):
                return along.resolve()
        return source.resolve()


def origins(manifest: Path) -> dict[Path | None, Origin]:
    """By file. A manifest with no record, or with a damaged one, has an unknown origin under None."""
    found: dict[Path | None, Origin] = {}
    for path in sorted(manifest.with_suffix(SUFFIX).glob("*.json")):
        try:
            found[path] = Origin.model_validate(read_json(path))
        except ValueError:
            found[None] = Origin()
    return found or {None: Origin()}


def add_origin(manifest: Path, origin: Origin) -> None:
    folder = manifest.with_suffix(SUFFIX)
    if manifest.exists() and not any(folder.glob("*.json")):  # The study that wrote it may still need it.
        write_json(folder / f"{digest('')}.json", Origin().model_dump())
    write_json(folder / f"{digest(origin.source)}.json", origin.model_dump())


def origin_now(source: Path, home: Path, command: str, **stated: Any) -> Origin:
    places = {"source": str(source.resolve()), "home": str(home.resolve())}
    return Origin(**places, command=command, written=time.time(), **stated)
