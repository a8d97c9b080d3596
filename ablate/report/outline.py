"""Which sections a report has, and in what order."""

from collections.abc import Sequence

from ablate.report.comparisons import Answers
from ablate.report.document import Block, Bullets, Document, Section
from ablate.report.records import Records
from ablate.report.sections import factors, findings, method, metrics, results, tuning
from ablate.report.wording import Scale


def document(
    records: Records,
    answers: Answers,
    scale: Scale,
    found: list[str],
    doubts: list[str],
    examples: Sequence[Block],
) -> Document:
    comparisons = answers.comparisons
    sections = [
        Section("Findings", [Bullets(found)] if found else []),
        Section("Warnings", [Bullets(doubts)] if doubts else []),
        results.scores(records, comparisons, scale),
        results.differences(records, comparisons, scale),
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
    sections = [section for section in sections if section.blocks]
    manifest = records.manifest
    summary = findings.summary(records)
    return Document(manifest.name, summary, manifest.notes, sections, records.reporter.style)
