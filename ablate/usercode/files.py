"""A user's files that a study depends on, as its task describes them for a pack."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Literal, Self

from ablate.usercode import sources

Role = Literal["code", "input", "corpus"]
"""A `corpus` holds the data's text. An `input` is any other that is no code, such as word vectors."""


@dataclass(frozen=True)
class OwnFile:
    content: Path | bytes
    role: Role
    on_path: str | None = None
    """Its path from a folder on Python's path, if that is how it is found."""


@dataclass(frozen=True)
class NamedPath:
    """A path or a glob in a setting. It still works if `root` is moved, and `written` becomes ROOT/`rest`."""

    written: str
    root: Path
    rest: str
    files: dict[str, OwnFile]
    """By their paths from `root`."""

    @classmethod
    def at(cls, folder: Path, written: str, role: Role, beside: Iterable[str] = ()) -> Self:
        """`beside` are the suffixes of files that belong with a named one of their stem."""
        path = Path(os.path.abspath(folder / os.path.expanduser(written)))
        root, found = path.parent, [path]
        if not path.exists():
            root = Path(*takewhile(lambda part: not re.search(r"[*?[{]", part), path.parts[:-1]))
            pattern = re.sub(r"\{\w+\}", "*", path.relative_to(root).as_posix())
            found = [root / name for name in sorted(glob.glob(pattern, root_dir=root, recursive=True))]
        files = [file for match in found for file in files_at(match)]
        files += [other for file in files for end in beside if (other := file.with_suffix(end)).is_file()]
        by_path = {file.relative_to(root).as_posix(): OwnFile(file, role) for file in files}
        return cls(written, root, path.relative_to(root).as_posix(), by_path)

    @classmethod
    def of_class(cls, folder: Path, name: str, strings: frozenset[str], home: Path) -> Self:
        """The code of `module:Class`, as a snapshot takes it."""
        code, subfolder = sources.gather(folder, name, strings, Path.read_bytes, home), sources.split(name)[0]
        files = {
            file: OwnFile(content, "code", file if re.split(r"[./]", file)[0] in code.elsewhere else None)
            for file, content in code.files.items()
        }
        root = Path(os.path.abspath(folder / os.path.expanduser(subfolder)))
        return cls(name, root, name.strip()[len(subfolder) :], files)


def files_at(path: Path) -> list[Path]:
    """A file, or those below a folder. Hidden ones stay out."""
    found, seen = [path] if path.is_file() else [], set()
    for parent, folders, names in os.walk(path, followlinks=True):
        seen.add(os.path.realpath(parent))
        shown = (name for name in sorted(folders) if not name.startswith(".") and name != "__pycache__")
        folders[:] = [name for name in shown if os.path.realpath(Path(parent, name)) not in seen]
        found += filter(
            Path.is_file, (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        )
    return found
