"""Find, and remove when told, what no manifest uses."""

import logging
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import optuna

from ablate.api.designs import design_of
from ablate.engine.journal import journal_path, open_storage
from ablate.study.errors import InputError, suggest
from ablate.study.files import DRAFTS, read_json, remove
from ablate.study.loading import Study
from ablate.study.manifest import Manifest
from ablate.study.references import by_digest, inputs_named_by, manifest_files
from ablate.study.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Unused:
    kind: str
    name: str
    bytes: int = 0
    path: Path | None = None
    """None for a search, which lies in Optuna's journal."""
    about: str = ""


def clean(
    study: Study | str | None = None,
    *,
    cache: bool = False,
    yes: bool = False,
    home: str | Path | None = None,
) -> list[Unused]:
    """List what no manifest uses and, with `yes`, remove it. Downloads and W&B's runs always stay.

    A `study`, or its name, gives up all manifests but its latest and the latest with its file's settings.
    """
    store = Store(home)
    if not store.studies.is_dir():
        raise InputError(f"{store.home} holds no studies. Set ABLATE_HOME to the store that you mean.")
    with store.exclusive() if yes else nullcontext():
        manifests = _manifests(store)
        earlier = _earlier(manifests, study, store) if study else []
        found = [
            _unused("manifest", file, store, manifests[path].command)
            for path in earlier
            for file in (path, path.with_suffix(".sweeps"))
            if file.exists()
        ]
        found += _unnamed({path: kept for path, kept in manifests.items() if path not in earlier}, store)
        if cache:
            found += [_unused("cache", path, store) for path in sorted(store.cache.glob("*"))]
        # Each goes before what it names, so that an interruption leaves a store that is whole.
        for item in found if yes else []:
            if item.path:
                remove(item.path)
            else:
                optuna.delete_study(study_name=item.name, storage=open_storage(store))
    return found


def _manifests(store: Store) -> dict[Path, Manifest]:
    manifests = {}
    for path in manifest_files(store):
        try:
            manifests[path] = Manifest.model_validate(read_json(path))
        except ValueError:
            raise InputError(
                f"{path} is damaged, so its runs are not known. Run its study again, or delete the file."
            ) from None
        manifests[path].uses += store.sweep_uses(manifests[path])
    return manifests


def _earlier(manifests: dict[Path, Manifest], study: Study | str, store: Store) -> list[Path]:
    name = study if isinstance(study, str) else study.spec.name
    own = sorted((m.written, path) for path, m in manifests.items() if m.name == name)
    if not own:
        names = sorted({manifest.name for manifest in manifests.values()})
        raise InputError(f"'{name}' is no study of {store.home}. {suggest(name, names)}")
    paths = [path for _, path in own]
    # The latest may be a quick look with --set, and the one before it the real thing.
    key = None if isinstance(study, str) else design_of(study, store.home).key
    current = [path for path in paths if manifests[path].key == key][-1:]
    return [path for path in paths[:-1] if path not in current]


def _unnamed(manifests: dict[Path, Manifest], store: Store) -> list[Unused]:
    uses = [use for manifest in manifests.values() for use in manifest.uses]
    found, trials = _searches(manifests.values(), store)
    runs, steps = trials | {use.id for use in uses}, {store.run(use.id).step(use.test) for use in uses}
    records, drafts = list(manifests), [*store.runs.glob(DRAFTS), *store.studies.glob(f"*/{DRAFTS}")]
    for run in by_digest(store.runs):
        if run.name not in runs:
            found.append(_unused("run", run, store))
            continue
        scored = by_digest(run, "test-*")
        found += [_unused("scores", step, store) for step in scored if step not in steps]
        kept = [run, *(step for step in scored if step in steps)]
        records += [file for step in kept for file in step.glob("result.json")]
        drafts += [draft for step in kept for draft in step.glob(DRAFTS)]
    # Only a run's result names its vectors, parses and code.
    if due := {use.id for use in uses if store.run(use.id).state(use) not in ("done", "pruned", "failed")}:
        log.info("All inputs are kept, since %d runs are not finished and may need them.", len(due))
    else:
        named = inputs_named_by(store, records)
        found += [
            _unused("input", path, store) for path in by_digest(store.inputs, "*/*") if path not in named
        ]
    drafts += store.inputs.glob(f"*/{DRAFTS}")
    return found + [_unused("draft", path, store) for path in sorted(drafts)]


def _searches(manifests: Iterable[Manifest], store: Store) -> tuple[list[Unused], set[str]]:
    """The searches that no manifest names, and the runs of the others, which a larger budget meets again."""
    if not journal_path(store).exists():
        return [], set()
    named = {search.name for manifest in manifests for search in manifest.searches}
    storage, unused, runs = open_storage(store), [], set()
    for name in optuna.get_all_study_names(storage):
        trials = optuna.load_study(study_name=name, storage=storage).get_trials(deepcopy=False)
        own = {run for trial in trials for run, _ in trial.user_attrs.get("runs", [])}
        if name in named:
            runs |= own
        elif own:  # A sweep's trials have none: it orders its runs again by itself.
            unused.append(Unused("search", name))
    return unused, runs


def _unused(kind: str, path: Path, store: Store, about: str = "") -> Unused:
    size = sum(file.lstat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    return Unused(kind, path.relative_to(store.home).as_posix(), size, path, about)
