"""Taggers' further metrics."""

import json
import random
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from seqeval.metrics import f1_score

from ablate.ner import scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import decode
from tests.needs import need

METRICS = "metrics=[macro_f1, overlap_f1, left_f1, right_f1, untyped_f1, recall, 'f1:*']"


def sentence(tags):
    return Sentence(("w",) * len(tags.split()), decode(tags.split()))


@pytest.mark.parametrize(
    ("gold", "predicted", "correct"),
    [
        ("B-A I-A O", "B-A I-A O", [1, 1, 1, 1]),
        ("B-A I-A O", "B-B I-B O", [0, 0, 0, 1]),
        ("B-A I-A O", "O B-A I-A", [1, 0, 0, 0]),
        ("B-A I-A O", "O O B-A", [0, 0, 0, 0]),
        ("B-A I-A I-A", "B-A O O", [1, 1, 0, 0]),
        ("B-A O B-A", "B-A I-A I-A", [1, 1, 1, 0]),
        ("B-A I-A I-A", "B-A B-A B-A", [1, 1, 1, 0]),
        # Giving the exact or the larger overlap its match first would find only one.
        ("B-A B-A I-A I-A", "B-A I-A I-A B-A", [2, 1, 1, 0]),
        ("B-A I-A I-A", "B-B O B-A", [1, 0, 1, 0]),
    ],
)
def test_loose_matches_are_one_to_one(gold, predicted, correct):
    wanted, found = sentence(gold), sentence(predicted)
    sizes = [len(found.spans), len(wanted.spans)]
    counts = [scoring.count_loosely([wanted], [found], name) for name in scoring.LOOSE]
    assert counts == [[number, *sizes] for number in correct]


def test_a_report_and_score_agree_with_seqeval(undrawn):
    draw, tags = random.Random(0), ["O", "O", "B-A", "I-A", "B-B", "I-B"]
    gold = [draw.choices(tags, k=8) for _ in range(40)]
    sides = {"gold": gold}
    for name, noise in ("good", 0.1), ("bad", 0.4):
        sides[name] = [[draw.choice([*tags, "B-C"]) if draw.random() < noise else t for t in s] for s in gold]
    for name, side in sides.items():
        lines = ("".join(f"w{n}x{at}\t{tag}\n" for at, tag in enumerate(s)) for n, s in enumerate(side))
        undrawn.write("\n".join(lines), f"{name}.tsv")
    undrawn.write(
        "datasets: [{name: own, train: gold.tsv, dev: gold.tsv, test: gold.tsv}]\nwandb: {mode: disabled}\n"
        "variants:\n  bad: {predictions: bad.tsv, deterministic: true}\n"
        "  good: {predictions: good.tsv, deterministic: true, against: bad}"
    )
    undrawn.run(METRICS)
    for row in undrawn.report("runs.csv"):
        name = row["variant"]
        scored = json.loads(undrawn.ablate("score", "gold.tsv", f"{name}.tsv", "--json").out)
        assert scored["macro_f1"] == pytest.approx(100 * f1_score(gold, sides[name], average="macro"))
        assert scored["f1"] < scored["left_f1"] <= scored["overlap_f1"]
        for metric in scoring.FROM_PREDICTIONS:
            assert float(row[f"test_{metric}"]) == pytest.approx(scored[metric])
        by_type = 100 * f1_score(gold, sides[name], average=None)
        assert [float(row[f"test_f1:{kind}"]) for kind in "AB"] == pytest.approx(by_type[:2])
    differences = undrawn.report("metrics.csv")
    assert len(differences) == 8
    assert all(float(row["low"]) < float(row["delta"]) < float(row["high"]) for row in differences)
    assert "Did you mean 'macro_f1'" in undrawn.dry_run("metrics=[macro-f1]", code=2).err
    assert "no dataset has this type" in undrawn.dry_run("metrics=[f1:D]", code=2).err


@pytest.mark.slow
def test_runs_of_the_release_are_scored_again_and_not_trained(undrawn):
    need(find_spec("en_core_web_sm"), "en_core_web_sm")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.tar.xz", undrawn.folder)
    undrawn.move_home("data")
    before = {path: path.read_bytes() for path in undrawn.home.glob("runs/**/result.json")}
    assert "lack the dev predictions" in undrawn.ablate("report", "study.yaml", sets=[METRICS]).err
    finals = [row for row in undrawn.report("runs.csv", "stored") if row["kind"] == "final"]
    assert finals and all(row["test_overlap_f1"] and not row["dev_overlap_f1"] for row in finals)
    assert "now has a dev F1" not in undrawn.run(METRICS, "wandb.mode=disabled").err
    finals = [row for row in undrawn.report("runs.csv", "stored") if row["kind"] == "final" and row["dev_f1"]]
    assert finals and all(float(row["dev_overlap_f1"]) >= float(row["dev_f1"]) - 1e-9 for row in finals)
    assert before == {path: path.read_bytes() for path in undrawn.home.glob("runs/**/result.json")}
    assert "lack the dev" not in undrawn.ablate("report", "study.yaml", sets=[METRICS]).err
