"""Find, and remove when told, what no manifest uses."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import optuna

from ablate.api.designs import design_of
from ablate.api.stored.drift import on_disk
from ablate.errors import InputError, suggest
from ablate.search.journal import damaged_journals, journal_path, open_storage, read_storage
from ablate.store.files import DRAFTS, read_json, remove
from ablate.store.manifest import Manifest
from ablate.store.origins import SUFFIX, origins
from ablate.store.reachability import by_digest, caches, inputs_named_by, manifest_files
from ablate.store.store import Store
from ablate.study.file.loading import Study, load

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

    A `study`, or its name, gives up its own manifests but for its latest, the latest with its file's
    settings, and the versions of these two that match the code and inputs on disk.
    """
    store = Store(home)
    if not store.studies.is_dir():
        raise InputError(f"{store.home} holds no studies. Set ABLATE_HOME to the store that you mean.")
    with store.exclusive() if yes else nullcontext():
        manifests = _manifests(store)
        found = []
        for path, files in (_earlier(manifests, study, store) if study else {}).items():
            command = manifests[path].command
            if others := [origin for file, origin in origins(path).items() if file not in files]:
                if all(origin.source for origin in others):  # The last study to give it up removes it.
                    found += [_unused("origin", file, store, "(another study keeps it)") for file in files]
                continue
            del manifests[path]
            found.append(_unused("manifest", path, store, command))
            if (sweeps := path.with_suffix(".sweeps")).exists():
                found.append(_unused("manifest", sweeps, store, command))
        found += _unnamed(manifests, store)
        if cache:
            found += [_unused("cache", path, store) for path in caches(store)]
        # Each goes before what it names, so that an interruption leaves a store that is whole.
        for item in found if yes else []:
            if item.path:
                remove(item.path)
                if item.kind == "manifest":
                    remove(item.path.with_suffix(SUFFIX))
                elif item.kind == "cache" and item.path.parent != store.cache:
                    with suppress(OSError):  # It goes with its last file.
                        item.path.parent.rmdir()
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
        manifests[path].uses += store.sweep_refs(manifests[path])
    return manifests


def _earlier(manifests: dict[Path, Manifest], study: Study | str, store: Store) -> dict[Path, list[Path]]:
    """The manifests that a study gives up, each with the files that record its use of it."""
    name = study if isinstance(study, str) else study.spec.name
    if not (named := [path for path, manifest in manifests.items() if manifest.name == name]):
        names = sorted({manifest.name for manifest in manifests.values()})
        raise InputError(f"'{name}' is not a study in {store.home}. {suggest(name, names)}")
    by_place: dict[Path | None, list[tuple[float, Path, Path | None]]] = defaultdict(list)
    for path in named:
        for file, origin in origins(path).items():
            by_place[origin.place(store.home)].append((origin.written, path, file))
    if unknown := by_place.pop(None, None):
        log.info(
            "Manifests that record no study file are kept, since any study of this name may need them. To "
            "free the runs of one, delete it and clean again:%s",
            "".join(f"\n  {path}  {manifests[path].command}" for _, path, _ in unknown),
        )
    places = [place for place in by_place if place]
    places = [place for place in places if place.exists()] or places
    if isinstance(study, str) and len(places) > 1:
        listed = "".join(f"\n  {place}" for place in sorted(map(str, places)))
        raise InputError(f"Several studies are called '{name}'. Name the file of one:{listed}")
    place = next(iter(places), None) if isinstance(study, str) else study.source
    if not place or not (own := sorted(by_place[place])):
        return {}
    paths = [path for _, path, _ in own]
    kept = _current(study if isinstance(study, Study) else _study_at(place), paths, manifests, store)
    earlier = defaultdict(list)
    for _, path, file in own:
        if file and path not in kept:
            earlier[path].append(file)
    return earlier


def _study_at(place: Path) -> Study | None:
    return load(place) if place.is_file() else None


def _current(
    study: Study | None, paths: list[Path], manifests: dict[Path, Manifest], store: Store
) -> set[Path]:
    """Of a study's manifests, oldest first, those that it keeps."""
    latest = manifests[paths[-1]].key
    if not study:  # Nothing tells which version of its inputs is on disk.
        return {path for path in paths if manifests[path].key == latest}
    design = design_of(study, store.home)
    # The latest may be a quick look with --set, and the one before it the real thing.
    kept = {paths[-1], *[path for path in paths if manifests[path].key == design.key][-1:]}
    with on_disk(design) as disk:
        rest = [path for path in paths if path not in kept and manifests[path].key in (latest, design.key)]
        return kept | {path for path in rest if not disk.compare(manifests[path]).changed}


def _unnamed(manifests: dict[Path, Manifest], store: Store) -> list[Unused]:
    uses = [ref for manifest in manifests.values() for ref in manifest.uses]
    found, trials = _searches(manifests.values(), store)
    runs = trials | {ref.id for ref in uses}
    steps = {store.run(ref.id).step(test) for ref in uses for test in ref.scorings}
    records, drafts = list(manifests), [*store.runs.glob(DRAFTS), *store.studies.glob(f"*/{DRAFTS}")]
    pruned = {ref.id for ref in uses if ref.pruned} - {ref.id for ref in uses if not ref.pruned}
    for run in by_digest(store.runs):
        if run.name not in runs:
            found.append(_unused("run", run, store))
            continue
        # What a script wrote before it was pruned, or while its code was edited.
        left = [*run.glob("out.*.bak"), *(run.glob("out") if run.name in pruned else ())]
        found += [_unused("output", path, store) for path in sorted(left)]
        scored = by_digest(run, "test-*")
        found += [_unused("scores", step, store) for step in scored if step not in steps]
        kept = [run, *(step for step in scored if step in steps)]
        records += [file for step in kept for file in step.glob("result.json")]
        drafts += [draft for step in kept for draft in step.glob(DRAFTS)]
    # Only a run's result names its vectors, parses and code.
    if due := {ref.id for ref in uses if store.run(ref.id).state(ref) not in ("done", "pruned", "failed")}:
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
    if damaged := damaged_journals(store):
        log.info(
            "All runs are kept, since %s may refer to them. Run its searches again, then delete it.",
            damaged[0],
        )
        return [], {run.name for run in by_digest(store.runs)}
    if not journal_path(store).exists():
        return [], set()
    named = {search.name for manifest in manifests for search in manifest.searches}
    storage, unused, runs = read_storage(store), [], set()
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
