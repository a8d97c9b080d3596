"""A document as the files of a report's folder."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count

import pandas as pd

from ablate.report import plots
from ablate.report.document import Document, Figure, Table
from ablate.report.folder import Ledger, ReportFolder
from ablate.report.formats import csv, html, latex, markdown
from ablate.store.files import digest


def render(
    document: Document, sheets: Mapping[str, pd.DataFrame], folder: ReportFolder, ledger: Ledger
) -> dict[str, bytes]:
    """Each file by its relative path. `sheets` are the CSV files. Tables and figures get their names."""
    tables = document.tables
    _name_files([t for t in tables if not t.exact], [t.name.lower() for t in tables if t.exact])
    _name_files(document.pages[1:])
    _name_files(document.figures)
    files = _figures(document.figures, folder, ledger)
    images = {figure.name: files[f"figures/{figure.name}.png"] for figure in document.figures}
    texts = {
        **{f"{page.name or 'README'}.md": markdown.render(page) for page in document.pages},
        **{
            f"{page.name or 'index'}.html": html.render(page, images, list(sheets)) for page in document.pages
        },
        **{name: csv.render(frame) for name, frame in sheets.items()},
        **{f"{table.name}.tex": latex.render(table) for table in tables},
    }
    return files | {name: text.encode(errors="replace") for name, text in texts.items()}


def _name_files(blocks: Sequence[Table | Figure | Document], reserved: Sequence[str] = ()) -> None:
    """Make each name distinct, and safe as a file's name, in a link and in LaTeX."""
    taken = set(reserved)
    for block in blocks:
        plain = unicodedata.normalize("NFKD", block.name).encode("ascii", "ignore").decode().lower()
        stem = "-".join(re.findall("[a-z0-9]+", plain))[:80]
        block.name = next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)
        taken.add(block.name)


def _figures(figures: Sequence[Figure], folder: ReportFolder, ledger: Ledger) -> dict[str, bytes]:
    """Each figure's files. Drawing is most of a report's time, so an unchanged one is read back instead."""
    painter = plots.code_digest()
    files: dict[str, bytes] = {}
    for figure in figures:
        ledger.figures[figure.name] = key = digest([painter, figure.plot, figure.data])
        names = {kind: f"figures/{figure.name}.{kind}" for kind in ("png", "pdf")}
        drawn = {kind: content for kind, name in names.items() if (content := folder.intact(name))}
        if folder.ledger.figures.get(figure.name) != key or len(drawn) < len(names):
            drawn = plots.draw(figure.plot, figure.data)
        files |= {name: drawn[kind] for kind, name in names.items()}
    return files
