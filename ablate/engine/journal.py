"""Optuna's storage: one journal file, which suits a network disk and which any Optuna tool opens."""

import logging
import os
from pathlib import Path

import optuna
from filelock import FileLock
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from ablate.study.files import FORMAT, check_format
from ablate.study.results import GOALS
from ablate.study.store import Store

log = logging.getLogger(__name__)


def journal_path(store: Store) -> Path:
    return store.optuna / "searches.journal"


def open_storage(store: Store) -> JournalStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    path = journal_path(store)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Optuna's own lock outlives a killed process, and stalls the next one for 30 seconds.
    lock = FileLock(path.with_suffix(".lock"))
    with lock:
        _drop_cut_line(path)
    return JournalStorage(JournalFileBackend(str(path), lock))  # type: ignore[arg-type]


def open_study(
    store: Store, name: str, direction: str, storage: JournalStorage | None = None
) -> optuna.Study:
    """The study of this name, made if it is new. `direction` is `max` or `min`."""
    storage = storage or open_storage(store)
    try:
        study = optuna.load_study(study_name=name, storage=storage)
    except KeyError:
        study = optuna.create_study(
            study_name=name, storage=storage, direction=GOALS[direction], load_if_exists=True
        )
    if "format" not in study.user_attrs:
        study.set_user_attr("format", FORMAT)
    check_format(study.user_attrs["format"], journal_path(store))
    return study


def _drop_cut_line(path: Path) -> None:
    """Optuna would append to half a line, and then read nothing past it."""
    content = path.read_bytes() if path.exists() else b""
    if content and not content.endswith(b"\n"):
        log.warning("The last entry of %s was cut short. It is made again from the stored runs.", path)
        os.truncate(path, content.rfind(b"\n") + 1)
