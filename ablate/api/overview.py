"""What a study has run, and what it would run."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablate.api.choosing import choose, require
from ablate.api.designs import design_of
from ablate.api.faults import damaged, misplaced
from ablate.engine import machine
from ablate.store.manifest import RunRef, by_run
from ablate.study.loading import Study
from ablate.study.plan import Plan
from ablate.study.task import Task
from ablate.usercode import modules

if TYPE_CHECKING:
    from ablate.api.reporting import Report

log = logging.getLogger(__name__)


def status(study: Study, *, home: str | Path | None = None) -> list[dict[str, Any]]:
    """A record for each run of the study. Needs neither its corpus nor torch, once it has been started."""
    design = design_of(study, home)
    store = design.task.store
    if chosen := choose(design):
        uses = chosen.manifest.uses
    else:
        with modules.unimported():
            plan = Plan(design, dry=True)
            uses = [run.ref for run in plan.fixed()]
            known = all(plan.runs(cell, "final", {}) for cell in plan.cells())
        if design.spaces or not known:
            log.info("Runs that wait for a search or for word vectors are listed once the study has started.")
    records = []
    for ref in uses:
        folder = store.run(ref.id)
        record = ref.model_dump(include={"id", "kind", "dataset", "variant", "seed"})
        record.update(state=folder.state(ref), epoch=folder.epochs(), path=str(folder.step(ref.test)))
        if chosen and (reason := misplaced(store, chosen.manifest, ref)):
            record.update(state="wrong", reason=reason)
        record |= _flaw(design.task, ref)
        if ref.also_test:
            record["also_test"] = {
                name: {"done": folder.done(key), "path": str(folder.step(key))}
                for name, key in ref.also_test.items()
            }
        records.append(record | ref.model_dump(include={"fold", "point", "trial"}, exclude_defaults=True))
    return records


def _flaw(task: Task, ref: RunRef) -> dict[str, str]:
    """The `state` and `reason` of a stored run that must be trained or scored again. Empty for any other."""
    folder = task.store.run(ref.id)
    if ref.pruned or not folder.done():
        return {}
    for test in ref.scorings:
        if path := damaged(task.store, ref.id, test):
            return {"state": "damaged", "reason": f"{path.name} is missing or damaged"}
    return {"state": "wrong", "reason": reason} if (reason := task.wrong(ref.id)) else {}


def is_report(path: Path) -> bool:
    """Whether a path stands for a report's results, and not for a study file."""
    return path.is_dir() or path.suffix.lower() == ".gz"


def report(study: Study, *, home: str | Path | None = None, examples: bool = False) -> "Report":
    """Write the study's report from the runs in the store. Trains nothing, and imports no torch."""
    from ablate.api.reporting import write_report

    design = design_of(study, home)
    chosen = require(design)
    return write_report(study, chosen.manifest, design.task.store, examples=examples, doubts=chosen.doubts)


@dataclass(frozen=True)
class Outlook:
    """What a dry run finds."""

    rows: list[tuple[str, str, str, int, int]]
    """Dataset, variant, kind, runs, and how many of them are done."""
    advice: list[str]
    repeats: int = 0
    """How many of the runs that are not done are the same run as another of them."""


def dry_run(study: Study, *, home: str | Path | None = None) -> Outlook:
    """Check everything and count the runs. Downloads no vectors, parses nothing and trains nothing."""
    plan = Plan(design_of(study, home), dry=True)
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
    done: Counter[tuple[str, str, str]] = Counter()
    waiting = []
    flaws = {(ref.id, ref.test): flaw for ref in uses if (flaw := _flaw(plan.task, ref))}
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
        advice.append(f"{repeats:,} of the runs in the table repeat others, and are not trained again.")
    bfloat16 = any(plan.task.in_bfloat16(own.settings) for own in plan.design.untuned.values())
    advice += machine.misfits(bfloat16, "auto")
    return Outlook([(*key, runs, done[key]) for key, runs in due.items() if runs], advice, repeats)
