"""The numbers that a script reports, read from a line that it printed or from a file that it wrote."""

import ast
import csv
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ablate.store.history import STEPS

Record = dict[str, float | list[float] | None]
"""What was reported at one time, by name. Nested keys are joined by `_`. None is a blank, such as `null`."""

MAX_DEPTH = 8
MAX_PYTHON_LINE = 1 << 20
"""A syntax tree takes some hundred times the memory of its text."""
MAX_INDENTED, MAX_OBJECTS = 1 << 22, 1000
"""The characters of an object on several lines, and the objects on one line."""
PER_EXAMPLE = "per_example"
_SPLIT = "train|val|valid|validation|dev|eval|test"
_START = re.compile(r"""\{\s*["']""")
_TOKEN = re.compile(r"""[{}]|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?""")
_CLASS = re.compile(r"\w+\((<[^>]*>, )?$")
_LABEL = re.compile(rf"\b({_SPLIT})(?: (?:set|results?|metrics|scores?))?\W*$", re.I)
_WRAPPERS = re.compile(r"tensor|array|Array|float\d*|int\d*|bool_?")
_BLANKS = "", "na", "n/a", "<na>", "null", "none", "missing"
_ODD = re.compile(r"(?<![\w.])(?:[-+]?(?:nan?|null|none|inf(?:inity)?)\b|-\d+\.?\d*(?:e[-+]?\d+)?)", re.I)
_PLAIN = "0.000000"
_EXPONENT = re.compile(r"[eE][-+]?\d+")


def in_line(line: str) -> Iterator[Record]:
    """The line's JSON objects or Python dictionaries, among a progress bar, a logger's prefix or words."""
    end = 0
    for _ in range(MAX_OBJECTS):
        if not (start := _START.search(line, end)):
            return
        before = _CLASS.sub("", line[max(end, start.start() - 80) : start.start()])
        found, end = _object(line, start.start())
        yield from in_value(found, label[1] if (label := _LABEL.search(before)) else "")


def _object(line: str, start: int) -> tuple[Any, int]:
    """The one that starts there, and its end. One that is not closed takes the rest of the line."""
    depth = 0
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(line, start)
    for token in _TOKEN.finditer(line, start):
        if not (depth := depth + (token[0] == "{") - (token[0] == "}")):
            return _python(line[start : token.end()]), token.end()
    return None, len(line)


class Indented:
    """Joins the lines of an object that `pprint` or `json.dumps(indent=2)` printed."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = self.size = 0

    def whole(self, line: str) -> str:
        """The object that this line closes, nothing for a line inside one, or else the line."""
        if not (self.lines and line[0] in ' \t"]}' and self.size < MAX_INDENTED):
            self.lines, self.depth, self.size = [], 0, 0
            if not line.rstrip().endswith(("{", ",")):
                return line
        self.lines.append(line)
        self.depth, self.size = self.depth + line.count("{") - line.count("}"), self.size + len(line)
        if self.depth > 0:
            return ""
        line, self.lines = " ".join(self.lines), []
        return line


def in_value(value: Any, split: str = "") -> Iterator[Record]:
    """A history, which is a list of objects that each have an epoch or a step, comes before what holds it."""
    if isinstance(value, list):
        for item in value:
            yield from in_value(item) if isinstance(item, Mapping) else ()
    elif isinstance(value, Mapping):
        for inner in value.values():
            if isinstance(inner, list) and all(isinstance(i, Mapping) and i.keys() & STEPS for i in inner):
                yield from in_value(inner)
        for key in "split", "phase", "stage", "mode":
            if isinstance(named := value.get(key), str) and re.fullmatch(_SPLIT, named, re.I):
                split = named
        if record := {_of_split(name, split): number for name, number in _numbers(value)}:
            yield record


def by_patterns(line: str, patterns: Mapping[str, re.Pattern[str]]) -> Record:
    """Each pattern's group, from its last match in the line."""
    record: Record = {}
    for name, pattern in patterns.items():
        for match in pattern.finditer(line):
            # `[\d.]+` takes a sentence's full stop, and would leave 1 of 1e-05.
            exponent = _EXPONENT.match(line, max(match.end(1), 0))
            text = (match[1] or "").rstrip(".") + (exponent[0] if exponent else "")
            if (number := _number(text)) is not None:
                record[name] = number
    if len(record) < len(patterns) and len(line) < 1000:
        # Nor does it match nan, NA or -0.2, and an earlier value would pass for the last.
        for odd in _ODD.finditer(line):
            plain = f"{line[: odd.start()]}{_PLAIN}{line[odd.end() :]}"
            for name, pattern in patterns.items():
                if name not in record and any(m.start(1) == odd.start() for m in pattern.finditer(plain)):
                    record[name] = _number(odd[0])
    return record


def may_match(text: str, patterns: Mapping[str, re.Pattern[str]]) -> bool:
    """Whether `by_patterns` can find anything in these lines. It is far quicker."""
    text = text.replace("\r", "\n")
    lower = text.lower()
    odd = any(word in lower for word in ("na", "null", "none", "inf")) or re.search(r"-\d", text)
    texts = [text, _ODD.sub(_PLAIN, text)] if odd else [text]
    return any(pattern.search(each) for pattern in patterns.values() for each in texts)


def in_file(path: Path, *, growing: bool = False) -> Iterator[Record]:
    """JSON, JSON Lines or CSV. Raises ValueError. A `growing` file's last line may be half written."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        lines = (line for line in stream if line.strip() and (line.endswith("\n") or not growing))
        if not (first := next(lines, "")):
            return
        if not first.lstrip().startswith(("{", "[")):
            yield from _table(first, lines)
            return
        try:
            value = json.loads(first)
        except ValueError:
            value = json.loads(first + "".join(lines))
        yield from in_value(value)
        for line in lines:
            yield from in_value(json.loads(line))


def _table(header: str, lines: Iterator[str]) -> Iterator[Record]:
    separator = max(",\t;", key=header.count)
    names = [name.strip() for name in next(csv.reader([header], delimiter=separator))]
    for cells in csv.reader(lines, delimiter=separator):
        # Where semicolons part the cells, the comma is the decimal mark.
        cells = [(cell.replace(",", ".") if separator == ";" else cell).strip() for cell in cells]
        # R writes its row names with no heading above them.
        row = dict(zip(names, cells[len(cells) == len(names) + 1 :], strict=False))
        if len(names) == 2 and names[1].lower() == "value":
            row = {row[names[0]]: row.get(names[1], "")}
        elif "metric" in row and "value" in row:
            row = {row.pop("metric"): row.pop("value"), **row}
        yield from in_value(row)


def _of_split(name: str, split: str) -> str:
    said = name in STEPS or re.search(rf"(?<![a-z])({_SPLIT})(?![a-z])", name, re.I)
    return f"{split.lower()}_{name}" if split and not said else name


def _numbers(value: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        if isinstance(inner, Mapping) and str(key).endswith(PER_EXAMPLE):
            inner = [inner[example] for example in sorted(inner, key=str)]
        if isinstance(inner, Mapping) and depth < MAX_DEPTH:
            yield from _numbers(inner, f"{prefix}{key}_", depth + 1)
        elif isinstance(inner, list):
            if inner and all(isinstance(item, int | float) for item in inner):
                yield f"{prefix}{key}", inner
        elif key and (number := _number(inner)) is not None:
            yield f"{prefix}{key}", number
        elif key and (inner is None or (isinstance(inner, str) and inner.lower() in _BLANKS)):
            yield f"{prefix}{key}", None


def _number(value: Any) -> float | None:
    """Text counts: the Hugging Face Trainer prints its numbers in quotes."""
    if type(value) in (int, float, str):
        with suppress(ValueError, OverflowError):
            return float(value.removesuffix("%") if isinstance(value, str) else value)
    return None


def _python(text: str) -> Any:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError, TypeError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _literal(ast.parse(text, mode="eval").body) if len(text) <= MAX_PYTHON_LINE else None
    return None


def _literal(node: ast.expr | None) -> Any:
    """As `ast.literal_eval`, with nan, inf, `np.float64(0.5)` and `tensor(0.5)`. None for anything else."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return _number(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return None if (number := _number(_literal(operand))) is None else -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_literal(key): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[first, *_]):
            return _literal(first) if _WRAPPERS.fullmatch(name) else None
    return None
