"""Which sections a report has, and in what order."""

from collections.abc import Sequence

from ablate.report.comparisons import Comparison
from ablate.report.document import Block, Bullets, Document, Section
from ablate.report.records import Records
from ablate.report.sections import factors, findings, method, results, tuning
from ablate.report.wording import Scale
from ablate.study.spec import Published


def document(
    records: Records,
    comparisons: Sequence[Comparison],
    scale: Scale,
    found: list[str],
    doubts: list[str],
    published: Sequence[Published] | None,
    examples: Sequence[Block],
) -> Document:
    sections = [
        Section("Findings", [Bullets(found)] if found else []),
        Section("Warnings", [Bullets(doubts)] if doubts else []),
        results.scores(records, comparisons, scale),
        results.differences(records, comparisons, scale),
        results.quoted(records, published, scale),
        *records.reporter.sections(records, scale),
        Section("Examples", list(examples)),
        factors.factors(records, scale),
        tuning.searches(records, scale),
        tuning.sweeps(records, scale),
        results.curves(records, scale),
        method.data(records),
        method.method(records),
    ]
    sections = [section for section in sections if section.blocks]
    manifest = records.manifest
    summary = findings.summary(records)
    return Document(manifest.name, summary, manifest.notes, sections, records.reporter.style)
