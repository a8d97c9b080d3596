"""A schema as its users see it: as JSON Schema for an editor, and as the rows of a reference."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from ablate.study.file.schema import AnyCase, Listed, as_text

Json = dict[str, Any]

_TYPES = {
    "integer": "whole number",
    "number": "number",
    "string": "text",
    "boolean": "true or false",
    "object": "keys and values",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class _Lenient(GenerateJsonSchema):
    """Also admits the spellings that validators turn into the proper ones."""

    def function_before_schema(self, schema: Any) -> Json:
        proper, convert = super().function_before_schema(schema), schema["function"]["function"]
        others: list[Json]
        if convert is as_text:
            others = [{"type": "number"}]
        elif convert is Listed.func:
            others = [proper["items"]]
        elif convert is AnyCase.func:
            words = [word for branch in branches(proper) for word in _choices(branch)]
            letters = "|".join("".join(f"[{c}{c.upper()}]" for c in word) for word in words)
            others = [{"type": "string", "pattern": f"^({letters})$"}] if words else []
        elif "json_schema_input_schema" in schema:
            others = []
        else:
            others = [{"const": value} for value in (None, False) if convert(value) is not value]
        return {"anyOf": [proper, *others]} if others else proper


def json_schema(schema: type[BaseModel], *, lenient: bool = False) -> Json:
    """With every reference written out, and no titles."""
    whole = schema.model_json_schema(schema_generator=_Lenient if lenient else GenerateJsonSchema)
    definitions = whole.pop("$defs", {})

    def written_out(node: Any) -> Any:
        if isinstance(node, list):
            return [written_out(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]] | node
        return {
            key: written_out(value)
            for key, value in node.items()
            if not (key in ("$ref", "title") and isinstance(value, str))
        }

    return written_out(whole)


def branches(node: Json) -> list[Json]:
    """The alternatives of a union, each with the bounds that stand beside it."""
    if "anyOf" not in node:
        return [node]
    shared = {key: node[key] for key in node.keys() & _BOUNDS.keys()}
    return [shared | branch for part in node["anyOf"] for branch in branches(part)]


def partial(node: Json) -> Json:
    """The schema of one layer of settings: no key is needed, and `a.b: 1` means `a: {b: 1}`."""
    if "properties" not in node:
        return node
    properties = {key: partial(inner) for key, inner in node["properties"].items()}
    patterns: Json = {}
    for key, inner in list(properties.items()):
        properties |= {f"{key}.{path}": leaf for path, leaf in inner.get("properties", {}).items()}
        patterns |= {rf"^{key}\.{pattern[1:]}": {} for pattern in inner.get("patternProperties", {})}
        if inner.get("type") == "object" and "properties" not in inner:
            patterns[rf"^{key}\."] = {}
    kept = {key: value for key, value in node.items() if key not in ("required", "default")}
    return kept | {"properties": properties, "patternProperties": patterns}


def table(schema: type[BaseModel]) -> str:
    """A Markdown table of every key, the nested ones by dotted path."""
    rows = [["Key", "Takes", "Default", "Meaning"], ["---"] * 4, *_rows(json_schema(schema), "")]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def _rows(node: Json, prefix: str) -> Iterator[list[str]]:
    for key, field in node["properties"].items():
        inner = list(_nested(field, f"{prefix}{key}."))
        meaning, default = " ".join(field.get("description", "").split()), field.get("default")
        if meaning or not inner:
            shown = "" if default in (None, "", []) or isinstance(default, dict) else _code(default)
            needed = key in node.get("required", []) and "By default" not in meaning
            yield [f"`{prefix}{key}`", _takes(field), "needed" if needed else shown, meaning]
        for path, part in inner:
            yield from _rows(part, path)


def _nested(node: Json, prefix: str) -> Iterator[tuple[str, Json]]:
    for branch in branches(node):
        if "properties" in branch:
            yield prefix, branch
        for key, step in ("additionalProperties", "NAME"), ("items", "N"):
            if isinstance(branch.get(key), dict):
                yield from _nested(branch[key], f"{prefix}{step}.")


def _takes(node: Json) -> str:
    words = []
    for branch in branches(node):
        if choices := _choices(branch):
            words.append(", ".join(map(_code, choices)))
        elif branch.get("type") == "array":
            choices = _choices(branch.get("items", {}))
            words.append(f"list of {', '.join(map(_code, choices))}" if choices else "list")
        elif kind := _TYPES.get(branch.get("type", "")):
            bounds = [f"{sign} {branch[key]:g}" for key, sign in _BOUNDS.items() if key in branch]
            words.append(f"{kind} {' and '.join(bounds)}".strip())
    if "whole number" in words and "number" in words:
        words.remove("whole number")
    return ", or ".join(dict.fromkeys(words))


def _choices(node: Json) -> list[str]:
    return [word for word in node.get("enum", [node.get("const")]) if isinstance(word, str)]


def _code(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
