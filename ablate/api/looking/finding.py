"""From what a user calls a run (an id or its start, a folder, or STUDY:VARIANT) to the run, in any state."""

import logging
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ablate.api.designs import design_of
from ablate.api.stored.choosing import require
from ablate.api.stored.faults import misplacement, wrong
from ablate.errors import InputError, suggest
from ablate.store import naming
from ablate.store.files import DIGEST_LENGTH
from ablate.store.manifest import Manifest, RunRef
from ablate.store.reachability import by_digest
from ablate.store.results import Result
from ablate.store.run_folder import RunFolder
from ablate.store.store import Store
from ablate.study.file.loading import Study, load, split_run

log = logging.getLogger(__name__)

ListedRun = tuple[Manifest, RunRef]


@dataclass(frozen=True)
class FoundRun:
    id: str
    store: Store
    folder: RunFolder
    uses: list[ListedRun]
    """The one that was asked for or else the latest comes first."""


def find_run(
    run: str, *, dataset: str | None = None, overrides: Sequence[str] = (), home: str | Path | None = None
) -> FoundRun:
    """`dataset` and `overrides` choose among a study's runs."""
    store, path = Store(home), Path(run).expanduser()
    if named := split_run(run, store):
        return _best(load(named[0], overrides, home=home), named[1], dataset, store)
    if run and path.exists():
        return _in_folder(path, store)
    start = run.strip().lower()
    uses = _uses(store, start) if re.fullmatch("[0-9a-f]+", start) else None
    ids = {ref.id for _, ref in uses or []}
    ids |= {path.name for path in by_digest(store.runs, f"{start}*")} if uses is not None else set()
    return FoundRun(run_id := one_id(run, start, ids, store), store, store.run(run_id), uses or [])


def one_id(given: str, start: str, ids: Collection[str], store: Store) -> str:
    """The only one of the `ids`, which begin with `start`. `given` is that as the user wrote it."""
    if len(ids) > 1:
        raise InputError(f"{len(ids):,} run ids start with {start}. Give more characters of the id.")
    if not ids:
        raise InputError(
            f"'{given}' is not a folder, and no run in {store.home} has such an id. `ablate status STUDY` "
            "lists ids, and STUDY:VARIANT names a variant's best run."
        )
    return next(iter(ids))


def run_around(path: Path) -> Path | None:
    """The folder of the stored run that this resolved path is, or lies one or two levels within."""
    for folder in path, *path.parents[:2]:
        if folder.parent.name == "runs" and re.fullmatch(f"[0-9a-f]{{{DIGEST_LENGTH}}}", folder.name):
            return folder
    return None


def _uses(store: Store, start: str) -> list[ListedRun]:
    manifests = [manifest for name in naming.names(store) for manifest in store.manifests(name)]
    manifests.sort(key=lambda manifest: -manifest.written)
    return [(manifest, ref) for manifest in manifests for ref in manifest.uses if ref.id.startswith(start)]


def _in_folder(path: Path, store: Store) -> FoundRun:
    """A run's folder, anything in it, or an exported run."""
    real = path.resolve()
    alone = by_digest(real / "runs") if real.is_dir() else []
    if folder := (run_around(alone[0]) if len(alone) == 1 else None) or run_around(real):
        own = Store(folder.parent.parent)
        return FoundRun(folder.name, own, own.run(folder.name), _uses(own, folder.name))
    with suppress(OSError, ValueError):  # It was taken out of its store.
        run_id = RunFolder(real).result().id
        return FoundRun(run_id, store, RunFolder(real), _uses(store, run_id))
    raise InputError(f"{path} is not a run. Give a run's folder or id, or STUDY:VARIANT.")


def _best(study: Study, variant: str | None, dataset: str | None, store: Store) -> FoundRun:
    """The final run that is best on dev or, while none has finished, one that has failed or started."""
    manifest = study.stored or require(design_of(study, store.home)).manifest
    variant, dataset = one_cell(manifest, variant, dataset, ("STUDY:VARIANT", "--dataset"))
    own = [ref for ref in manifest.uses if (ref.variant, ref.dataset) == (variant, dataset)]
    if not (refs := [ref for ref in own if ref.kind == "final"] or own):
        raise InputError(f"'{variant}' has no run on {dataset} yet. Start them with: {manifest.command}")

    def rank(ref: RunRef) -> tuple[int, float]:
        folder, metric = store.run(ref.id), manifest.metric
        with suppress(OSError, ValueError):
            score = dev.values[metric.name] if (dev := folder.result().dev) else 0.0
            return 3, score if metric.direction == "max" else -score
        return 2 if folder.failure() is not None else int(folder.path.is_dir()), 0.0

    ref = max(refs, key=rank)
    how = "the best on dev" if store.run(ref.id).done() else "as none has finished"
    log.info("Using run %s: %s on %s, seed %d, %s.", ref.id, variant, dataset, ref.seed, how)
    return FoundRun(ref.id, store, store.run(ref.id), [(manifest, ref)])


def finished_finals(
    study: Study, manifest: Manifest, store: Store, variant: str, dataset: str, seed: int | None = None
) -> list[RunRef]:
    """The trained final runs of a variant on a dataset, of one seed or of all. There is at least one."""
    cell = [
        ref for ref in manifest.uses if (ref.kind, ref.variant, ref.dataset) == ("final", variant, dataset)
    ]
    if refs := [ref for ref in cell if seed in (None, ref.seed) and store.run(ref.id).done()]:
        if reason := next(filter(None, map(misplacement(store, manifest), refs)), None):
            log.warning("'%s' is wrong, since %s. Run its study again.", variant, reason)
        return refs
    which = "" if seed is None else f" of seed {seed}"
    raise InputError(f"'{variant}' has no finished run{which} on {dataset}. Start them with: {study.command}")


def warn_about(run: Result, store: Store) -> None:
    """Tell one who is about to use a run's model of every doubt about it."""
    if reason := wrong(store, store.run(run.id)):
        log.warning("The run %s is wrong, since %s. Run its study again.", run.id, reason)
    for doubt in run.warnings:
        log.warning("Run %s: %s", run.id, doubt)


def one_cell(
    manifest: Manifest, variant: str | None, dataset: str | None, how: tuple[str, str]
) -> tuple[str, str]:
    """The variant and dataset that were named, or the only ones. `how` is how the caller names each."""
    chosen, study = [], f"The study '{manifest.name}'"
    for kind, name, known, way in (
        ("variant", variant, [record.name for record in manifest.variants], how[0]),
        ("dataset", dataset, [record.name for record in manifest.datasets], how[1]),
    ):
        if name is None and len(known) > 1:
            raise InputError(f"{study} has several {kind}s. Name one with {way}: {', '.join(known)}.")
        if name is not None and name not in known:
            raise InputError(f"{study} has run no {kind} '{name}'. {suggest(name, known)}")
        chosen.append(name or known[0])
    return chosen[0], chosen[1]
