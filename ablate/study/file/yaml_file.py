"""YAML 1.2 as plain data, with the line of every key, within limits of size and nesting."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ablate.errors import InputError, Place, SettingError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 200_000
"""With every alias written out."""


class SettingsFile:
    """Settings from a file, which can say on which line a fault stands."""

    path: Path | None
    lines: dict[Place, int]

    @contextmanager
    def locating(self, *prefix: str | int) -> Iterator[None]:
        """Give a SettingError, whose place is relative to `prefix`, its file and line."""
        try:
            yield
        except SettingError as error:
            raise self.fault((*prefix, *error.place), error.problem) from None

    def fault(self, place: Place, problem: str) -> InputError:
        keys = tuple(part for key in place for part in (key.split(".") if isinstance(key, str) else [key]))
        return InputError(f"{self.path or 'the study'}{self._origin(keys)}: {SettingError(place, problem)}")

    def _origin(self, keys: Place) -> str:
        known = (keys[:end] for end in range(len(keys), 0, -1))
        return next((f", line {self.lines[place]}" for place in known if place in self.lines), "")


def read_yaml(path: Path) -> tuple[Any, dict[Place, int]]:
    """A file's data, and the line of each place in it."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    return parse_yaml(content, str(path))


def parse_yaml(content: bytes | str, origin: str) -> tuple[Any, dict[Place, int]]:
    if len(content) > MAX_BYTES:
        raise InputError(f"{origin}: larger than the limit of {MAX_BYTES // 1024} KB. Is it the right file?")
    try:
        _check_limits(content, origin)
        yaml = YAML(typ="safe", pure=True)
        root = yaml.compose(content)
        lines = _lines(root, (), origin)
        return (_plain(yaml.constructor.construct_document(root)) if root else None), lines
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        if "'\\t'" in problem:
            problem = "a tab is used for indentation. Use spaces"
        elif "escape" in problem:
            problem += ". Put text with backslashes in single quotes"
        elif "alias" in problem:
            problem += ". Put text that starts with * in quotes"
        raise InputError(f"{origin}{line}: not valid YAML: {problem}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{origin}: not YAML text in UTF-8 ({reason}). Save it as UTF-8.") from None


def _check_limits(content: bytes | str, origin: str) -> None:
    """Measure the data from the parser's events, before any of it is built."""
    anchors: dict[str, tuple[int, int]] = {}
    stack: list[list[Any]] = [[None, 0, 0]]  # Of each open collection: its anchor, values and depth.
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            anchors[event.anchor] = (MAX_VALUES, 0)  # An alias to an open collection has no end.
            stack.append([event.anchor, 1, 0])
            values, depth = 0, 0
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values, depth = stack.pop()
            depth += 1
            anchors[anchor] = (values, depth)
        elif isinstance(event, events.AliasEvent):
            values, depth = anchors.get(event.anchor, (1, 0))
        else:
            values, depth = 1, 0
        stack[-1][1] += values
        stack[-1][2] = max(stack[-1][2], depth)
        where = f"{origin}, line {event.start_mark.line + 1}"
        if len(stack) - 1 + depth > MAX_DEPTH:
            raise InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if stack[-1][1] > MAX_VALUES:
            raise InputError(f"{where}: its aliases expand past the limit of {MAX_VALUES:,} values.")


def _lines(node: Any, place: Place, origin: str) -> dict[Place, int]:
    lines: dict[Place, int] = {}
    if isinstance(node, nodes.MappingNode):
        children = [(tuple(str(key.value).split(".")), key, value) for key, value in node.value]
    elif isinstance(node, nodes.SequenceNode):
        children = [((index,), item, item) for index, item in enumerate(node.value)]  # type: ignore[misc]
    else:
        return lines
    for keys, start, value in children:
        lines[*place, *keys] = line = start.start_mark.line + 1
        if len(place) + len(keys) > MAX_DEPTH:  # A dotted key nests too.
            raise InputError(f"{origin}, line {line}: nested deeper than the limit of {MAX_DEPTH} levels.")
        lines.update(_lines(value, (*place, *keys), origin))
    return lines


def _plain(value: Any) -> Any:
    """Keys become text, and so do dates, which here can only be names."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.date):
        return str(value)
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"a value of type {type(value).__name__}")
    return value
