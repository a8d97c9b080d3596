"""What a report says of figures that rest on less than they seem to."""

import yaml

from ablate.api.looking.finding import FoundRun, finished_finals
from ablate.api.looking.showing import describe
from ablate.study.file.spec import Spec
from tests.report.synthetic import Made, drawn, f1_scores, ladder

FILES = {"png": b"png", "pdf": b"pdf"}


def test_a_verdict_on_surviving_seeds_says_so_wherever_it_stands(tmp_path, drawings, monkeypatch):
    data = {}
    monkeypatch.setattr("ablate.report.plots.draw", lambda plot, given: data.update({plot: given}) or FILES)
    made = ladder(tmp_path)
    made.store.run(made.run("char", 3).id).fail("The loss is not finite.")
    for hidden, seed in (200, 0), (200, 1), (50, 0), (50, 1):
        made.run("glove", seed, drawn(0.6, hidden, seed), kind="factor", point={"lstm.hidden": hidden})
    made.store.run(made.run("glove", 2, kind="factor", point={"lstm.hidden": 50}).id).fail("No memory.")
    report = made.report()
    counts = report.comparisons[["seeds", "against_seeds", "failed"]].to_numpy().tolist()
    assert counts == [[3, 3, 1], [3, 3, 1], [3, 3, 0]]
    assert list(report.table.Verdict) == [
        "",
        "better (1 run failed)",
        "inconclusive (1 run failed)",
        "better",
    ]
    said = [line for line in report.findings if ": better" in line]
    assert ["“char” has 3 of 4 seeds (1 run failed)" in line for line in said] == [True, False]
    assert any("lstm.hidden" in line and "only the seeds that finished" in line for line in report.findings)
    assert ["§" in row["verdict"] for row in data["differences"]["rows"]] == [True, True, False]
    for name in "ablation-corpus", "differences-corpus", "factor-glove-lstm-hidden":
        text = (report.folder / f"{name}.tex").read_text()
        assert text.count(r"\S{}") == 3 and "only the seeds that finished" in text
    for name in "README.md", "index.html":
        assert "better §" in (report.folder / name).read_text(encoding="utf-8")


def test_identical_scores_and_a_runs_own_warnings_are_told(tmp_path, drawings, caplog):
    made = Made(tmp_path).variant("plain").variant("same").variant("near")
    for seed in range(3):
        made.run("plain", seed, drawn(0.7, seed))
        made.run("same", seed, drawn(0.7, seed))
        doubts = ["The restored model scores 3 on dev."] if seed == 2 else []
        made.run("near", seed, drawn(0.7, min(seed, 1)), {"warnings": doubts})
    doubt, twins = made.report().warnings
    assert doubt.startswith("near on corpus, seed 2") and doubt.endswith("scores 3 on dev.")
    assert "identical scores on every seed: plain and same. " in twins
    assert doubt in caplog.text and twins in caplog.text


def test_a_row_that_shows_another_variants_run_is_left_out(tmp_path, drawings, caplog):
    made = Made(tmp_path).variant("plain", settings={})
    made.variant("flip", settings={"options": {"augment": {"flip": {}}}})
    made.run("flip", 0, id=made.run("plain", 0, drawn(0.7)).id)
    report = made.report()
    assert list(report.runs.variant) == ["plain"] and "options.augment.flip" in report.warnings[0]
    manifest, store = made.manifest, made.store
    uses = [(manifest, ref) for ref in manifest.uses]
    states = [describe(FoundRun(use[1].id, store, store.run(use[1].id), [use]))["state"] for use in uses]
    assert states == ["done", "wrong"]
    finished_finals(None, manifest, store, "flip", "corpus")
    assert "'flip' is wrong" in caplog.text


def test_runs_that_predict_nothing_are_not_taken_for_a_setting_without_effect(tmp_path, drawings, caplog):
    made = Made(tmp_path).variant("a").variant("b")
    for seed in range(3):
        made.run("a", seed, f1_scores([[0, 0, 9]] * 60))
        made.run("b", seed, f1_scores([[0, 0, 9]] * 60))
    (warning,) = made.report().warnings
    assert warning == "6 runs predicted nothing: a (3) and b (3)." and warning in caplog.text


def test_one_document_is_named_as_the_reason_for_no_test(tmp_path, drawings):
    made = Made(tmp_path).variant("a").variant("b", against=["a"])
    for seed in range(3):
        made.run("a", seed, f1_scores([[3 + seed, 9, 9]]))
        made.run("b", seed, f1_scores([[6 + seed, 9, 9]]))
    assert "not tested, since it was scored on only one document" in made.report().findings[0]


def test_the_advice_on_seeds_is_a_setting_that_loads(tmp_path, drawings):
    made = Made(tmp_path).variant("a").variant("b", against=["a"])
    for seed, skill in enumerate((0.5, 0.7, 0.9)):
        made.run("a", seed, drawn(0.6, seed))
        made.run("b", seed, drawn(skill, seed))
    advice = made.report().findings[-1]
    assert "To settle it: a study with adaptive seeds." in advice
    assert Spec(name="made", **yaml.safe_load(advice.split("'")[1])).seeds.max == 20
