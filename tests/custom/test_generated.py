import logging

import pytest

from ablate import InputError, load_study
from ablate.api.designs import design_of
from ablate.study.plan import Plan

STUDY = """datasets: [sample]
base: {model: char, words.vectors: random}
components:
  crf: {decoder.layer: crf}
  bioes: {decoder: {scheme: bioes}}
  wide: {lstm.hidden: 300}
generate: leave-one-out
"""


@pytest.fixture
def design(tmp_path):
    def design(*overrides, old="", new=""):
        (path := tmp_path / "study.yaml").write_text(STUDY.replace(old, new))
        return design_of(load_study(path, overrides), tmp_path)

    return design


def rows(design):
    return {name: (design.components(name, {}), v.against) for name, v in design.study.variants.items()}


def test_leave_one_out(design):
    found = design()
    assert rows(found) == {
        "full": (["crf", "bioes", "wide"], []),
        "without-crf": (["bioes", "wide"], ["full"]),
        "without-bioes": (["crf", "wide"], ["full"]),
        "without-wide": (["crf", "bioes"], ["full"]),
    }
    decoder = found.untuned["without-crf"].settings["decoder"]
    assert (decoder["layer"], decoder["scheme"]) == ("softmax", "bioes")


def test_cumulative(design):
    assert rows(design("generate=cumulative")) == {
        "base": ([], []),
        "with-crf": (["crf"], ["base"]),
        "with-bioes": (["crf", "bioes"], ["with-crf"]),
        "full": (["crf", "bioes", "wide"], ["with-bioes"]),
    }


def test_both_test_no_pair_twice_and_listed_variants_may_join(design):
    found = design("generate=[cumulative, leave-one-out]", "variants={glove: {model: glove, against: full}}")
    assert list(rows(found))[3:] == ["full", "without-crf", "without-bioes", "glove"]
    assert "words" in found.components("full", {})


def test_a_generated_variant_takes_further_comparisons_and_a_label(design):
    found = design("generate=factorial", "variants={full: {against: [crf+bioes, base], label: All}}")
    assert rows(found) == rows(design("generate=factorial")) | {
        "full": (["crf", "bioes", "wide"], ["base", "crf+bioes"])
    }
    assert found.study.variants["full"].label == "All"
    assert found.untuned["full"].settings["lstm"]["hidden"] == 300


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("lstm.hidden: 300", "lstm.hiden: 300", "line 6: .*Did you mean 'hidden'"),
        ("lstm.hidden: 300", "graph.heads: 3", "line 6: components.wide: it changes nothing"),
        ("lstm.hidden: 300", "against: full", "line 6: .*only settings"),
        ("generate: leave-one-out", "", "line 3: components: nothing uses them"),
        ("generate:", "variants: {full: {}}\ngenerate:", "line 7: .*Rename yours"),
        ("generate:", "variants: {full: {label: A, train.lr: 1}}\ngenerate:", "line 7: .*only `against`"),
        ("generate:", "variants: {full: {label: A, seeds: 2}}\ngenerate:", "line 7: .*only `against`"),
    ],
)
def test_faults_name_their_line(design, old, new, said):
    with pytest.raises(InputError, match=said):
        design(old=old, new=new)


def test_a_large_plan_shows_its_size_and_a_huge_one_is_refused(design, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    with caplog.at_level(logging.INFO, "ablate"):
        Plan(design("seeds=500"))
    assert "2,000 runs" in caplog.text
    with pytest.raises(InputError, match="120,000 runs, and the limit is 100,000"):
        Plan(design("seeds=10000", "datasets=[sample, {name: b, corpus: sample}, {name: c, corpus: sample}]"))
