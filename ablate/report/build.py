"""From records to answers and tables, and from those to the report's files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from ablate.report import frames, outline
from ablate.report.comparisons import Answers, answers
from ablate.report.document import Block
from ablate.report.folder import Ledger, ReportFolder
from ablate.report.formats import files
from ablate.report.records import Records
from ablate.report.result_set import FILE
from ablate.report.sections import ablation, findings, overview, warnings
from ablate.report.wording import Scale


@dataclass(frozen=True)
class Report:
    findings: list[str]
    """What the study found, in plain sentences."""
    warnings: list[str]
    table: pd.DataFrame
    """The ablation table as display strings, narrow enough for a terminal."""
    runs: pd.DataFrame
    """This and the next four are the CSV files of their names."""
    comparisons: pd.DataFrame
    pooled: pd.DataFrame
    effects: pd.DataFrame
    metrics: pd.DataFrame
    brief: tuple[pd.DataFrame, str]
    """For a terminal, where `table` is too long: the best variants, and a line that says what they are."""
    folder: Path | None = None
    """None until it is written."""
    figures: list[Path] = field(default_factory=list)
    """The PNG files. A PDF lies beside each."""


def build(records: Records) -> Report:
    """The verdicts and tables alone. Nothing is drawn or written."""
    return _report(records, answers(records), _scale(records))


def write(records: Records, path: Path, examples: Sequence[Block] = (), study: str = "") -> Report:
    """Write the report into the folder `path`. The same results give the same bytes.

    `study` goes into the folder's ledger.
    """
    found, scale = answers(records), _scale(records)
    report = _report(records, found, scale)
    page = outline.document(records, found, scale, report.warnings, examples)
    optional = {"pooled.csv": report.pooled, "effects.csv": report.effects, "metrics.csv": report.metrics}
    sheets = {"runs.csv": report.runs, "comparisons.csv": report.comparisons}
    sheets |= {name: frame for name, frame in optional.items() if len(frame)}

    folder = ReportFolder(path)
    ledger = Ledger(study=study, settings=records.manifest.key, inputs=records.manifest.inputs)
    folder.replace(files.render(page, sheets, folder, ledger) | {FILE: records.results.packed()}, ledger)
    return replace(report, folder=path, figures=[path / f"figures/{f.name}.png" for f in page.figures])


def _scale(records: Records) -> Scale:
    name = records.metric.name
    values = [value for sample in records.finals.values() for value in sample.values(name)]
    return Scale.of(
        records.metric, values or [r.result.dev.values[name] for r in records.runs if r.result.dev]
    )


def _report(records: Records, found: Answers, scale: Scale) -> Report:
    return Report(
        findings.findings(records, found, scale),
        warnings.warnings(records, found),
        ablation.compact_frame(records, found.comparisons, scale),
        frames.runs_frame(records),
        frames.comparisons_frame(found.comparisons),
        frames.pooled_frame(records, found.pooled),
        frames.effects_frame(found.effects),
        frames.metrics_frame(found.comparisons),
        overview.brief(records, found, scale),
    )
