"""Which sections a report has, and in what order."""

from collections.abc import Sequence

from ablate.report import wording
from ablate.report.comparisons import Answers
from ablate.report.document import Block, Bullets, Document, Figure, Folded, Links, Section, Table
from ablate.report.records import Records
from ablate.report.sections import differences, factors, findings, method, metrics, overview, results, tuning
from ablate.report.wording import Scale

MAX_DATASETS = 4
"""With more, each has a page of its own."""
MAX_CELLS = 100
"""Variants times datasets. With more, those pages have no figures, which would take most of the time."""
LONG = 25
"""The rows from which a table after the opening is folded."""


def document(
    records: Records,
    answers: Answers,
    scale: Scale,
    doubts: list[str],
    examples: Sequence[Block],
) -> Document:
    scores = results.scores(records, answers.comparisons, scale)
    if records.tables:
        scores.blocks.insert(0, overview.default(records, answers, scale))
    sections = [
        findings.opening(records, answers, scale),
        Section("Warnings", [Bullets(doubts)] if doubts else []),
        differences.over_datasets(records, answers, scale),
        differences.effects(records, answers, scale),
        scores,
        differences.by_dataset(records, answers, scale),
        metrics.metrics(records, answers, scale),
        results.quoted(records, records.results.published, scale),
        *records.reporter.sections(records, scale),
        Section("Examples", list(examples)),
        factors.factors(records, scale),
        tuning.searches(records, scale),
        tuning.sweeps(records, scale),
        results.curves(records, scale),
        method.data(records),
        method.method(records, answers),
    ]
    manifest = records.manifest
    if len(manifest.datasets) > MAX_DATASETS:
        sections.insert(2, _move_to_pages(records, sections[2:]))
    sections = [section for section in sections if section.blocks]
    for section in sections[1:]:
        section.blocks = [
            Folded(f"{wording.quoted(block.caption)} ({len(block.frame):,} rows)", [block])
            if isinstance(block, Table) and len(block.frame) > LONG
            else block
            for block in section.blocks
        ]
    summary = findings.summary(records)
    return Document(manifest.name, summary, manifest.notes, sections, records.reporter.style)


def _move_to_pages(records: Records, sections: Sequence[Section]) -> Section:
    """Take what is about one dataset out of `sections`, and give the section that links to it."""
    manifest = records.manifest
    drawn = len(manifest.datasets) * len(manifest.variants) <= MAX_CELLS
    pages = {
        d.name: Document(d.name, f"Part of {manifest.name}.", "", [], name=f"dataset {d.name}")
        for d in manifest.datasets
    }
    for section in sections:
        blocks, section.blocks = section.blocks, []
        for block in blocks:
            if not isinstance(block, Table | Figure) or block.dataset not in pages:
                section.blocks.append(block)
            elif drawn or isinstance(block, Table):
                own = pages[block.dataset].sections
                if not own or own[-1].title != section.title:
                    own.append(Section(section.title, []))
                own[-1].blocks.append(block)
    text = "Each dataset has its own page of scores and differences."
    text += (
        ""
        if drawn
        else f" These pages have no figures, since there are over {MAX_CELLS} combinations of variant and "
        "dataset."
    )
    return Section("Datasets", [text, Links(list(pages.values()))])
