"""All that a study file may hold: its own keys, joined with the settings of each task."""

from ablate.study.file.json_schema import Json, json_schema, table
from ablate.study.file.search_spec import ChoiceList, Range
from ablate.study.file.spec import Spec, VariantSpec
from ablate.study.task import Schemas
from ablate.tasks import DEFAULT, TASKS, class_of

_PAGE = """\
# Settings

Every key of a study file. [The study file](guides/study-file.md) says how to use them. In a key, `NAME`
stands for a name of your choice, and `N` for an item of a list.

This page is generated from the schema: `ablate schema --markdown > docs/settings.md`.

## The study

{}
"""


def settings_page() -> str:
    """The reference of settings, in Markdown."""
    return "\n".join([_PAGE.format(table(Spec)), *(task.reference for task in _tasks().values())])


def study_schema() -> Json:
    """A JSON Schema for editors. It knows keys and types; `ablate run --dry-run` checks the rest."""
    study, row, span = (json_schema(schema, lenient=True) for schema in (Spec, VariantSpec, Range))
    tasks = _tasks()
    keys = study["properties"]
    search = keys["search"]["anyOf"][0]["properties"]
    dataset = {"anyOf": [shape for task in tasks.values() for shape in task.datasets]}
    settings = [_ref(name) for name in tasks]
    row["properties"]["space"] = _with(row["properties"]["space"], _ref("space"))
    parts = [part for task in tasks.values() for part in (task.settings, *task.variants)]
    rows = [part | {"properties": row["properties"] | part["properties"]} for part in parts]

    search["space"] = _with(search["space"], _ref("space"))
    keys["datasets"] = _with(keys["datasets"], {"type": "array", "items": _ref("dataset")}, _ref("dataset"))
    keys["base"] = _with(keys["base"], *settings)
    keys["components"] = _with(keys["components"], _each(*settings))
    keys["variants"] = _with(keys["variants"], _each(*rows, {"type": "null"}))
    keys["factors"] = _with(keys["factors"], _each(_ref("factors")))
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An ablate study",
        "type": "object",
        "additionalProperties": False,
        "properties": {key: _with(field, field, {"type": "null"}) for key, field in keys.items()},
        "definitions": {
            **{name: task.settings for name, task in tasks.items()},
            "dataset": dataset,
            "range": {"anyOf": [span, json_schema(ChoiceList, lenient=True)]},
            "space": _by_setting(tasks[DEFAULT].settings, {"type": "array"}, _ref("range"), _ref("space")),
            "factors": _by_setting(tasks[DEFAULT].settings, {"type": "array"}, _ref("factors")),
        },
    }


def _tasks() -> dict[str, Schemas]:
    classes = {name: class_of(name) for name in TASKS} | {"script": class_of("custom", "command")}
    return {name: own for name, task in classes.items() if (own := task.schemas())}


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _with(field: Json, *shapes: Json) -> Json:
    """A field's description, on other shapes."""
    return {"description": field.get("description", ""), "anyOf": list(shapes)}


def _each(*shapes: Json) -> Json:
    return {"type": "object", "additionalProperties": {"anyOf": list(shapes)}}


def _by_setting(settings: Json, *shapes: Json) -> Json:
    """Any key is allowed, since a user's model has its own. These are listed, for completion."""
    leaves = {path: field for path, field in settings["properties"].items() if "properties" not in field}
    return _each(*shapes) | {"properties": {path: _with(field, *shapes) for path, field in leaves.items()}}
