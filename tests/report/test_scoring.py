"""`ablate score` and `ablate compare`, through files."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score, recall_score
from seqeval.scheme import IOB2

from ablate.errors import InputError
from ablate.ner.api.scoring import compare, score
from ablate.ner.corpus.predictions import read_gold, read_predictions
from ablate.ner.scoring import score as score_sentences
from tests.report.synthetic import Made

TAGS = st.sampled_from(["O", "O", "B-DNA", "I-DNA", "B-cell-line", "I-cell-line"])
GOLD = [["O", "B-X", "I-X", "O", "B-Y"]] * 200


def save(path, sentences):
    path.parent.mkdir(exist_ok=True)
    blocks = ("".join(f"w{at}\t{tag}\n" for at, tag in enumerate(tags)) for tags in sentences)
    path.write_text("\n".join(blocks) + "\n")
    return path


def system(folder, skill, seeds):
    for seed in range(seeds):
        draw = random.Random(f"{folder.name}{seed}").random
        save(
            folder / f"{seed}.tsv", [tags if draw() < skill else ["O", "B-X", "O", "O", "O"] for tags in GOLD]
        )
    return folder


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=5))
def test_scores_equal_seqevals_in_both_modes(tmp_path_factory, sentences):
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    # Gold is legal IOB2; predictions are anything that a tagger may give.
    gold = [
        [
            f"B{tag[1:]}" if tag[0] == "I" and before[1:] != tag[1:] else tag
            for before, tag in zip(["O", *tags], tags, strict=False)
        ]
        for tags in gold
    ]
    folder = tmp_path_factory.getbasetemp()
    found = score(save(folder / "gold.tsv", gold), save(folder / "predicted.tsv", predicted))
    for ours, mode in (found, {}), (found.strict, {"mode": "strict", "scheme": IOB2}):
        theirs = [
            100 * f(gold, predicted, zero_division=0, **mode)
            for f in (precision_score, recall_score, f1_score)
        ]
        assert [ours.precision, ours.recall, ours.f1] == pytest.approx(theirs)


def test_compare_gives_what_a_report_gives_for_the_same_predictions(tmp_path, drawings):
    gold = save(tmp_path / "gold.tsv", GOLD)
    sentences, made = read_gold(gold), Made(tmp_path)
    for name, skill, against in ("a", 0.6, []), ("b", 0.8, ["a"]):
        made.variant(name, against=against)
        for seed, file in enumerate(sorted(system(tmp_path / name, skill, 3).iterdir())):
            made.run(name, seed, score_sentences(sentences, read_predictions(file, sentences)))
    found, row = compare(gold, tmp_path / "a", tmp_path / "b"), made.report().comparisons.iloc[0]
    assert (found.delta, found.low, found.high, found.p) == pytest.approx(
        (row.delta, row.low, row.high, row.p)
    )
    assert found.verdict == row.verdict == "better" and "20 blocks of 10 sentences" in found.finding
    assert compare(gold, tmp_path / "b", tmp_path / "a/*.tsv").verdict == "worse"


def test_one_file_needs_the_deterministic_flag(tmp_path, lab):
    files = save(tmp_path / "gold.tsv", GOLD), system(tmp_path / "a", 0.3, 1), system(tmp_path / "b", 0.9, 3)
    untested = compare(*files)
    assert (untested.p, untested.verdict) == (None, "inconclusive") and "--deterministic" in untested.finding
    printed = json.loads(lab.ablate("compare", *files, "--deterministic", "--json").out)
    assert (
        printed["verdict"] == "better"
        and printed["low"] < printed["delta"] == untested.delta < printed["high"]
    )


def test_copies_of_one_file_are_pointed_out(tmp_path, caplog):
    for name in "1.tsv", "2.tsv":
        gold = save(tmp_path / "a" / name, GOLD)
    assert compare(gold, tmp_path / "a", tmp_path / "a").verdict == "inconclusive"
    assert "have identical scores" in caplog.text


def test_files_that_do_not_line_up_are_refused_at_the_line(tmp_path, lab):
    gold, other = save(tmp_path / "gold.tsv", GOLD), save(tmp_path / "b" / "1.tsv", GOLD)
    lines = other.read_text().split("\n")
    other.write_text("\n".join([*lines[:7], "other\tB-X", *lines[8:]]))
    with pytest.raises(InputError, match=r"1\.tsv\D+8\b"):
        compare(gold, gold, tmp_path / "b")
    assert "1.tsv" in lab.ablate("score", gold, other, code=2).err


def test_score_prints_a_table_or_json(tmp_path, lab):
    files = (
        save(tmp_path / "gold.tsv", GOLD),
        save(tmp_path / "mine.tsv", [["O", "I-X", "I-X", "O", "O"]] * 200),
    )
    printed = json.loads(lab.ablate("score", *files, "--json").out)
    assert (printed["precision"], printed["recall"], printed["strict"]["f1"]) == (100, 50, 0)
    assert printed["errors"]["missed"] == printed["types"]["Y"]["gold"] == 200
    assert "66.67" in lab.ablate("score", *files).out
