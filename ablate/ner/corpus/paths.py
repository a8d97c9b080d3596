"""The files that a file, a folder or a glob stands for."""

import glob
import os
import re
from pathlib import Path

from ablate.errors import InputError, suggest

# What systems, editors and archives leave beside a corpus.
_LITTER = re.compile(
    r"\..*|~\$.*|#.*#|.*~|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|.*\.(bak|swp|tmp)", re.I
)
_NOTES = re.compile(r"(README|LICEN[CS]E|COPYING|CHANGELOG)(\.\w+)?|.*\.(md|conf)", re.I)


def find_files(source: Path) -> list[Path]:
    """In sorted order, the same on every system. A folder gives the files below it, at any depth."""
    source = source.expanduser() if str(source).startswith("~/") else source
    if os.path.isfile(source):
        return [source]
    if os.path.isdir(source):
        found = _below(source)
    elif os.path.exists(source):
        raise InputError(f"{source} is neither a file nor a folder. Save its content to a file first.")
    else:
        root = next(parent for parent in source.parents if os.path.isdir(parent))
        pattern = source.relative_to(root)
        if not glob.has_magic(str(pattern)):
            near = suggest(pattern.parts[0], sorted(os.listdir(root)))
            hint = near if near.startswith("Did") else "Check the path."
            raise InputError(f"{source}: no such file or folder. {hint}")
        names = [Path(name) for name in glob.glob(str(pattern), root_dir=root, recursive=True)]
        matches = [root / name for name in names if not any(map(_LITTER.fullmatch, name.parts))]
        found = [file for path in matches for file in (_below(path) if path.is_dir() else [path])]
    found = [path for path in found if not _NOTES.fullmatch(path.name) and not _is_sidecar(path)]
    if not found:
        raise InputError(f"{source}: no corpus files there. Check the path.")
    return sorted(set(found), key=lambda path: path.parts)


def _is_sidecar(path: Path) -> bool:
    """What Hugging Face's `datasets` keeps beside its Arrow files."""
    if path.name == "state.json" or re.fullmatch(r"cache-\w+\.arrow", path.name):
        return path.with_name("dataset_info.json").exists()
    return path.name in ("dataset_info.json", "dataset_infos.json", "dataset_dict.json")


def _below(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot read it: {error.strerror}.")

    found = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not _LITTER.fullmatch(name) and os.path.realpath(Path(parent, name)) not in seen
        ]
        found += [Path(parent, name) for name in names if not _LITTER.fullmatch(name)]
    return found
