"""What a refit trains, how members vote, and how fast a run tags."""

import json
import shutil
from importlib.resources import files

import pytest

import ablate
from ablate.ner.corpus.sentence import Span
from ablate.ner.data.splits import read_split
from ablate.ner.models.vote import majority

A, LONG, OTHER, LATE = Span(0, 2, "X"), Span(0, 3, "X"), Span(0, 2, "Y"), Span(2, 4, "X")


@pytest.mark.parametrize(
    ("ballots", "kept"),
    [
        ([[A], [A], []], [A]),
        ([[A], [], []], []),
        ([[A], [LONG], [OTHER]], []),  # All three mark the first token, and no two agree.
        ([[LONG], [A, LATE], [A]], [A]),
        ([[LATE], [A, LATE], [A]], [A, LATE]),  # No member but one has both.
        ([[A], [A], [LONG], [LONG]], []),
        ([[A], [A], [A], [LONG]], [A]),
        ([[A, LATE], [LATE]], [LATE]),
    ],
)
def test_a_mention_needs_more_than_half_of_the_votes(ballots, kept):
    assert majority(ballots) == tuple(kept)


BASE = """\
seeds: 1
wandb: {mode: disabled}
base:
  words: {vectors: random, dim: 16}
  lstm: {hidden: 16}
  train: {lr: 3e-2, max_epochs: 5, schedule: cosine, average: 0.9, batch_size: 16}
"""


def final(lab, variant, *sets):
    return lab.status(*sets, variant=variant, kind="final")[0]


@pytest.mark.slow
def test_a_refit_is_the_run_on_both_splits_at_the_epoch_that_dev_chose(undrawn):
    lab = undrawn
    for split in "train", "dev", "test":
        lab.write(files("ablate").joinpath(f"resources/sample/{split}.tsv").read_bytes(), f"{split}.tsv")
    lab.write(
        BASE + "datasets: {name: d, train: [train.tsv, dev.tsv], dev: test.tsv}\nevaluate: dev\n"
        "variants: {char: {}}"
    )
    lab.train()
    curve = [point["dev"] for point in lab.result(final(lab, "char"))["curve"]]
    assert len(set(curve[2:])) == 3

    study = (
        BASE + "datasets: {name: d, train: train.tsv, dev: dev.tsv, test: test.tsv}\nvariants:\n  char: {}\n"
    )
    lab.write(study)
    lab.train()
    # An epoch short of the schedule's end.
    path = lab.store.run(final(lab, "char")["id"]).path / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"best_epoch": 4}))
    lab.write(study + "  again: {model: char, refit: true}\n  dictionary: {refit: true}\n")
    lab.run()
    result = lab.result(final(lab, "again"))
    assert (result["epochs"], result["dev"], result["curve"]) == (4, None, [])
    assert result["test"]["values"]["f1"] == pytest.approx(curve[3], abs=1e-3)
    assert [row["dev_f1"] for row in lab.report("runs.csv") if row["id"] == result["id"]] == [""]

    dev = read_split(lab.store, lab.result(final(lab, "char"))["inputs"]["dev"])
    folder = lab.store.run(final(lab, "dictionary")["id"]).path
    known = {tuple(tokens) for tokens, _ in json.loads((folder / "dictionary.json").read_text())["entries"]}
    assert {s.tokens[start:end] for s in dev for start, end, _ in s.spans} <= known
    assert "before its refit" in lab.ablate("predict", "study.yaml:again", "test.tsv").err
    assert "would train on test" in lab.dry_run("datasets.0.dev=test.tsv", code=2).err


@pytest.mark.slow
def test_an_ensemble_tags_as_its_members_vote_and_its_export_needs_no_store(undrawn):
    lab = undrawn
    lab.write(BASE + "datasets: [sample]\nvariants: {glove: {}, three: {ensemble: {of: glove, size: 3}}}")
    sets = ["train.max_epochs=3", "train.schedule=constant"]
    lab.run(*sets)
    vote = lab.store.run(final(lab, "three", *sets)["id"]).result()
    members = [lab.store.run(member).result() for member in vote.needs]
    assert vote.parameters == sum(member.parameters for member in members)

    text = lab.write(files("ablate").joinpath("resources/sample/test.tsv").read_bytes(), "test.tsv")

    def spans(run):
        return [[Span(*span) for span in line["spans"]] for line in ablate.load_tagger(run).tag_file(text)]

    ballots = [spans(member.id) for member in members]
    wanted = [list(majority(own)) for own in zip(*ballots, strict=True)]
    assert any(wanted) and wanted not in ballots
    assert sum(map(len, wanted)) == sum(
        row[1] for row in lab.result(final(lab, "three", *sets))["test"]["counts"]
    )

    report = lab.report()
    assert "| Tokens/s |" in report and "With parsing" not in report
    lab.ablate("report", "study.yaml", sets=sets)
    assert lab.report() == report
    for path in lab.home.rglob("speed.json"):
        path.unlink()
    lab.ablate("report", "study.yaml", sets=sets)
    assert "Tokens/s" not in lab.report()

    lab.ablate("export", "study.yaml:three", "out", sets=sets)
    shutil.rmtree(lab.home)
    assert spans("out") == wanted
    assert not list((lab.folder / "out").rglob("*.tsv"))
