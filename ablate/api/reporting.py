"""Join a study's records with what its task brings, and write the report."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from ablate import tasks
from ablate.api.faults import damaged, misplaced, wrong
from ablate.report.build import Report, write
from ablate.report.folder import take_turn
from ablate.report.records import Records
from ablate.report.reporter import Reporter
from ablate.report.sections.warnings import alarms
from ablate.store.files import digest
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study.loading import Study

log = logging.getLogger(__name__)


def write_report(
    study: Study,
    manifest: Manifest,
    store: Store,
    *,
    folder: Path | None = None,
    examples: bool = False,
    doubts: Sequence[str] = (),
) -> Report:
    """Write the report of the manifest's finished runs, by default to `reports/NAME` in the working folder.

    `examples` adds test examples to the HTML page, which then quotes the data. `doubts` open its Warnings.
    """
    spec, reporter = study.spec, tasks.TASKS[tasks.name_of(study)].task_class().reporter() or Reporter()
    records = Records(
        manifest,
        store,
        reporter,
        lambda ref: wrong(store, ref.id) or misplaced(store, manifest, ref),
        doubts,
        lambda ref: damaged(store, ref.id, ref.test),
    )
    for alarm in alarms(records):
        log.warning("%s", alarm)
    quoted = (
        reporter.published() + spec.published if "published" in spec.baselines else spec.published or None
    )
    corpora = {(dataset.catalogue or "").casefold() for dataset in manifest.datasets}
    for row in spec.published:
        if row.dataset.casefold() not in corpora:
            log.warning(
                "The published figure of %s is left out: '%s' is not a whole, unchanged catalogue corpus "
                "of this study.",
                row.system,
                row.dataset,
            )
    blocks = reporter.examples(records, store) if examples else []
    if examples and not blocks:
        log.warning("There are no examples to show: they need an `against` pair of taggers scored on test.")
    if folder:
        return write(records, folder.absolute(), quoted, blocks)
    # Relative, so that a project can move; digested, since a report is passed around.
    owner = digest(_relative(study.source))
    take_turn(folder := Path("reports", manifest.name).absolute(), owner)
    return write(records, folder, quoted, blocks, owner)


def _relative(source: Path) -> str:
    same_drive = source.anchor == Path.cwd().anchor
    return Path(os.path.relpath(source) if same_drive else source).as_posix()
