"""Import stored copies of users' code under its own names, and take those names back afterwards."""

import builtins
import os
import shutil
import sys
import threading
import types
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from importlib import machinery, util
from pathlib import Path
from typing import Any, Self

from ablate.store import files
from ablate.store.integrity import intact, intact_record
from ablate.usercode import locations

_INDEX = "index.json"
_ENTERED: ContextVar[tuple["Scope", ...]] = ContextVar("entered", default=())
_NAMES = threading.RLock()
"""Held by the thread whose code is in `sys.modules`."""
_GENERATED = ("__main__", "__mp_main__", "_remote_module", "transformers_modules")


@dataclass(frozen=True)
class Copy:
    """A folder of code that is named by the digest of its index."""

    path: Path
    index: dict[str, Any]
    _compared: dict[tuple[Path, str], bool] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if it is missing or damaged."""
        index = intact_record(path / _INDEX, lambda index: index["files"])
        return cls(path.absolute(), index) if index and files.digest(index) == path.name else None

    @classmethod
    def write(cls, path: Path, index: dict[str, Any], contents: Mapping[str, bytes]) -> None:
        if cls.read(path):
            return
        shutil.rmtree(path, ignore_errors=True)
        try:
            with files.committing(path) as draft:
                for file, content in contents.items():
                    files.write_bytes(draft / file, content)
                files.write_json(draft / _INDEX, index)
        except OSError:
            if not cls.read(path):  # Otherwise another command stored it first.
                raise

    @cached_property
    def tops(self) -> set[str]:
        code = (file for file in self.index["files"] if file.endswith((".py", ".so", ".pyd")))
        return {file.split("/")[0].partition(".")[0] for file in code}

    def clashes(self, other: "Copy") -> bool:
        """Whether one name means different code in the two."""
        ours, theirs = self.index["files"], other.index["files"]
        return any(ours[file] != theirs[file] for file in ours.keys() & theirs.keys()) or any(
            (self.path / top).is_dir() != (other.path / top).is_dir() for top in self.tops & other.tops
        )

    def original(self, name: str, file: Path) -> Path:
        """The file that the module was copied from, as long as all else that was copied is unchanged there.

        A package may reach out of its folder from `__file__`, to its project's data or libraries.
        """
        if name.partition(".")[0] not in self.index.get("elsewhere", []):
            return file
        found, inner = locations.find(name), file.relative_to(self.path)
        if not found or found[0].parts[-len(inner.parts) :] != inner.parts:
            return file
        root = found[0].parents[len(inner.parts) - 1]
        return found[0] if self._holds_data(root, inner.parts[0] if len(inner.parts) > 1 else "") else file

    def _holds_data(self, root: Path, top: str) -> bool:
        if (root, top) not in self._compared:
            self._compared[root, top] = all(
                intact(root / file, key)
                for file, key in self.index["files"].items()
                if not file.endswith(".py") and (file.split("/")[0] if "/" in file else "") == top
            )
        return self._compared[root, top]


def active() -> "Scope | None":
    return next(reversed(_ENTERED.get()), None)


class Scope:
    """A set of modules that are in `sys.modules` only while it is entered, which it can be again and again.

    The `import` statements of a `lasting` one's modules enter it themselves, whenever they run.
    """

    serves_copies = True

    def __init__(self, *, lasting: bool = False) -> None:
        self.lasting = lasting
        self.copies: dict[Path, Copy] = {}
        self.apart: dict[Path, Scope] = {}
        self.modules: dict[str, types.ModuleType] = {}
        self.entries: list[str] = []
        """Its part of `sys.path`, through which spawned processes find the same code."""
        self._depth = 0
        self._aside: dict[str, types.ModuleType] = {}
        self._before: tuple[list[str], set[str]] | None = None

    def __enter__(self) -> Self:
        if self.copies:
            _NAMES.acquire()
            if not self._before:
                self._install()
        self._depth += 1
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ENTERED.set(_ENTERED.get()[:-1])
        self._depth -= 1
        if self.copies:
            try:
                if not self._depth:
                    self._remove()
            finally:
                _NAMES.release()

    def mount(self, copy: Copy, cache: Path) -> "Scope":
        """Add code to this scope, which is entered. Gives the scope to import it in.

        That is another one if its names are taken, by other code here or by a library that is in use.
        """
        if copy.path in self.copies:
            return self
        if any(map(copy.clashes, self.copies.values())) or (
            not self.lasting and any(map(_of_a_library, copy.tops - self._tops))
        ):
            with self.apart.setdefault(copy.path, Scope(lasting=True)) as apart:
                return apart.mount(copy, cache)
        if not self.copies:
            for _ in range(self._depth):
                _NAMES.acquire()
            self._install()
        shares = any((copy.path / top).is_dir() for top in copy.tops & self._tops)
        self._set_aside(copy.tops - self._tops)
        self.copies[copy.path] = copy
        locations.COPIES.add(entry := str(self._joined(cache) if shares else copy.path))
        locations.COPIES.add(str(copy.path))
        sys.path.insert(0, entry)
        return self

    def strays(self) -> list[str]:
        """The user's own modules that were imported in this scope from anywhere but a copy."""
        before = self._before[1] - self._aside.keys() if self._before else set(sys.modules)
        new = {name: module for name, module in sys.modules.copy().items() if name not in before}
        apart = {name: module for scope in self.apart.values() for name, module in scope.modules.items()}
        return sorted(name for name, module in (new | apart).items() if _is_stray(name, module))

    def left_out(self) -> list[str]:
        copies = [copy for scope in (self, *self.apart.values()) for copy in scope.copies.values()]
        return sorted({package for copy in copies for package in copy.index.get("left_out", [])})

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
        if (top := name.partition(".")[0]) not in self._tops:
            return None
        copies, inner = list(self.copies.values()), name.replace(".", "/")
        folders = [str(copy.path / inner) for copy in copies if (copy.path / inner).is_dir()]
        for copy in copies:
            if file := locations.file_in(copy.path, name):
                original = copy.original(name, file)
                loader = _Loader(name, file, original, self) if file.suffix == ".py" else None
                below = folders if locations.is_package(file) else None
                return util.spec_from_file_location(
                    name, original, loader=loader, submodule_search_locations=below
                )
        # What no reading of the code could foresee comes from where it lies, and is one of the `strays`.
        hides = any(place.is_file() and locations.is_installed(place) for place in locations.find(top))
        found = [] if hides else locations.find(name)
        if found and found[0].is_file() and not folders:
            return util.spec_from_file_location(name, found[0])
        if not (folders := folders + [str(folder) for folder in locations.folders(found)]):
            return None
        spec = machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = folders
        return spec

    @property
    def _tops(self) -> set[str]:
        return {top for copy in self.copies.values() for top in copy.tops}

    def _install(self) -> None:
        self._before = list(sys.path), set(sys.modules)
        # A notebook may have imported any of the user's modules, perhaps before an edit.
        loaded = {} if self.lasting else sys.modules.copy()
        own = {name.partition(".")[0] for name, module in loaded.items() if _is_stray(name, module)}
        self._set_aside(self._tops | own | {name.partition(".")[0] for name in self.modules})
        sys.modules.update(self.modules)
        sys.path[:0] = self.entries
        sys.meta_path.insert(0, self)

    def _set_aside(self, tops: set[str]) -> None:
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in tops]:
            self._aside[name] = sys.modules.pop(name)

    def _remove(self) -> None:
        """Libraries stay, with what they added to the path: few of them can be imported twice."""
        assert self._before
        (path, before), strays = self._before, self.strays()
        tops = self._tops | ({name.partition(".")[0] for name in strays} - (before - self._aside.keys()))
        names = [name for name in list(sys.modules) if name.partition(".")[0] in tops]
        self.modules = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._aside)
        added = [entry for entry in sys.path if entry not in path]
        libraries = [entry for entry in added if locations.is_installed(Path(os.path.abspath(entry)))]
        self.entries = [entry for entry in added if entry not in libraries]
        sys.path[:] = path + libraries
        sys.meta_path.remove(self)
        self._before, self._aside = None, {}

    def _joined(self, cache: Path) -> Path:
        """All its code in one folder: a spawned process would look for a package's modules in the first."""
        copies = self.copies.values()
        index = {"files": {file: key for copy in copies for file, key in copy.index["files"].items()}}
        contents = {file: (copy.path / file).read_bytes() for copy in copies for file in copy.index["files"]}
        Copy.write(path := (cache / "code" / files.digest(index)).absolute(), index, contents)
        return path

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if self._before or not (level or name.partition(".")[0] in self._tops):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self:
            return builtins.__import__(name, globals, locals, fromlist, level)


def file_of(module: object) -> str | None:
    """Not by `getattr`, which wakes a lazy module."""
    file = object.__getattribute__(module, "__dict__").get("__file__") if _is_module(module) else None
    return file if isinstance(file, str) else None


def _is_module(thing: object) -> bool:
    return issubclass(type(thing), types.ModuleType)


def _of_a_library(top: str) -> bool:
    file = file_of(sys.modules.get(top))
    return top in locations.FRAMEWORKS or bool(file and locations.is_installed(Path(file)))


def _is_stray(name: str, module: types.ModuleType) -> bool:
    if name.startswith(_GENERATED) or name.partition(".")[0] in locations.FRAMEWORKS:
        return False
    if not (file := file_of(module)) or locations.is_copy(file):
        return False
    if not locations.is_own(name, Path(file)) or isinstance(vars(module).get("__loader__"), _Loader):
        return False
    top = name.partition(".")[0]
    copied = any(
        locations.file_in(copy.path, name) for scope in _ENTERED.get() for copy in scope.copies.values()
    )
    return not copied and not _of_a_library(top)


class _Loader(machinery.SourceFileLoader):
    def __init__(self, name: str, file: Path, original: Path, scope: Scope) -> None:
        super().__init__(name, str(original))
        self.file, self.scope = file, scope

    def get_code(self, fullname: str) -> types.CodeType:
        """Always from the copy's source, which the digest covers: no bytecode is read or written."""
        return compile(self.file.read_bytes(), self.file, "exec", dont_inherit=True)

    def get_source(self, fullname: str) -> str:
        return util.decode_source(self.file.read_bytes())

    def exec_module(self, module: types.ModuleType) -> None:
        if self.scope.lasting:
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self.scope._import}
        super().exec_module(module)
