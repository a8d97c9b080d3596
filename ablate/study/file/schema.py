"""Strict schemas, and their faults put in a user's words."""

import re
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Annotated, Any, TypeVar, cast, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from ablate.errors import Place, SettingError, suggest


class Schema(BaseModel):
    """A part of a study file. A field's docstring is its line in the reference of settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _folder_name(name: str) -> str:
    if not re.fullmatch(r'(?!\.)[^\x00-\x1f/\\:*?"<>|]{1,80}', name):
        raise ValueError(
            f"{name!r} cannot name a folder. Use up to 80 characters, no dot in front, "
            'and none of / \\ : * ? " < > |.'
        )
    return name


S = TypeVar("S", bound=BaseModel)

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""For a choice: `NAdam` means `nadam`."""
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
"""For a list: one item needs no brackets."""
Text = Annotated[str, BeforeValidator(as_text)]
"""Text that YAML may have read as a number, as in `name: 2024`."""
FolderName = Annotated[Text, AfterValidator(_folder_name)]

_SHAPES = {
    "model_type": "keys and values, as in {key: value}",
    "dict_type": "keys and values, as in {key: value}",
    "list_type": "a list, as in [a, b]",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number, as in 0.5 or 1e-3",
    "string_type": "text",
}


def validate(schema: type[S], data: Any, at: Place = ()) -> S:
    """Check `data`, found at `at` in the study. Raises SettingError for its first fault."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        faults = [(_place(data, fault["loc"], fault["type"]), dict(fault)) for fault in error.errors()]
        place, fault = max(faults, key=lambda item: _rank(*item))
        kinds = [str(other["type"]) for where, other in faults if where == place]
        raise SettingError((*at, *place), _problem(schema, place, fault, kinds)) from None


def parts(schema: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """The schemas inside a schema, by the key that holds each."""
    return {key: inner for key, field in schema.model_fields.items() if (inner := _inner(field.annotation))}


def _rank(place: Place, fault: dict[str, Any]) -> tuple[bool, int, bool]:
    """A misspelt key also shows up as a missing one. Of a union's branches, the deepest was meant."""
    return fault["type"] == "extra_forbidden", len(place), fault["type"] not in _SHAPES


def _place(data: Any, location: Place, kind: str) -> Place:
    """Pydantic's location, less the names that it gives to the branches of a union."""
    place = []
    for key in location:
        # A validator may have joined nested keys into a dotted one.
        for steps in [key], str(key).split("."):
            with suppress(LookupError, TypeError):
                if isinstance(data, dict | list):
                    data = reduce(getitem, steps, cast(Any, data))
                    place.append(key)
                    break
    return (*place, location[-1]) if kind == "missing" else tuple(place)


def _problem(schema: type[BaseModel], place: Place, fault: dict[str, Any], kinds: list[str]) -> str:
    """`kinds` are the types of all faults at this place: one for each branch of a union."""
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown key. {_nearest(str(place[-1]), _schema_at(schema, place[:-1]))}"
        case "missing":
            return "this key is required. Add it."
        case "value_error":
            return str(fault["ctx"]["error"])
    found, wanted = fault["input"], fault["msg"].replace("Input should be", "expected")
    if fault["type"] in _SHAPES:
        shapes = _SHAPES
        if {"list_type", "model_type"} <= set(kinds):
            needed = [key for key, f in _schema_at(schema, place).model_fields.items() if f.is_required()]
            shapes = shapes | {"model_type": f"the keys {' and '.join(needed)}"}
        wanted = "expected " + ", or ".join(dict.fromkeys(shapes[kind] for kind in kinds))
    quoted = isinstance(found, str) and re.fullmatch(r"true|false|-?\d+(\.\d+)?(e-?\d+)?", found)
    fix = " Remove the quotes." if quoted and fault["type"] in ("bool_type", "int_type", "float_type") else ""
    shown = "no value" if found is None else str(found).lower() if isinstance(found, bool) else repr(found)
    shown = shown if len(shown) <= 80 else f"{shown[:77]}..."
    return f"found {shown}, but {wanted[0].lower()}{wanted[1:]}.{fix}"


def _nearest(key: str, schema: type[BaseModel]) -> str:
    if ":" in key or "=" in key:
        return "Write `key: value`, with a space after the colon."
    fix = suggest(key, schema.model_fields)
    # A setting without its part: `lr` for `train.lr`.
    deeper = [
        f"'{part}.{name}'"
        for part, inner in parts(schema).items()
        if schema.model_fields[part].annotation is inner
        for name in inner.model_fields
        if key.lower() in (name, name.rpartition("_")[2])
    ]
    close = suggest(key, schema.model_fields, cutoff=0.8).startswith("Did")
    return f"Did you mean {' or '.join(deeper)}?" if deeper and not close else fix


def _schema_at(schema: type[BaseModel], place: Place) -> type[BaseModel]:
    for key in place:
        schema = parts(schema).get(str(key), schema)
    return schema


def _inner(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner, get_args(annotation))), None)
