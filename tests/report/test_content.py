"""What a report says about each kind of study."""

import csv

import numpy as np
import pytest

from ablate.ner.report.reporter import NerReporter
from ablate.stats import holm
from ablate.store.manifest import Search, Trial
from ablate.store.results import Metric, Scores
from tests.report.synthetic import TEST, Made, drawn, f1_scores, ladder

pytestmark = pytest.mark.usefixtures("drawings")


def text(report, name="README.md"):
    return (report.folder / name).read_text("utf-8")


def search(variant, **fields):
    plan = {
        "sampler": "tpe",
        "pruner": "median",
        "budget": 3,
        "seeds": [100],
        "space": {"graph.heads": [2, 4]},
    }
    return Search(name="s", dataset="corpus", variant=variant, **plan | fields)


def test_the_csv_files_hold_the_runs_and_the_verdicts(tmp_path):
    report = ladder(tmp_path).report()
    runs, pairs = (
        list(csv.DictReader(text(report, n).splitlines())) for n in ("runs.csv", "comparisons.csv")
    )
    assert ",".join(runs[0]) == (
        "id,kind,dataset,variant,seed,dev_f1,test_precision,test_recall,test_f1,epochs,parameters,seconds"
    )
    columns = "dataset,variant,against,delta,low,high,p,p_adjusted,verdict,seeds,against_seeds,failed"
    assert ",".join(pairs[0]) == columns
    assert [pair["verdict"] for pair in pairs] == ["better", "inconclusive", "better"]
    scores = {v: [float(run["test_f1"]) for run in runs if run["variant"] == v] for v in ("glove", "char")}
    assert float(pairs[0]["delta"]) == pytest.approx(np.mean(scores["char"]) - np.mean(scores["glove"]))
    assert list(report.comparisons.p_adjusted) == holm(list(report.comparisons.p))
    assert f"{np.mean(scores['char']):.2f} ± {np.std(scores['char'], ddof=1):.2f}" in text(report)
    assert not report.warnings


def test_an_inconclusive_pair_says_what_gain_is_possible(tmp_path):
    report = ladder(tmp_path).report()
    assert f"to +{report.comparisons.high[1]:.2f})" in report.findings[1]
    assert report.findings[-1].startswith("Inconclusive does not mean equal")


def test_a_half_finished_study_says_so_and_lists_failures_without_paths(tmp_path):
    made = ladder(tmp_path).variant("gcn", against=["char"])
    made.run("gcn", 0)
    reason = f"No file '/home/a b/x.txt' in {made.store.home}/runs or /opt/lib/y.py; 1/2 read"
    made.store.run(made.run("gcn", 1).id).fail(reason)
    report = made.report()
    assert "incomplete: 9 of its 11" in report.findings[0]
    assert "seed 1" in report.warnings[0]
    assert "No file 'x.txt' in ABLATE_HOME/runs or y.py; 1/2 read" in report.warnings[0]
    assert report.warnings[1] == "1 run is not finished: gcn (1)."
    assert len(report.runs) == 9 and np.isnan(report.comparisons.delta[3])
    assert "0 of 2" in text(report)


def test_a_study_with_nothing_done_still_has_a_report(tmp_path):
    made = Made(tmp_path).variant("a").variant("b", against=["a"])
    report = made.report()
    assert "0 of its 6" in report.findings[0] and report.runs.empty and not report.figures


def test_a_damaged_or_infinite_result_is_named_and_left_out(tmp_path):
    made = ladder(tmp_path)
    first, second = (made.store.run(ref.id).step(TEST) / "result.json" for ref in made.manifest.uses[:2])
    first.write_text("{")
    second.write_text(second.read_text().replace('{"f1": ', '{"f1": NaN, "was": '))
    report = made.report()
    assert "damaged" in report.warnings[0] and "not a finite number" in report.warnings[1]
    assert len(report.runs) == 7


def test_suspect_runs_and_inputs_are_warned_of(tmp_path):
    made = Made(tmp_path, warnings=["Few vectors."]).variant("a")
    made.manifest.datasets[0].warnings = ["3 test sentences are in training."]
    made.run("a", 0, drawn(0.8), result={"best_epoch": 8})
    made.run("a", 1, f1_scores([[0, 0, 5], [0, 0, 2]]))
    silent, last, *inputs = made.report().warnings
    assert "In 1 run the best epoch was the last" in last and silent == "1 run predicted nothing: a (1)."
    assert inputs == ["corpus: 3 test sentences are in training.", "Few vectors."]


def test_times_from_different_hardware_are_warned_of(tmp_path):
    made = Made(tmp_path).variant("a", seeds=2).variant("b", seeds=1)
    made.run("a", 0, drawn(0.8))
    made.run("a", 1, drawn(0.7), result={"hardware": "A GPU"})
    made.run("b", 0, drawn(0.6))
    assert made.report().warnings == [
        "Times and speeds are not comparable, since the runs used different hardware: "
        "a (1) and b (1) on Some CPU; a (1) on A GPU."
    ]


def test_each_dataset_may_have_its_own_hardware(tmp_path):
    made = Made(tmp_path, datasets=("one", "two")).variant("a", seeds=1)
    made.run("a", 0, drawn(0.8), dataset="one")
    made.run("a", 0, drawn(0.7), dataset="two", result={"hardware": "A GPU"})
    assert made.report().warnings == []


def test_folds_pool_their_counts_and_a_seed_needs_them_all(tmp_path):
    made = Made(tmp_path, folds=2).variant("a", seeds=2)
    made.run("a", 0, f1_scores([[1, 1, 1]]), fold=1)
    made.run("a", 0, f1_scores([[1, 9, 9]]), fold=2)
    made.run("a", 1, f1_scores([[1, 1, 1]]), fold=1)
    made.run("a", 1, fold=2)
    report = made.report()
    assert report.table.to_numpy().tolist() == [["a", "1 of 2", "20.00"]]
    assert report.runs.columns[-1] == "fold" and list(report.runs.fold) == [1, 2, 1]
    assert "choice of training set" in text(report)


def test_caveats_stand_under_the_table_in_every_format(tmp_path):
    made = ladder(tmp_path)
    made.manifest.datasets[0].caveats = ["7 mentions were mended."]
    report = made.report()
    for name in "README.md", "index.html", "ablation-corpus.tex":
        assert "7 mentions were mended." in text(report, name)


@pytest.mark.parametrize(
    ("evaluate", "catalogue", "baselines", "shown"),
    [
        ("test", "ncbi-disease", ["published"], True),
        ("test", "ncbi-disease", [], False),
        ("dev", "ncbi-disease", ["published"], False),
        ("test", None, ["published"], False),
    ],
)
def test_published_figures_stand_only_beside_test_scores_on_their_corpus(
    tmp_path, evaluate, catalogue, baselines, shown
):
    made = ladder(tmp_path, datasets=["ncbi-disease"], evaluate=evaluate)
    made.manifest.datasets[0].catalogue = catalogue
    report = made.report(baselines=baselines)
    assert ("| 87.29 | 88.31 | 87.80 | quoted" in text(report)) == shown
    assert "Dai et al." not in text(report)
    assert len(report.comparisons) == 3


def test_users_add_published_rows(tmp_path, caplog):
    made = ladder(tmp_path)
    made.manifest.datasets[0].catalogue = "jnlpba"
    rows = [
        {"system": s, "dataset": d, "f1": 12.34, "source": "A paper"}
        for s, d in [("X1", "JNLPBA"), ("X2", "ncbi")]
    ]
    page = text(made.report(published=rows))
    assert "| X1 | – | – | 12.34 |" in page and "X2" not in page and "X2 is left out" in caplog.text


def test_published_f1_follows_from_its_precision_and_recall():
    for row in (row for row in NerReporter().published() if row.precision):
        assert row.f1 == pytest.approx(2 / (1 / row.precision + 1 / row.recall), abs=0.04), row


def test_a_dev_study_is_tested_on_dev_and_says_so(tmp_path):
    report = ladder(tmp_path, evaluate="dev").variant("theirs", external=True).report()
    assert "Dev F1" in report.table.columns and report.runs.test_f1.isna().all()
    assert report.findings[0].startswith("“char” vs “glove” (dev): better")
    assert "test split was not scored" in text(report)


def test_another_metric_where_lower_is_better_and_only_seeds_count(tmp_path):
    made = Made(tmp_path, metric=Metric(name="loss", direction="min", formula="none"))
    for name, loss, against in ("a", 0.05, []), ("b", 0.01, ["a"]):
        made.variant(name, against=against)
        for seed in range(3):
            made.run(name, seed, Scores(values={"loss": loss + seed / 1000}))
    report = made.report()
    assert list(report.runs.columns[5:8]) == ["dev_loss", "test_loss", "epochs"]
    assert list(report.comparisons.verdict) == ["better"]
    assert report.findings[0].startswith("“b” vs “a”: better, −0.04000 loss")
    assert "over seeds only" in text(report) and "**0.01100" in text(report)


def test_a_system_from_elsewhere_is_marked_and_needs_seeds_or_determinism(tmp_path):
    made = ladder(tmp_path)
    for name in "once", "rules":
        made.variant(name, against=["glove"], seeds=1, external=True, deterministic=name == "rules")
        made.run(name, 0, drawn(0.9), result={"dev": None, "curve": [], "epochs": 0})
    report = made.report()
    assert list(report.comparisons.verdict[3:]) == ["inconclusive", "better"]
    assert "| once † |" in text(report) and "deterministic: true" in text(report)


def test_shared_runs_cost_once_and_do_not_differ(tmp_path):
    made = Made(tmp_path).variant("a", 0.8).variant("b", against=["a"])
    made.manifest.uses += [ref.model_copy(update={"variant": "b"}) for ref in made.manifest.uses]
    report = made.report()
    assert "6.0 min of training, in 3 finished runs" in text(report)
    assert ["the same runs" in line for line in report.findings] == [True] and len(report.runs) == 6


def test_searches_show_their_best_and_a_pruned_trial_is_no_run(tmp_path, drawings):
    made = ladder(tmp_path).variant("gcn")
    trials = [
        Trial(number=0, point={"graph.heads": 2}, state="pruned", value=99),
        Trial(number=1, point={"graph.heads": 4}, state="done", value=71.5),
    ]
    done = search("gat", trials=trials, best=1, ended="exhausted", importances={"graph.heads": 1})
    made.manifest.searches = [done, search("gcn")]
    made.run("gat", 100, drawn(0.9), kind="trial", trial=0, pruned=True)
    report = made.report()
    assert "| gat | 2 of 3 | 1 | 0 | space exhausted | 71.50 | graph.heads = 4 |" in text(report)
    assert "| gat ‡ |" in text(report) and "Only “gat” was tuned" in text(report)
    assert "9 of its 12" in report.findings[0] and "1 search has not ended" in report.findings[0]
    assert set(report.runs.kind) == {"final"} and "history" in drawings


def test_the_method_does_not_give_an_untuned_value_as_that_of_the_finals(tmp_path):
    made = Made(tmp_path).variant("a", 0.8).variant("b", 0.8).variant("c", 0.8)
    space = {"lstm.hidden": [100, 200]}
    made.manifest.searches = [search("a", space=space), search("b", space=space | {"graph.heads": [2, 4]})]
    page = text(made.report())
    assert "| lstm.hidden | searched (untuned: 200) | a and b |" in page
    assert "| graph.heads | searched | b |" in page
    assert "| no | lstm.hidden = 200 |" in page


@pytest.mark.parametrize("split", ["dev", "test"])
def test_factors_are_judged_on_dev(tmp_path, split):
    made = Made(tmp_path, factors_on=split).variant("a", 0.8)
    for hidden, dev, test in (100, 9, 1), (200, 5, 7):
        fields = {
            "kind": "factor",
            "point": {"lstm.hidden": hidden},
            "test": TEST if split == "test" else None,
        }
        made.run("a", 0, f1_scores([[test, 10, 10]]), {"dev": f1_scores([[dev, 10, 10]])}, **fields)
    page = text(made.report())
    assert "| 100 | **90.00** |" in page and "| 200 \\* | 50.00 |" in page
    assert ("| 50.00 | 70.00 |" in page) == ("descriptive" in page) == (split == "test")


@pytest.mark.parametrize(("reference", "mark"), [(200, " \\*"), (50, "")])
def test_a_factor_has_the_interval_that_two_variants_would(tmp_path, reference, mark):
    made = Made(tmp_path, evaluate="dev").variant("a", 0.8).variant("b", 0.7, ["a"])
    levels = [(reference, 0.8, "a"), (100, 0.7, "b")]
    for hidden, skill, twin in reversed(levels) if mark else levels:
        for seed in range(3):
            scores = drawn(skill, twin, "corpus", made.manifest.datasets[0].fold_numbers[0], seed)
            made.run("a", seed, scores, kind="factor", point={"lstm.hidden": hidden})
    made.run("a", 0, kind="factor", point={"lstm.hidden": 400})
    report = made.report()
    delta, low, high = (f"−{-report.comparisons[key][0]:.2f}" for key in ("delta", "low", "high"))
    table = text(report).partition("The effect of lstm.hidden")[2]
    cells = {row[1]: row[3:5] for line in table.splitlines() if len(row := f" {line}".split(" | ")) > 5}
    assert cells["100"] == [delta, f"{low} to {high}"]
    assert cells[f"{reference}{mark}"] == ["", ""] and cells["400"] == ["–", "–"]
    assert f"Δ is against lstm.hidden = {reference}." in table


def test_the_findings_give_each_factors_range_on_dev(tmp_path):
    made = Made(tmp_path, factors_on="test").variant("a", 0.8)
    points = [("lstm.hidden", 100, 9), ("lstm.hidden", 200, 5), ("lstm.hidden", 50, 7), ("train.lr", 0.1, 3)]
    for path, value, dev in points:
        test, fields = f1_scores([[10 - dev, 10, 10]]), {"kind": "factor", "point": {path: value}}
        made.run("a", 0, test, {"dev": f1_scores([[dev, 10, 10]])}, test=TEST, **fields)
    _, span, caution = made.report().findings
    assert span == (
        "On corpus, over 3 values of lstm.hidden, the mean dev F1 of a "
        "goes from 50.00 (at 200) to 90.00 (at 100)."
    )
    assert caution.startswith("Factors get no verdict")


def test_a_run_that_is_both_final_and_a_factors_is_warned_of_once(tmp_path):
    made = Made(tmp_path, evaluate="dev").variant("a", seeds=1)
    ref = made.run("a", 0, drawn(0.8), {"best_epoch": 8})
    made.run("a", 0, kind="factor", point={"lstm.hidden": 200}, id=ref.id)
    assert made.report().warnings == [
        "In 1 run the best epoch was the last, so longer training may score better: a (1)."
    ]


def test_sweep_jobs_are_listed_best_first_with_files_by_base_name(tmp_path):
    made = Made(tmp_path).variant("a", 0.8)
    for name, correct in ("low", 2), ("high", 8), ("cut", 9):
        point = {"words.vectors": f"/home/me/{name}.txt"}
        made.run(
            "a", 0, f1_scores([[correct, 10, 10]]), kind="sweep", sweep="x", point=point, pruned=name == "cut"
        )
    rows = ["high.txt | 0 | 80.00 | done", "low.txt | 0 | 20.00 | done", "cut.txt | 0 | – | pruned"]
    assert "\n".join(f"| a | {row} |" for row in rows) in text(made.report())


def test_many_comparisons_are_summed_up(tmp_path):
    made = Made(tmp_path).variant("base", 0.8, seeds=2)
    for number in range(13):
        made.variant(f"v{number}", 0.4, ["base"], seeds=2)
    report = made.report()
    assert len(report.findings) < 6 and "The 13 comparisons have these verdicts" in report.findings[0]
    assert "| v9 |" in text(report) and "v9" in text(report, "breakdown-corpus-2.tex")


@pytest.mark.parametrize("parts", [8, 9])
def test_ticks_give_way_to_the_scores_when_they_are_too_many(tmp_path, parts):
    made, names = Made(tmp_path), [f"part{n}" for n in range(parts)]
    made.variant("bare", 0.7, components=["words"])
    made.variant("full", 0.8, components=["words", *names])
    page = text(made.report())
    assert page.count("✓") == (8 if parts == 8 else 0)
    assert ("too many components for a column each" in page) == (parts == 9)
    assert ", ".join(names) in page


def test_shared_settings_name_their_variants_briefly(tmp_path):
    made = Made(tmp_path)
    made.variant("rules", 0.5, settings={"model": "rules"})
    for n in range(6):
        settings = {"model": f"m{n}", "lr": 1, "width": 2 + (n == 5), **({"heads": 4} if n < 2 else {})}
        made.variant(f"v{n}", 0.8, settings=settings)
    page = text(made.report())
    assert "| lr | 1 | all that use it |" in page and "| heads | 4 | v0 and v1 |" in page
    assert "| width | 2 | all that use it except v5 |" in page
    assert "model = rules" in page and "| model |" not in page
