"""From a table to verdicts, by the command and by the function."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind, ttest_rel

import ablate

FLAGS = "--by", "model", "--metric", "acc"


def runs(datasets=("news",), seeds=6):
    random = np.random.default_rng(0)
    rows = [
        [model, dataset, seed, round(mean + noise, 4)]
        for dataset in datasets
        for model, mean in (("base", 80), ("wide", 82), ("deep", 80))
        for seed, noise in enumerate(np.linspace(-0.3, 0.3, seeds) + random.uniform(-0.1, 0.1, seeds))
    ]
    return pd.DataFrame(rows, columns=["model", "task", "seed", "acc"])


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_the_function_gives_welchs_test_and_writes_nothing(lab):
    frame = runs()
    found = ablate.analyze(frame, by="model", metric="acc")
    own = frame.groupby("model").acc.agg(list)
    for row in found.comparisons.itertuples():
        test = ttest_ind(own[row.variant], own["base"], equal_var=False)
        assert (row.p, row.low, row.high) == pytest.approx((test.pvalue, *test.confidence_interval()))
    assert list(found.comparisons.verdict) == ["better", "inconclusive"]
    assert found.pooled.empty and len(found.runs) == 18 and not found.warnings
    assert found.folder is None and not list(lab.folder.iterdir())

    found = ablate.analyze(frame, by="model", metric="acc", against="deep", direction="min", margin=1)
    assert dict(found.comparisons[["variant", "verdict"]].values) == {"base": "equivalent", "wide": "worse"}
    found = ablate.analyze(frame, by="model", metric="acc", where={"seed": [0, 1, 2], "task": "news"})
    assert list(found.comparisons.seeds) == [3, 3]


def test_the_command_writes_the_report_and_pools_datasets(undrawn):
    frame = runs(["news", "web", "a/b & <i>"])
    frame.loc[7, "acc"] = None
    frame.to_csv("my runs.csv", sep=";", decimal=",", index=False)
    printed = undrawn.ablate("analyze", "my runs.csv", *FLAGS, "--dataset", "task", "--json")
    found = strict(printed.out)
    assert list(found) == ["comparisons", "pooled"] and "its acc is empty" in printed.err
    for key, rows in found.items():
        written = pd.read_csv(f"reports/my runs/{key}.csv")
        pd.testing.assert_frame_equal(pd.DataFrame(rows), written, check_dtype=False)
    assert [found["comparisons"][0][key] for key in ("seeds", "against_seeds", "failed")] == [5, 6, 1]
    means = frame.groupby(["model", "task"]).acc.mean()
    wide = found["pooled"][0]
    assert (wide["verdict"], wide["wins"], wide["datasets"]) == ("better", 3, 3)
    assert wide["delta"] == pytest.approx((means["wide"] - means["base"]).mean())

    page = undrawn.report(name="my runs")
    assert "ablate analyze 'my runs.csv' --by model --metric acc --dataset task" in page
    assert "ablate status" not in page and "<i>" not in undrawn.report("index.html", "my runs")
    assert not undrawn.home.exists()
    undrawn.ablate("report", "reports/my runs")
    assert undrawn.report(name="my runs") == page


def test_runs_scored_on_two_datasets_are_not_independent():
    frame = runs(["news", "web"])
    shared = frame.assign(run_id=frame.model + frame.seed.astype(str))
    apart, linked = (ablate.analyze(f, "model", "acc", "task").pooled.iloc[0] for f in (frame, shared))
    assert linked.delta == apart.delta and linked.high - linked.low > 1.3 * (apart.high - apart.low)


def test_json_has_null_where_there_is_no_test(undrawn):
    runs(seeds=1).to_csv("runs.tsv", sep="\t", index=False, encoding="utf-16")
    flags = "--encoding", "utf-16", "--name", "one", "--where", "model=base", "--where", "model=deep"
    found = strict(undrawn.ablate("analyze", "runs.tsv", *FLAGS, *flags, "--json").out)
    [row] = found["comparisons"]
    assert (row["variant"], row["p"], row["verdict"], found["pooled"]) == ("deep", None, "inconclusive", [])
    assert len(undrawn.report("runs.csv", "one")) == 2
    assert "not tested" in undrawn.ablate("analyze", "runs.tsv", *FLAGS, *flags).out


def test_a_table_of_runs_is_not_advised_to_change_a_study_file(undrawn):
    frame = pd.DataFrame({"model": list("aaabbb"), "acc": [80, 82, 84, 81, 83, 86]})
    advice = ablate.analyze(frame, by="model", metric="acc").findings[-1]
    assert advice.endswith("To settle it: a new set of runs with more seeds.")


def test_one_run_of_each_model_is_a_paired_test_over_questions(undrawn):
    random = np.random.default_rng(1)
    ease = random.random(300)
    answers = {model: ease + random.normal(0, 0.1, 300) < level for model, level in (("a", 0.6), ("b", 0.7))}
    rows = [{"model": m, "q": q, "acc": ok} for m, own in answers.items() for q, ok in enumerate(own)]
    frame = pd.DataFrame(rows[:-20]).sample(frac=1, random_state=0)
    found = ablate.analyze(frame, by="model", metric="acc", example="q", against="a", name="quiz")
    [row] = found.comparisons.itertuples()
    test = ttest_rel(1.0 * answers["b"][:-20], 1.0 * answers["a"][:-20])
    assert (row.p, row.low, row.high) == pytest.approx((test.pvalue, *test.confidence_interval()))
    assert found.folder == undrawn.folder / "reports/quiz"
    assert "280 of 300 examples" in (page := undrawn.report(name="quiz")) and "nothing of seeds" in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--direction", "lower"], "max or min"),
        (["--margin", "0"], "above 0"),
        (["--margin", "nan"], "above 0"),
        (["--name", "../out"], "cannot name a folder"),
        (["--where", "seed"], "COLUMN=VALUE"),
        (["--encoding", "klingon"], "no encoding"),
    ],
)
def test_a_bad_flag_writes_nothing(lab, flags, message):
    runs().to_csv("runs.csv")
    printed = lab.ablate("analyze", "runs.csv", *FLAGS, *flags, "--json", code=2)
    assert message in printed.err and not printed.out and not (lab.folder / "reports").exists()


@pytest.mark.slow
def test_it_draws_with_no_torch(lab):
    runs(["news", "web"]).to_csv("runs.csv")
    script = (
        "import sys, ablate; ablate.analyze('runs.csv', by='model', metric='acc', dataset='task', name='n'); "
        "assert not {'torch', 'wandb', 'spacy', 'optuna'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], env=lab.env(), check=True)
    assert list(lab.folder.glob("reports/n/figures/*.png"))
