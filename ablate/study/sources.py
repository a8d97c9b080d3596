"""Find the source files that a `module:Class` name needs, without running any of them."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import metadata, util
from pathlib import Path

from ablate.study.errors import InputError, suggest

MAX_FILES = 5000
_NAME = re.compile(r"(?P<folder>.*[/\\])?(?P<module>\w+(?:\.\w+)*?)(?:\.py)?\s*:\s*(?P<cls>\w+(?:\.\w+)*)")


def split(name: str) -> tuple[str, str, str]:
    """The folder, module and class of `my_layers:Gated`, `models.net:Net` or `../src/net.py:Net`."""
    if not (match := _NAME.fullmatch(name.strip())):
        raise InputError(f"found {name!r}, but expected module:Class, as in my_layers:Gated.")
    if match["module"] == "__main__":
        raise InputError(
            f"workers cannot import '{name}'. Put the class in a file of its own, and name that."
        )
    return (match["folder"] or "").replace("\\", "/"), match["module"], match["cls"]


def gather(folder: Path, name: str) -> tuple[dict[str, bytes], str | None]:
    """The user's files by relative path or, for an installed package, no files and its release."""
    subfolder, module, _ = split(name)
    root, top = folder / Path(subfolder).expanduser(), module.partition(".")[0]
    if not _is_local(root, top):
        if subfolder or not (found := _on_path(top)):
            near = suggest(top, sorted(path.stem for path in root.glob("*.py")))
            where = f"in {subfolder}" if subfolder else "beside the study, and no such package is installed"
            raise InputError(f"there is no {top}.py {where}. {near}")
        if top == "ablate" or _is_installed(found):
            return {}, f"{top} {_version(top)}"
        # An editable install, or a folder on PYTHONPATH, changes with no new version.
        root = found.parent
    if not _file_of(root, module):
        path = Path(*module.split("."))
        near = suggest(path.name, sorted(file.stem for file in (root / path).parent.glob("*.py")))
        raise InputError(f"there is no {path.as_posix()}.py. {near}")
    return _closure(root, module), None


def _closure(root: Path, start: str) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    waiting, seen = [start], set()
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        parent = module.rpartition(".")[0]
        waiting += filter(None, [parent])
        if _is_local(root, module.partition(".")[0]) and (file := _file_of(root, module)):
            # Line ends depend on who checked the file out, and mean nothing to Python.
            files[file] = (root / file).read_bytes().replace(b"\r\n", b"\n")
            waiting += _imports(files[file], file, module if file.endswith("__init__.py") else parent)
        if len(files) > MAX_FILES:
            raise InputError(f"'{start}' imports over {MAX_FILES:,} local files. Install them as a package.")
    return files


def _file_of(root: Path, module: str) -> str | None:
    stem = module.replace(".", "/")
    return next((file for file in (f"{stem}/__init__.py", f"{stem}.py") if (root / file).is_file()), None)


def _is_local(root: Path, top: str) -> bool:
    """As in Python, a folder with no `__init__.py` (`wandb/`, say) hides no installed package."""
    if top == "ablate" or top in sys.stdlib_module_names:
        return False
    if _file_of(root, top):
        return True
    return (root / top).is_dir() and not ((found := _on_path(top)) and _is_installed(found))


def _on_path(top: str) -> Path | None:
    """The file or folder of a top-level module. Finding one imports nothing."""
    if not (spec := util.find_spec(top)):
        return None
    return Path(next(iter(spec.submodule_search_locations or []), spec.origin or ""))


def _is_installed(path: Path) -> bool:
    packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return packaged or not path.is_absolute() or path.is_relative_to(sysconfig.get_path("stdlib"))


@cache
def _version(top: str) -> str:
    """Without its local part: a CPU and a CUDA build are the same code."""
    names = sorted(set(metadata.packages_distributions().get(top, [])))
    return " ".join(metadata.version(name).partition("+")[0] for name in names)


@lru_cache(maxsize=MAX_FILES)
def _imports(source: bytes, file: str, package: str) -> list[str]:
    try:
        tree = ast.parse(source, file)
    except SyntaxError as error:
        line = f"\n    {error.text.strip()}" if error.text else ""
        raise InputError(
            f"{file}, line {error.lineno or 1}: {type(error).__name__}: {error.msg}{line}"
        ) from None
    return [module for node in ast.walk(tree) for module in _named(node, package) if module]


def _named(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parts = package.split(".") if package and node.level else []
        base = [*parts[: len(parts) + 1 - node.level], *filter(None, [node.module])]
        yield ".".join(base)
        yield from (".".join([*base, alias.name]) for alias in node.names if alias.name != "*")
