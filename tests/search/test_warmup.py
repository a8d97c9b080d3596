"""The default warm-up, and the warnings about a search."""

import pytest

from ablate.report.sections.tuning import cautions
from ablate.search.journal import journal_path
from ablate.store.manifest import Search, Trial
from tests.harness.studies import TINY
from tests.search.test_search import search

STUDY = f"""{TINY}\
variants:
  gat: {{train.max_epochs: 20}}
search:
  trials: 6
  startup: 1
  batch: 1
  space: {{train.lr: [1e-3, 5e-4, 2e-4, 1e-4, 5e-5, 1e-5]}}
"""


def epochs(toy, found):
    runs = toy.status(kind="trial", state="pruned")
    assert len(runs) == sum(trial.state == "pruned" for trial in found.trials) == 5
    return {toy.store.run(run["id"]).epochs() for run in runs}


def test_the_default_waits_for_half_a_run_and_warnings_reach_both_places(toy):
    toy.write(STUDY)
    assert epochs(toy, search(toy)) == {10}
    toy.run()
    for text in toy.said, toy.report():
        assert (
            "5 of the 5 trials after the startup trials were pruned" in text and "edge of its range" in text
        )


def test_a_search_that_began_with_five_keeps_it(toy):
    toy.write(STUDY)
    old = search(toy, "search.warmup=5")
    # As the first release wrote it: with no word of its warm-up.
    lines = journal_path(toy.store).read_text().splitlines(keepends=True)
    journal_path(toy.store).write_text("".join(line for line in lines if '"warmup"' not in line))
    assert search(toy) == old and len(toy.calls()) == 6 and "keeps the warm-up of 5" in toy.said
    assert epochs(toy, old) == {5}
    assert search(toy, "search.warmup=auto").name != old.name


@pytest.mark.parametrize(
    "values, best, edge",
    [
        ({"low": 1e-4, "high": 1e-2, "log": True}, 1.1e-4, True),
        ({"low": 1e-4, "high": 1e-2, "log": True}, 3e-4, False),
        ({"low": 0.1, "high": 0.35, "step": 0.1}, 0.3, True),
        ({"low": 0, "high": 0.5}, 0.001, False),
        ({"low": 1, "high": 3}, 1, False),
        ({"values": [8, 2, 4], "when": {"a": [1]}}, 8, True),
        ([2, 4], 4, False),
        (["a", "b", "c"], "c", False),
    ],
)
def test_edges(values, best, edge):
    trials = [Trial(number=number, point={"x": best}, state="done") for number in (0, 1)]
    found = Search.model_construct(trials=trials, best=0, ended="budget", space={"x": values})
    assert bool(list(cautions(found))) == edge
