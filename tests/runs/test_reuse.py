"""`ablate run --reuse`: a study in parts, whose stores are gone."""

import shutil

import pytest

from ablate.report.result_set import ResultSet
from tests.harness.studies import TINY

VARIANTS = """variants:
  a: {model: glove}
  b: {model: glove, lstm.hidden: 4, against: a}
  c: {model: glove, refit: true}
"""
BOTH = "datasets=[sample, {name: small, corpus: sample, limit: 30}]"
RUN = ("run", "study.yaml", "--workers", 0)


@pytest.mark.slow
def test_parts_give_the_report_of_the_whole(toy):
    toy.write(TINY + VARIANTS)
    toy.run(BOTH)
    whole = {name: toy.report(name) for name in ("comparisons.csv", "overview.tex")}
    assert len(toy.calls()) == 12
    toy.move_home("first")
    toy.run(BOTH, "datasets=[sample]")
    shutil.copytree(toy.folder / "reports/study", toy.folder / "part")
    toy.move_home("second")
    toy.ablate(*RUN, "--reuse", "part", sets=[BOTH])
    assert len(toy.calls()) == 6
    assert {name: toy.report(name) for name in whole} == whole
    assert "from an earlier report, and not from the store: 6." in toy.report()
    toy.move_home("third")
    toy.ablate(*RUN, "--reuse", "reports/study/results.json.gz", sets=[BOTH])
    assert not toy.calls() and toy.report("comparisons.csv") == whole["comparisons.csv"]


def test_a_run_is_trained_again_if_a_new_one_needs_its_weights(toy):
    toy.write(TINY + VARIANTS)
    toy.run()
    saved = ResultSet.read(file := toy.folder / "reports/study/results.json.gz")
    for ref, run in zip(saved.manifest.uses, saved.runs, strict=True):
        run.state = "unfinished" if (ref.variant, ref.kind, ref.seed) == ("c", "final", 1) else run.state
    file.write_bytes(saved.packed())
    toy.move_home("other")
    toy.ablate(*RUN, "--reuse", "reports/study")
    assert len(toy.calls()) == 2
    assert [run["state"] for run in toy.status(variant="c", seed=1)] == ["done", "done"]


def test_what_cannot_be_reused_is_refused(toy):
    toy.write(TINY + VARIANTS)
    toy.run()
    before, reuse = toy.report(), (*RUN, "--reuse", "reports/study")
    for sets, words in (
        (["train.lr=0.3"], "none of this study's runs"),
        (["evaluate=dev"], "none of this study's runs"),
        (["seeds={min: 2, max: 4}"], "ablate merge"),
    ):
        assert words in toy.ablate(*reuse, sets=sets, code=2).err
    assert "Leave out --reuse" in toy.ablate(*reuse, "--dry-run", code=2).err
    assert "Leave out --examples" in toy.ablate(*reuse, "--examples", code=2).err
    assert "There is no nowhere" in toy.ablate(*RUN, "--reuse", "nowhere", code=2).err
    assert toy.report() == before
