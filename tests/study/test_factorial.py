"""`generate: factorial`."""

from statistics import fmean

import pytest

from ablate.api.designs import design_of
from ablate.errors import InputError
from ablate.study.file.loading import load
from tests.harness.studies import TINY

PARTS = {"crf": {"decoder.layer": "crf"}, "wide": {"lstm.hidden": 16}, "fast": {"train.lr": 0.01}}
GCN = {"gcn": {"graph.layer": "gcn"}}


def design(components=PARTS, generate="factorial", **more):
    study = {"datasets": ["sample"], "base": {"model": "char"}, "components": components}
    return design_of(load({**study, "generate": generate, **more}))


def pairs(found):
    return {(name, other) for name, variant in found.study.variants.items() for other in variant.against}


def test_every_combination_has_one_row(lab):
    alone = design()
    names = ["base", "only-crf", "only-wide", "only-fast", "crf+wide", "crf+fast", "wide+fast", "full"]
    assert list(alone.cells) == names and pairs(alone) == {("full", "base")}
    assert alone.cells["crf+fast"] == {"crf": True, "wide": False, "fast": True}
    assert alone.components("crf+fast", {}) == ["crf", "fast"]
    for others in ["leave-one-out"], ["cumulative"], ["cumulative", "leave-one-out"]:
        both = design(generate=["factorial", *others], variants={"gcn": {"model": "gcn"}})
        assert sorted(map(str, both.cells.values())) == sorted(map(str, alone.cells.values()))
        assert pairs(both) == pairs(design(generate=others))


@pytest.mark.parametrize(
    ("components", "more", "message"),
    [
        ({**GCN, "gat": {"graph": {"layer": "gat"}}}, {}, "gat.graph.layer: 'gcn' sets this too"),
        ({**GCN, "deep": {"graph.layers": 3}}, {}, "deep: it depends on another component: 'only-deep' and"),
        ({**GCN, "plain": {"decoder.layer": "softmax"}}, {}, "plain: it changes nothing"),
        (PARTS, {"search": {"space": {"train.lr": [0.1, 0.2]}}}, "fast: 'base' searches train.lr"),
        ({"a:b": {"train.lr": 0.1}}, {}, "Rename it"),
        ({f"c{n}": {"train.lr": n + 1} for n in range(40)}, {}, r"leave-one-out` \(41 variants\)"),
    ],
)
def test_a_design_that_would_mislead_is_refused(lab, components, more, message):
    with pytest.raises(InputError, match=message):
        design(components, **more)


def test_effects_use_all_cells_and_runs_are_shared(toy):
    toy.write(
        TINY + "  model: char\ngenerate: leave-one-out\n"
        "components: {crf: {decoder.layer: crf}, fast: {train.lr: 0.01}}"
    )
    toy.train()
    assert len(toy.calls()) == 6
    toy.run("generate=factorial")
    assert len(toy.calls()) == 8
    runs = toy.report("runs.csv")

    def mean(*names):
        return fmean(float(run["test_f1"]) for run in runs if run["variant"] in names)

    effects = {row["effect"]: float(row["delta"]) for row in toy.report("effects.csv")}
    assert mean("only-fast", "full") - mean("base", "only-crf") == pytest.approx(20)
    assert effects == pytest.approx({"crf": 0, "fast": 20, "crf:fast": 0})
