"""Where Python would find a module, and whether it is the user's own. Finding one imports nothing."""

import os
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib import machinery
from pathlib import Path

COPIES: set[str] = set()
"""The folders in stores that this process has imported from. They are passed over here."""
FRAMEWORKS = frozenset(
    {
        "ablate",
        "torch",
        "lightning",
        "pytorch_lightning",
        "lightning_fabric",
        "numpy",
        "transformers",
        "spacy",
    }
    | {"optuna", "wandb", "ray"}
)
"""Shared with ablate itself, so never copied, even if installed from a checkout."""
_SUFFIXES = (".py", *machinery.EXTENSION_SUFFIXES)


def find(name: str) -> list[Path]:
    """A module's file, or the folders of a namespace package, or nothing."""
    parent, _, last = name.rpartition(".")
    above = folders(find(parent)) if parent else [Path(os.path.abspath(entry)) for entry in sys.path]
    above = [folder for folder in above if str(folder) not in COPIES]
    if file := next(filter(None, (file_in(folder, last) for folder in above)), None):
        return [file]
    # Editable installs may map a name to any folder, through a finder of their own.
    for finder in sys.meta_path:
        if finder is not machinery.PathFinder and not hasattr(finder, "serves_copies"):
            with suppress(ImportError, AttributeError, KeyError):
                spec = finder.find_spec(name, [str(folder) for folder in above] if parent else None)
                if spec and spec.origin and os.path.isfile(spec.origin):
                    return [Path(spec.origin)]
    found = [folder / last for folder in above if os.path.isdir(folder / last)]
    if not parent and not found and (spec := machinery.PathFinder.find_spec(name)):
        found = [Path(entry) for entry in spec.submodule_search_locations or [] if not is_copy(entry)]
    return found


def folders(found: list[Path]) -> list[Path]:
    """Where the submodules are of what `find` gave."""
    return [p.parent if is_package(p) else p for p in found if is_package(p) or not os.path.isfile(p)]


def is_package(file: Path) -> bool:
    return file.name.startswith("__init__.")


def file_in(folder: Path, module: str) -> Path | None:
    stem = module.replace(".", "/")
    names = (f"{start}{suffix}" for start in (f"{stem}/__init__", stem) for suffix in _SUFFIXES)
    return next((folder / name for name in names if os.path.isfile(folder / name)), None)


def is_installed(path: Path) -> bool:
    packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return packaged or not path.is_absolute() or path.is_relative_to(sysconfig.get_path("stdlib"))


def is_copy(path: str) -> bool:
    return any(path == root or path.startswith(root + os.sep) for root in tuple(COPIES))


def is_own(name: str, file: Path) -> bool:
    """Whether the module `name`, found in `file`, can change with no new version."""
    top = name.partition(".")[0]
    if top in FRAMEWORKS or top in sys.stdlib_module_names or is_installed(file):
        return False
    depth = name.count(".") + is_package(file)
    return depth >= len(file.parents) or top not in _recorded(file.parents[depth])


@cache
def _recorded(folder: Path) -> set[str]:
    """What an installer put in a folder, as `pip install --target` does."""
    records = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return {line.split(",")[0].split("/")[0].split(".")[0] for text in records for line in text.splitlines()}
