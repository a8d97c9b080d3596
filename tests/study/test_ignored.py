"""What a study states to no effect gets a warning, and what has an effect gets none."""

import pytest

from ablate.api.designs import design_of
from ablate.study.file.loading import load
from tests.harness.studies import TINY
from tests.study.test_shipped import STUDIES

GRAPH = "components: {graph: {graph.layer: gcn}, skip: {graph.skip: true}}\nbase: {model: char}\n"
LR = "search: {space: {train.lr: [0.1, 0.2]}}\n"
CASES = {
    "variants: {gcn: {graph.heads: 2}}": ["variants.gcn.graph.heads"],
    "variants: {crf: {decoder.layer: crf}}": ["variants.crf.decoder.layer"],
    "variants: {gat: {graph.options.gate: 1}}": ["variants.gat.graph.options.gate"],
    "variants: {transformer: {transformer.lr: 0.1}}": ["variants.transformer.transformer.lr"],
    "variants: {dictionary: {seeds: 3}, char: {seeds: 3}}": ["variants.dictionary.seeds"],
    "variants: {char: , gcn: }\nbase: {graph: {heads: 2, units: 4}}": ["base.graph.heads"],
    "variants: {strong: }\nbase: {train.lr: 5e-4}": ["base.train.lr"],
    "variants: {strong: , char: }\nbase: {train.lr: 5e-4}": [],
    "variants: {gat: {train.lr: 0.1}}\nbase: {train.lr: 0.2}": ["base.train.lr"],
    "variants: {theirs: {predictions: p}}\nbase: {train.lr: 0.2}": ["base.train.lr"],
    "variants: {theirs: {predictions: p, deterministic: false}, char: }\nbase: {train.lr: 0.2}": [],
    "variants: {char: {chars.layer: false}}\nbase: {train.optimizer: Adam}": [],
    "variants: {gat: , char: }\nbase: {model: char}": ["variants.gat"],
    "variants: {gat: {graph.layer: gat}, crf: {decoder.layer: crf}}\nbase: {model: char}": [],
    "variants: {crf: , softmax: {decoder.layer: softmax}}\nbase: {model: fast}": [],
    "variants: {crf: }\nbase: {model: char}": ["variants.crf"],
    "variants: {crf: {model: bilstm-crf}}\nbaselines: [published, crf]": ["baselines"],
    "variants: {crf: {label: CRF}}\nbaselines: [crf]": [],
    "variants: {gcn: {graph.heads: 2}}\nfactors: {gcn: {graph.layer: [gcn, gat]}}": [],
    "variants: {gcn: {graph.heads: 2, space: {graph.layer: [gcn, gat]}}}\nsearch: {trials: 2}": [],
    "variants: {gcn: }\nfactors_on: test": ["factors_on"],
    LR + "variants: {gcn: }\nbase: {train.lr: 0.3}": ["base.train.lr"],
    LR + "variants: {gcn: }\nbase: {train.lr: 0.1}": [],
    "variants: {gcn: }\nsearch: {seeds: 2, warmup: 3, space: {words.dim: [5]}}": ["search.warmup"],
    GRAPH + "generate: leave-one-out": ["components.skip"],
    GRAPH + "generate: cumulative": [],
    GRAPH.replace("gcn", "gcn, graph.heads: 2") + "generate: cumulative": ["components.graph.graph.heads"],
}


def ignored(lab, text):
    lab.write(text)
    return design_of(load("study.yaml")).ignored


@pytest.mark.parametrize("text", CASES)
def test_a_warning_names_each_idle_place_and_no_other(lab, text):
    found = ignored(lab, f"datasets: [sample]\n{text}")
    assert len(found) == len(CASES[text]), found
    for warning, place in zip(found, CASES[text], strict=True):
        assert warning.startswith("study.yaml, line ") and warning.split(": ")[1].startswith(place)


def test_the_shipped_studies_get_no_warning(lab):
    assert {name: found for name, text in STUDIES.items() if (found := ignored(lab, text))} == {}


def test_a_warning_stands_once_in_a_dry_run_a_run_and_the_report(toy):
    toy.write(TINY + "variants: {gcn: }")
    warning = "study.yaml, --set graph.heads: base.graph.heads: no variant uses this setting."
    assert toy.dry_run("graph.heads=2").err.count(warning) == 1
    assert (
        toy.ablate("run", toy.folder / "study.yaml", "--workers", 0, sets=["graph.heads=2"]).err.count(
            warning
        )
        == 1
    )
    assert toy.report().replace("\\", "").count(warning) == 1
    toy.ablate("report", "study.yaml")
    assert "no variant uses" not in toy.report()


def test_a_component_that_is_out_of_use_has_no_tick(lab):
    lab.write(f"datasets: [sample]\n{GRAPH}generate: leave-one-out")
    design = design_of(load("study.yaml"))
    ticks = {name: design.components(name, {}) for name in design.untuned}
    assert ticks == {"full": ["graph", "skip"], "without-graph": [], "without-skip": ["graph"]}
    assert design.components("without-skip", {"graph.skip": True}) == ["graph", "skip"]
