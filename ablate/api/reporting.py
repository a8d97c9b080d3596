"""Gather a study's results with what its task brings, and write their report, with a store or without."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from ablate import tasks
from ablate.api.stored.faults import damaged, misplacement, wrong
from ablate.api.stored.reuse import Reused
from ablate.errors import InputError
from ablate.report.build import Report, write
from ablate.report.collecting import Collector
from ablate.report.comparisons import decisions
from ablate.report.document import Block
from ablate.report.folder import LEDGER, ReportFolder, take_turn
from ablate.report.records import Records
from ablate.report.reporter import Reporter
from ablate.report.result_set import FILE, ResultSet, file_of
from ablate.report.sections.warnings import alarms
from ablate.store.files import checked_name, digest
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study.file.loading import Study, load

log = logging.getLogger(__name__)

RESTATED = ("margin", "metrics", "tables", "notes")
"""The study's keys that may change when a report is rebuilt from its results."""


def write_report(
    study: Study,
    manifest: Manifest,
    store: Store,
    *,
    folder: Path | None = None,
    examples: bool = False,
    doubts: Sequence[str] = (),
    reused: Reused | None = None,
) -> Report:
    """Write the report of the manifest's finished runs, by default to `reports/NAME` in the working folder.

    `examples` adds test examples to the HTML page, which then quotes the data. `doubts` open its Warnings.
    """
    spec, results = study.spec, collect(study, manifest, store, doubts)
    if reused:
        reused.fill(results)
    records = records_of(results)
    corpora = {(dataset.catalogue or "").casefold() for dataset in manifest.datasets}
    for row in spec.published:
        if row.dataset.casefold() not in corpora:
            log.warning(
                "The published figure of %s is left out: '%s' is not a whole, unchanged catalogue corpus "
                "of this study.",
                row.system,
                row.dataset,
            )
    blocks = records.reporter.examples(records, store) if examples else []
    if examples and not blocks:
        log.warning("There are no examples to show: they need an `against` pair of taggers scored on test.")
    # Relative, so that a project can move; digested, since a report is passed around.
    return _write(records, folder, "" if folder else digest(_relative(study.source)), blocks)


def write_results(results: ResultSet, folder: Path | None = None, owner: str = "") -> Report:
    """Write the report, by default to `reports/NAME`. `owner` tells it from others of that name."""
    return _write(records_of(results), folder, owner)


def rebuild(path: Path, overrides: Sequence[str] = ()) -> Report:
    """Write a report again from its folder or its `results.json.gz`, with no store and no study.

    It is written in place. A file that lies outside a report's folder gives `reports/NAME`.
    """
    file = file_of(path)
    results = _restated(ResultSet.read(file), overrides)
    folder, manifest = file.absolute().parent, results.manifest
    # Elsewhere, the report's README.md could push aside the user's own.
    alone = not (folder / "README.md").exists() and path.is_dir()
    if file.name == FILE and (alone or folder.name == manifest.name or (folder / LEDGER).exists()):
        return write_results(results, folder, ReportFolder(folder).ledger.study)
    return write_results(results, owner=digest([manifest.key, manifest.inputs]))


def seeds_needed(study: Study, manifest: Manifest, store: Store) -> dict[tuple[str, str], list[int]]:
    """For `seeds: {min, max}`: the seeds that the next look lacks, by dataset and variant. Empty at the end.

    It reads the manifest's final runs. A seed that failed is spent, and is not asked for again.
    """
    finals = manifest.model_copy(update={"uses": [ref for ref in manifest.uses if ref.kind == "final"]})
    return decisions(records_of(collect(study, finals, store, measure=False))).needed


def collect(
    study: Study, manifest: Manifest, store: Store, doubts: Sequence[str] = (), *, measure: bool = True
) -> ResultSet:
    """The manifest's runs, with the study's present margin, metrics, tables and quoted figures."""
    spec, task = study.spec, tasks.name_of(study)
    reporter = _reporter(task)
    reporter.complete(manifest.datasets, store)
    misplaced = misplacement(store, manifest)
    collector = Collector(
        manifest,
        store,
        reporter,
        [metric.name for metric in spec.metrics if measure],
        lambda ref, folder: wrong(store, folder) or misplaced(ref),
        lambda ref, folder: damaged(store, folder, ref.test),
    )
    quoted = reporter.published() + spec.published if "published" in spec.baselines else spec.published
    corpora = {(dataset.catalogue or "").casefold() for dataset in manifest.datasets}
    return ResultSet(
        manifest=collector.portable_manifest(),
        runs=list(map(collector.run, manifest.uses)),
        task=task,
        published=[row for row in quoted if row.dataset.casefold() in corpora]
        if quoted or "published" in spec.baselines
        else None,
        doubts=[" ".join(collector.pathless(doubt).split()) for doubt in doubts],
        **spec.model_dump(include={"margin", "metrics", "tables"}),
    )


def records_of(results: ResultSet) -> Records:
    return Records(results, _reporter(results.task))


def _reporter(task: str | None) -> Reporter:
    if task is None:
        return Reporter()
    if task not in tasks.TASKS:
        raise InputError(f"These results are of the task '{task}', which this ablate lacks. Upgrade ablate.")
    return tasks.TASKS[task].task_class().reporter() or Reporter()


def _write(records: Records, folder: Path | None, owner: str, examples: Sequence[Block] = ()) -> Report:
    for alarm in alarms(records):
        log.warning("%s", alarm)
    if folder is None:
        take_turn(folder := Path("reports", checked_name(records.manifest.name)).absolute(), owner)
    return write(records, folder.absolute(), examples, owner)


def _restated(results: ResultSet, overrides: Sequence[str]) -> ResultSet:
    if not overrides:
        return results
    for override in overrides:
        if override.partition("=")[0].partition(".")[0].strip() not in RESTATED:
            raise InputError(
                f"--set {override}: a saved report can only be given another {', '.join(RESTATED[:-1])} or "
                f"{RESTATED[-1]}. Anything else needs the study: `ablate report STUDY`."
            )
    manifest = results.manifest
    stated = results.model_dump(include=set(RESTATED), exclude_defaults=True) | {"notes": manifest.notes}
    variants: dict[str, dict[str, str]] = {variant.name: {} for variant in manifest.variants}
    changed = load(stated | {"variants": variants}, overrides).spec.model_dump(include=set(RESTATED))
    manifest = manifest.model_copy(update={"notes": changed.pop("notes")})
    return ResultSet(**dict(results) | changed | {"manifest": manifest})


def _relative(source: Path) -> str:
    same_drive = source.anchor == Path.cwd().anchor
    return Path(os.path.relpath(source) if same_drive else source).as_posix()
