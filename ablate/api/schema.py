"""All that a study file may hold: its own keys, joined with the settings of each task."""

from ablate.custom import settings as custom
from ablate.ner import presets
from ablate.ner.data import dataset_entry
from ablate.ner.data.catalogue import CORPORA
from ablate.ner.models.external import External
from ablate.ner.settings import Settings
from ablate.study.json_schema import Json, json_schema, partial, table
from ablate.study.spec import Range, Spec, VariantSpec

_PAGE = """\
# Settings

Every key of a study file. [The study file](study-file.md) says how they work together. In a key, `NAME`
stands for a name of your choice, and `N` for an item of a list.

This page is generated from the schema: `ablate schema --markdown > docs/settings.md`.

## The study

{study}

## A tagger's settings

These go in `base`, in a variant, in a component, or in `--set`. `model` is one of {models}.

{tagger}

## A dataset

An item of `datasets` is a name from the catalogue ({corpora}), or has these keys.

{dataset}

## A system that ran elsewhere

A variant with `predictions` takes these in place of a tagger's settings.

{elsewhere}

## Your own model

A study that names a `module` takes these in place of a tagger's settings.

{custom}

Its datasets have these keys.

{custom_dataset}
"""


def settings_page() -> str:
    """The reference of settings, in Markdown."""
    return _PAGE.format(
        study=table(Spec),
        tagger=table(Settings),
        models=", ".join(f"`{name}`" for name in presets.MODELS),
        corpora=", ".join(f"`{name}`" for name in CORPORA),
        dataset=table(dataset_entry.CorpusEntry),
        elsewhere=table(External),
        custom=table(custom.ModuleSettings),
        custom_dataset=table(custom.ModuleEntry),
    )


def study_schema() -> Json:
    """A JSON Schema for editors. It knows keys and types; `ablate run --dry-run` checks the rest."""
    study, row, span = (json_schema(schema, lenient=True) for schema in (Spec, VariantSpec, Range))
    tagger, own, elsewhere = (
        partial(json_schema(schema, lenient=True)) for schema in (Settings, custom.ModuleSettings, External)
    )
    tagger["properties"]["model"]["examples"] = list(presets.MODELS)
    keys = study["properties"]
    search = keys["search"]["anyOf"][0]["properties"]
    entries = [
        json_schema(schema, lenient=True) for schema in (dataset_entry.CorpusEntry, custom.ModuleEntry)
    ]
    dataset = {"anyOf": [{"type": "string", "examples": list(CORPORA)}, *entries]}
    settings = [_ref("tagger"), _ref("own")]
    row["properties"]["space"] = _with(row["properties"]["space"], _ref("space"))
    rows = [
        part | {"properties": row["properties"] | part["properties"]} for part in (tagger, own, elsewhere)
    ]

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
            "tagger": tagger,
            "own": own,
            "dataset": dataset,
            "range": span,
            "space": _by_setting(tagger, {"type": "array"}, _ref("range"), _ref("space")),
            "factors": _by_setting(tagger, {"type": "array"}, _ref("factors")),
        },
    }


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _with(field: Json, *shapes: Json) -> Json:
    """A field's description, on other shapes."""
    return {"description": field.get("description", ""), "anyOf": list(shapes)}


def _each(*shapes: Json) -> Json:
    return {"type": "object", "additionalProperties": {"anyOf": list(shapes)}}


def _by_setting(settings: Json, *shapes: Json) -> Json:
    """Any key is allowed, since a user's model has its own. A tagger's are listed, for completion."""
    leaves = {path: field for path, field in settings["properties"].items() if "properties" not in field}
    return _each(*shapes) | {"properties": {path: _with(field, *shapes) for path, field in leaves.items()}}
