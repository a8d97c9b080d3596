"""Studies for notebooks and scripts: the command line's functions, giving DataFrames."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ablate.api import overview, running
from ablate.errors import InputError
from ablate.study.file import loading
from ablate.study.file.loading import Study

if TYPE_CHECKING:
    from ablate.api.reporting import Report

StudyLike = Study | str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Results:
    """What a study found."""

    folder: Path | None
    """The report's folder. None where no report was written."""
    findings: list[str]
    """In plain sentences."""
    warnings: list[str]
    failures: list[str]
    """A line for each run that failed in this call."""
    table: pd.DataFrame = field(repr=False)
    """The ablation table, as text."""
    runs: pd.DataFrame = field(repr=False)
    """As in `runs.csv`."""
    comparisons: pd.DataFrame = field(repr=False)
    """As in `comparisons.csv`."""
    pooled: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """As in `pooled.csv`. It has no rows without several datasets."""
    effects: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """As in `effects.csv`. It has no rows without `generate: factorial`."""
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """As in `metrics.csv`. It has no rows without `metrics`."""


def load_study(
    source: str | Path | Mapping[str, Any], overrides: Sequence[str] = (), *, home: str | Path | None = None
) -> Study:
    """A study from a file, a dictionary of the same keys, or its name. An override is `PATH=VALUE`."""
    overrides = [overrides] if isinstance(overrides, str) else overrides
    return loading.load(_plain(source) if isinstance(source, Mapping) else source, overrides, home=home)


def run(
    study: StudyLike, *, workers: int | None = None, device: str = "auto", home: str | Path | None = None
) -> Results:
    """As `ablate run`: search if asked, train what the store lacks, and write the report.

    `workers` is by default the number of usable cores; 0 trains in this process. `home` stands in for
    `ABLATE_HOME`. A run that fails raises nothing: it is listed in `failures`.
    """
    finished = running.run(_study(study, home), running.RunOptions(workers, device, home=home))
    assert finished.report
    return results_of(finished.report, finished.failures)


def results(study: StudyLike, *, home: str | Path | None = None) -> Results:
    """As `ablate report`: write the report of the runs in the store. Trains nothing.

    `study` may also be a report's folder, or its `results.json.gz`.
    """
    if isinstance(study, str | Path) and overview.is_report(Path(study), home):
        from ablate.api.reporting import rebuild

        return results_of(rebuild(Path(study)))
    return results_of(overview.report(_study(study, home), home=home))


def status(study: StudyLike, *, home: str | Path | None = None) -> pd.DataFrame:
    """As `ablate status --json`: a row for each run, finished or not."""
    return pd.DataFrame(overview.status(_study(study, home), home=home))


def _study(study: StudyLike, home: str | Path | None = None) -> Study:
    return study if isinstance(study, Study) else load_study(study, home=home)


def results_of(report: "Report", failures: Sequence[str] = ()) -> Results:
    return Results(
        report.folder,
        report.findings,
        report.warnings,
        list(failures),
        report.table,
        report.runs,
        report.comparisons,
        report.pooled,
        report.effects,
        report.metrics,
    )


def _plain(value: Any) -> Any:
    """What YAML would have given: paths as text, and tuples, ranges and numpy's values as plain ones."""
    if isinstance(value, type):
        raise InputError(
            f"Workers cannot receive the class {value.__name__}. Put it in a file, and name it as "
            f"'my_file:{value.__name__}'."
        )
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple | range) else value
