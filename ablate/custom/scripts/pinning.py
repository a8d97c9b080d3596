"""The files that the ids of a script's runs cover, as one command first read them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ablate.custom.scripts import command_line
from ablate.custom.scripts.attempt import environment_path
from ablate.custom.scripts.code import Finder, Found
from ablate.custom.scripts.settings import ScriptSettings
from ablate.errors import about
from ablate.store.cache import content_digest
from ablate.store.files import digest
from ablate.store.store import Store
from ablate.study.workspace import Pinned, Workspace
from ablate.usercode import equivalents, modules, sources

MAX_COPY = 1 << 20
"""Of a larger file that an id covers, the store keeps the digest alone."""


@dataclass(frozen=True)
class Covered:
    key: str
    found: Found
    function: Path | None


class Pins:
    """Reads each file once, so that an edit splits no study in two."""

    def __init__(self, store: Store, folder: Path, python_path: Sequence[str]) -> None:
        self.store, self.folder = store, folder
        self._own_path = [folder / entry for entry in python_path]
        self._files: dict[Path, Pinned] = {}
        self.covered: dict[str, Covered] = {}
        self.data: dict[str, list[Path]] = {}
        """By a dataset's digest, its files."""
        self.workspaces: dict[tuple[str, str], Workspace] = {}
        """By the digests of the code and the dataset."""

    @property
    def python_path(self) -> list[Path]:
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        return [Path(os.path.abspath(entry)) for entry in [*map(str, self._own_path), *inherited]]

    def cover(self, settings: ScriptSettings, words: list[str], options: dict[str, Any]) -> Covered:
        """Finds the script's code, and copies it into the store."""
        # Numbers name no file, so a search's trials share one look at the code.
        texts = {path: v for path, v in command_line.leaves(options).items() if isinstance(v, str | list)}
        question = digest([words, settings.function, settings.style, settings.code, texts])
        if question not in self.covered:
            self.covered[question] = self._cover(settings, words, options)
        return self.covered[question]

    def add_workspace(self, covered: Covered, data: str) -> None:
        if (covered.key, data) in self.workspaces:
            return
        data_files = self.data.get(data, [])
        counts, forms = equivalents.forms(self.store, covered.key)
        self.workspaces[covered.key, data] = Workspace(
            counts=counts,
            forms={
                str(path): forms[_stored_name(name)]
                for name, path in covered.found.files.items()
                if path.suffix == ".py" and path not in data_files
            },
            folder=str(self.folder.absolute()),
            python_path=[str(entry) for entry in self.python_path],
            files={str(path): self.pin(path) for path in [*covered.found.files.values(), *data_files]},
        )

    def _cover(self, settings: ScriptSettings, words: list[str], options: dict[str, Any]) -> Covered:
        # A path with a NUL in it names no file.
        own, arguments = command_line.expand(
            words, options, settings.style, dict.fromkeys(("seed", "out", "config"), "\0")
        )
        added = [self.folder / entry for entry in own.get("PYTHONPATH", "").split(os.pathsep) if entry]
        finder = Finder(self.folder, self.store.home, self.python_path)
        finder.roots |= dict.fromkeys(added)
        function = None
        if settings.function:
            with about("function"):
                function = finder.function(settings.function)
        else:
            path = own.get("PATH") or environment_path(os.environ.get("PATH", os.defpath))
            finder.command(arguments, path, needed=modules.may_import())
        given = [
            f"--{path}={text}"
            for path, v in command_line.leaves(options).items()
            for text in sources.strings_in(v)
        ]
        finder.arguments(
            [*given, *(f"{name.lower()}={value}" for name, value in own.items() if "PATH" not in name)]
        )
        for index, entry in enumerate(settings.code):
            if not entry.startswith("!"):
                with about("code", index):
                    finder.listed(entry)
        with about("code"):
            found = finder.finish([entry[1:] for entry in settings.code if entry.startswith("!")])
        copies = {_stored_name(name): self._copy(path) for name, path in found.files.items()}
        release = ", ".join(sorted(set(found.releases))) or None
        return Covered(modules.keep(self.store, sources.Code(copies, release)), found, function)

    def pin(self, path: Path) -> Pinned:
        if path not in self._files:
            self._files[path] = Pinned.of(path, lambda file: content_digest(self.store, file))
        return self._files[path]

    def _copy(self, path: Path) -> bytes:
        """Should it have changed since it was pinned, the workers will refuse to run."""
        pinned = self.pin(path)
        if pinned.size > MAX_COPY:
            return f"{pinned.size} bytes, digest {pinned.digest}\n".encode()
        content = self.store.read_source(path)
        # Line ends depend on who checked the file out, and mean nothing to Python.
        return content.replace(b"\r\n", b"\n") if path.suffix == ".py" else content


def _stored_name(name: str) -> str:
    """Inside the copy's folder, and apart from its index."""
    return re.sub(r"^index\.json$", "index.json~", name.replace("../", "^/"))
