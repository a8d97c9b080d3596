"""`factors:` varies one setting at a time, over seeds, on dev."""

import re
import warnings
from statistics import fmean

import pytest

from ablate.report import plots
from tests.harness.registering import register
from tests.harness.studies import TINY
from tests.harness.toy_tagger import Toy, skill

STUDY = TINY + "variants: {gat: }\nfactors:\n  gat: {graph.layers: [1, 2, 3], words: {dim: [4, 8]}}\n"


def test_one_setting_at_a_time_on_dev(toy):
    toy.write(STUDY)
    toy.run()
    points = [{"graph.layers": layers} for layers in (1, 2, 3)] + [{"words.dim": dim} for dim in (4, 8)]
    runs = toy.status(kind="factor", state="done")
    assert [(run["point"], run["seed"]) for run in runs] == [(p, seed) for p in points for seed in (0, 1)]
    assert len(toy.calls()) == 8, "The variant's own values are its final runs."
    assert toy.calls("score") == [run["id"] for run in toy.status(kind="final")]
    assert not any(row["test_f1"] for row in toy.report("runs.csv") if row["kind"] == "factor")
    best = fmean(skill({"train.lr": 1e-3, "graph.layers": 3}, seed) for seed in (0, 1))
    assert f"**{best:.2f}" in toy.report().partition("The effect of graph.layers")[2]
    assert "descriptive" not in toy.report()


def test_a_run_that_fills_several_places_is_counted_once(toy):
    toy.write(STUDY)
    out = toy.dry_run().out
    assert "12 runs, of which 0 are done and at most 8 are to train." in out
    assert "4 of the runs in the table are identical to others" in out
    err = toy.run().err
    assert re.findall(r"^\[(\d+/\d+)]", err, re.M) == [f"{number}/8" for number in range(1, 9)]
    assert "already in the store" not in err
    assert "8 of 8 runs were already in the store" in toy.run().err


def test_factors_on_test_adds_descriptive_scores_without_training(toy):
    toy.write(STUDY)
    toy.run()
    toy.run("factors_on=test")
    assert len(toy.calls()) == len(toy.calls("score")) == 8
    assert all(row["test_f1"] for row in toy.report("runs.csv"))
    assert "The test scores are descriptive" in toy.report()


def test_evaluate_dev_overrules_factors_on(toy):
    toy.write(STUDY)
    assert "whatever `factors_on` says" in toy.run("factors_on=test", "evaluate=dev").err
    assert not toy.calls("score")


def test_factors_vary_around_the_untuned_settings(toy):
    toy.write(STUDY + "search: {space: {train.lr: [0.001, 0.01]}}")
    toy.run()
    rows = toy.report("runs.csv")
    assert all(
        (float(row["dev_f1"]) > 80) == (row["kind"] == "final") for row in rows if row["kind"] != "trial"
    )
    assert len(rows) == 2 + 2 + 10


@pytest.mark.parametrize("trials", ["[0.001, 0.01, 5]", "[5, 6]"])
def test_the_figures_of_factors_and_searches_are_drawn_without_a_warning(lab, monkeypatch, trials):
    register(monkeypatch, "ner", Toy)
    lab.write(TINY + "variants: {gat: }\nfactors: {gat: {graph.layers: [1, 2]}}")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=UserWarning, module="ablate|matplotlib")
        lab.run(f"search.space.train.lr={trials}", code=int("0.01" not in trials))
    for name in "factor-gat-graph-layers", "search-sample":
        assert (lab.folder / "reports/study/figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_histories_of_searches_without_a_failure_fit_their_figure():
    panels = [[name, [[0, 50.0, "done"], [1, 40.0, "pruned"]]] for name in ("char", "gcn", "gat")]
    assert plots.draw("history", {"panels": panels, "axis": "Dev F1", "direction": "max"})["png"]
