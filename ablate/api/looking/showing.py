"""All that a store knows of one run."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ablate.api.looking.finding import FoundRun
from ablate.api.stored.faults import damaged, misplacement, wrong
from ablate.store.files import read_json
from ablate.store.manifest import RunRef
from ablate.store.reachability import by_digest
from ablate.store.results import Job, Result, Scores
from ablate.study import paths

LOG_LINES, LOG_BYTES = 20, 1 << 14
MAX_FILES = 200


def describe(run: FoundRun) -> dict[str, Any]:
    """What `ablate show --json` prints. `scores` has `dev`, `test` and any further test set, by name."""
    folder, result = run.folder, _result(run)
    manifest, ref = (
        run.uses[0] if run.uses else (None, RunRef(id="", kind="final", dataset="", variant="", seed=0))
    )
    job: Job | None = result or _job(run)
    stored = run.store.cached_run(run.id)  # Not `folder`, if that was taken out of its store.
    state, reason = str(folder.state(ref)), None
    if state == "failed":
        reason = folder.failure()
    elif folder.done() and (path := damaged(run.store, stored, ref.test)):
        state, reason = "damaged", f"{path.name} is missing or damaged"
    elif reason := wrong(run.store, stored) or (misplacement(run.store, manifest)(ref) if manifest else None):
        state = "wrong"
    # A run that was never started, or that an earlier release left unfinished, is known by its study alone.
    variant = next((v for v in manifest.variants if v.name == ref.variant), None) if manifest else None
    dataset = next((d for d in manifest.datasets if d.name == ref.dataset), None) if manifest else None
    settings = job.settings if job else paths.merge(variant.settings, ref.point) if variant else {}
    tested, curve = _scorings(run), (result or folder.progress()).curve
    splits = {"dev": result.dev if result else None} | {name: one.test for name, one in tested.items()}
    inputs = (
        job.inputs
        if job
        else {k: v for k, v in dataset.splits(ref.fold).items() if k != "test"}
        if dataset
        else {}
    )
    fields = {"kind", "dataset", "fold", "variant", "seed", "trial"}
    uses = [{"study": m.name} | use.model_dump(include=fields, exclude_none=True) for m, use in run.uses]
    return {
        "id": run.id,
        "state": state,
        "reason": reason,
        "uses": list({str(use): use for use in uses}.values()),
        "seed": job.seed if job else ref.seed if manifest else None,
        "threads": job.threads if job else None,
        "settings": settings,
        "scores": {name: _finite(scores) for name, scores in splits.items() if scores},
        "epochs": result.epochs if result else len(curve),
        "best_epoch": result.best_epoch if result else None,
        "curve": [point.dev if math.isfinite(point.dev) else None for point in curve],
        "seconds": (result or folder.progress()).seconds,
        "parameters": result.parameters if result else None,
        "inputs": inputs | (tested["test"].test_inputs if "test" in tested else {}),
        "versions": ({"model": f"{job.family} {job.version}"} if job else {})
        | (result.versions | {"device": result.device, "hardware": result.hardware} if result else {}),
        "warnings": result.warnings if result else [],
        "log": _tail(folder.log),
        "path": str(folder.path),
        "files": _files(folder.path),
    }


def _result(run: FoundRun, test: str | None = None) -> Result | None:
    with suppress(OSError, ValueError):
        return run.folder.result(test)
    return None


def _job(run: FoundRun) -> Job | None:
    """Of a run that has started and not finished."""
    with suppress(OSError, ValueError):
        return Job.model_validate(read_json(run.folder.path / "job.json"))
    return None


def _scorings(run: FoundRun) -> dict[str, Result]:
    """Those of its first use: a study on dev shows no test score. With no use, all that are stored."""
    if run.uses:
        keys = {"test": run.uses[0][1].test, **run.uses[0][1].also_test}
    else:
        steps = [path.name for path in by_digest(run.folder.path, "test-*")]
        keys = {"test" if len(steps) == 1 else step: step.removeprefix("test-") for step in steps}
    return {name: result for name, key in keys.items() if key and (result := _result(run, key))}


def _finite(scores: Scores) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in scores.values.items()}


def _tail(log: Path) -> str:
    if not log.is_file():
        return ""
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - LOG_BYTES))
        lines = stream.read().decode(errors="replace").rstrip().split("\n")
    # A progress bar draws each state over the one before.
    return "\n".join(line.rstrip().rpartition("\r")[2] for line in lines[-LOG_LINES:])


def _files(folder: Path) -> dict[str, int]:
    """Sizes by path, the run's own before a script's."""
    found: dict[str, int] = {}
    for parent, folders, names in os.walk(folder):
        folders.sort(key=lambda name: (name.startswith("out"), name))
        for path in (Path(parent, name) for name in sorted(names) if name != "lock"):
            if len(found) == MAX_FILES:
                return found
            with suppress(OSError):  # The run may be under way.
                found[path.relative_to(folder).as_posix()] = path.stat().st_size
    return found
