"""`seeds: {min, max}` in the runner."""

import json
import random
from collections import Counter

import pytest

from ablate.api import running
from ablate.errors import InputError, RunError
from ablate.store.results import Scores
from ablate.study.file.loading import load
from tests.harness import toy_tagger
from tests.harness.studies import TINY, TOY
from tests.needs import ROOT

STUDY = TINY.replace("seeds: 2", "seeds: {min: 3, max: 12}") + (
    """\
  model: char
variants:
  a: {}
  clear: {train.lr: 0.01, against: a}
  close: {lstm.hidden: 9, against: a}
  alone: {lstm.hidden: 10}
  own: {lstm.hidden: 11, seeds: [7, 8], against: a}
  rules: {model: dictionary, against: a}
"""
)
FINAL = {"a": 12, "clear": 3, "close": 12, "alone": 3, "own": 2, "rules": 1}


@pytest.fixture
def looks(toy, monkeypatch):
    """Scores alone, so that only seeds limit a test. A rate of 0.01 gains 20, and nothing else matters."""

    def score(self, job, test, device):
        settings = job.settings
        noise = random.Random(f"{job.seed} {settings.get('lstm')}").random()
        return Scores(values={"f1": 50 + 20 * (settings.get("train", {}).get("lr") == 0.01) + noise})

    def train(self, job, loop, train=toy_tagger.Toy.train):
        if job.family == "dictionary":
            job = job.model_copy(update={"settings": {"train": {"lr": 0.1, "max_epochs": 1}}})
        return train(self, job, loop)

    monkeypatch.setattr(toy_tagger.Toy, "score", score)
    monkeypatch.setattr(toy_tagger.Toy, "train", train)
    toy.write(STUDY)
    return toy


def seeds(lab, *sets):
    return Counter(run["variant"] for run in lab.status(*sets, kind="final"))


def span(lab):
    rows = json.loads(lab.ablate("run", "study.yaml", "--dry-run", "--json").out)["rows"]
    return [sum(row[column] for row in rows) for column in ("at_least", "runs", "done")]


def test_seeds_go_only_to_open_questions(looks):
    assert "At least 15 and at most 42 runs" in looks.dry_run().out
    first = looks.run()
    assert seeds(looks) == FINAL and len(looks.calls()) == 33 and "5%" not in first.err
    rows = {row["variant"]: row for row in looks.report("comparisons.csv")}
    assert [rows["clear"][key] for key in ("verdict", "seeds", "against_seeds")] == ["better", "3", "3"]
    assert [rows["close"][key] for key in ("verdict", "seeds")] == ["inconclusive", "12"]
    assert span(looks) == [33, 33, 33]
    looks.ablate("clean", "study.yaml", "--yes")
    looks.train()
    assert len(looks.calls()) == 33

    for _ in range(2):
        assert "before with no margin, and are now tested with `margin: 5`" in looks.run("margin=5").err
    assert "limit on false verdicts does not hold" in looks.report()
    assert seeds(looks, "margin=5")["close"] == 3 and seeds(looks) == FINAL
    assert "`seeds: {min: 3, max: 13}`" in looks.train("seeds.max=13").manifest.warnings[0]
    assert not looks.train().manifest.warnings
    assert "`margin: 9`" in looks.ablate("report", "study.yaml", sets=["margin=9"]).err


def test_an_interrupted_study_keeps_its_seeds_and_resumes(looks, monkeypatch):
    def stop(self, job, loop, train=toy_tagger.Toy.train):
        if job.seed == 9:
            raise KeyboardInterrupt
        return train(self, job, loop)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toy_tagger.Toy, "train", stop)
        looks.train()
    assert span(looks) == [33, 42, 27]
    running.train(load(looks.file), running.RunOptions(0), finals=False)
    assert seeds(looks) == FINAL
    looks.train()
    assert len(looks.calls()) == len(looks.status(state="done")) == 33


def test_shards_take_one_look_at_a_time(looks):
    for _ in range(3):
        for index in range(2):
            looks.train(shard=(index, 2))
    assert seeds(looks) == FINAL and len(looks.calls()) == len(looks.status(state="done")) == 33


def test_failed_seeds_are_spent(looks, monkeypatch):
    def fail(self, job, loop, train=toy_tagger.Toy.train):
        if job.seed == 4:
            raise RunError("It broke.")
        return train(self, job, loop)

    monkeypatch.setattr(toy_tagger.Toy, "train", fail)
    broken = "variants.broken={train.lr: 2, against: a}"
    assert len(looks.train(broken).failures) == 3 + 2
    assert seeds(looks, broken) == {**FINAL, "broken": 3}


def test_tuned_variants_folds_factors_and_effects(looks):
    looks.write((ROOT / "ablate/resources/sample/train.tsv").read_bytes(), "all.tsv")
    looks.write(
        STUDY.partition("variants:")[0].replace("[sample]", "[{name: own, all: all.tsv, folds: 2}]")
        + "components: {wide: {lstm.hidden: 9}}\ngenerate: factorial\nfactors: {full: {lstm.hidden: [10]}}\n"
        "search: {trials: 2, sampler: grid, space: {train.lr: [0.001, 0.01]}}"
    )
    sets = ["seeds={min: 2, max: 4}"]
    uses = looks.train(*sets).manifest.uses
    finals = [ref for ref in uses if ref.kind == "final"]
    assert len({ref.id for ref in finals}) == len(finals) == 2 * 2 * 4
    assert all(ref.point == {"train.lr": 0.01} for ref in finals)
    assert {ref.seed for ref in uses if ref.kind == "factor"} == {0, 1}
    calls = looks.calls()
    looks.ablate("search", "study.yaml", "--workers", 0, sets=sets)
    assert seeds(looks, *sets) == {"base": 8, "full": 8}
    assert looks.train(*sets).manifest.uses == uses and looks.calls() == calls


@pytest.mark.slow
def test_workers_change_no_decision(new_lab):
    variants = {"a": {}, "b": {"x": 9.0, "against": "a"}, "c": {"x": 0.01, "against": "a"}}
    labs = [new_lab(TOY, seeds={"min": 2, "max": 4}, variants=variants) for _ in range(2)]
    labs[0].train()
    labs[1].command("run", labs[1].file, "--workers", 2)
    assert labs[0].results() == labs[1].results() and seeds(labs[0])["c"] == 4


def test_without_a_comparison_it_runs_the_minimum(looks):
    assert "no comparison can use more seeds" in looks.train("variants={a: {}}").manifest.ignored[-1]
    assert len(looks.calls()) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"min": 5, "max": 3}, "must not be above max"),
        ({"min": 1, "max": 3}, "seeds.min: found 1"),
        ({"min": 3}, "seeds.max: this key is required"),
        ({"min": 3, "maxx": 5}, "Did you mean 'max'"),
        (0, "expected a count"),
    ],
)
def test_a_bad_range_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        load({"seeds": given, "variants": {"char": {}}})
