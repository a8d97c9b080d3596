"""Verdicts for runs that exist already: no study, no store and no torch."""

import gc
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from ablate.analysis import reading
from ablate.analysis.conversion import result_set
from ablate.analysis.experiment import Question, experiment
from ablate.analysis.rows import ChosenColumns
from ablate.analysis.sheet import Sheet
from ablate.api.notebook import Results, results_of
from ablate.api.reporting import records_of, write_results
from ablate.api.running import keeping_environment
from ablate.errors import InputError
from ablate.report.build import Report, build
from ablate.store.files import digest
from ablate.study.file.schema import FolderName
from ablate.tracking.trackers import tracked_runs

Source = pd.DataFrame | str | os.PathLike[str]


def analyze(
    frame_or_path: Source,
    by: str,
    metric: str,
    dataset: str | None = None,
    seed: str | None = None,
    example: str | None = None,
    against: Any = None,
    direction: str = "max",
    margin: float | None = None,
    name: str | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    encoding: str | None = None,
) -> Results:
    """As `ablate analyze`, for a DataFrame too. Writes a report only when it has a `name`.

    `where` gives each column's value, or a list of them.
    """
    names = (None if column is None else str(column) for column in (dataset, seed, example))
    conditions = [
        (str(column), str(value))
        for column, values in (where or {}).items()
        for value in (values if pd.api.types.is_list_like(values) else [values])
    ]
    columns = ChosenColumns(str(by), str(metric), *names)
    question = Question(columns, None if against is None else str(against), direction, margin, conditions)
    return results_of(report(frame_or_path, question, name, encoding))


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A large table becomes millions of objects that all stay, and would be scanned again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_no_garbage_collection()
def report(source: Source, question: Question, name: str | None, encoding: str | None = None) -> Report:
    """With a `name`, it is written to `reports/NAME`."""
    try:
        name = name if name is None else TypeAdapter(FolderName).validate_python(name)
    except ValidationError as error:
        raise InputError(f"--name: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    found = experiment(_sheet(source, question.columns, encoding), question)
    results = result_set(found, name or "analysis", _command(source, question, name, encoding))
    # An analysis replaces an earlier one of its name, but never a study's report.
    return build(records_of(results)) if name is None else write_results(results, owner=digest("analyze"))


def default_name(source: str) -> str:
    stem = Path(source.removesuffix(".gz")).stem
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "-", stem).lstrip(".")[:80].strip() or "analysis"


def _sheet(source: Source, columns: ChosenColumns, encoding: str | None) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return reading.of_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a pandas DataFrame or a file's path, but got a {type(source).__name__}.")
    with keeping_environment():
        runs = tracked_runs(text := os.fspath(source))
    if runs is not None:
        return reading.of_records(text, enumerate(runs, 1), "run")
    return reading.read_file(Path(text).expanduser(), list(columns.given.values()), encoding)


def _command(source: Source, question: Question, name: str | None, encoding: str | None) -> str:
    """A report is passed around, so a path out of the working folder shows only its base name."""
    options = question.columns.given | {
        "against": question.against,
        "direction": None if question.direction == "max" else question.direction,
        "margin": question.margin,
        "encoding": encoding,
    }
    given = {key: value for key, value in options.items() if value is not None}
    if isinstance(source, pd.DataFrame):
        where = {column: [v for c, v in question.where if c == column] for column, _ in question.where}
        arguments = (given | {"where": where or None, "name": name}).items()
        return f"ablate.analyze(frame, {', '.join(f'{k}={v!r}' for k, v in arguments if v is not None)})"
    path = Path(source)
    shown = path.name if path.is_absolute() or ".." in path.parts else path.as_posix()
    flags = [*given.items(), *(("where", f"{column}={value}") for column, value in question.where)]
    flags += [("name", name)] if name not in (None, default_name(shown)) else []
    return shlex.join(["ablate", "analyze", shown, *(w for k, v in flags for w in (f"--{k}", str(v)))])
