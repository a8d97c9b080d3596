"""Stored runs that are damaged, or that a mended fault has touched."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ablate.store.files import read_json
from ablate.store.manifest import Manifest, RunRef
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.task import Task
from ablate.tasks import TASKS, class_of


def wrong(store: Store, run_id: str) -> str | None:
    """`Task.wrong`, of the task that trained the run."""
    task = _task(store, run_id)
    return task.wrong(run_id) if task else None


def damaged(store: Store, run_id: str, test: str | None = None) -> Path | None:
    """The first file of a finished run, or of its scoring `test`, that is cut or gone."""
    folder = store.run(run_id)
    if (path := folder.damaged(test)) or not (task := _task(store, run_id)):
        return path
    step = test if folder.done(test) else None
    result = folder.result(step)
    # A task finds a run's files by its result's id. One that is stored under another id is `wrong`.
    return task.damaged_file(result, step) if result.id == run_id and not result.packed else None


def _task(store: Store, run_id: str) -> Task | None:
    try:
        job = read_json(store.run(run_id).path / "result.json")
    except (FileNotFoundError, ValueError):
        return None
    return class_of(job["task"], job.get("family"))(store) if job.get("task") in TASKS else None


def misplacement(store: Store, manifest: Manifest) -> Callable[[RunRef], str | None]:
    """Tells why a run, though sound, is not an entry's. Ids of revision 0 leave out empty mappings."""
    if not any(paths.empty(variant.settings) for variant in manifest.variants):
        return lambda ref: None
    return partial(_misplaced, store, manifest)


def _misplaced(store: Store, manifest: Manifest, ref: RunRef) -> str | None:
    try:
        result = store.run(ref.id).result()
    except (FileNotFoundError, ValueError):
        return None
    variant = next(variant for variant in manifest.variants if variant.name == ref.variant)
    apart = set(paths.empty(paths.merge(variant.settings, ref.point))) ^ set(paths.empty(result.settings))
    if result.revision or not apart:
        return None
    return f"its id left out `{min(apart)}: {{}}`, so it shows another variant's run"
