"""Find the files that a command or a function depends on, without running any of them."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ablate.errors import InputError, SettingError, suggest
from ablate.usercode import imports, sources

MAX_FILES = 100_000
MAX_TEXT = 1 << 20
"""A larger file is not searched for the names of others."""
_PROGRAMS = {".py", ".sh", ".bash", ".zsh", ".r", ".jl", ".js", ".mjs", ".ts", ".pl", ".rb", ".lua", ".jar"}
_CONFIGS = {".yaml", ".yml", ".toml", ".gin", ".ini", ".cfg", ".conf", ".jsonnet"}
_INTERPRETERS = re.compile(r"python[\d.]*|torchrun|accelerate|(ba|z|da)?sh|Rscript|julia|node|perl|ruby")
_HYDRA = re.compile(r"""config_path\s*=\s*["']([^"']*)["']""")
_OUTPUT = re.compile(r"(?<![a-z])(out|output|save|log|results?|dump)(?![a-z])", re.I)
_SETTINGS = re.compile(r"conf|cfg|params|settings|args|options", re.I)
_WRITES = re.compile(r"""(,|mode ?=|open\() *["'][wax][bt+]*["']|write|dump|save|to_(json|yaml)""")


@dataclass
class Found:
    files: dict[str, Path] = field(default_factory=dict)
    """By a name that is the same on any machine: the path from the study, or that of an editable module."""
    releases: list[str] = field(default_factory=list)
    """The installed packages that are run, with their versions."""
    uncovered: list[str] = field(default_factory=list)
    """Other files and folders that the command or its code names, and what could not be followed."""


class Finder:
    def __init__(self, folder: Path, home: Path, python_path: Sequence[Path]) -> None:
        """`folder` is the study's, and `home` the store's."""
        self.folder, self.home, self.python_path = folder, home.resolve(), python_path
        self.roots = dict.fromkeys([folder, *python_path])
        """Where a module may be found. One too many costs nothing but a wider id."""
        self.found, self.modules, self.strings = Found(), set[str](), set[str]()
        self.seen: set[Path] = set()
        self.named: set[Path] = set()
        self.opened: set[str] = set()
        """The texts in Python code that may name a configuration, or a folder of them."""

    def command(self, arguments: Sequence[str], search_path: str, *, needed: bool) -> None:
        """With `needed`, raises SettingError if the program or its script is not there."""
        program, *rest = arguments
        if os.sep in program or "/" in program:
            there = shutil.which(str(self.folder / program))
            if not _INTERPRETERS.fullmatch(Path(program).name) and (self.folder / program).is_file():
                self._take(self.folder / program)
        elif there := shutil.which(program, path=search_path):
            # The launcher of an editable package holds this machine's paths, but leads to the user's code.
            text = _text(Path(there))
            self._read_python(Path(there), text if _starts_python(text) else "")
        if needed and not there:
            fix = "Install it, or correct the name."
            if (self.folder / program).is_file():
                fix = "Put its interpreter in front, or make it executable and start its path with ./"
            raise SettingError(("command",), f"cannot run '{program}'. {fix}")
        if _INTERPRETERS.fullmatch(Path(program).name):
            script = next((word for word in rest if word != "launch" and not word.startswith("-")), "")
            if script and os.path.isfile(self.folder / script):
                self._take(self.folder / script)
            elif needed and Path(script).suffix.lower() in _PROGRAMS and not re.search(r"\s", script):
                raise SettingError(("command",), self._lacking(script))
        self.arguments(rest)

    def function(self, name: str) -> Path | None:
        """Gives the file that defines it, unless that is of an installed package."""
        subfolder, module, _ = sources.split(name)
        root = self.folder / Path(subfolder).expanduser()
        self.roots = {root: None} | self.roots
        code = sources.gather(self.folder, name, frozenset(), Path.read_bytes, self.home)
        self.found.releases += filter(None, [code.release])
        self.modules.add(module)
        return sources.follow(root, [module], frozenset(), self.home).get(module, (None, None))[1]

    def arguments(self, words: Sequence[str]) -> None:
        """Takes the scripts and configurations among them. Any other file may be an output, or large."""
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-m", "--module"):
                self.modules |= {word, f"{word}.__main__"}
                self.found.releases += filter(None, [sources.release(self.folder, word)])
            elif re.fullmatch("-[a-z]*c", before) and re.search(r"\s", word):
                self._read_text(self.folder / "-c", word)
                self._read_python(self.folder / "-c", word)
            flag, _, value = word.partition("=") if "=" in word else (before, "", word)
            self.strings.add(value := value.strip("'"))
            if not value or not os.path.exists(path := self.folder / value):
                continue
            if flag.startswith("-") and _OUTPUT.search(flag):
                continue
            if path.is_file() and (_is_code(path) or _is_config(Path(value)) or re.search("conf|cfg", flag)):
                self._take(path)
            elif path.is_dir() and re.search("conf|cfg", flag):
                self._take_configs(path)
            else:
                self.named.add(path)

    def listed(self, entry: str, *, follow: bool = True) -> None:
        """A file, a folder or a glob. Raises InputError if it names nothing."""
        if not (paths := list(self._matches(entry))):
            raise InputError(self._lacking(entry))
        for path in paths:
            if follow and _is_study(path):
                continue
            if follow and _is_code(path):
                self._take(path)
            else:
                self.found.files[self._name(path)] = path

    def finish(self, left_out: Iterable[str] = ()) -> Found:
        """Follows the imports. `left_out` are files, folders or globs."""
        size = -1
        while size < (size := len(self.seen)):
            for root in list(self.roots):
                followed = sources.follow(root, self.modules, frozenset(self.strings), self.home)
                for module_file, path in sorted(followed.values()):
                    far = root in self.python_path or not path.is_relative_to(root)
                    self._take(path, module_file, far=far and not path.is_relative_to(self.folder))
            self._take_opened()
        dropped = {path for entry in left_out for path in self._matches(entry)}
        files = {name: path for name, path in sorted(self.found.files.items()) if path not in dropped}
        self.named |= {self.folder / text for text in self.strings if os.path.isfile(self.folder / text)}
        covered = {*dropped, *files.values(), *(parent for path in files.values() for parent in path.parents)}
        others = {Path(os.path.abspath(path)) for path in self.named} - covered
        self.found.uncovered += sorted(
            self._name(path) for path in others if path.is_relative_to(self.folder)
        )
        self.found.files = files
        return self.found

    def _take(self, path: Path, module_file: str = "", *, far: bool = False) -> None:
        """A `far` module is on Python's path, in a place that differs from machine to machine."""
        if (path := Path(os.path.abspath(path))) in self.seen:
            return
        self.seen.add(path)
        name = f"PYTHONPATH/{module_file}"
        self.found.files[name if far and name not in self.found.files else self._name(path)] = path
        text = _text(path)
        if path.suffix != ".py" and not _starts_python(text):
            self._read_text(path, text)
            return
        self._read_python(path, text, module_file)
        if not module_file:
            self.roots[path.resolve().parent] = None
        if "sys.path" in text or "rootutils" in text:
            # It may add any folder around it, or one that it names.
            around = [self.folder, *list(path.parents)[:3]]
            named = [base / word for base in around for word in re.findall(r"""["']([\w./-]+)["']""", text)]
            added = (Path(os.path.abspath(root)) for root in [*around, *named] if os.path.isdir(root))
            self.roots |= dict.fromkeys(added)
        for config in _HYDRA.findall(text) if "hydra" in text else ():
            self._take_configs(path.parent / config)

    def _read_python(self, path: Path, text: str, module_file: str = "") -> None:
        package = module_file.rpartition("/")[0].replace("/", ".")
        try:
            said = imports.read(text.encode(), path.name, package)
        except (SyntaxError, ValueError):
            if path.suffix == ".py":  # It may be for a newer Python.
                self.found.uncovered.append(f"the imports of {self._name(path)}, which cannot be parsed")
            return
        self.modules.update(said.imports)
        self.modules.update(f"{name}.*" for name in said.packages if name)
        self.modules.update(["*"] if said.computes_names else [])
        self.strings |= said.strings
        for word in sorted(said.strings):
            if Path(word).suffix.lower() in _PROGRAMS:
                self._take_named(word, [self.folder, path.parent])
            elif _is_config(Path(word)) or (_SETTINGS.search(word) and re.fullmatch(r"[\w./{}%-]+", word)):
                # What the code writes there is an output, and would change the id with every run.
                uses = [line.replace(word, "") for line in text.splitlines() if word in line]
                if not (_OUTPUT.search(word) or any(map(_WRITES.search, uses))):
                    self.opened.add(re.sub(r"[^/]*[{%].*", "", word))

    def _take_opened(self) -> None:
        """Of a folder, only the files that the code or an option names: a new one must retrain nothing."""
        own = (path.parent for name, path in self.found.files.items() if not name.startswith("PYTHONPATH/"))
        for base in dict.fromkeys([self.folder, *own]):
            for word in sorted(self.opened):
                if os.path.isdir(place := base / word) and _SETTINGS.search(word):
                    for path in self._walk(place):
                        if path.suffix.lower() in (*_CONFIGS, ".json") and not _is_study(path):
                            named = self.strings & {path.name, path.stem}
                            self._take(path) if named else self.named.add(path)
                elif os.path.isfile(place) and _is_config(Path(word)) and not _is_study(place):
                    self._take(place)

    def _read_text(self, path: Path, text: str) -> None:
        """A shell script, a script in another language or a configuration may name further files."""
        text = re.sub(r"(?m)^\s*#.*", "", text)
        bases = [
            self.folder,
            path.parent,
            *(self.folder / to for to in re.findall(r"\bcd +([\w./-]+)", text)),
        ]
        for module in re.findall(r"\s-m\s+([\w.]+)", text):
            self.modules |= {module, f"{module}.__main__"}
            self.roots |= dict.fromkeys(bases)
        for entries in re.findall(r"PYTHONPATH=(\S+)", text):
            self.roots |= dict.fromkeys(
                self.folder / entry for entry in re.findall(r"[\w.][\w./-]*", entries)
            )
        for word in dict.fromkeys(re.findall(r"[\w./-]{1,255}", text)):
            self.strings.add(word)
            if _is_code(Path(word)) or _is_config(Path(word)):
                self._take_named(word, bases)

    def _take_named(self, word: str, bases: list[Path]) -> None:
        """Its start may be a variable, as in $ROOT/src/train.py."""
        parts = word.strip("/").split("/")
        places = (base.joinpath(*parts[cut:]) for cut in range(min(2, len(parts))) for base in bases)
        if path := next(filter(os.path.isfile, places), None):
            self._take(path)

    def _take_configs(self, folder: Path) -> None:
        for path in self._walk(folder, skip=("outputs", "multirun")):
            if path.suffix.lower() in _CONFIGS and not _is_study(path):
                self._take(path)

    def _matches(self, entry: str) -> Iterator[Path]:
        entry = os.path.expanduser(entry)
        exact = os.path.exists(self.folder / entry)
        for count, match in enumerate(
            [entry] if exact else glob.iglob(entry, root_dir=self.folder, recursive=True)
        ):
            path = Path(os.path.abspath(self.folder / match))
            if exact or not (self._is_ours(path) or "__pycache__" in path.parts):
                yield from self._walk(path) if path.is_dir() else [path] * path.is_file()
            if count > MAX_FILES:
                raise InputError(f"{entry} matches over {MAX_FILES:,} files. Name fewer.")

    def _walk(self, folder: Path, skip: Sequence[str] = ()) -> Iterator[Path]:
        count, visited = 0, set()
        for parent, folders, names in os.walk(folder, followlinks=True):
            visited.add(os.path.realpath(parent))
            folders[:] = [
                name
                for name in folders
                if not (
                    name.startswith(".")
                    or name in ("__pycache__", *skip)
                    or self._is_ours(Path(parent, name))
                )
                and os.path.realpath(Path(parent, name)) not in visited
            ]
            paths = (Path(parent, name) for name in names if not name.startswith(".") and name[-1] != "~")
            yield from filter(Path.is_file, paths)
            if (count := count + len(names)) > MAX_FILES:
                raise InputError(f"{self._name(folder)} holds over {MAX_FILES:,} files. Name fewer.")

    def _is_ours(self, path: Path) -> bool:
        """What ablate writes, or the environment. The store's folder may hold the user's data too."""
        parts = "runs", "studies", "inputs", "cache", "commands", "optuna", "wandb", "downloads"
        ours = [
            *(self.home / part for part in parts),
            self.folder / "reports",
            Path("reports"),
            Path(sys.prefix),
        ]
        real = path.resolve()
        return any(
            real.is_relative_to(it := one.resolve()) and not self.folder.is_relative_to(it) for one in ours
        )

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.folder)).as_posix()

    def _lacking(self, name: str) -> str:
        near = suggest(Path(name).name, [path.name for path in (self.folder / name).parent.glob("*")])
        fix = near if near.startswith("Did") else "Paths start at the study's folder."
        return f"there is no {name}. {fix}"


def _starts_python(text: str) -> bool:
    return bool(re.match(r"#!.*python", text))


def _is_code(path: Path) -> bool:
    return path.suffix.lower() in _PROGRAMS | _CONFIGS


def _is_config(path: Path) -> bool:
    """Most JSON files are data or results, so only a name can tell."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return bool(_SETTINGS.search(str(path)) and not _OUTPUT.search(str(path)))
    return suffix in _CONFIGS and path.name != "pyproject.toml"


def _is_study(path: Path) -> bool:
    """A study beside the configurations is none of them: a new variant must retrain nothing."""
    text = _text(path) if path.suffix in (".yaml", ".yml") else ""
    return all(re.search(key, text, re.M) for key in (r"^base:", r"\b(command|function):", r"\bmetric\b"))


def _text(path: Path) -> str:
    """Empty for a binary or a large file."""
    content = path.read_bytes() if path.suffix == ".py" or path.stat().st_size <= MAX_TEXT else b""
    return "" if b"\0" in content else content.decode("utf-8-sig", errors="replace")
