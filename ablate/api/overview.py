"""What a study has run, and what it would run."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablate.api.designs import design_of
from ablate.study.loading import Study
from ablate.study.plan import Plan

if TYPE_CHECKING:
    from ablate.api.reporting import Report


def status(study: Study, *, home: str | Path | None = None) -> list[dict[str, Any]]:
    """A record for each run of the study. Needs neither its corpus nor torch, once it has been started."""
    design = design_of(study, home)
    store = design.task.store
    if store.has_study(study.spec.name):
        uses = design.stored_manifest().uses
    else:
        uses = [run.use for run in Plan(design, dry=True).fixed()]
    records = []
    for use in uses:
        folder = store.run(use.id)
        record = use.model_dump(include={"id", "kind", "dataset", "variant", "seed"})
        record.update(state=folder.state(use), epoch=folder.epochs(), path=str(folder.step(use.test)))
        records.append(record | use.model_dump(include={"fold", "point", "trial"}, exclude_defaults=True))
    return records


def report(study: Study, *, home: str | Path | None = None, examples: bool = False) -> "Report":
    """Write the study's report from the runs in the store. Trains nothing, and imports no torch."""
    from ablate.api.reporting import write_report

    design = design_of(study, home)
    return write_report(study, design.stored_manifest(), design.task.store, examples=examples)


@dataclass(frozen=True)
class Outlook:
    """What a dry run finds."""

    rows: list[tuple[str, str, str, int, int]]
    """Dataset, variant, kind, runs, and how many of them are done."""
    advice: list[str]


def dry_run(study: Study, *, home: str | Path | None = None) -> Outlook:
    """Check everything and count the runs. Downloads no vectors, parses nothing and trains nothing."""
    plan = Plan(design_of(study, home), dry=True)
    store = plan.task.store
    stored = store.manifests(study.spec.name, plan.design.key)[-1:]
    uses = [run.use for run in plan.fixed()]
    for manifest in stored:
        if manifest.inputs == plan.manifest().inputs:
            uses = manifest.uses
    done = Counter(
        (use.dataset, use.variant, use.kind)
        for use in uses
        if store.run(use.id).state(use) in ("done", "pruned")
    )
    known = Counter((use.dataset, use.variant, use.kind) for use in uses)
    rows = []
    for dataset in plan.datasets:
        for variant, resolved in plan.design.untuned.items():
            for kind, size in plan.size(variant).items():
                key = (dataset.name, variant, kind)
                if runs := known[key] if resolved.external else size * len(dataset.folds):
                    rows.append((*key, runs, done[key]))
    return Outlook(rows, [f"{dataset.name}: {line}" for dataset in plan.datasets for line in dataset.advice])
