"""Find the files that a `module:Class` name needs, without running any of them."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ablate.errors import InputError, suggest
from ablate.usercode import imports, locations
from ablate.usercode.imports import Mentions

MAX_FILES = 5000
MAX_DATA_FILES, MAX_DATA_BYTES = 1000, 100 << 20
"""Of one package."""
_NAME = re.compile(r"(?P<folder>.*[/\\])?(?P<module>\w+(?:\.\w+)*?)(?:\.py)?\s*:\s*(?P<cls>\w+(?:\.\w+)*)")
_DOTTED = re.compile(r"[^\W\d]\w*(?:[.:]\w+)*")
_NO_DATA = re.compile(
    r"\..*|__pycache__|lightning_logs|wandb|reports|.*\.(py[ci]?|log|ipynb|md|rst|egg-info)|.*~"
)


@dataclass
class Code:
    files: dict[str, bytes] = field(default_factory=dict)
    """By the path that Python would look for, from a folder on its path."""
    release: str | None = None
    """The name and version of an installed package, which has no `files`."""
    elsewhere: set[str] = field(default_factory=set)
    """The top-level names that were found on Python's path, away from the class's own folder."""
    left_out: set[str] = field(default_factory=set)
    """The packages whose data files are past the limits."""


def split(name: str) -> tuple[str, str, str]:
    """The folder, module and class of `my_layers:Gated`, `models.net:Net` or `../src/net.py:Net`."""
    if not (match := _NAME.fullmatch(name.strip())):
        raise InputError(f"found {name!r}, but expected module:Class, as in my_layers:Gated.")
    if match["module"] == "__main__":
        raise InputError(
            f"workers cannot import '{name}'. Put the class in a file of its own, and name that."
        )
    return (match["folder"] or "").replace("\\", "/"), match["module"], match["cls"]


def gather(folder: Path, name: str, named: frozenset[str], read: Callable[[Path], bytes], home: Path) -> Code:
    """The user's own files that the class needs, and those that the strings `named` stand for.

    The store, in `home`, may lie inside a package, and is no part of it.
    """
    subfolder, module, _ = split(name)
    root, top = folder / Path(subfolder).expanduser(), module.partition(".")[0]
    if not _is_local(root, top):
        if subfolder or not (found := locations.find(module) or locations.find(top)):
            near = suggest(top, sorted(path.stem for path in root.glob("*.py")))
            where = f"in {subfolder}" if subfolder else "beside the study, and no such package is installed"
            raise InputError(f"there is no {top}.py {where}. {near}")
        if top == "ablate" or locations.is_installed(found[0]):
            closure = _Closure(root, read, home)
            closure.code.release = f"{top} {_version(top)}"
            return closure.of([], named)
        # An editable install, or a folder on PYTHONPATH, changes with no new version.
        first = locations.find(top)[0]
        root = (first.parent if locations.is_package(first) else first).parent
    if not (closure := _Closure(root, read, home)).file(module):
        path = Path(*module.split("."))
        near = suggest(path.name, sorted(file.stem for file in (root / path).parent.glob("*.py")))
        raise InputError(f"there is no {path.as_posix()}.py. {near}")
    return closure.of([module], named)


def follow(
    root: Path, modules: Iterable[str], named: frozenset[str], home: Path
) -> dict[str, tuple[str, Path]]:
    """The user's own modules that a script's imports lead to, each with its name in a copy and its file.

    Among `modules`, `pkg.*` is all of a package, and `*` any module that one of `named` names.
    """
    closure, wanted = _Closure(root, cache(Path.read_bytes), home), []
    for module in modules:
        if module == "*":
            wanted += [text for text in named if _DOTTED.fullmatch(text) and ":" not in text]
        else:
            wanted += closure.modules_of(module[:-2]) if module.endswith(".*") else [module]
    closure.take(wanted, certain=False)  # The script may be for another version of Python.
    closure.of([], named)
    return {module: (_folder(module, file) + file.name, file) for module, (file, _) in closure.taken.items()}


def release(root: Path, module: str) -> str | None:
    """The name and version of the installed package that has this module, if it is in one."""
    top = module.partition(".")[0]
    found = [] if top in sys.stdlib_module_names or _is_local(root, top) else locations.find(top)
    return f"{top} {_version(top)}" if found and locations.is_installed(found[0]) else None


class _Closure:
    """Follows imports through `root` and, failing that, through the user's own packages on Python's path."""

    def __init__(self, root: Path, read: Callable[[Path], bytes], home: Path) -> None:
        self.root, self.read, self.home, self.code = root, read, home.resolve(), Code()
        self.taken: dict[str, tuple[Path, Mentions]] = {}
        self.file, self._found, self._local = cache(self._file), cache(locations.find), cache(self._is_local)

    def of(self, imported: list[str], named: frozenset[str]) -> Code:
        self.take(imported, certain=True)
        size = -1
        while size < (size := len(self.taken)):
            read = [(module, said) for module, (_, said) in self.taken.items()]
            strings = set(named).union(*(said.strings for _, said in read))
            names = [text for text in strings if _DOTTED.fullmatch(text)]
            wanted = [module for text in names for module in self._target(text)]
            if any(said.computes_names for _, said in read):
                wanted += [text for text in names if ":" not in text and self.file(text)]
            for package in {package for _, said in read for package in said.packages if package}:
                wanted += self.modules_of(package)
            self.take(wanted, certain=False)
        self._take_data(strings)
        return self.code

    def _is_local(self, top: str) -> bool:
        return _is_local(self.root, top)

    def _file(self, module: str) -> Path | None:
        top = module.partition(".")[0]
        if self._local(top) and (locations.file_in(self.root, module) or locations.file_in(self.root, top)):
            return locations.file_in(self.root, module)
        # Most names are of installed packages, or of nothing.
        if top in sys.stdlib_module_names or not (above := self._found(top)):
            return None
        if above[0].is_file() and not locations.is_own(top, above[0]):
            return None
        found = self._found(module)
        return found[0] if found and found[0].is_file() and locations.is_own(module, found[0]) else None

    def take(self, waiting: list[str], *, certain: bool) -> None:
        """A file that may never be imported may have a syntax error."""
        while waiting:
            if not (module := waiting.pop()) or module in self.taken:
                continue
            waiting.append(module.rpartition(".")[0])
            if not (file := self.file(module)):
                continue
            if not (near := file == locations.file_in(self.root, module)):
                self.code.elsewhere.add(module.partition(".")[0])
            source = self.read(file)
            # Line ends depend on who checked the file out, and mean nothing to Python.
            source = source.replace(b"\r\n", b"\n") if file.suffix == ".py" else source
            self.code.files[_folder(module, file) + file.name] = source
            self.taken[module] = file, _read(module, file, source, strict=certain and near)
            waiting += self.taken[module][1].imports
            if len(self.taken) > MAX_FILES:
                raise InputError(f"it imports over {MAX_FILES:,} local files. Install them as a package.")

    def _target(self, text: str) -> Iterator[str]:
        """The module of `package.module` or `module.Class`, if it has that class: `model.pt` names none."""
        parts = text.replace(":", ".").split(".")
        if len(parts) > 1 and self.file(".".join(parts)):
            yield ".".join(parts)
        for cut in range(1, len(parts)):
            file = self.file(module := ".".join(parts[:cut]))
            if file and parts[cut] in _read(module, file, self.read(file), strict=False).defines:
                yield module

    def modules_of(self, package: str) -> Iterator[str]:
        file = self.file(package)
        places = [file] if file else [self.root / package.replace(".", "/"), *self._found(package)]
        for folder in locations.folders([p for p in places if p == file or not locations.is_installed(p)]):
            for path in _walk(folder, self.home):
                if path.suffix in (".py", ".so", ".pyd"):
                    parts = [package, *path.relative_to(folder).parent.parts, path.name.partition(".")[0]]
                    yield ".".join(parts).removesuffix(".__init__")

    def _take_data(self, strings: set[str]) -> None:
        """Where code looks for files from its own place: those of its package, or those beside it by name."""
        words = {word for text in strings for word in re.split(r"[/\\]", text)}
        found: dict[str, dict[str, Path]] = {}
        walked = set()
        for module, (file, said) in sorted(self.taken.items()):
            if not said.reads_beside:
                continue
            parts = module.split(".")
            above = (".".join(parts[:cut]) for cut in range(1, len(parts) + 1))
            package = next((name for name in above if name in self.taken), module)
            start, away = self.taken[package][0], parts[0] in self.code.elsewhere
            if not locations.is_package(start):
                paths = [path for path in file.parent.iterdir() if away and path.name in words]
            else:
                paths = [] if package in walked else list(_walk(start.parent, self.home))
                walked.add(package)
            for path in paths:
                inner = path.relative_to(start.parent)
                # The class's own folder also holds what its user is working on, so only named files count.
                named = away or not words.isdisjoint([*inner.parts, f"*{path.suffix}", path.suffix or "*"])
                if named and path.is_file() and not _NO_DATA.fullmatch(path.name):
                    found.setdefault(package, {})[_folder(package, start) + inner.as_posix()] = path
        for package, data in found.items():
            if len(data) > MAX_DATA_FILES or sum(p.stat().st_size for p in data.values()) > MAX_DATA_BYTES:
                self.code.left_out.add(package)
            else:
                self.code.files |= {name: self.read(path) for name, path in data.items()}


def _folder(module: str, file: Path) -> str:
    """Of the module's file in a copy: empty, or with a slash at its end."""
    parts = module.split(".")
    return "".join(f"{part}/" for part in (parts if locations.is_package(file) else parts[:-1]))


def _read(module: str, file: Path, source: bytes, *, strict: bool) -> Mentions:
    folder = _folder(module, file)
    package = folder.replace("/", ".").rstrip(".")
    if file.suffix != ".py":  # A compiled extension may import or link anything in its package.
        return Mentions(packages=[package], reads_beside=True)
    try:
        return imports.read(source, folder + file.name, package)
    except SyntaxError as error:
        if not strict:
            return Mentions()
        line = f"\n    {error.text.strip()}" if error.text else ""
        raise InputError(
            f"{folder}{file.name}, line {error.lineno or 1}: {type(error).__name__}: {error.msg}{line}"
        ) from None


def _walk(folder: Path, home: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if not _NO_DATA.fullmatch(n) and Path(parent, n).resolve() != home]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def strings_in(value: Any) -> Iterator[str]:
    """Those in nested options that are short enough to be names."""
    if isinstance(value, str) and len(value) < 256:
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(inner)


def _is_local(root: Path, top: str) -> bool:
    """As in Python, a folder with no `__init__.py` (`wandb/`, say) hides no installed package."""
    if top == "ablate" or top in sys.stdlib_module_names:
        return False
    if locations.file_in(root, top):
        return True
    if not os.path.isdir(root / top):
        return False
    return not ((found := locations.find(top)) and locations.is_installed(found[0]))


@cache
def _version(top: str) -> str:
    """Without its local part: a CPU and a CUDA build are the same code."""
    names = sorted(set(metadata.packages_distributions().get(top, [])))
    return " ".join(metadata.version(name).partition("+")[0] for name in names)
