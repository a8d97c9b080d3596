"""`ablate run`, `status` and `report`, counted by what they ask a task to do."""

import json
from pathlib import Path

import pytest

from tests.harness.studies import TINY

STUDY = TINY + "variants:\n  char: {}\n  gat: {against: char}\n"


@pytest.fixture(autouse=True)
def _study(toy):
    toy.write(STUDY)


def test_status_before_and_after(toy):
    planned = toy.status()
    assert [(r["kind"], r["dataset"], r["variant"], r["seed"], r["state"], r["epoch"]) for r in planned] == [
        ("final", "sample", variant, seed, "planned", 0) for seed in (0, 1) for variant in ("char", "gat")
    ]
    assert f"Report: {toy.folder / 'reports' / 'study'}" in toy.run().out
    assert toy.status() == [run | {"state": "done", "epoch": 4} for run in planned]
    for run in planned:
        assert Path(run["path"]).is_absolute()
        assert json.loads(Path(run["path"], "result.json").read_text())["id"] == run["id"]
    assert [row["id"] for row in toy.report("runs.csv")] == toy.calls() == [run["id"] for run in planned]
    assert toy.ablate("status", "study.yaml").out.endswith("4 done\n")


def test_only_what_is_new_is_trained(toy):
    toy.run()
    assert "4 of 4 runs were already in the store" in toy.run().err
    toy.write(STUDY.replace("gat: {", "ours: {model: gat, "))
    toy.run("chars.layer=cnn")
    assert len(toy.calls()) == len(toy.calls("score")) == 4
    toy.run("seeds=3")
    assert toy.calls()[4:] == [run["id"] for run in toy.status("seeds=3", seed=2)]
    assert len(toy.calls()) == 6


def test_a_variant_has_its_own_seeds_and_equal_variants_share_runs(toy):
    toy.run("variants.twin={model: gat, seeds: [1, 7]}")
    assert len(toy.report("runs.csv")) == 6
    assert len(toy.calls()) == len(set(toy.calls())) == 5


def test_a_dry_run_counts_and_leaves_no_run_or_report(toy):
    out = toy.dry_run().out
    assert ["sample", "gat", "final", "2", "0"] in [line.split() for line in out.splitlines()]
    assert "4 runs, of which 0 are done and at most 4 are to train." in out
    assert not any(
        path.exists() for path in (toy.home / "runs", toy.home / "studies", toy.folder / "reports")
    )
    toy.run()
    assert "6 runs, of which 4 are done and at most 2 are to train." in toy.dry_run("seeds=3").out


def test_a_dry_run_downloads_no_vectors(toy, monkeypatch):
    monkeypatch.setenv("ABLATE_MIRROR", str(toy.folder / "empty"))
    assert "4 runs, of which 0 are done" in toy.dry_run("words.vectors=glove.6B").out
    waiting = toy.ablate("status", "study.yaml", "--json", sets=["words.vectors=glove.6B"])
    assert "listed once the study has started" in waiting.err


def test_dev_runs_are_promoted_without_training(toy):
    toy.run("evaluate=dev")
    assert not toy.calls("score")
    assert all(row["dev_f1"] and not row["test_f1"] for row in toy.report("runs.csv"))
    assert "4 are trained already" in toy.dry_run().out
    assert toy.run().err.count("trained earlier, now scored on test") == 4
    assert toy.calls("score") == toy.calls()
    assert all(row["test_f1"] for row in toy.report("runs.csv"))
    toy.run("evaluate=dev")
    assert not any(row["test_f1"] for row in toy.report("runs.csv"))


def test_a_corpus_without_a_test_split_needs_evaluate_dev(toy):
    toy.write("flu\tB-Disease\nspreads\tO\n", "a.tsv")
    corpus = "datasets=[{name: mine, train: a.tsv, dev: a.tsv}]"
    assert "it has no test split. Add `test:`, or set `evaluate: dev`." in toy.run(corpus, code=2).err
    toy.run(corpus, "evaluate=dev")
    assert len(toy.calls()) == 4


def test_one_failed_run_stops_no_other(toy):
    failing = "variants.char={train.lr: 5, seeds: 1}"
    error = toy.run(failing, code=1).err
    assert "sample char seed 0: The loss is not finite" in error
    assert "Traceback" not in error
    assert [run["state"] for run in toy.status(failing)] == ["failed", "done", "done"]
    assert "1 run failed" in toy.report()
    toy.run(failing, code=1)
    assert toy.calls()[3:] == toy.calls()[:1]


def test_a_report_from_other_settings_is_replaced_with_a_notice_or_kept_by_name(toy):
    assert "replaced" not in toy.run().err + toy.run("notes=Only words").err
    first = toy.report("runs.csv")
    assert "replaced" not in toy.run("train.lr=0.01", "name=fast").err
    assert toy.report("runs.csv") == first != toy.report("runs.csv", "fast")
    assert "was made from other settings, and is replaced" in toy.run("train.lr=0.01").err
    assert toy.report("runs.csv") == toy.report("runs.csv", "fast")
    assert len(toy.calls()) == 8


def test_report_takes_the_matching_runs_or_else_the_latest_and_says_which(toy):
    toy.run()
    toy.run("seeds=1")
    assert "with these settings" in toy.ablate("report", "study.yaml").err
    assert len(toy.report("runs.csv")) == 4
    said = toy.ablate("report", "study.yaml", sets=["seeds=9"]).err
    assert "Using its latest: ablate run study.yaml --set seeds=1" in said
    assert len(toy.report("runs.csv")) == 2


def test_status_and_report_need_no_corpus(toy):
    toy.write("flu\tB-Disease\nspreads\tO\n", "a.tsv")
    toy.write(STUDY.replace("sample", "{name: mine, train: a.tsv, dev: a.tsv, test: a.tsv}"))
    toy.run()
    (toy.folder / "a.tsv").unlink()
    toy.ablate("report", "study.yaml")
    assert len(toy.status(state="done")) == 4


@pytest.mark.slow
def test_two_workers_give_the_runs_of_one(toy, cold):
    def scores():
        return [row | {"seconds": ""} for row in toy.report("runs.csv")]

    toy.run()
    alone = scores()
    toy.move_home("pool")
    toy.run(workers=2)
    assert scores() == alone
    assert len(toy.calls()) == 4
