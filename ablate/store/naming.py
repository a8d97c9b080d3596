"""Which studies a store knows by a name, and where each one is stated."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ablate.errors import InputError, suggest
from ablate.store.manifest import Manifest
from ablate.store.origins import Origin, origins
from ablate.store.store import Store


@dataclass(frozen=True)
class Known:
    """A study, as it last ran."""

    manifest: Manifest
    origin: Origin
    place: Path | None
    """Its file, which may be gone, or the folder of one made in Python. None where nothing tells."""

    @property
    def file(self) -> Path | None:
        return self.place if self.place and self.place.is_file() else None

    @property
    def overrides(self) -> list[str]:
        """Earlier releases kept them only in the command."""
        if self.origin.study is not None:
            return self.origin.overrides
        return _words(self.origin.command or self.manifest.command)[4::2]


def names(store: Store) -> list[str]:
    return sorted({path.parent.name for path in store.studies.glob("[!.]*/*.json")})


def known(store: Store, name: str) -> list[Known]:
    """One for each study of this name, the latest first.

    One that is not on this machine is taken for a copy of one that is: it has moved, or was merged.
    """
    found = [
        Known(manifest, origin, origin.place(store.home) or _in_command(manifest))
        for manifest in store.manifests(name)
        for origin in origins(store.manifest_path(manifest)).values()
    ]
    latest: dict[Path | None, Known] = {}
    for one in sorted(found, key=lambda one: -(one.origin.written or one.manifest.written)):
        latest.setdefault(one.place, one)
    here = [one for one in latest.values() if one.place and one.place.exists() and not one.origin.merged]
    return here or list(latest.values())[:1]


def find(store: Store, name: str) -> Known | None:
    """None if `name` can only be meant as a file."""
    if name not in (stored := names(store)):
        if re.search(r"[/\\]|\.(ya?ml|json)$", name, re.I):
            return None
        raise InputError(f"{name}: there is no such file, nor study in {store.home}. {suggest(name, stored)}")
    if len(found := known(store, name)) > 1:
        places = (str(one.file or f"made in Python, in {one.place}") for one in found)
        raise InputError(
            f"{len(found)} studies are called '{name}':\n  "
            + "\n  ".join(places)
            + "\nGive the file of the one that you mean. For a study made in Python, that is "
            f"reports/{name}/study.yaml."
        )
    return found[0] if found else None


def _in_command(manifest: Manifest) -> Path | None:
    """An earlier release recorded a file only as it was typed."""
    files = [Path(word) for word in _words(manifest.command)[2:3]]
    return next((file.resolve() for file in files if file.is_file()), None)


def _words(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command)
    return []
