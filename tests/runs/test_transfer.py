"""Further test sets and learning curves, through the command, with the dictionary tagger."""

from pathlib import Path

import pytest

from tests.harness.lab import cut
from tests.inputs.corpora import columns

STUDY = """\
wandb: {mode: disabled}
datasets:
  - {name: mine, train: train.tsv, dev: dev.tsv, test: test.tsv%s}
variants: {dictionary: {}, crf: {features.pos: false, crfsuite.iterations: 5, against: dictionary}}
"""
FURTHER = ", also_test: [clinic.tsv, {name: drugs, test: drugs.tsv, types: {map: {Drug: Chemical}}}]"


def prepare(lab, more):
    for start, split in enumerate(("train", "dev", "test")):
        columns(lab.folder / f"{split}.tsv", start=100 * start)
    # The dictionary finds one of two diseases. Its Chemical is not marked here, and Gene is unknown to it.
    lab.write("asthma\tB-disease\naspirin\tO\np53\tB-Gene\n\nflu\tB-disease\n", "clinic.tsv")
    lab.write("aspirin\tB-Drug\n\nasthma\tO\naspirin\tO\n", "drugs.tsv")
    lab.write(STUDY % more)


def transfer_rows(lab):
    lines = lab.report().partition("## Transfer")[2].partition("\n## ")[0].splitlines()
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("|")]
    return {row[0].replace("\\", ""): row[2:] for row in rows if row[1] == "dictionary"}


@pytest.mark.slow
def test_further_sets_are_scored_from_the_same_runs_and_change_no_other_result(undrawn):
    prepare(undrawn, "")
    undrawn.run()
    before = [undrawn.report(name) for name in ("runs.csv", "comparisons.csv")]
    undrawn.write(STUDY % FURTHER)
    assert "2 are trained already" in undrawn.dry_run().out
    assert undrawn.run().err.count("trained earlier") == 2
    assert [undrawn.report(name) for name in ("runs.csv", "comparisons.csv")] == before
    assert transfer_rows(undrawn) == {
        "mine (own test split)": ["1", "100.00", "100.00", "100.00"],
        "clinic.tsv": ["1", "100.00", "50.00", "66.67"],
        "drugs": ["1", "50.00", "100.00", "66.67"],
    }
    assert "training lacks are not scored: Gene (1)" in undrawn.report()
    assert "It marks no Chemical" in undrawn.report()

    scorings = [Path(each["path"]) for run in undrawn.status() for each in run["also_test"].values()]
    undrawn.ablate("clean", "--yes")
    assert all((path / "result.json").exists() for path in scorings) and len(scorings) == 4
    cut(scorings[0] / "test.predictions.tsv")
    cut(scorings[1] / "result.json")
    assert [run["state"] for run in undrawn.status()] == ["damaged", "done"]
    undrawn.ablate("report", "study.yaml")
    assert undrawn.report("runs.csv") == before[0] and "not scored on every set yet" in undrawn.report()
    undrawn.run()
    assert [run["state"] for run in undrawn.status()] == ["done", "done"]
    assert undrawn.report("runs.csv") == before[0]

    undrawn.write("flu\tB-Disease\n", "clinic.tsv")
    assert "the test set clinic.tsv" in undrawn.ablate("report", "study.yaml").err


@pytest.mark.slow
def test_shards_are_merged_into_a_transfer_table_and_a_curve(lab):
    prepare(lab, FURTHER + ", fraction: [0.25, 1]")
    for shard in 1, 2:
        lab.move_home(f"shard{shard}")
        lab.ablate("run", "study.yaml", "--workers", 0, "--shard", f"{shard}/2")
    lab.ablate("merge", "shard1")
    lab.ablate("report", "study.yaml")
    assert [run["state"] for run in lab.status()] == ["done"] * 4
    assert transfer_rows(lab)["drugs"] == ["1", "50.00", "100.00", "66.67"]
    table = lab.report("training-size-mine.tex")
    assert r"25\%" in table and r"100\%" in table
    figures = lab.folder / "reports" / "study" / "figures"
    assert [path.name for path in figures.glob("training-size*.png")] == ["training-size-mine.png"]

    lab.move_home("empty")
    tables = [figures.with_name(name) for name in ("training-size-mine.tex", "transfer-mine.tex")]
    before = [path.read_bytes() for path in tables]
    for path in tables:
        path.unlink()
    lab.ablate("report", "reports/study")
    assert [path.read_bytes() for path in tables] == before
