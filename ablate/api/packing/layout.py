"""Where a study's own files lie in a pack, and the study with its paths changed to match."""

import os
import posixpath
import sys
from collections import defaultdict
from pathlib import Path, PurePosixPath

from ablate.api.packing.recipe import shareable, with_texts
from ablate.errors import InputError
from ablate.study.design import Design
from ablate.study.plan import Plan
from ablate.usercode import modules
from ablate.usercode.files import NamedPath, OwnFile

FILES, PACKAGES, OUTSIDE = "files", "packages", "outside"


class PackLayout:
    """The study's folder becomes `files/`, and what it names elsewhere moves to `outside/N/` in there."""

    def __init__(self, design: Design) -> None:
        self.design, self.folder = design, Path(os.path.abspath(design.study.folder))
        self.moved: dict[str, str] = {}
        """The new text of each setting that changes."""
        self.roots: dict[Path, str] = {}
        self._near: dict[str, OwnFile] = {}
        """By the path from the study's folder."""
        self._moves: dict[Path, str] = {}
        self._named: set[str] = set()
        self.files: dict[str, OwnFile] = {}
        """By the path in the pack."""
        stated = {
            key: value for key, value in design.study.data.items() if key not in ("folder", "python_path")
        }
        self.settings = shareable(with_texts(stated, self._move))
        if design.task.launches:
            with modules.unimported():
                Plan(design, dry=True)  # Its checks find the files.
            self._take_read(design.task.read_files())
        # A script may reach out of its folder by `..`, so that as many of the folders above it are kept.
        ups = max((PurePosixPath(name).parts.count("..") for name in self._near), default=0)
        self.inner = posixpath.join(FILES, *self.folder.parts[1:][-ups:]) if ups else FILES
        entries = self._python_path()
        self.files |= {self._in_pack(name): file for name, file in self._near.items()}
        self.data = {"folder": self.inner, **({"python_path": entries} if entries else {}), **self.settings}

    @property
    def corpora(self) -> list[str]:
        """The paths in the pack at which the study looks for its data."""
        own = [name for name, file in self.files.items() if file.role == "corpus"]
        by_folder = defaultdict(list)
        named = {self._in_pack(name) for name in self._named}
        for name in own:
            above = next((str(up) for up in PurePosixPath(name).parents if str(up) in named), None)
            by_folder[f"{above}/" if above else name].append(name)
        return sorted(by_folder)

    def _move(self, place: str, text: str) -> str:
        new = text
        for one in self.design.task.named(place, text):
            if not one.files and one.written == one.rest:  # A class of an installed package.
                continue
            start = self._start(one)
            target = posixpath.normpath(posixpath.join(start, one.rest))
            if one.written.strip() != target:
                new = new.replace(one.written, target)
            self._named.add(target)
            self._moves[one.root / one.rest] = target
            if self.design.task.launches and one.rest.partition(":")[0].endswith((".py", ".sh")):
                self._moves[one.root] = start  # What it imports lies beside it.
            for name, file in one.files.items():
                self._take(posixpath.normpath(posixpath.join(start, name)), file)
        if new != text:
            self.moved[text] = new
        return new

    def _start(self, one: NamedPath) -> str:
        if one.root.is_relative_to(self.folder):
            return one.root.relative_to(self.folder).as_posix()
        outside = next(
            name for name in (OUTSIDE + "_" * n for n in range(99)) if not (self.folder / name).exists()
        )
        return self.roots.setdefault(one.root, f"{outside}/{len(self.roots) + 1}")

    def _take_read(self, files: list[OwnFile]) -> None:
        for file in files:
            assert isinstance(file.content, Path)
            path = Path(os.path.abspath(file.content))
            moved = (up for up in (path, *path.parents) if up in self._moves)
            if not path.is_relative_to(self.folder) and (start := next(moved, None)):
                self._take(
                    posixpath.normpath(f"{self._moves[start]}/{path.relative_to(start).as_posix()}"), file
                )
            else:
                self._take(Path(os.path.relpath(path, self.folder)).as_posix(), file)

    def _take(self, name: str, file: OwnFile) -> None:
        store = self.design.task.store
        if isinstance(file.content, Path) and any(
            file.content.is_relative_to(part) for part in (store.runs, store.home / "wandb", store.cache)
        ):
            return
        files, name = (self.files, f"{PACKAGES}/{file.on_path}") if file.on_path else (self._near, name)
        known = files.setdefault(name, file)
        if (
            known.role == file.role == "code"
            and isinstance(file.content, bytes)
            and known.content != file.content
        ):
            raise InputError(f"Two different files would both be {name} in the pack. Rename one of them.")
        if file.role == "code":
            files[name] = file

    def _python_path(self) -> list[str]:
        """From the study's folder: `packages/`, and the folders in it that are on Python's path here."""
        entries = [posixpath.relpath(PACKAGES, self.inner)] if self.files else []
        for entry in filter(None, [*sys.path, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]):
            if (path := Path(os.path.abspath(entry))).is_relative_to(
                self.folder
            ) and self.design.task.launches:
                inside = path.relative_to(self.folder).as_posix()
                entries += [inside] if any(name.startswith(f"{inside}/") for name in self._near) else []
        return list(dict.fromkeys(entries))

    def _in_pack(self, name: str) -> str:
        return posixpath.normpath(f"{self.inner}/{name}")
