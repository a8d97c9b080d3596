"""From a command and its options to arguments."""

import argparse

import pytest

from ablate.custom.scripts import command_line
from ablate.errors import SettingError
from tests.needs import need

TEXTS = [
    "a b",
    "it's",
    '"q"',
    "{seed}",
    "$(id); x",
    "-x",
    "--lr",
    "",
    "1e-3",
    "true",
    "a,b",
    "${x}",
    "\\",
    "é\n",
]
OPTIONS = {"on": True, "off": False, "none": None, "sizes": [1, -1e-5], "opt": {"lr": 1e-3}, "-n": 2}


def expand(command, options, style="flags"):
    command_line.check(words := command_line.split(command), options, style)
    return command_line.expand(words, options, style, {"seed": "3", "out": "/o ut", "config": "/c"})


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("flags", "-n 2 --on --opt.lr 0.001 --sizes 1 -0.00001"),
        ("equals", "-n=2 --off=false --on=true --opt.lr=0.001 --sizes=[1,-1e-05]"),
        ("hydra", "-n=2 none=null off=false on=true opt.lr=0.001 sizes=[1,-1e-05]"),
    ],
)
def test_styles(style, expected):
    assert expand("t {seed} {options}", OPTIONS, style) == ({}, ["t", "3", *expected.split()])


def test_placeholders_quotes_and_variables():
    command = "A=1 B='x {seed}' t \\\n --out={out}/m {options.sizes} 'a|b' "
    command += "{{seed}} '${x}' lr={options.opt.lr} {options}"
    options = {"sizes": [1, 2], "opt": {"lr": 0.5, "beta": 0.9}}
    arguments = ["t", "--out=/o ut/m", "1", "2", "a|b", "{seed}", "${x}", "lr=0.5", "--opt.beta", "0.9"]
    assert expand(command, options) == ({"A": "1", "B": "x 3"}, arguments)
    assert expand(["t", 5, "{seed}", "a > b", "{config}"], options)[1] == ["t", "5", "3", "a > b", "/c"]


def test_a_placeholder_in_an_override_is_quoted_for_hydra():
    arguments = expand("t seed={seed} dir={out}/m +a={options.x}", {"x": "a,b"}, "hydra")[1]
    assert arguments == ["t", "seed=3", "dir='/o ut/m'", "+a='a,b'"]


@pytest.mark.parametrize("style", ["flags", "equals"])
def test_argparse_gets_text_as_it_was_written(style):
    parser = argparse.ArgumentParser()
    parser.add_argument("--x")
    for text in TEXTS:
        assert parser.parse_args(expand("t {seed} {options}", {"x": text}, style)[1][2:]).x == text


def test_hydra_gets_values_as_they_were_written():
    from importlib.util import find_spec

    need(find_spec("hydra"), "hydra-core")
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from omegaconf import OmegaConf

    for value in [*TEXTS, "null", "a\\'b", "\\${x}", None, False, -1e-5, [1, "a b", [2]], [{"k": "v w"}], {}]:
        (override,) = OverridesParser.create().parse_overrides(
            expand("t {seed} {options}", {"x": value}, "hydra")[1][2:]
        )
        assert OmegaConf.to_container(OmegaConf.create({"x": override.value()}), resolve=True) == {"x": value}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *(
            (f"t {{seed}} {{options}} {syntax}", "needs a shell")
            for syntax in ["| tee", ">log", "2>&1", "&& u", "; u", '"$HOME"', "~/d", "*.csv"]
        ),
        (["t", "{seed}", "{options}", ">", "log"], "needs a shell"),
        ("sh -c 't {seed} {options.lr}'", "as code"),
        ("t {options}", "no {seed}"),
        ("t {seed}", "options.lr: the command never receives it"),
        ("t {seed} {lr}", "Did you mean 'options.lr'"),
        ("t {seed} {options.rl}", "names no option"),
        ("t {seed} x{options}", "several arguments"),
        ("t '{seed}", "quotes"),
        ("A={seed}", "no program"),
    ],
)
def test_refusals(command, message):
    with pytest.raises(SettingError) as error:
        expand(command, {"lr": 1})
    assert message in str(error.value)
