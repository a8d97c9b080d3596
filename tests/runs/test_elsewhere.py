"""A variant with `predictions:` is scored, tested and tabled like the rest."""

from pathlib import Path

import pytest

from tests.harness.studies import TINY

SENTENCES = 200
CORPUS = "{name: 'my [set]', train: train.tsv, dev: dev.tsv, test: test.tsv}"
STUDY = TINY.replace("sample", CORPUS) + (
    "variants:\n  weak: {predictions: weak/}\n  strong: {predictions: 'strong/*.tsv', against: weak}\n"
)


def tagged(word, found=SENTENCES, step=37):
    """Sentences of one mention each, of which `found` are tagged, spread over the file."""
    tags = ["B-Disease" if step * index % SENTENCES < found else "O" for index in range(SENTENCES)]
    return "".join(f"{word}{index}\t{tag}\nspreads\tO\n\n" for index, tag in enumerate(tags))


@pytest.fixture
def lab(lab, monkeypatch):
    monkeypatch.setattr("ablate.report.plots.draw", lambda plot, data: {"png": b"png", "pdf": b"pdf"})
    lab.write(STUDY)
    for split in "train", "dev", "test":
        lab.write(tagged(split), f"{split}.tsv")
    for seed, found in (1, 50), (2, 52), (10, 54):
        lab.write(tagged("test", found), f"weak/seed{seed}.tsv")
        lab.write(tagged("test", found + 130), f"strong/seed{seed}.tsv")
    return lab


def test_each_file_is_a_seed(lab):
    assert "6 runs, of which 0 are done" in lab.dry_run().out
    lab.run()
    rows = lab.report("runs.csv")
    assert [float(row["test_recall"]) for row in rows if row["variant"] == "weak"] == [25, 26, 27]
    assert {(float(row["test_precision"]), row["dev_f1"]) for row in rows} == {(100, "")}
    (pair,) = lab.report("comparisons.csv")
    assert (pair["variant"], pair["against"], pair["verdict"]) == ("strong", "weak", "better")
    assert "strong †" in lab.report()
    assert str(lab.folder) not in lab.report()
    lines = Path(lab.status(state="done")[0]["path"], "test.predictions.tsv").read_text().splitlines()
    assert lines[:4] == ["test0\tB-Disease\tB-Disease", "spreads\tO\tO", "", "test1\tB-Disease\tB-Disease"]


def test_an_edited_file_is_scored_again(lab):
    lab.run()
    lab.write(tagged("test", 100), "weak/seed1.tsv")
    assert "5 of 6 runs were already in the store" in lab.run().err
    assert float(lab.report("runs.csv")[0]["test_recall"]) == 50


def test_one_file_gets_a_p_value_only_if_it_is_deterministic(lab):
    one = "variants.weak.predictions=weak/seed1.tsv"
    lab.run(one)
    assert lab.report("comparisons.csv")[0]["p"] == ""
    lab.run(one, "variants.weak.deterministic=true")
    assert float(lab.report("comparisons.csv")[0]["p"]) < 0.01


def test_copies_of_one_file_are_pointed_out(lab):
    lab.write(tagged("test", 50), "weak/copy.tsv")
    assert "hold equal predictions: copy.tsv, seed1.tsv" in lab.run().err
    assert "hold equal predictions" in lab.report()


def test_the_dataset_is_filled_into_the_path(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    lab.write(tagged("test", 20), "out/my [set]/deep/a.tsv")
    lab.run("variants.weak.predictions='~/out/{dataset}/**/*.tsv'")
    assert float(lab.report("runs.csv")[0]["test_recall"]) == 10


def test_exported_folds_come_back_as_predictions(lab):
    lab.write(TINY.replace("sample", "{name: cv, all: test.tsv, folds: 2}") + "variants: {char: }")
    lab.ablate("data", "export", "study.yaml", "out")
    first = min(path for path in (lab.folder / "out").rglob("test.tsv"))
    pattern = str(first.relative_to(lab.folder)).replace("1", "{fold}")
    lab.run(f"variants={{gold: {{predictions: '{pattern}'}}}}")
    assert [(row["fold"], float(row["test_f1"])) for row in lab.report("runs.csv")] == [
        ("1", 100),
        ("2", 100),
    ]


def test_it_stands_beside_a_searched_model_and_is_left_out_on_dev(lab):
    sets = ["variants.char={against: weak, seeds: 1}", "train.max_epochs=1"]
    sets += ["search={trials: 1, space: {train.lr: [0.01]}}"]
    assert "are left out of a study on dev" in lab.run(*sets, "evaluate=dev").err
    assert {row["variant"] for row in lab.report("runs.csv")} == {"char"}
    assert "incomplete" not in lab.report()
    lab.run(*sets)
    assert [bool(row["delta"]) for row in lab.report("comparisons.csv")] == [True, True]


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("variants.weak.predictions=gone/*.tsv", "no file matches"),
        ("variants.weak.predictions=dev.tsv", "dev.tsv, line 1"),
        ("variants.weak.deterministic=true", "a deterministic system has one file, but 3 match"),
        ("variants.weak.train.lr=0.1", "variants.weak.train: unknown key"),
        ("variants.weak.seeds=2", "'weak' ran elsewhere"),
        ("factors={weak: {encoding: [utf-8]}}", "'weak' ran elsewhere"),
    ],
)
def test_a_fault_is_met_before_any_run(lab, override, words):
    assert words in lab.run(override, code=2).err
    assert not (lab.home / "runs").exists()
