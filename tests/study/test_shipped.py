"""The reference of settings and the editors' schema are true to the loader, and to the studies we ship."""

import json
import re

import pytest
from jsonschema import Draft7Validator

from ablate.api.schema import settings_page, study_schema
from ablate.api.starters import STARTERS
from ablate.study.file.spec import Spec
from ablate.study.file.yaml_file import parse_yaml
from tests.docs.pages import PAGES, blocks
from tests.harness.studies import TINY
from tests.needs import ROOT


def _studies():
    for path in sorted([*ROOT.glob("sweeps/**/*.y*ml"), *ROOT.glob("examples/*/study.yaml")]):
        if not re.search("^parameters:", text := path.read_text(encoding="utf-8"), re.M):
            yield str(path.relative_to(ROOT)), text
    for path in PAGES:
        for number, text in enumerate((text for kind, text in blocks(path) if kind == "yaml"), 1):
            if re.search("^(variants|components):", text, re.M):
                yield f"{path.name} block {number}", text


STUDIES = dict(_studies())


@pytest.fixture(scope="module")
def editor():
    Draft7Validator.check_schema(schema := study_schema())
    return lambda text: [e.message for e in Draft7Validator(schema).iter_errors(parse_yaml(text, "")[0])]


def test_studies_are_found():
    assert {"sweeps/demo.yaml", "study-file.md block 1", "searches.md block 1"} <= STUDIES.keys()


@pytest.mark.parametrize("name", STUDIES)
def test_an_editor_accepts_a_study(editor, name):
    assert editor(STUDIES[name]) == []


def test_an_editor_accepts_other_spellings(editor):
    assert not editor(
        "name: 2024\ndatasets: sample\nseeds: [1, 2]\nfactors:\nbaselines: Published\n"
        "base: {train.optimizer: NAdam, chars: {layer: false}}\n"
        "variants: {gat: , 2: {model: gcn, against: gat, graph.layers: 3}, b: {predictions: b/}}\n"
        "search: {sampler: TPE, space: {train: {lr: {low: 1e-3, high: 1, log: true}}, words.dim: [5]}}"
    )


@pytest.mark.parametrize(
    "text",
    [
        "seed: 3",
        "evaluate: train",
        "variants: {gat: {graph: {head: 2}}}",
        "variants: {gat: {graph.heads: many}}",
        "variants: {gat: {lstm.dropout: 50}}",
        "components: {crf: {decoder.layr: crf}}",
        "search: {space: {train.lr: {min: 1, max: 2}}}",
        "factors: {gat: {words.dim: 50}}",
    ],
)
def test_an_editor_marks_a_fault(editor, text):
    assert editor(TINY) == []
    assert editor(TINY + text)


def test_the_starters_are_their_twins_in_sweeps():
    starters = {path.relative_to(STARTERS): path.read_bytes() for path in STARTERS.rglob("*.yaml")}
    assert starters
    assert starters == {name: (ROOT / "sweeps" / name).read_bytes() for name in starters}


def test_the_reference_is_current(lab):
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    printed = lab.ablate("schema", "--markdown").out
    assert page == printed, "Rewrite it: ablate schema --markdown > docs/settings.md"


def test_every_setting_is_described():
    assert [line for line in settings_page().splitlines() if line.endswith("|  |")] == []
    assert "| `train.lr` | number > 0 | `0.0005` | The learning rate. |" in settings_page()


def test_the_manual_names_every_top_level_key():
    page = (ROOT / "docs/guides/study-file.md").read_text(encoding="utf-8")
    assert [key for key in Spec.model_fields if f"`{key}`" not in page] == []


def test_the_schema_command_prints_json(lab):
    assert json.loads(lab.ablate("schema").out)["properties"].keys() == Spec.model_fields.keys()
