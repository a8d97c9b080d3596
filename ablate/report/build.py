"""From records to a document, and from that to the report's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ablate.report import outline
from ablate.report.comparisons import compare_all
from ablate.report.document import Block
from ablate.report.folder import Ledger, ReportFolder
from ablate.report.formats import files
from ablate.report.frames import comparisons_frame, runs_frame
from ablate.report.records import Records
from ablate.report.sections import ablation, findings, warnings
from ablate.report.wording import Scale
from ablate.study.spec import Published


@dataclass(frozen=True)
class Report:
    folder: Path
    findings: list[str]
    """What the study found, in plain sentences."""
    warnings: list[str]
    table: pd.DataFrame
    """The ablation table as display strings, narrow enough for a terminal."""
    runs: pd.DataFrame
    """As in `runs.csv`."""
    comparisons: pd.DataFrame
    """As in `comparisons.csv`."""
    figures: list[Path]
    """The PNG files. A PDF lies beside each."""


def write(
    records: Records,
    path: Path,
    published: Sequence[Published] | None = None,
    examples: Sequence[Block] = (),
    study: str = "",
) -> Report:
    """Write the report into the folder `path`. The same records give the same bytes.

    `published` is None where none were asked for. `study` goes into the folder's ledger.
    """
    manifest = records.manifest
    values = [value for sample in records.finals.values() for value in sample.values(records.metric.name)]
    dev = [run.result.dev.values[records.metric.name] for run in records.runs if run.result.dev]
    scale = Scale.of(records.metric, values or dev)
    comparisons = compare_all(records)
    found, doubts = findings.findings(records, comparisons, scale), warnings.warnings(records)
    page = outline.document(records, comparisons, scale, found, doubts, published, examples)

    folder = ReportFolder(path)
    ledger = Ledger(study=study, settings=manifest.key, inputs=manifest.inputs)
    runs, pairs = runs_frame(records), comparisons_frame(comparisons)
    sheets = {"runs.csv": runs, "comparisons.csv": pairs}
    folder.replace(files.render(page, sheets, folder, ledger), ledger)
    table = ablation.compact_frame(records, comparisons, scale)
    pngs = [path / f"figures/{figure.name}.png" for figure in page.figures]
    return Report(path, found, doubts, table, runs, pairs, pngs)
