"""Optuna searches, on a task whose scores are a known formula."""

import logging
import threading
import time
from statistics import fmean
from types import SimpleNamespace

import optuna
import pytest
from filelock import FileLock
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from ablate.store.store import Store
from tests.harness.registering import register
from tests.harness.studies import TINY
from tests.harness.toy_tagger import Toy, skill

STUDY = (
    TINY
    + """\
variants:
  gat: {}
search:
  trials: 12
  startup: 3
  warmup: 2
  space:
    train.lr: {low: 1e-4, high: 0.5, log: true}
    graph.layers: {low: 1, high: 4}
    graph.heads: [2, 4, 6]
"""
)


@pytest.fixture(autouse=True)
def _study(toy):
    toy.write(STUDY)


def stored(toy):
    return Store(toy.home).manifests("study")[-1].searches


def search(toy, *sets, workers=0, code=0):
    toy.said = toy.ablate("search", "study.yaml", "--workers", workers, sets=sets, code=code).err
    return stored(toy)[0]


def test_trials_stay_on_dev_and_the_best_runs_on_fresh_seeds(toy):
    found = search(toy)
    assert (len(found.trials), found.ended) == (12, "budget")
    assert found.trials[0].point == {"train.lr": 1e-3, "graph.layers": 2, "graph.heads": 6}
    best = max((trial for trial in found.trials if trial.state == "done"), key=lambda trial: trial.value)
    assert found.best == best.number != 0
    assert (len(toy.calls()), toy.calls("score")) == (12, [])
    assert len(toy.status(kind="final", state="planned")) == 2

    toy.run()
    finals = toy.status(kind="final", state="done")
    assert [(run["seed"], run["point"]) for run in finals] == [(0, best.point), (1, best.point)]
    assert toy.calls()[12:] == toy.calls("score") == [run["id"] for run in finals]
    assert {run["seed"] for run in toy.status(kind="trial")} == {1000}
    assert not any(row["test_f1"] for row in toy.report("runs.csv") if row["kind"] == "trial")
    assert "Best settings on sample" in toy.report()


def test_trials_pass_over_the_seeds_of_the_finals(toy):
    assert search(toy, "seeds=[1000, 1001]", "search.trials=1").seeds == [1002]


def test_each_variant_has_the_budget_on_each_dataset_and_only_its_own_settings(toy):
    datasets = "datasets=[sample, {name: half, corpus: sample, fraction: 0.5}]"
    variants = "variants={glove: , gcn: {train.lr: 0.01}, gat: {space: {words.dim: [4, 8]}}}"
    search(toy, datasets, variants, "search.trials=3", "search.space.chars.layer=[cnn, none]")
    spaces = {
        "glove": {"train.lr"},
        "gcn": {"graph.layers", "chars.layer"},
        "gat": {"train.lr", "graph.layers", "graph.heads", "chars.layer", "words.dim"},
    }
    assert [(s.dataset, s.variant, set(s.space), len(s.trials)) for s in stored(toy)] == [
        (dataset, variant, space, 3) for dataset in ("sample", "half") for variant, space in spaces.items()
    ]


def test_one_setting_may_bring_another_into_use(toy):
    assert "graph.heads" not in search(toy, "variants={gcn: }", "search.trials=1").space
    assert "No variant searches graph.heads" in toy.said
    either = "variants={gcn: {space: {graph.layer: [gcn, gat]}}}"
    assert "graph.heads" in search(toy, either, "search.trials=1").space


def test_variants_with_equal_settings_share_one_search(toy):
    found = search(toy, "variants.twin.model=gat")
    assert stored(toy)[1].trials == found.trials
    assert len(toy.calls()) == 12


@pytest.mark.parametrize("stop", [1, 8])
def test_an_interrupted_search_goes_on_and_repeats_no_trial(toy, monkeypatch, stop):
    whole, calls = search(toy), toy.calls()
    toy.move_home("interrupted")
    train = Toy.train

    def interrupted(self, job, loop):
        if len(toy.calls()) == stop:
            raise KeyboardInterrupt
        return train(self, job, loop)

    with monkeypatch.context() as patch:
        patch.setattr(Toy, "train", interrupted)
        assert search(toy, code=130).ended is None
    toy.ablate("report", "study.yaml")
    assert "has not ended" in toy.report()
    assert (search(toy), toy.calls()) == (whole, calls)


@pytest.mark.slow
def test_one_worker_or_two_give_the_same_trials(toy):
    alone = search(toy)
    toy.move_home("pool")
    assert search(toy, workers=2) == alone


class Overtaken(Toy):
    """A `gat` run cannot start until three others have."""

    def train(self, job, loop):
        calls, deadline = self.store.home / "train.calls", time.monotonic() + 60
        while job.settings["model"] == "gat" and (not calls.exists() or len(calls.read_text().split()) < 3):
            assert time.monotonic() < deadline, "The other search waited for this one."
            time.sleep(0.05)
        return super().train(job, loop)


@pytest.mark.slow
def test_a_slow_search_holds_up_no_other_and_changes_no_trial(toy, monkeypatch):
    sets = "variants={gat: , glove: }", "search.trials=3", "search.batch=1"
    search(toy, *sets)
    in_turn = stored(toy)
    toy.move_home("overtaken")
    register(monkeypatch, "ner", Overtaken)
    search(toy, *sets, workers=2)
    assert stored(toy) == in_turn
    assert "[6/6] sample gat trial 2" in toy.said


def test_a_raised_budget_adds_only_the_difference(toy):
    whole, calls = search(toy), toy.calls()
    toy.move_home("in steps")
    assert search(toy, "search.trials=7").trials == whole.trials[:7]
    assert "14 runs, of which 7 are done and at most 7 are to train" in toy.dry_run().out
    assert search(toy) == whole
    assert "has 7 of 12 trials already" in toy.said
    assert search(toy, "search.trials=3").trials == whole.trials[:3]
    assert toy.calls() == calls


def test_samplers_follow_their_seed(toy):
    def points(*sets):
        return [trial.point for trial in search(toy, "search.trials=8", *sets).trials]

    tpe, drawn = points(), points("search.sampler=random")
    assert tpe[:4] == drawn[:4]
    assert tpe[4:] != drawn[4:]
    assert points("search.seed=1")[1:] != tpe[1:]
    assert all(1e-4 <= p["train.lr"] <= 0.5 and p["graph.layers"] in (1, 2, 3, 4) for p in tpe + drawn)


@pytest.mark.parametrize("sampler", ["grid", "tpe", "random"])
def test_a_finite_space_is_tried_once_and_ends_the_search(toy, sampler):
    space = "search.space={graph.layers: [3, 1], lstm.dropout: {low: 0.1, high: 0.35, step: 0.1}}"
    sets = [space, f"search.sampler={sampler}"]
    assert "8 runs, of which 0 are done" in toy.dry_run(*sets).out
    found = search(toy, *sets)
    points = sorted((trial.point["graph.layers"], trial.point["lstm.dropout"]) for trial in found.trials)
    assert points == [(layers, dropout) for layers in (1, 3) for dropout in (0.1, 0.2, 0.3)]
    assert found.ended == "exhausted"
    assert "every configuration has been tried" in toy.said


def test_a_budget_below_the_grid_is_pointed_out(toy):
    search(toy, "search={sampler: grid, trials: 2, space: {graph.layers: [1, 2, 3]}}")
    assert "`trials` covers 2 of the grid's 3 points" in toy.said


def test_a_pruned_trial_never_passes_for_a_finished_run(toy):
    toy.run()
    (found,) = stored(toy)
    pruned = toy.status(state="pruned")
    assert [run["trial"] for run in pruned] == [t.number for t in found.trials if t.state == "pruned"] != []
    assert all(run["epoch"] == 2 and run["trial"] >= 4 for run in pruned)
    assert not any(Store(toy.home).run(run["id"]).done() for run in pruned)
    assert not {run["id"] for run in pruned} & {row["id"] for row in toy.report("runs.csv")}


def test_a_stored_curve_is_pruned_as_a_new_one_would_be(toy):
    fresh = search(toy, "search.sampler=random")
    toy.move_home("finished")
    assert {t.state for t in search(toy, "search.sampler=random", "search.pruner=none").trials} == {"done"}
    assert search(toy, "search.sampler=random") == fresh
    assert len(toy.status("search.sampler=random", state="pruned")) > 0
    assert len(toy.calls()) == 12


def test_a_diverged_trial_fails_and_the_search_goes_on(toy):
    space = "search.space={train.lr: [0.001, 5, 0.01]}"
    toy.run(space)
    (found,) = stored(toy)
    assert {t.point["train.lr"]: t.state for t in found.trials} == {0.001: "done", 5: "failed", 0.01: "done"}
    assert [run["point"] for run in toy.status(space, kind="final", state="done")] == [{"train.lr": 0.01}] * 2
    toy.run(space)
    assert len(toy.calls()) == 5


def test_settings_that_do_not_go_together_fail_their_trial(toy):
    shared = "graph={source: chain, units_per: layer, units: 4, heads: 1}"
    found = search(toy, shared, "search.space={graph.units: [4, 3], graph.heads: [1, 2]}")
    assert [t.point for t in found.trials if t.state == "failed"] == [{"graph.units": 3, "graph.heads": 2}]
    assert "3 units cannot be divided evenly among 2 heads" in toy.said


def test_if_all_trials_fail_it_says_why_and_runs_no_finals(toy):
    sets = ["search.space={train.lr: [5, 6]}", "variants.char={train.lr: 0.01}"]
    said = toy.run(*sets, code=1).err
    assert (
        "sample gat: all 2 trials failed, so it has no final runs. The first: The loss is not finite" in said
    )
    assert {run["variant"] for run in toy.status(*sets, kind="final", state="done")} == {"char"}
    assert "finished no trial" in toy.report()


def test_a_search_that_wholly_failed_is_tried_again(toy):
    whole = search(toy)
    toy.move_home("unlucky")
    toy.write("", "unlucky/broken")
    assert search(toy, code=1).best is None
    (toy.home / "broken").unlink()
    assert search(toy) == whole


def test_an_edited_space_starts_a_new_search_and_reuses_runs(toy):
    first = search(toy, "search.space={graph.layers: [1, 2]}")
    second = search(toy, "search.space={graph.layers: [1, 2, 3]}")
    assert "the space has changed, so a new search starts" in toy.said
    assert (first.name != second.name, len(second.trials), len(toy.calls())) == (True, 3, 3)


def test_a_search_is_named_by_what_decides_it(toy):
    def name(*sets):
        return search(toy, "search.trials=1", *sets).name

    assert name("variants={ours: {model: gat}}", "train.lr=0.1", "seeds=3", "search.minutes=5") == name()
    others = ["lstm.hidden=9", "search.seed=1", "search.pruner=none", "datasets.0.limit=50", "threads=2"]
    assert len({name(), *map(name, others)}) == 6
    assert name() == "gat-059d462faf8440c4", "If this changes, every user's searches start again."


def test_a_second_command_waits_for_the_first(toy):
    lock = FileLock(toy.home / "optuna" / f"{search(toy, 'search.trials=2').name}.lock")
    holding, waiting, trained = threading.Event(), threading.Event(), []

    def first_command():
        with lock:
            holding.set()
            waiting.wait(60)
            time.sleep(0.5)  # Time in which a command that did not wait would train.
            trained.append(len(toy.calls()))

    def listen(record):
        if "Waiting for it" in record.getMessage():
            waiting.set()
        return True

    logger, thread = logging.getLogger("ablate.search.loop"), threading.Thread(target=first_command)
    thread.start()
    holding.wait(60)
    logger.addFilter(listen)
    try:
        found = search(toy)
    finally:
        logger.removeFilter(listen)
        thread.join()
    assert (waiting.is_set(), trained, len(found.trials)) == (True, [2], 12)


def test_several_seeds_per_trial_are_averaged_and_never_pruned(toy):
    found = search(toy, "search.seeds=3")
    assert (found.seeds, found.pruner, len(toy.calls())) == ([1000, 1001, 1002], "none", 36)
    for trial in found.trials:
        assert trial.value == pytest.approx(fmean(skill(trial.point, seed) for seed in found.seeds))


def test_a_time_limit_ends_the_search_after_a_batch(toy):
    found = search(toy, "search.minutes=1e-9")
    assert (found.ended, len(found.trials)) == ("time", 2)
    assert "its time limit is reached" in toy.said
    assert len(toy.status("search.minutes=1e-9", kind="final")) == 2
    assert len(search(toy, "search.minutes=60").trials) == len(toy.calls()) == 12


def test_optuna_opens_the_storage(toy):
    found = search(toy)
    storage = JournalStorage(JournalFileBackend(str(toy.home / "optuna" / "searches.journal")))
    study = optuna.load_study(study_name=found.name, storage=storage)
    assert [trial.params for trial in study.trials] == [trial.point for trial in found.trials]
    assert (study.best_trial.number, study.user_attrs["variant"]) == (found.best, "gat")
    assert list(study.best_trial.intermediate_values) == [1, 2, 3, 4]


def test_a_journal_cut_short_is_mended_from_the_stored_runs(toy):
    whole, journal = search(toy), toy.home / "optuna" / "searches.journal"
    journal.write_bytes(journal.read_bytes()[:-20])
    assert (search(toy), len(toy.calls())) == (whole, 12)


def test_importances_need_enough_trials(toy):
    toy.run("search.trials=4")
    assert "too few trials to estimate hyperparameter importance" in toy.report()
    toy.run("search.trials=24", "search.pruner=none", "search.sampler=random")
    shares = stored(toy)[0].importances
    assert max(shares, key=shares.get) == "train.lr"
    assert "Hyperparameter importance" in toy.report()


def test_ticks_follow_each_winner(toy, monkeypatch):
    """The CRF wins where the training split is whole, and loses on the half."""
    train, splits = Toy.train, []

    def by_split(task, job, loop):
        splits.append(job.inputs["train"])
        fits = (job.settings["decoder"]["layer"] == "crf") == (job.inputs["train"] == splits[0])
        settings = job.settings | {"train": {"lr": 0.01 if fits else 0.001, "max_epochs": 1}}
        return train(task, SimpleNamespace(id=job.id, seed=job.seed, settings=settings), loop)

    monkeypatch.setattr(Toy, "train", by_split)
    toy.run(
        "datasets=[sample, {name: half, corpus: sample, fraction: 0.5}]",
        "variants={char: {decoder.layer: softmax}, gat: }",
        "search.space={decoder.layer: [softmax, crf]}",
    )
    ticks = [
        [row[head.index("CRF")] for row in rows] if "CRF" in head else None
        for block in toy.report().split("\n\n")
        if block.startswith("| Variant") and "GAT" in block.partition("\n")[0]
        for head, _, *rows in [[[cell.strip() for cell in line.split("|")] for line in block.splitlines()]]
    ]
    assert ticks == [["", "✓"], None]
