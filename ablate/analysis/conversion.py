"""An experiment as the results that a study's report is built from."""

import numpy as np

from ablate.analysis.experiment import Experiment
from ablate.analysis.runs import ImportedRun, numbered
from ablate.report.result_set import ResultSet, RunRecord
from ablate.store.files import digest
from ablate.store.manifest import Dataset, Manifest, RunRef, VariantRecord
from ablate.store.results import Metric, Scores

NO_DATASET = "all runs"
"""The one dataset's name, where no column gives any."""
# Copies share the empty lists of these. Making them anew for each of 100,000 runs takes seconds.
_USE = RunRef(id="", kind="final", dataset="", variant="", seed=0)
_DONE = RunRecord()
_SCORES = Scores(values={}, unit="example")


def result_set(found: Experiment, name: str, command: str) -> ResultSet:
    question = found.question
    per_example, against = question.columns.example is not None, str(question.against)
    metric = Metric(
        name=question.columns.metric,
        direction="max" if question.direction == "max" else "min",
        formula="mean" if per_example else "none",
    )
    uses = [
        _USE.model_copy(
            update={"id": run.id, "dataset": run.dataset or NO_DATASET, "variant": run.variant, "seed": seed}
        )
        for run, seed in zip(found.runs, numbered(found.runs), strict=True)
    ]
    seeds: dict[str, set[int]] = {}
    for use in uses:
        seeds.setdefault(use.variant, set()).add(use.seed)
    variants = [
        VariantRecord(
            name=variant,
            label=variant,
            against=[] if variant == against else [against],
            seeds=sorted(seeds[variant]),
            components=[],
            settings={},
            single_run=per_example,
        )
        for variant in sorted(seeds, key=lambda variant: variant != against)
    ]
    datasets = [
        Dataset(name=dataset, folds=[{}], overlaps={"test": found.overlaps.get(dataset, {})})
        for dataset in dict.fromkeys(use.dataset for use in uses)
    ]
    manifest = Manifest(
        name=name,
        key=digest(repr(question)),
        inputs=digest(np.array([run.score for run in found.runs]).tobytes()),
        notes=" ".join(found.notes),
        command=command,
        metric=metric,
        evaluate="test",
        datasets=datasets,
        variants=variants,
        uses=uses,
        warnings=found.warnings,
    )
    records = [_record(run, metric.name) for run in found.runs]
    return ResultSet(manifest=manifest, runs=records, margin=question.margin, imported=True)


def _record(run: ImportedRun, metric: str) -> RunRecord:
    if run.state != "done":
        return RunRecord(state="failed" if run.state == "failed" else "unfinished", reason=run.reason)
    counts = []
    if run.examples is not None:
        counts = np.column_stack([np.nan_to_num(run.examples), ~np.isnan(run.examples)]).tolist()
    scores = _SCORES.model_copy(update={"values": {metric: run.score}, "counts": counts})
    return _DONE.model_copy(update={"test": scores})
