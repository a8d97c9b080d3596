"""Strict schemas, and their faults put in a user's words."""

from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from ablate.study.errors import Place, SettingError, suggest


class Schema(BaseModel):
    """A part of a study file. A field's docstring is its line in the reference of settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


S = TypeVar("S", bound=BaseModel)

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
"""For a choice: `NAdam` means `nadam`."""
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
"""For a list: one item needs no brackets."""
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]
"""Text that YAML may have read as a number, as in `name: 2024`."""


def validate(schema: type[S], data: Any, at: Place = ()) -> S:
    """Check `data`, found at `at` in the study. Raises SettingError for its first fault."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        faults = [(_place(data, fault["loc"], fault["type"]), fault) for fault in error.errors()]
        # A misspelt key also shows up as a missing one, and of a union's branches the deepest was meant.
        place, fault = max(faults, key=lambda item: (item[1]["type"] == "extra_forbidden", len(item[0])))
        raise SettingError((*at, *place), _problem(schema, place, dict(fault))) from None


def _place(data: Any, location: Place, kind: str) -> Place:
    """Pydantic's location, less the names that it gives to the branches of a union."""
    place = []
    for key in location:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and isinstance(key, int)):
            place.append(key)
            data = data[key]  # type: ignore[index]
    return (*place, location[-1]) if kind == "missing" else tuple(place)


def _problem(schema: type[BaseModel], place: Place, fault: dict[str, Any]) -> str:
    found = fault["input"]
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown key. {suggest(place[-1], _keys(schema, place[:-1]))}"
        case "missing":
            return "this key is needed. Add it."
        case "value_error":
            return str(fault["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"found {found!r}, but expected keys and values, as in {{key: value}}."
        case "list_type":
            return f"found {found!r}, but expected a list, as in [a, b]."
    message = fault["msg"].replace("Input should be", "expected")
    return f"found {found!r}, but {message[0].lower()}{message[1:]}."


def _keys(schema: type[BaseModel], place: Place) -> list[str]:
    for key in place:
        if field := schema.model_fields.get(str(key)):
            schema = _inner(field.annotation) or schema
    return list(schema.model_fields)


def _inner(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner, get_args(annotation))), None)
