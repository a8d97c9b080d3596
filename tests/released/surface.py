"""All that users' programs can rely on, as one fact a line.

At a release, `python -m tests.released.surface >> tests/released/surface.txt` adds the new facts.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import shutil
import tempfile
from pathlib import Path

import typer

import ablate
from ablate.cli import app
from ablate.ner import kit, variants

RELEASED = Path(__file__).with_name("surface.txt")
STORE = Path(__file__).parents[1] / "stored" / "format-1.tar.xz"
VARIANTS = ["GloveTagger", "CharTagger", "GCNTagger", "GATTagger"]


def facts():
    return {*commands(typer.main.get_command(app), "ablate"), *study_keys(), *python_names(), *outputs()}


def released():
    return set(RELEASED.read_text(encoding="utf-8").splitlines()) if RELEASED.exists() else set()


def commands(command, name):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    yield f"command {name} requires [{', '.join(p.name for p in command.params if p.required)}]"
    for number, argument in enumerate(arguments, 1):
        yield f"command {name} argument {number} is {argument.name}"
    for option in command.params:
        for flag in [] if option in arguments else [*option.opts, *option.secondary_opts]:
            kind = "a switch" if option.is_flag else "repeatable" if option.multiple else "a value"
            yield f"command {name} {flag} is {kind}, by default {option.default}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def study_keys():
    """From the schema for editors, and the defaults from the reference of settings."""
    schema = json.loads(_printed("schema"))

    def walk(node, path, within):
        if (name := node.get("$ref", "").rpartition("/")[2]) and name not in within:
            yield from walk(schema["definitions"][name], path, [*within, name])
        for branch in node.get("anyOf", []):
            yield from walk(branch, path, within)
        choices = [*node.get("enum", []), *node.get("examples", [])]
        for value in choices or ([node["type"]] if node.get("type", "null") != "null" else []):
            yield f"key {path} takes {value}"
        if not {"space", "factors"} & set(within):  # These repeat the settings.
            for key, inner in node.get("properties", {}).items():
                yield from walk(inner, f"{path}.{key}".lstrip("."), within)
        for key, step in ("items", "N"), ("additionalProperties", "NAME"):
            if isinstance(node.get(key), dict) and path not in ("components", "search.space"):
                yield from walk(node[key], f"{path}.{step}", within)

    found = {fact for key, node in schema["properties"].items() for fact in walk(node, key, [])}
    # A variant takes every setting of `base`.
    yield from (fact for fact in found if fact.replace("variants.NAME.", "base.") not in found - {fact})
    for key, default in re.findall(
        r"^\| `(\S+)` \|.*? \| `([^`]*)` \| [^|]*\|$", _printed("schema", "--markdown"), re.M
    ):
        yield f"key {key} is by default {default}"


def python_names():
    public = {f"ablate.{name}": getattr(ablate, name) for name in ablate.__all__}
    public["ablate.ner.kit.check_model"] = kit.check_model
    for name in VARIANTS:
        yield from _signature(f"ablate.ner.variants.{name}", cls := getattr(variants, name))
        yield from _signature(f"ablate.ner.variants.{name}.untrained", cls.untrained)
    for name, value in public.items():
        if not isinstance(value, type):
            yield from _signature(name, value)
            continue
        yield f"python {name} is a class"
        fields = [f.name for f in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        for number, field in enumerate([*fields, *getattr(value, "_fields", [])], 1):
            yield f"python {name} field {number} is {field}"
        ours = [base for base in reversed(value.__mro__) if base.__module__.startswith("ablate")]
        for member, inner in {key: item for base in ours for key, item in vars(base).items()}.items():
            if not member.startswith("_") and member not in fields:
                yield f"python {name} has {member}"
                yield from _signature(f"{name}.{member}", inner) if inspect.isfunction(inner) else []


def outputs():
    """The columns and JSON keys that the release's stored study gives."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.unpack_archive(STORE, folder)
        report = ablate.results("study.yaml", home="data").folder
        for name in "runs.csv", "comparisons.csv":
            for number, column in enumerate((report / name).read_text().splitlines()[0].split(","), 1):
                yield f"report {name} column {number} is {column}"
        yield from (f"json status has {column}" for column in ablate.status("study.yaml", home="data"))
        for name in "gold.tsv", "a/0.tsv", "a/1.tsv":
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text("Flu\tB-Disease\nspreads\tO\n\n")
        for words in ["score", "gold.tsv", "a/0.tsv"], ["compare", "gold.tsv", "a", "a"]:
            yield from (f"json {words[0]} has {key}" for key in json.loads(_printed(*words, "--json")))


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    yield f"python {name} requires [{', '.join(needed)}]"
    for number, p in enumerate(parameters, 1):
        yield f"python {name} takes {p.name}" + (
            "" if p.default is p.empty else f", by default {p.default!r}"
        )
        if p.kind == p.POSITIONAL_OR_KEYWORD:
            yield f"python {name} argument {number} is {p.name}"


def _printed(*words):
    """A command's output. Its group's callback is left out, since that takes over this process's logging."""
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
        typer.main.get_command(app).commands[words[0]](list(words[1:]), standalone_mode=False)
    out.seek(0)
    return out.read()


if __name__ == "__main__":
    print(*sorted(facts() - released()), sep="\n")
