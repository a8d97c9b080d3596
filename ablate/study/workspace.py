"""What a run needs if it is a process of its own, which runs where its files lie and not from the store."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from ablate.store.files import file_digest
from ablate.store.results import Epoch
from ablate.usercode import normalizing


class Pinned(BaseModel):
    """A file as it was when the study was planned."""

    digest: str
    size: int
    times: tuple[int, int]
    """While these and the size stay, it is not read again."""

    @classmethod
    def of(cls, path: Path, hasher: Callable[[Path], str] = file_digest) -> Self:
        stat = path.stat()
        return cls(size=stat.st_size, times=(stat.st_mtime_ns, stat.st_ctime_ns), digest=hasher(path))


class Workspace(BaseModel):
    """Its paths are absolute, so it travels with a request and is no part of an id."""

    folder: str
    python_path: list[str]
    """The user's own PYTHONPATH. A worker's has all that the driver imports from."""
    files: dict[str, Pinned]
    """Those that the run's id covers."""
    forms: dict[str, str] = {}
    """The normalized digests of those that are Python code, whose comments may change."""
    counts: normalizing.Counts = normalizing.Counts.TEXT

    def changed(self) -> str | None:
        """The first path that is gone, or whose content is another."""
        for name, pinned in self.files.items():
            try:
                stat = Path(name).stat()
                if (stat.st_size, (stat.st_mtime_ns, stat.st_ctime_ns)) != (pinned.size, pinned.times):
                    if (now := Pinned.of(Path(name))).digest != pinned.digest and not self._alike(name):
                        return name
                    self.files[name] = now
            except FileNotFoundError:
                return name
        return None if Path(self.folder).is_dir() else self.folder

    def _alike(self, name: str) -> bool:
        known = self.forms.get(name)
        return bool(known) and known == normalizing.form(name, Path(name).read_bytes(), self.counts)


@dataclass(frozen=True)
class Host:
    """What the engine gives such a run."""

    workspace: Workspace
    environment: dict[str, str]
    """With its GPU and its threads."""
    tested: bool
    """Whether its test score is wanted now."""
    on_curve: Callable[[list[Epoch], int], None]
    """Gets the curve and its first new epoch. It may raise, to prune the run."""
    on_values: Callable[[dict[str, float]], None]
    """Gets all that the run reports at one time, less what may be a test score."""
