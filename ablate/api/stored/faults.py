"""Stored runs that are damaged, or that a mended fault has touched."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ablate.store.manifest import Manifest, RunRef
from ablate.store.results import Result
from ablate.store.run_folder import RunFolder
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.task import Task
from ablate.tasks import TASKS, class_of


def wrong(store: Store, folder: RunFolder) -> str | None:
    """`Task.wrong`, of the task that trained the run."""
    result = _result(folder)
    return task.wrong(folder.path.name, result) if result and (task := _task(store, result)) else None


def damaged(store: Store, folder: RunFolder, test: str | None = None) -> Path | None:
    """The first file of a finished run, or of its scoring `test`, that is cut or gone."""
    if path := folder.damaged(test):
        return path
    if not (trained := _result(folder)) or not (task := _task(store, trained)):
        return None
    step = test if test and folder.done(test) else None
    result = folder.result(step) if step else trained
    # A task finds a run's files by its result's id. One that is stored under another id is `wrong`.
    return task.damaged_file(result, step) if result.id == folder.path.name and not result.packed else None


def _result(folder: RunFolder) -> Result | None:
    try:
        return folder.result()
    except (FileNotFoundError, ValueError):
        return None


def _task(store: Store, result: Result) -> Task | None:
    return class_of(result.task, result.family)(store) if result.task in TASKS else None


def misplacement(store: Store, manifest: Manifest) -> Callable[[RunRef], str | None]:
    """Tells why a run, though sound, is not an entry's. Ids of revision 0 leave out empty mappings."""
    if not any(paths.empty(variant.settings) for variant in manifest.variants):
        return lambda ref: None
    return partial(_misplaced, store, manifest)


def _misplaced(store: Store, manifest: Manifest, ref: RunRef) -> str | None:
    if not (result := _result(store.run(ref.id))):
        return None
    variant = next(variant for variant in manifest.variants if variant.name == ref.variant)
    apart = set(paths.empty(paths.merge(variant.settings, ref.point))) ^ set(paths.empty(result.settings))
    if result.revision or not apart:
        return None
    return f"its id left out `{min(apart)}: {{}}`, so it shows another variant's run"
