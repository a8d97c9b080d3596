"""CSV, TSV, JSON Lines and DataFrames, each as a `Sheet`."""

import ast
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ablate.analysis.sheet import AGAIN, OUTCOMES, SETTINGS, Sheet, each, matches
from ablate.errors import InputError

MAX_CHARACTERS = 1_000_000_000
MAX_CELLS = 50_000_000
MAX_DEPTH = 20
TITLE_LINES = 50
SEPARATORS = ",;\t|"
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".pkl", ".zip")
_SPACE = re.compile(r"\s*")


def read_file(path: Path, wanted: Sequence[str], encoding: str | None = None) -> Sheet:
    """`wanted` are the columns that the user named: the header is the line that has most of them."""
    text = _text(path, encoding)
    if re.match(r"\s*(\[\s*)?\{", text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return of_records(str(path), _objects(text, path), "record" if text.lstrip()[0] == "[" else "line")
    return _unpacked(_table(text, str(path), wanted))


def of_frame(frame: pd.DataFrame) -> Sheet:
    """Its rows are numbered by position. A named index counts as columns."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    _check_size("The DataFrame", *frame.shape)
    names = [".".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n) for n in frame.columns]
    columns = {}
    for name, (_, values) in zip(_distinct(names), frame.items(), strict=True):
        if values.dtype == "float32":  # Or 0.1 would be named 0.10000000149.
            values = pd.Series(values.to_numpy().astype(str).astype(float))
        # One missing cell turns a column of integers into floats.
        whole = values.dtype.kind == "f" and values.hasnans and (values.dropna() % 1 == 0).all()
        cells = zip(values.astype(object), values.isna(), strict=True)
        columns[name] = ["" if missing else _cell(int(v) if whole else v) for v, missing in cells]
    return _unpacked(Sheet("The DataFrame", pd.DataFrame(columns, dtype=object), "row"))


def of_records(source: str, records: Iterable[tuple[int, Mapping[str, Any]]], unit: str) -> Sheet:
    """From numbered objects. Nested keys are joined with dots."""
    rows: dict[int, dict[str, str]] = {}
    names: dict[str, str] = {}
    for number, record in records:
        rows[number] = dict(_flat(record))
        names |= rows[number]
        _check_size(source, len(rows), len(names))
    columns = {name: [row.get(name, "") for row in rows.values()] for name in names}
    return Sheet(source, pd.DataFrame(columns, index=list(rows), dtype=object), unit)


def _text(path: Path, encoding: str | None) -> str:
    if path.suffix.lower() in _NOT_TEXT:
        raise InputError(f"{path}: save it as CSV, or read it with pandas and call ablate.analyze on that.")
    try:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            text: str = file.read(MAX_CHARACTERS + 1)
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise InputError(
            f"{path}: it is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its encoding, as "
            "in --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise InputError(f"--encoding: there is no encoding '{encoding}'.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: it has over {MAX_CHARACTERS:,} characters, the limit. Drop some columns.")
    if not text.strip():
        raise InputError(f"{path}: it is empty.")
    return text.replace("\ufeff", "")  # Files that were joined have a byte-order mark each.


def _check_size(source: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(f"{source}: it has over {MAX_CELLS:,} cells, the limit. Drop some columns.")


def _table(text: str, source: str, wanted: Sequence[str]) -> Sheet:
    csv.field_size_limit(MAX_CHARACTERS)  # A model's answer may pass the default.
    lines = io.StringIO(text)
    separator, start = _header(list(islice(lines, TITLE_LINES)), wanted)
    lines.seek(0)
    # Strict, or a stray quote would swallow the rows below it.
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in islice(lines, start, None)),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    rows, number = {}, start + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        width, number = len(header), start + reader.line_num + 1
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[width:]):
                raise InputError(
                    f"{source}, line {number}: it has {len(cells)} cells, but the header (line {start + 1}) "
                    f"has {width}. Put quotes around a cell that holds {separator!r}, such as a number with "
                    "a decimal comma."
                )
            if any(cells) and (cells := cells[:width] + [""] * (width - len(cells))) != header:
                rows[number] = cells
                _check_size(source, len(rows), width)
            number = start + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{source}, line {number}: a cell opens with a quote and does not end with one. Write " as "" '
            "inside a quoted cell."
        ) from None
    frame = pd.DataFrame(list(rows.values()), list(rows), _distinct(header), dtype=object)
    return Sheet(source, frame, "line", separator)


def _header(lines: Sequence[str], wanted: Sequence[str]) -> tuple[str, int]:
    """The separator and the header's index. Where no line has a wanted name, the first with most words."""

    def merit(choice: tuple[str, int]) -> tuple[int, int]:
        cells = next(csv.reader([lines[choice[1]]], delimiter=choice[0], skipinitialspace=True), [])
        names = [cell for cell in cells if re.match(r"\s*[^\W\d]", cell)]
        return sum(bool(matches(name, cells)) for name in wanted), len(names)

    return max(((mark, index) for index in range(len(lines)) for mark in SEPARATORS), key=merit)


def _distinct(names: Iterable[str]) -> list[str]:
    found: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name.strip() or f"Unnamed: {number}"
        while name in found:
            name += AGAIN
        found[name] = None
    return list(found)


def _objects(text: str, path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
    """JSON Lines by line, or one JSON array by position. Numbers keep their spelling."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    line, counted, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: it is not valid JSON ({error.msg}).") from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: it is nested too deeply.") from None
        whole = isinstance(value, list) and not text[:start].strip() and not text[end:].strip()
        for number, item in enumerate(value, 1) if whole else [(line, value)]:
            if not isinstance(item, dict):
                raise InputError(f"{path}, line {line}: expected a JSON object for each run.")
            yield number, item
        if not whole and re.compile(r"[^\S\n]*\S").match(text, end):
            raise InputError(
                f"{path}, line {line}: there is more text after the JSON object. Give each run its own line."
            )


def _flat(record: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, Mapping) and depth < MAX_DEPTH:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", _cell(value)


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(item) for item in value)}]"
    return "" if value is None else str(value).strip()


def _unpacked(sheet: Sheet) -> Sheet:
    """The export that W&B's documentation shows keeps a run's config and summary in one cell each."""
    cells = sheet.cells
    for name in [name for name in SETTINGS + OUTCOMES if name in cells]:
        if cells[name].str.startswith("{").any():
            parsed = each(cells[name], _dictionary).items()
            inner = of_records(sheet.source, ((row, {name: d}) for row, d in parsed), sheet.unit)  # type: ignore[misc]
            cells = cells.drop(columns=name).join(inner.cells.drop(columns=cells.columns, errors="ignore"))
    return Sheet(sheet.source, cells, sheet.unit, sheet.separator)


def _dictionary(cell: str) -> Any:
    """From JSON or Python's repr. What is no literal, such as `nan`, stays text."""

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Dict):
            return {value(key): value(item) for key, item in zip(node.keys, node.values, strict=True) if key}
        return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)

    try:
        return value(ast.parse(cell, mode="eval").body) if cell.startswith("{") else {}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return {}
