"""Refits and ensembles in the plan, the runner and the store. A formula stands in for training."""

import json
from importlib.resources import files

import pytest

from ablate.store.results import Scores
from ablate.study.derived import member_seeds
from tests.harness.studies import TINY

STUDY = (
    TINY
    + """\
variants:
  char: {}
  again: {model: char, refit: true, against: char}
  three: {ensemble: {of: char, size: 3}, against: char}
"""
)


def needs(toy, run):
    return toy.store.run(run["id"]).result().needs


def ids(runs):
    return [run["id"] for run in runs]


def test_members_have_seeds_that_no_other_run_has():
    seeds = [m for seed in range(120) for size in (2, 3, 5, 99) for m in member_seeds(seed, size)]
    assert len(set(seeds)) == len(seeds) == 120 * 109 and min(seeds) > 10_000


def test_needed_runs_are_counted_shared_trained_first_and_kept(toy):
    toy.write(STUDY)
    assert "14 runs, of which 0 are done and at most 12 are to train" in toy.dry_run().out
    assert "[12/12]" in toy.run().err
    plain, again, three = (toy.status(variant=name, kind="final") for name in ("char", "again", "three"))
    assert [needs(toy, run) for run in again] == [[run["id"]] for run in plain]
    members = [member for run in three for member in needs(toy, run)]
    assert sorted(members) == sorted(ids(toy.status(variant="three", kind="needed")))
    assert len(toy.calls()) == 12 and set(toy.calls()[:8]) == {*members, *ids(plain)}
    assert set(toy.calls("score")) == set(ids(plain + again + three))

    rows = {row["id"]: row for row in toy.report("runs.csv")}
    for run in three:
        seconds = sum(float(rows[member]["seconds"]) for member in needs(toy, run))
        assert float(rows[run["id"]]["seconds"]) == pytest.approx(seconds)
    report = toy.report()
    assert "| again (train+dev) |" in report and "| three (vote of 3) |" in report
    assert "not like for like: only “again (train+dev)” trained on dev too" in report
    assert "differs from what these runs used" not in toy.ablate("report", "study.yaml").err

    toy.ablate("clean", "--yes")
    toy.run()
    assert len(toy.calls()) == 12


def test_a_vote_follows_a_member_that_came_out_differently(toy):
    toy.write(STUDY)
    toy.run()
    vote = toy.status(variant="three", kind="final")[0]
    path = toy.store.run(needs(toy, vote)[0]).path / "result.json"
    fields = json.loads(path.read_text())
    fields["curve"][0]["loss"] += 1
    path.write_text(json.dumps(fields))
    assert ids(toy.status(state="wrong")) == [vote["id"]]
    toy.run()
    assert toy.calls()[12:] == [vote["id"]] and not toy.status(state="wrong")


def test_a_failed_member_fails_the_vote_with_its_reason(toy):
    toy.write(
        TINY + "variants: {char: {}, bad: {model: char, train.lr: 2}, two: {ensemble: {of: bad, size: 2}}}"
    )
    toy.run(code=1)
    votes = toy.status(variant="two", kind="final")
    assert len(votes) == 2 and not set(ids(votes)) & set(toy.calls())
    for vote in votes:
        assert "which failed: The loss is not finite" in toy.store.run(vote["id"]).failure()


def test_shards_in_stores_of_their_own_train_each_run_once_and_merge(toy):
    toy.write(STUDY + "  both: {ensemble: {of: again, size: 2}, seeds: 1}\n")
    trained = []
    for index in range(3):
        toy.move_home(f"home{index}")
        assert not toy.train(shard=(index, 3)).failures
        trained += toy.calls()
    assert len(trained) == len(set(trained)) == 17
    for index in range(2):
        toy.ablate("merge", toy.folder / f"home{index}")
    assert {run["state"] for run in toy.status()} == {"done"}


def test_finals_take_the_tuned_settings_on_every_fold_and_trials_are_ordinary(toy):
    toy.write(STUDY + "search: {trials: 2, sampler: grid, pruner: none, space: {train.lr: [1e-3, 1e-2]}}\n")
    toy.write(files("ablate").joinpath("resources/sample/train.tsv").read_bytes(), "all.tsv")
    sets = ["datasets=[{name: d, all: all.tsv, folds: 2}]", "seeds=1"]
    toy.train(*sets)
    trials = {toy.store.run(run_id).result().id for run_id in ids(toy.status(*sets, kind="trial"))}
    assert len(trials) == 4
    assert all("dev" in toy.store.run(run_id).result().inputs for run_id in trials)
    runs = toy.status(*sets, kind="final") + toy.status(*sets, kind="needed")
    assert len(runs) == 2 * (3 + 4)
    for run in runs:
        result = toy.store.run(run["id"]).result()
        assert result.settings["train"]["lr"] == 1e-2
        assert set(result.needs) <= {other["id"] for other in runs if other["fold"] == run["fold"]}


def test_nothing_is_refitted_where_dev_is_the_score(toy):
    toy.write(STUDY)
    assert "nothing is refitted" in toy.run("evaluate=dev").err
    assert ids(toy.status("evaluate=dev", variant="again")) == ids(toy.status("evaluate=dev", variant="char"))
    assert "train+dev" not in toy.report()


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ("v: {ensemble: {of: v}}", "cannot be its own member"),
        ("v: {ensemble: {of: chr}}", "no other variant is 'chr'"),
        ("dictionary: {}, v: {ensemble: {of: dictionary}}", "has no randomness"),
        ("u: {ensemble: {of: char}}, v: {ensemble: {of: u}}", "is an ensemble too"),
        ("v: {ensemble: {of: char}, train.lr: 0.1}", "has the settings of 'char'"),
        ("v: {ensemble: {of: char, size: 1}}", "size"),
        ("v: {predictions: a.tsv, refit: true}", "ran elsewhere"),
    ],
)
def test_refusals(toy, variants, message):
    toy.write(TINY + f"variants: {{char: {{}}, {variants}}}")
    assert message in toy.dry_run(code=2).err


def test_looks_add_the_runs_that_later_seeds_need(toy, monkeypatch):
    # The formula's one document is too few for a test, and without counts the seeds are tested.
    monkeypatch.setattr("tests.harness.toy_tagger._scores", lambda f1: Scores(values={"f1": f1}))
    close = "  close: {model: char, train.lr: 1.03e-3, against: three}\n"
    toy.write(STUDY.replace("seeds: 2", "seeds: {min: 2, max: 4}") + close)
    toy.run()
    votes, members = (toy.status(variant="three", kind=kind) for kind in ("final", "needed"))
    assert len(votes) > 2 and sorted(ids(members)) == sorted(
        run for vote in votes for run in needs(toy, vote)
    )
    uses, calls = toy.status(), toy.calls()
    toy.train(shard=(0, 1))
    assert sorted(ids(toy.status())) == sorted(ids(uses)) and toy.calls() == calls
    assert f"{len(uses)} runs, of which {len(uses)} are done" in toy.dry_run().out
