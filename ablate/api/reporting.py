"""Join a study's records with what only its field knows, and write the report."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ablate.api.faults import damaged, misplaced, wrong
from ablate.ner.report.published import published
from ablate.report import wording
from ablate.report.build import Report, write
from ablate.report.document import Block, Example, Examples
from ablate.report.folder import take_turn
from ablate.report.records import Records
from ablate.report.sections.warnings import alarms
from ablate.store.files import digest
from ablate.store.manifest import Dataset, Manifest
from ablate.store.store import Store
from ablate.study.loading import Study

__all__ = ["Report", "write_report"]

log = logging.getLogger(__name__)

EXAMPLES = 4
"""How many sentences are shown each way, for each comparison."""
_LEGEND = (
    "Sentences that most seeds of one variant get wholly right, and most of the other's get wrong: the "
    "clearest, then the shortest. The wrong variant shows its commonest mistake. A dashed mention is not in "
    "gold; an arc points from head to dependent."
)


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

    `examples` adds test sentences to the HTML page, which then quotes the corpus. `doubts` open its Warnings.
    """
    spec = study.spec
    records = Records(
        manifest,
        store,
        lambda ref: wrong(store, ref.id) or misplaced(store, manifest, ref),
        doubts,
        lambda ref: damaged(store, ref.id, ref.test),
    )
    for alarm in alarms(records):
        log.warning("%s", alarm)
    quoted = [*(published() if "published" in spec.baselines else []), *spec.published]
    corpora = {(dataset.catalogue or "").casefold() for dataset in manifest.datasets}
    for row in spec.published:
        if row.dataset.casefold() not in corpora:
            log.warning(
                "The published figure of %s is left out: '%s' is not a whole, unchanged catalogue corpus "
                "of this study.",
                row.system,
                row.dataset,
            )
    blocks = [
        block for dataset in manifest.datasets if examples for block in _examples(records, store, dataset)
    ]
    if examples and not blocks:
        log.warning("There are no examples to show: they need an `against` pair of taggers scored on test.")
    if blocks:
        blocks.insert(0, _LEGEND)
    if folder:
        return write(records, folder.absolute(), quoted, blocks)
    # Relative, so that a project can move; digested, since a report is passed around.
    owner = digest(_relative(study.source))
    take_turn(folder := Path("reports", manifest.name).absolute(), owner)
    return write(records, folder, quoted, blocks, owner)


def _relative(source: Path) -> str:
    same_drive = source.anchor == Path.cwd().anchor
    return Path(os.path.relpath(source) if same_drive else source).as_posix()


def _examples(records: Records, store: Store, dataset: Dataset) -> Iterator[Block]:
    from ablate.ner.report.examples import tagged, wins

    samples = records.scored(dataset)
    if records.split != "test" or any(sample.runs[0].result.task != "ner" for sample in samples.values()):
        return
    pairs = [
        (name, other) for name in samples for other in records.variants[name].against if other in samples
    ]
    for pair in pairs:
        sentences = {name: tagged(store, [run.ref for run in samples[name].runs]) for name in pair}
        for winner, loser in (pair, pair[::-1]):
            right, wrong = records.labels[winner], records.labels[loser]
            found, items = wins(sentences[winner], sentences[loser]), []
            for ours, theirs in found[:EXAMPLES]:
                rows = [("gold", ours.gold), (right, ours.usual), (wrong, theirs.usual)]
                parse = ours.parse or theirs.parse
                items.append(
                    Example(
                        ours.tokens, rows, parse.heads if parse else None, parse.relations if parse else None
                    )
                )
            number = wording.count(len(found), "sentence")
            yield Examples(f"{dataset.name}: {right} is right and {wrong} wrong in {number}", items)
