"""`when` and `objectives`."""

import pytest

from ablate.report.sections.tuning import front
from ablate.store.manifest import Search, Trial
from tests.harness.studies import TINY
from tests.search.test_search import search, stored

STUDY = f"""{TINY}\
variants:
  gcn: {{space: {{graph.layer: [gcn, gat]}}}}
search:
  trials: 20
  startup: 3
  space:
    graph.heads: {{values: [2, 4], when: {{graph.layer: GAT}}}}
    graph.layers: {{low: 1, high: 3, when: {{graph.heads: [4]}}}}
"""
RATES = "search.space={train.lr: {low: 1e-4, high: 0.5, log: true}, graph.layers: [1, 2, 3]}"


@pytest.fixture(autouse=True)
def _study(toy):
    toy.write(STUDY)


@pytest.mark.parametrize("sampler", ["grid", "random", "tpe"])
def test_a_chain_has_only_its_true_points(toy, sampler):
    found = search(toy, f"search.sampler={sampler}")
    points = sorted([value for _, value in sorted(t.point.items())] for t in found.trials if t.number)
    assert found.trials[0].point == {"graph.layer": "gcn"} and found.ended == "exhausted"
    assert points == [[2, "gat"], [4, "gat", 1], [4, "gat", 2], [4, "gat", 3]]


def test_a_continuous_branch_has_importances_and_resumes(toy):
    sets = "search.space.train.lr={low: 1e-4, high: 0.5, when: {graph.layer: gat}}", "search.pruner=none"
    search(toy, *sets, "search.trials=5")
    found = search(toy, *sets, "search.trials=10")
    assert all(("train.lr" in t.point) == (t.point["graph.layer"] == "gat") for t in found.trials)
    assert sum(found.importances.values()) == pytest.approx(1)
    toy.move_home("at once")
    assert search(toy, *sets, "search.trials=10").trials == found.trials


def test_a_fixed_setting_decides_who_searches(toy):
    space = "search.space={train.lr: {choices: [0.1, 0.01], when: {graph.layer: [gat]}}, words.dim: [4, 8]}"
    search(toy, "variants={gcn: , gat: }", space, "search.trials=1")
    assert [sorted(found.space) for found in stored(toy)] == [["words.dim"], ["train.lr", "words.dim"]]


@pytest.mark.parametrize(
    "change, said",
    [
        ("search.space.graph.heads.when={graph.layers: 2}", "form a cycle"),
        ("search.space.graph.heads.when={graph.layr: gat}", "unknown key"),
        ("search.space.graph.layers.when={graph.heads: 6}", "never draws 6"),
        ("search.objectives=[f1, test_f1]", "test score"),
        ("search.objectives=[seconds, f1]", "List it later"),
        ("search.objectives=[f1, loss]", "which way is better"),
        ("search.objectives=[f1, speed]", "no 'speed' on dev. Name one of: parameters, f1"),
    ],
)
def test_refusals(toy, change, said):
    assert said in toy.ablate("search", "study.yaml", "--workers", 0, sets=[change], code=2).err


def test_wandb_is_not_given_a_search_that_it_cannot_follow(toy):
    assert "depend on graph.layer" in toy.ablate("sweep", "export", "study.yaml", code=2).err
    sets = [RATES, "search.objectives=[f1, parameters]"]
    assert "only the study's metric" in toy.ablate("sweep", "export", "study.yaml", sets=sets, code=2).err


def test_objectives_prune_nothing_and_time_chooses_nothing(toy):
    sets = RATES, "search.trials=8", "search.objectives=[f1, {name: parameters, direction: min}, seconds]"
    found = search(toy, *sets)
    assert found.objectives == {"f1": "max", "parameters": "min", "seconds": "min"}
    assert {t.state for t in found.trials} == {"done"} and all(
        t.values[:2] == [t.value, 1] for t in found.trials
    )
    best = max(found.trials, key=lambda trial: trial.value)
    toy.run(*sets)
    assert [run["point"] for run in toy.status(*sets, kind="final")] == [best.point] * 2
    assert "The Pareto front on sample" in toy.report() and "best on the first objective" in toy.report()
    toy.move_home("again")
    assert [t.point for t in search(toy, *sets).trials] == [t.point for t in found.trials]


def test_the_front_holds_what_nothing_dominates():
    values = [[80, 9], [85, 9], [70, 2], [85, 12], [70, 2], [60, 3], []]
    trials = [Trial(number=n, point={}, state="done", values=pair) for n, pair in enumerate(values)]
    found = Search.model_construct(trials=trials, objectives={"f1": "max", "parameters": "min"})
    assert [trial.number for trial in front(found)] == [1, 2, 4]


def test_a_search_with_objectives_is_merged(toy):
    sets = "search.trials=2", "search.objectives=[f1, parameters]"
    found, theirs = search(toy, *sets), toy.home
    toy.move_home("ours")
    toy.ablate("merge", theirs)
    assert search(toy, *sets) == found and "2 of 2 trials already" in toy.said
