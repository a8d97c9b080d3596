"""Finding a spaCy pipeline, by package name or by path, without importing spaCy."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ablate.errors import InputError
from ablate.store.cache import content_digest
from ablate.store.files import digest
from ablate.store.store import Store


@dataclass(frozen=True)
class Pipeline:
    path: Path
    """The folder that holds its `config.cfg`."""
    meta: dict[str, Any]
    package: str | None

    @property
    def title(self) -> str:
        return f"{self.package or self.path.name} {self.meta['version']}"

    def identity(self, store: Store) -> str:
        """A package's name and version; a folder's content."""
        if self.package:
            return self.title
        files = {path.relative_to(self.path).as_posix(): path for path in self.path.rglob("*")}
        return digest({name: content_digest(store, path) for name, path in files.items() if path.is_file()})


def find_pipeline(name: str, folder: Path) -> Pipeline:
    """`name` is a path from `folder` or, where there is no such folder, an installed package."""
    path, package = folder / Path(name).expanduser(), None
    if not path.is_dir():
        if not name.isidentifier():
            raise InputError(f"there is no folder {path}. Give a spaCy pipeline's folder or package name.")
        found = find_spec(name)
        if found is None or found.origin is None:
            raise InputError(
                f"the spaCy pipeline {name} is not installed. Run: python -m spacy download {name}"
                + ("" if "_core_web_" in name else " (or with pip, if it is not one of spaCy's own)")
            )
        path, package = Path(found.origin).parent, name
    try:
        meta = json.loads((path / "meta.json").read_bytes())
        # A package keeps its data one folder down.
        data = path / f"{meta['lang']}_{meta['name']}-{meta['version']}"
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{name} is not a spaCy pipeline: {path} has no meta.json that describes one. "
            "Give a package such as en_core_web_sm, or a folder that nlp.to_disk wrote."
        ) from None
    return Pipeline(data if data.is_dir() else path, meta, package)
