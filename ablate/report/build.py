"""From records to a document, and from that to the report's files."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from pathlib import Path

import pandas as pd

from ablate.report.comparisons import compare_all
from ablate.report.document import Block, Bullets, Document, Figure, Section, Table
from ablate.report.folder import Ledger, ReportFolder
from ablate.report.formats import csv, html, latex, markdown
from ablate.report.frames import comparisons_frame, runs_frame
from ablate.report.records import Records
from ablate.report.sections import ablation, factors, findings, method, results, tuning, warnings
from ablate.report.wording import Scale
from ablate.store.files import digest, file_digest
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
    summary = findings.summary(records)
    document = Document(manifest.name, summary, manifest.notes, sections, records.reporter.style)
    _name_files(document.tables)
    _name_files(document.figures)

    folder = ReportFolder(path)
    ledger = Ledger(study=study, settings=manifest.key, inputs=manifest.inputs)
    files = _figures(document.figures, folder, ledger)
    pngs = {figure.name: f"figures/{figure.name}.png" for figure in document.figures}
    runs, pairs = runs_frame(records), comparisons_frame(comparisons)
    texts = {
        "README.md": markdown.render(document),
        "index.html": html.render(document, {name: files[png] for name, png in pngs.items()}),
        "runs.csv": csv.render(runs),
        "comparisons.csv": csv.render(pairs),
        **{f"{table.name}.tex": latex.render(table) for table in document.tables},
    }
    folder.replace(files | {name: text.encode(errors="replace") for name, text in texts.items()}, ledger)
    table = ablation.compact_frame(records, comparisons, scale)
    return Report(path, found, doubts, table, runs, pairs, [path / png for png in pngs.values()])


def _name_files(blocks: Sequence[Table | Figure]) -> None:
    """Make each name distinct, and safe as a file's name, in a link and in LaTeX."""
    taken = set()
    for block in blocks:
        plain = unicodedata.normalize("NFKD", block.name).encode("ascii", "ignore").decode().lower()
        stem = "-".join(re.findall("[a-z0-9]+", plain))[:80]
        block.name = next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)
        taken.add(block.name)


def _figures(figures: Sequence[Figure], folder: ReportFolder, ledger: Ledger) -> dict[str, bytes]:
    """Each figure's files. Drawing is most of a report's time, so an unchanged one is read back instead."""
    painter = [file_digest(Path(__file__).with_name("plots.py")), version("matplotlib")]
    files: dict[str, bytes] = {}
    for figure in figures:
        ledger.figures[figure.name] = key = digest([painter, figure.plot, figure.data])
        names = {kind: f"figures/{figure.name}.{kind}" for kind in ("png", "pdf")}
        drawn = {kind: content for kind, name in names.items() if (content := folder.intact(name))}
        if folder.ledger.figures.get(figure.name) != key or len(drawn) < len(names):
            from ablate.report import plots

            drawn = plots.draw(figure.plot, figure.data)
        files |= {name: drawn[kind] for kind, name in names.items()}
    return files
