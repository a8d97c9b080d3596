"""From records to a report, and from a report to its files."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ablate.report.comparisons import compare_all, sentence
from ablate.report.document import Bullets, Document, Section
from ablate.report.folder import Ledger, ReportFolder
from ablate.report.formats import csv, markdown
from ablate.report.frames import comparisons_frame, runs_frame
from ablate.report.records import Records
from ablate.report.sections import ablation
from ablate.report.wording import Scale


@dataclass(frozen=True)
class Report:
    folder: Path
    findings: list[str]
    warnings: list[str]
    table: pd.DataFrame
    runs: pd.DataFrame
    comparisons: pd.DataFrame
    figures: list[Path]


def write(records: Records, folder: Path) -> Report:
    manifest = records.manifest
    scale = Scale.of(records.metric)
    comparisons = compare_all(records)
    findings = [sentence(c, records, scale) for c in comparisons]
    tables = [ablation.ablation_table(records, d, comparisons, scale) for d in manifest.datasets]
    sections = [Section("Findings", [Bullets(findings)]), Section("Results", [*tables])]
    runs, pairs = runs_frame(records), comparisons_frame(comparisons)
    files = {
        "README.md": markdown.render(Document(manifest.name, "", manifest.notes, sections)),
        "runs.csv": csv.render(runs),
        "comparisons.csv": csv.render(pairs),
    }
    ledger = Ledger(settings=manifest.key, inputs=manifest.inputs)
    ReportFolder(folder).replace({name: text.encode() for name, text in files.items()}, ledger)
    table = ablation.compact_frame(records, comparisons, scale)
    return Report(folder, findings, manifest.warnings, table, runs, pairs, [])
