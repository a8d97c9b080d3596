"""The value of a user's argument reaches their class, and its run's id, as it was written."""

import pytest

from ablate.custom.task import CustomTask
from ablate.ner.task import NerTask
from ablate.store.files import digest
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.design import Design
from ablate.study.file.loading import load

OWN = {"module": "mine:Net", "metric": {"name": "mse", "direction": "min"}}
LAYER = {"model": "gat", "graph.layer": "mine:Layer"}
VALUES = [{}, {"flip": {}}, {"crop": {}}, {"a.b": 1}, {"a": {"b": 1}}, {"a.b": {}}, {"a.b": 1, "a": {"c": 2}}]


def design(task, study, *overrides):
    return Design(load({"datasets": ["any"], **study}, overrides), task(Store()))


@pytest.mark.parametrize(
    ("task", "base", "path"),
    [(CustomTask, OWN, "options"), (CustomTask, OWN, "data"), (NerTask, LAYER, "graph.options")],
)
def test_each_value_is_kept_and_has_an_id_of_its_own(task, base, path):
    variants = {f"v{number}": {path: {"x": value}} for number, value in enumerate(VALUES)}
    variants |= {"none": {}, "no options": {path: {}}}
    study = {"variants": {name: base | own for name, own in variants.items()}}
    *given, none, no_options = design(task, study).untuned.values()
    assert none.changed == no_options.changed
    assert len({digest(resolved.changed) for resolved in (*given, none)}) == len(VALUES) + 1
    for resolved, value in zip(given, VALUES, strict=True):
        assert resolved.settings.get("graph", resolved.settings)[path.rpartition(".")[2]] == {"x": value}
        assert paths.flatten(paths.merge(resolved.changed)) == resolved.changed


def test_paths_reach_into_a_value_and_its_dotted_keys():
    study = {
        "base": OWN | {"options": {"rates": {"net.0": 1, "head": 1}, "a.b": 0}},
        "variants": {"v": {"options.rates.net.0": 2, "options.a.c": 2}},
        "factors": {"v": {"options.rates.net.0": [5]}},
        "search": {"space": {"options.rates.head": [7, 8]}},
    }
    found = design(CustomTask, study, "options.a.b=3")
    assert found.untuned["v"].settings["options"] == {"rates": {"net.0": 2, "head": 1}, "a": {"b": 3, "c": 2}}
    point = found.factors["v"][0] | {path: values[0] for path, values in found.spaces["v"].items()}
    assert found.resolve("v", point).settings["options"]["rates"] == {"net.0": 5, "head": 7}


def test_an_empty_mapping_over_a_full_one_is_pointed_out():
    study = {"base": OWN | {"options.augment.flip": 1}, "variants": {"v": {"options.augment": {}}}}
    (warning,) = design(CustomTask, study).untuned["v"].warnings
    assert "`options.augment: {}` clears nothing" in warning
