"""What a study has run, and what it would run."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablate.api.designs import design_of
from ablate.api.looking.edits import edits
from ablate.api.packing.recipe import write_recipe
from ablate.api.seeding import Seeding
from ablate.api.stored.choosing import choose, require
from ablate.api.stored.faults import damaged, misplacement, wrong
from ablate.engine import machine
from ablate.store import naming
from ablate.store.manifest import Manifest, RunRef, by_run
from ablate.store.store import Store
from ablate.study import derived
from ablate.study.design import Design
from ablate.study.file.loading import Study, load
from ablate.study.plan import Plan
from ablate.usercode import modules

if TYPE_CHECKING:
    from ablate.api.reporting import Report

log = logging.getLogger(__name__)


def status(study: Study, *, home: str | Path | None = None) -> list[dict[str, Any]]:
    """A record for each run of the study. Needs neither its corpus nor torch, once it has been started."""
    if study.stored:
        return _records(Store(home), study.stored.uses, study.stored)
    design = design_of(study, home)
    store = design.task.store
    if chosen := choose(design):
        uses = chosen.manifest.uses
        if chosen.manifest.looks:
            from ablate.api.reporting import seeds_needed

            if seeds_needed(study, chosen.manifest, store):
                log.info("Some comparisons are still undecided, so `ablate run` may add seeds to these runs.")
    else:
        with modules.unimported():
            plan = Plan(design, dry=True)
            uses = [run.ref for run in plan.fixed()]
            known = all(plan.runs(cell, "final", {}) for cell in plan.cells())
        if design.spaces or not known:
            log.info("Runs that wait for a search or for word vectors are listed once the study has started.")
    return _records(store, uses, chosen.manifest if chosen else None)


def _bare(study: Study, home: str | Path | None) -> Study:
    """A study of which only a manifest is left, with the task that its runs tell."""
    assert study.stored
    for folder in (Store(home).run(ref.id) for ref in study.stored.uses):
        with suppress(OSError, ValueError):
            return load(study.data | {"task": folder.result().task})
    return study


def _records(store: Store, uses: list[RunRef], manifest: Manifest | None) -> list[dict[str, Any]]:
    records = []
    misplaced = misplacement(store, manifest) if manifest else None
    for ref in uses:
        folder = store.run(ref.id)
        record = ref.model_dump(include={"id", "kind", "dataset", "variant", "seed"})
        record.update(state=folder.state(ref), epoch=folder.epochs(), path=str(folder.step(ref.test)))
        if record["state"] == "failed":
            record["reason"] = folder.failure()
        if misplaced and (reason := misplaced(ref)):
            record.update(state="wrong", reason=reason)
        record |= _flaw(store, ref)
        if ref.also_test:
            record["also_test"] = {
                name: {"done": folder.done(key), "path": str(folder.step(key))}
                for name, key in ref.also_test.items()
            }
        records.append(record | ref.model_dump(include={"fold", "point", "trial"}, exclude_defaults=True))
    return records


def _flaw(store: Store, ref: RunRef) -> dict[str, str]:
    """The `state` and `reason` of a stored run that must be trained or scored again. Empty for any other."""
    folder = store.cached_run(ref.id)
    if ref.pruned or not folder.done():
        return {}
    for test in ref.scorings:
        if path := damaged(store, folder, test):
            return {"state": "damaged", "reason": f"{path.name} is missing or damaged"}
    return {"state": "wrong", "reason": reason} if (reason := wrong(store, folder)) else {}


def is_report(path: Path, home: str | Path | None = None) -> bool:
    """Whether a path stands for a report's results, and not for a study file."""
    if path.is_dir() and not any(path.glob("results.json.gz")) and str(path) in naming.names(Store(home)):
        return False  # A study's name, which a folder happens to have too.
    return path.is_dir() or path.suffix.lower() == ".gz"


def report(study: Study, *, home: str | Path | None = None, examples: bool = False) -> "Report":
    """Write the study's report from the runs in the store. Trains nothing, and imports no torch."""
    from ablate.api.reporting import write_report

    if study.stored:
        doubt = "The study's file is gone, so its runs could not be checked against its code and inputs."
        log.warning("%s", doubt)
        return write_report(_bare(study, home), study.stored, Store(home), examples=examples, doubts=[doubt])
    design = design_of(study, home)
    chosen = require(design)
    if recipe := not study.path and chosen.manifest.key == design.key:
        chosen.manifest.command = study.command
    doubts = list(chosen.doubts)
    if lacking := lacking_dev(design, chosen.manifest):
        doubts.append(
            f"Runs that lack the dev predictions for `metrics`: {len(lacking):,}. `ablate run` computes "
            "these from the stored weights, without training."
        )
        log.warning("%s", doubts[-1])
    written = write_report(study, chosen.manifest, design.task.store, examples=examples, doubts=doubts)
    if recipe and written.folder:
        write_recipe(design, written.folder)
    return written


def lacking_dev(design: Design, manifest: Manifest) -> list[str]:
    """The ids of the finished runs whose further metrics on dev cannot be computed from what they stored."""
    task, names = design.task, [metric.name for metric in design.spec.metrics]
    ids = by_run(ref for ref in manifest.uses if names and not ref.pruned)
    return [run_id for run_id in ids if task.store.run(run_id).done() and task.lacks_dev(run_id, names)]


@dataclass(frozen=True)
class Outlook:
    """What a dry run finds."""

    rows: list[tuple[str, str, str, int, int]]
    """Dataset, variant, kind, runs, and how many of them are done."""
    advice: list[str]
    repeats: int = 0
    """How many of the runs that are not done are the same run as another of them."""
    least: list[int] = field(default_factory=list)
    """With `seeds: {min, max}`: each row's runs if no further look adds any. `rows` has the most."""


def dry_run(study: Study, *, variants: Sequence[str] = (), home: str | Path | None = None) -> Outlook:
    """Check everything and count the runs. Downloads no vectors, parses nothing and trains nothing."""
    only = study.checked_variants(variants)
    outlook = outlook_of(plan := Plan(design_of(study, home), dry=True), only)
    if found := edits(plan, only):
        outlook.advice.extend(found.cost(outlook.rows))
    return outlook


def outlook_of(plan: Plan, only: Sequence[str]) -> Outlook:
    """Of the variants in `only`, or else of all."""
    store, uses = plan.task.store, [run.ref for run in plan.fixed()]
    due: Counter[tuple[str, str, str]] = Counter()
    for cell in plan.cells():
        sizes = plan.size(cell.variant)
        if plan.design.untuned[cell.variant].external:
            sizes["final"] = len(plan.runs(cell, "final", {}))
        if cell.variant in plan.design.spaces:
            from ablate.search.tuning import foresee

            sizes["trial"], known = foresee(plan, cell) or (sizes["trial"], [])
            uses += known
        due.update({(cell.dataset.name, cell.variant, kind): size for kind, size in sizes.items()})
    least = _foresee_looks(plan, uses, due) if plan.design.looks else None
    if only:
        uses = [ref for ref in uses if ref.variant in only]
        due = Counter({key: runs for key, runs in due.items() if key[1] in only})
    done: Counter[tuple[str, str, str]] = Counter()
    waiting = []
    flaws = {(ref.id, ref.test): flaw for ref in uses if (flaw := _flaw(store, ref))}
    for ref in uses:
        if ref.pruned or (store.run(ref.id).complete(ref) and (ref.id, ref.test) not in flaws):
            done[ref.dataset, ref.variant, ref.kind] += 1
        else:
            waiting.append(ref)
    advice = [f"{dataset.name}: {line}" for dataset in plan.datasets for line in dataset.advice]
    trained = [ref for ref in uses if store.run(ref.id).done() and not store.run(ref.id).complete(ref)]
    for reason, number in Counter(flaw["reason"] for flaw in flaws.values()).items():
        advice.append(f"Stored runs that count as not done, since {reason}: {number:,}.")
    if trained := [ref for ref in trained if (ref.id, ref.test) not in flaws]:
        advice.insert(0, f"Of those, {len(trained):,} are trained already, and need only be scored on test.")
    if repeats := len(waiting) - len(by_run(waiting)):
        advice.append(
            f"{repeats:,} of the runs in the table are identical to others, and are trained only once."
        )
    bfloat16 = any(plan.task.in_bfloat16(own.settings) for own in plan.design.untuned.values())
    advice += machine.misfits(bfloat16, "auto")
    rows = [(*key, runs, done[key]) for key, runs in due.items() if runs]
    return Outlook(rows, advice, repeats, [least[row[:3]] for row in rows] if least else [])


def _foresee_looks(
    plan: Plan, uses: list[RunRef], due: Counter[tuple[str, str, str]]
) -> Counter[tuple[str, str, str]]:
    """Add to `uses` what stored results ask for, and give the least runs. If that is all, lower `due`."""
    design, least = plan.design, due.copy()
    growing = [cell for cell in plan.cells() if design.grows(cell.variant)]
    for cell in growing:
        spare = plan.size(cell.variant)["final"] - len(design.seeds(cell.variant))
        least[cell.dataset.name, cell.variant, "final"] -= spare
        least[cell.dataset.name, cell.variant, "needed"] -= spare * derived.needed(design, cell.variant)
    known = {(ref.dataset, ref.fold, ref.variant) for ref in uses if ref.kind == "final"}
    if growing and all((cell.dataset.name, cell.fold, cell.variant) in known for cell in growing):
        seeding = Seeding(plan, plan.manifest().model_copy(update={"uses": list(uses)}))
        for run in seeding.replay():
            uses.append(run.ref)
            least[run.ref.dataset, run.ref.variant, run.ref.kind] += 1
        # A failed run is tried again, and may then lead to other seeds.
        if not seeding.open and all(
            plan.task.store.run(ref.id).done() for ref in uses if ref.kind == "final"
        ):
            due -= due - least
    return least
