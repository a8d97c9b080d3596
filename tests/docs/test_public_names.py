"""The reference lists every public name with its signature, and every command."""

import dataclasses
import inspect
import re

import pytest
import typer

import ablate
from ablate.cli import app
from ablate.ner import kit, variants
from tests.needs import ROOT


def first_cells(page):
    """The code spans in the first column of the page's tables."""
    cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/reference" / page).read_text(encoding="utf-8"), re.M)
    return [span for cell in cells for span in re.findall("`(.*?)`", cell)]


def public():
    found = {f"ablate.{name}": getattr(ablate, name) for name in [*ablate.__all__, "__version__"]}
    for module in kit, variants:
        for name, value in vars(module).items():
            if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__:
                found[f"{module.__name__}.{name}"] = value
    found["ablate.ner.variants.MODULES"] = variants.MODULES
    found["Variant.untrained"] = variants.Variant.untrained
    found |= {f"Results.{field.name}": field for field in dataclasses.fields(ablate.Results)}
    tagger = ablate.Tagger.__new__(ablate.Tagger)
    found |= {f"Tagger.{name}": getattr(tagger, name) for name in dir(tagger) if not name.startswith("_")}
    return found | {"Tagger.id": ""}


LISTED = {span.partition("(")[0]: span for span in first_cells("python.md")}


def test_the_page_lists_the_public_names_and_no_others():
    assert LISTED.keys() == public().keys()


@pytest.mark.parametrize("name", LISTED)
def test_a_signature_is_the_code_s(name):
    value = public()[name]
    if "(" not in LISTED[name]:
        assert not inspect.isroutine(value), "Give its parameters."
        return
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    assert LISTED[name] == name + str(inspect.Signature(parameters)).replace("'", '"')


def commands(command, name):
    if not hasattr(command, "commands"):
        yield name
    for word, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from commands(inner, f"{name} {word}")


def test_the_commands_page_lists_every_command():
    listed = set()
    for span in first_cells("commands.md"):
        if match := re.match(r"(ablate(?: [a-z]+)*?) ([a-z\\|]+)(?: [A-Z\[]|$)", span):
            listed |= {f"{match[1]} {word}" for word in match[2].split(r"\|")}
    assert listed == set(commands(typer.main.get_command(app), "ablate"))
