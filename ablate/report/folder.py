"""A report's folder. A ledger in it lists our files, so that stale ones go and the user's own stay."""

import logging
import os
from pathlib import Path

from pydantic import BaseModel

from ablate.errors import InputError
from ablate.store.files import digest, read_json, set_aside, write_bytes, write_json

log = logging.getLogger(__name__)

LEDGER = ".ledger.json"


class Ledger(BaseModel):
    study: str = ""
    """Tells studies of one name apart."""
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
            changed = [name for name, content in files.items() if not self._holds(name, content)]
            # The way is cleared first, and the ledger written next. However this is interrupted, a file
            # that differs from the ledger is then the user's.
            for name in [*changed, *sorted(old.files.keys() - files.keys())]:
                path = self.path / name
                if self.intact(name) is not None:
                    path.unlink(missing_ok=True)
                elif name not in files:
                    if path.exists():
                        log.warning("%s was edited, so it is kept. It is not part of this report.", path)
                elif os.path.lexists(path) and not self._holds(name, files[name]):
                    set_aside(path, "was edited" if name in old.files else "was not written by ablate")
            if ledger != old:
                write_json(self.path / LEDGER, ledger.model_dump())
            for name in changed:
                write_bytes(self.path / name, files[name])
        except OSError as error:
            raise _unwritable(self.path, error) from None
        self.ledger = ledger

    def _holds(self, name: str, content: bytes) -> bool:
        return (self.path / name).is_file() and (self.path / name).read_bytes() == content


def take_turn(path: Path, study: str) -> None:
    """Make `path` this study's. Another study's report moves to a folder beside it, until its next turn."""
    old = ReportFolder(path).ledger
    if old.study in ("", study):
        return
    aside, ours = (path.with_name(f"{path.name}.{key[:8]}") for key in (digest(old.study), digest(study)))
    try:
        if os.path.lexists(aside):
            set_aside(aside, "is in the way")
        path.rename(aside)
        if ReportFolder(ours).ledger.study == study:
            ours.rename(path)
    except OSError as error:
        raise _unwritable(path, error) from None
    log.warning(
        "%s held the report of another study of this name, which is now in %s. "
        "Give each study a `name:` to keep them apart.",
        *(path, aside.name),
    )


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"The report cannot be written to {path}: {error.strerror}. "
        "The runs are kept; `ablate report` in another folder writes it there."
    )
