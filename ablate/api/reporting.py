"""Join a study's records with what only its field knows, and write the report."""

from pathlib import Path
from typing import Any

from ablate.report.build import Report, write
from ablate.report.records import Records
from ablate.study.manifest import Manifest
from ablate.study.store import Store

__all__ = ["Report", "write_report"]


def write_report(
    study: Any, manifest: Manifest, store: Store, *, folder: Path | None = None, examples: bool = False
) -> Report:
    return write(Records(manifest, store), (folder or Path("reports") / manifest.name).absolute())
