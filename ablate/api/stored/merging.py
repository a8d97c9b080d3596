"""Copy into this store the finished work of another, which is only read."""

import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.trial import FrozenTrial

from ablate.api.stored.faults import damaged, wrong
from ablate.errors import InputError
from ablate.search.journal import journal_path, open_study, read_storage
from ablate.store.files import check_format, checked_name, committing, read_json, remove
from ablate.store.manifest import Manifest
from ablate.store.origins import add_origin, origins
from ablate.store.reachability import by_digest, inputs_named_by, manifest_files
from ablate.store.run_folder import RunFolder
from ablate.store.store import Store
from ablate.tasks import TASKS


@dataclass
class Merged:
    copied: Counter[str] = field(default_factory=Counter)
    """How many of each kind: `runs`, `scores`, `trials`, `manifests` and `inputs`."""
    shared: int = 0
    """How many runs were finished in both stores."""
    notes: list[str] = field(default_factory=list)
    """Each clash, and each thing that was passed over."""


def merge(other: str | Path, *, home: str | Path | None = None) -> Merged:
    """Where both stores have a thing, ours stays, unless it is a wrong run and theirs is sound.

    An interrupted merge is finished by repeating it.
    """
    ours, theirs, merged = Store(home), Store(other), Merged()
    if not theirs.studies.is_dir():
        raise InputError(f"{other} holds no studies. Name the folder that was ABLATE_HOME there.")
    if ours.home.resolve() == theirs.home.resolve():
        raise InputError(f"{other} is this store itself. Name another, or set ABLATE_HOME.")
    # Everything is read before anything is written, so that a newer format is refused as a whole.
    manifests = _manifests(theirs, merged)
    runs = {
        path.name: steps for path in by_digest(theirs.runs) if (steps := _steps(theirs, path.name, merged))
    }
    searches = _searches(theirs)
    for package in TASKS.values():
        package.task_class()(ours).check_merge(theirs)
    results = [theirs.run(run).step(step) / "result.json" for run, steps in runs.items() for step in steps]
    pruned = {ref.id for manifest in manifests.values() for ref in manifest.uses if ref.pruned}
    pruned |= {run for _, _, trials in searches.values() for run in _pruned_runs(trials)}
    # In this order, nothing arrives before what it names.
    with ours.in_use():
        for path in sorted(inputs_named_by(theirs, [*manifests, *results])):
            merged.copied["inputs"] += _copy(path, ours.inputs / path.parent.name / path.name)
        for run, steps in runs.items():
            _merge_run(theirs, ours, run, steps, merged)
        for run in pruned - runs.keys():
            _copy(theirs.run(run).path, ours.run(run).path, without=theirs.run(run).out)
        for name, search in searches.items():
            _merge_search(name, *search, ours, merged)
        for path in manifests:
            target = ours.studies / path.parent.name / path.name
            for job in path.with_suffix(".sweeps").glob("*.json"):
                _copy(job, target.with_suffix(".sweeps") / job.name)
            known = (
                {origin.place(ours.home) for origin in origins(target).values()} if target.exists() else ()
            )
            for origin in origins(path).values():
                if (place := origin.place(theirs.home)) not in known:
                    moved = {"source": str(place or ""), "home": str(ours.home.resolve()), "merged": True}
                    add_origin(target, origin.model_copy(update=moved))
            merged.copied["manifests"] += _copy(path, target)
    return merged


def _manifests(store: Store, merged: Merged) -> dict[Path, Manifest]:
    manifests = {}
    for path in manifest_files(store):
        try:
            manifests[path] = Manifest.model_validate(read_json(path))
        except ValueError:
            merged.notes.append(f"{path} is damaged, and is skipped.")
    return manifests


def _steps(store: Store, run_id: str, merged: Merged) -> list[str | None]:
    """The whole steps of a finished run: None for its training, then the key of each scoring."""
    folder = store.cached_run(run_id)
    steps: list[str | None] = []
    for step in [None, *(path.name.removeprefix("test-") for path in by_digest(folder.path, "test-*"))]:
        if broken := damaged(store, folder, step):
            merged.notes.append(f"{broken} is damaged, and is skipped.")
        elif folder.done(step):
            steps.append(step)
        if not steps:
            break
    return steps


def _merge_run(source: Store, target: Store, name: str, steps: list[str | None], merged: Merged) -> None:
    theirs, ours = source.run(name), target.run(name)
    their_fault, our_fault = wrong(source, theirs), wrong(target, ours)
    ours.path.mkdir(parents=True, exist_ok=True)
    try:
        with ours.lock().acquire(blocking=False):
            if damaged(target, ours) or not ours.done() or (our_fault and not their_fault):
                _replace_training(theirs, ours)
                merged.copied["runs"] += 1
                if their_fault:
                    merged.notes.append(
                        f"Run {name} is wrong, since {their_fault}. It will be trained again."
                    )
                elif our_fault:
                    merged.notes.append(f"Run {name} was wrong here, since {our_fault}. Theirs replaces it.")
            else:
                merged.shared += 1
                if their_fault and not our_fault:
                    merged.notes.append(
                        f"Run {name} is wrong in the other store, since {their_fault}. Ours is kept."
                    )
                    return
                # Scores belong to the weights that gave them, and other weights give other losses.
                if (ours.result().curve, ours.result().dev) != (theirs.result().curve, theirs.result().dev):
                    merged.notes.append(f"Run {name} has different results in the other store. Ours is kept.")
                    return
            for step in filter(None, steps):
                if damaged(target, ours, step) or not ours.done(step):
                    remove(ours.step(step))
                    merged.copied["scores"] += _copy(theirs.step(step), ours.step(step))
    except Timeout:
        merged.notes.append(f"Run {name} is running here. Ours is kept.")


def _replace_training(theirs: RunFolder, ours: RunFolder) -> None:
    ours.forget_training()
    files = [path for path in theirs.path.iterdir() if not path.name.startswith((".", "test-", "out."))]
    for path in sorted(files, key=lambda path: path.name == "result.json"):
        if path.name not in ("lock", "failure.json", theirs.checkpoint.name):
            remove(ours.path / path.name)
            _copy(path, ours.path / path.name, links=path == theirs.out)
    remove(ours.checkpoint)
    ours.forget_failure()


def _copy(source: Path, target: Path, *, links: bool = False, without: Path | None = None) -> bool:
    """Copy a file or folder unless the target is there. Gives whether it did.

    With `links` it is a script's folder, whose links stay links, and whose pipes and sockets are passed over.
    """
    if target.exists() or not source.exists():
        return False
    with committing(target) as draft:
        # Contents alone: the other store may be read-only, and this one must not become so.
        for path in [source, *sorted(source.rglob("*"))]:
            if without and path.is_relative_to(without):
                continue
            if links and path != source and path.is_symlink():
                (draft / path.relative_to(source)).symlink_to(path.readlink())
            elif path.is_symlink():
                raise InputError(
                    f"{path} is a symbolic link, which a store may not contain. Replace it with its file, "
                    "or delete it."
                )
            elif path.is_dir():
                (draft / path.relative_to(source)).mkdir()
            elif path.is_file():
                shutil.copyfile(path, draft / path.relative_to(source))
    return True


def _searches(store: Store) -> dict[str, tuple[list[str], dict[str, Any], list[FrozenTrial]]]:
    """By name: the directions, attributes and trials."""
    if not journal_path(store).exists():
        return {}
    searches, storage = {}, read_storage(store)
    for name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=checked_name(name), storage=storage)
        check_format(study.user_attrs.get("format", 1), journal_path(store))
        searches[name] = (
            [way.name[:3].lower() for way in study.directions],
            study.user_attrs,
            study.get_trials(),
        )
    return searches


def _pruned_runs(trials: list[FrozenTrial]) -> list[str]:
    pruned = [trial for trial in trials if trial.state == optuna.trial.TrialState.PRUNED]
    return [run for trial in pruned for run, _ in trial.user_attrs.get("runs", [])]


def _merge_search(
    name: str,
    directions: list[str],
    about: dict[str, Any],
    trials: list[FrozenTrial],
    store: Store,
    merged: Merged,
) -> None:
    """Theirs may go on where ours ends. One that took another way is a clash."""
    study = open_study(store, name, directions)
    try:
        with FileLock(store.optuna / f"{name}.lock").acquire(blocking=False):
            own = study.get_trials()
            pairs = zip(own, trials, strict=False)
            if any((a.params, a.state, a.values) != (b.params, b.state, b.values) for a, b in pairs):
                merged.notes.append(
                    f"The search {name} has different trials in the other store. Ours is kept."
                )
                return
            for key in about.keys() - study.user_attrs.keys():
                study.set_user_attr(key, about[key])
            study.add_trials(trials[len(own) :])
            merged.copied["trials"] += len(trials[len(own) :])
    except Timeout:
        merged.notes.append(f"The search {name} is running here. Ours is kept.")
