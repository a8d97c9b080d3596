"""Optuna's storage: one journal file, which suits a network disk and which any Optuna tool opens.

Optuna numbers studies and trials by their place in the file, so nothing past a damaged entry can be trusted.
"""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend

from ablate.store.files import FORMAT, check_format, digest, write_bytes
from ablate.store.manifest import Manifest
from ablate.store.results import GOALS
from ablate.store.store import Store

log = logging.getLogger(__name__)

PLACE = "place"
"""The attribute that holds a trial's study and number, which shows a lost entry. Older trials lack it."""


def journal_path(store: Store) -> Path:
    return store.optuna / "searches.journal"


def sweep_name(title: str, manifest: Manifest) -> str:
    """The name under which the journal keeps a sweep that ran with no server."""
    return f"sweep-{digest([title, manifest.key, manifest.inputs])}"


def open_storage(store: Store) -> JournalStorage:
    """A damaged journal is set aside, and its sound part takes its place."""
    path = journal_path(store)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Optuna's own lock outlives a killed process, and stalls the next one for 30 seconds.
    lock = FileLock(path.with_suffix(".lock"))
    with lock:
        lines = _lines(path)
        if (sound := _sound(lines)) < len(lines):
            if _only_cut(lines[sound:]):
                log.warning("The last entry of %s was truncated. It is rebuilt from the stored runs.", path)
            else:
                log.warning(
                    "%s is damaged at line %d. A copy is saved as %s. Each search rebuilds its later "
                    "trials from the stored runs, when it is next run.",
                    path,
                    sound + 1,
                    keep_copy(store).name,
                )
            os.truncate(path, sum(map(len, lines[:sound])))
    return JournalStorage(JournalFileBackend(str(path), lock))  # type: ignore[arg-type]


def read_storage(store: Store, *, quiet: bool = False) -> JournalStorage:
    """The journal's sound part, as it is now. Writes nothing."""
    lines = _lines(path := journal_path(store))
    sound = _sound(lines)
    if lines[sound:] and not (quiet or _only_cut(lines[sound:])):
        log.warning(
            "%s is damaged at line %d, so its later trials are ignored. Running their searches repairs it.",
            path,
            sound + 1,
        )
    return JournalStorage(_Replay(lines[:sound]))


def keep_copy(store: Store) -> Path:
    """Set the journal aside by copying it, so that other commands never find it missing."""
    content = journal_path(store).read_bytes()
    write_bytes(copy := store.optuna / f"damaged-{digest(content)[:8]}.journal", content)
    return copy


def damaged_journals(store: Store) -> list[Path]:
    """Those that were set aside, or the journal itself. They may name runs that nothing else does."""
    lines = _lines(path := journal_path(store))
    rest = lines[_sound(lines) :]
    return [*([path] if rest and not _only_cut(rest) else []), *sorted(store.optuna.glob("damaged-*"))]


def open_study(
    store: Store, name: str, directions: Sequence[str], storage: JournalStorage | None = None
) -> optuna.Study:
    """The study of this name, made if it is new. Each direction is `max` or `min`."""
    storage = storage or open_storage(store)
    try:
        study = optuna.load_study(study_name=name, storage=storage)
    except KeyError:
        study = optuna.create_study(
            study_name=name,
            storage=storage,
            directions=[GOALS[way] for way in directions],
            load_if_exists=True,
        )
    if "format" not in study.user_attrs:
        study.set_user_attr("format", FORMAT)
    check_format(study.user_attrs["format"], journal_path(store))
    return study


class _Replay(BaseJournalBackend):
    """Hands Optuna the entries of a journal, and counts those that it has taken."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self.lines, self.taken = lines, 0
        self.names: list[str] = []
        """Of the studies, by Optuna's id."""
        self.trials: dict[str, int] = {}
        """How many each study has that is not deleted."""

    def read_logs(self, log_number_from: int) -> Iterator[dict[str, Any]]:
        for line in self.lines[log_number_from:]:
            entry = json.loads(line)
            if not (line.endswith(b"\n") and self._follows(entry)):
                raise ValueError("an entry is truncated or missing")
            yield entry
            self.taken += 1

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        raise PermissionError("This journal is open for reading.")

    def _follows(self, entry: dict[str, Any]) -> bool:
        """Optuna itself passes over an entry for a study that it has not met, and renumbers the rest."""
        if "study_name" in entry and entry["study_name"] not in self.trials:
            self.names.append(entry["study_name"])
            self.trials[entry["study_name"]] = 0
        if "study_id" not in entry:
            return True
        if not 0 <= entry["study_id"] < len(self.names):
            return False
        name = self.names[entry["study_id"]]
        if entry.keys() == {"op_code", "worker_id", "study_id"}:
            self.trials.pop(name, None)
        elif "datetime_start" in entry and name in self.trials:
            place = [name, self.trials[name]]
            self.trials[name] += 1
            return bool(entry.get("user_attrs", {}).get(PLACE, place) == place)
        return True


def _lines(path: Path) -> list[bytes]:
    if not path.exists():
        return []
    with path.open("rb") as stream:
        return stream.readlines()


def _sound(lines: Sequence[bytes]) -> int:
    """How many entries, from the first, are whole and in their places."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    replay = _Replay(lines)
    # What Optuna raises depends on the part of the entry that is damaged.
    with suppress(ValueError, LookupError, TypeError, AttributeError, AssertionError):
        JournalStorage(replay)
    return replay.taken


def _only_cut(rest: Sequence[bytes]) -> bool:
    """Whether it is what a killed command leaves: the start of one entry."""
    return not rest[0].endswith(b"\n") and b"\0" not in rest[0]
