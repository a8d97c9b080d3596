"""A report's folder. A ledger in it lists our files, so that stale ones go and the user's own stay."""

import logging
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from ablate.study.errors import InputError
from ablate.study.files import digest, read_json, write_bytes, write_json

log = logging.getLogger(__name__)

LEDGER = ".ledger.json"


class Ledger(BaseModel):
    settings: str = ""
    """The manifest's key."""
    inputs: str = ""
    files: dict[str, str] = {}
    """The digest of each file that was written, by relative path."""
    figures: dict[str, str] = {}
    """The digest of what each figure was drawn from, by name."""


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.ledger = Ledger.model_validate(read_json(path / LEDGER))
        except (OSError, ValueError):
            self.ledger = Ledger()

    def intact(self, name: str) -> bytes | None:
        """A file's content, if it still is as we wrote it."""
        path = self.path / name
        if not path.is_file() or not path.resolve().is_relative_to(self.path.resolve()):
            return None
        content = path.read_bytes()
        return content if digest(content) == self.ledger.files.get(name) else None

    def replace(self, files: dict[str, bytes], ledger: Ledger) -> None:
        """Make `files` the report. One that has not changed is left alone."""
        old = self.ledger
        if old.files and (old.settings, old.inputs) != (ledger.settings, ledger.inputs):
            what = "settings" if old.settings != ledger.settings else "inputs"
            log.warning("The report in %s was made from other %s, and is replaced.", self.path, what)
        ledger.files = {name: digest(content) for name, content in files.items()}
        try:
            for name in old.files.keys() - files.keys():
                if self.intact(name) is not None:
                    (self.path / name).unlink()
            changed = [name for name, content in files.items() if not self._holds(name, content)]
            for name in changed:
                if name not in old.files and (self.path / name).exists():
                    self._set_aside(self.path / name)
            # The ledger goes first, so that files of an interrupted report are still known as ours.
            if ledger != old:
                write_json(self.path / LEDGER, ledger.model_dump())
            for name in changed:
                write_bytes(self.path / name, files[name])
        except OSError as error:
            raise InputError(
                f"The report cannot be written to {self.path}: {error.strerror}. "
                "The runs are kept; `ablate report` in another folder writes it there."
            ) from None
        self.ledger = ledger

    def _holds(self, name: str, content: bytes) -> bool:
        return (self.path / name).is_file() and (self.path / name).read_bytes() == content

    @staticmethod
    def _set_aside(path: Path) -> None:
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        log.warning("%s was not written by ablate, and is kept as %s.", path, kept.name)
