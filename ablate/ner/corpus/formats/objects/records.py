"""JSON objects that know their line, from a file of one value or of a value a line."""

import json
import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from ablate.ner.corpus.source import BOM, Source, shown

_STRUCTURE = re.compile(r'"(?:[^"\\]+|\\.)*+"|[{}\n]')
_SPACE = re.compile(rf"[\s,{BOM}]*")
_HALF = re.compile("[\ud800-\udfff]")
_ESCAPED_HALF = re.compile(r"\\u[dD][89a-fA-F]")


class Record(dict[str, Any]):
    """An object, with its keys in lower case."""

    line = 0


def values(source: Source) -> Iterator[tuple[int, Any]]:
    """Each top-level value and its line. Only a file with a value a line is read lazily."""
    lines = ((number, line) for number, line in source.lines() if line.strip())
    if (first := next(lines, None)) is None:
        return
    if first[1].rstrip(" \t,").endswith(("}", "]")) and _balanced(first[1]):
        for number, line in chain([first], lines):
            yield from _parse(source, line, number, repeat(number))
    else:
        text = re.sub("\r\n?", "\n", source.text())
        yield from _parse(source, text, 1, _object_lines(text))


def _balanced(line: str) -> bool:
    bare = _STRUCTURE.sub(lambda match: "" if match[0][0] == '"' else match[0], line)
    return bare.count("{") + bare.count("[") == bare.count("}") + bare.count("]")


def _object_lines(text: str) -> Iterator[int]:
    """The line on which each object opens, in the order in which they close."""
    line, opened = 1, []
    for match in _STRUCTURE.finditer(text):
        if match[0] == "\n":
            line += 1
        elif match[0] == "{":
            opened.append(line)
        elif match[0] == "}":
            yield opened.pop()


def _parse(source: Source, text: str, line: int, object_lines: Iterator[int]) -> Iterator[tuple[int, Any]]:
    def record(pairs: list[tuple[str, Any]]) -> Record:
        made = Record((key.strip().lower(), value) for key, value in pairs)
        made.line = next(object_lines)
        if len(made) < len(pairs) and len(dict(pairs)) < len(pairs):
            raise source.fault(
                made.line, f"a key is duplicated in {shown([key for key, _ in pairs])}. Keep one."
            )
        return made

    decoder = json.JSONDecoder(object_pairs_hook=record)
    first, counted, end = line, 0, 0
    while (start := _skip(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            halved = _ESCAPED_HALF.search(text, start, end) and _HALF.search(
                json.dumps(value, ensure_ascii=False)
            )
        except json.JSONDecodeError as error:
            near = shown(text[error.pos : error.pos + 30])
            problem = (
                f"this is not JSON, at column {error.colno} ({near}): {error.msg}. Fix it, or export again."
            )
            raise source.fault(first + error.lineno - 1, problem) from None
        except (RecursionError, ValueError):
            raise source.fault(line, "this JSON is nested too deep, or has too long a number.") from None
        if halved:
            raise source.fault(line, "a text holds an unpaired surrogate, such as \\ud83d alone. Remove it.")
        yield line, value


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(text, at)) else at


def children(record: Record, key: str, source: Source) -> list[Record]:
    found = record.get(key) or []
    if not isinstance(found, list) or not all(isinstance(item, Record) for item in found):
        raise source.fault(record.line, f"`{key}` is {shown(found)}, but expected a list of objects.")
    return found


def whole_number(value: object) -> int | None:
    """An offset, which some tools write as `3.0` or `"3"`."""
    match = re.fullmatch(r"\s*(-?\d{1,12})(\.0+)?\s*", str(value))
    return int(match[1]) if match else None
