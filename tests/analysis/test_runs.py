"""What counts as a run, and what a reader is told."""

import numpy as np
import pytest

from ablate.analysis.runs import numbered
from ablate.errors import InputError
from tests.analysis.conftest import said, scores


def table(**columns):
    """Two variants with six seeds each, and further columns for the six."""
    rows = [
        [model, seed, 80 + seed + shift, *(values[seed] for values in columns.values())]
        for model, shift in (("a", 0), ("b", 0.5))
        for seed in range(6)
    ]
    return "\n".join(",".join(map(str, row)) for row in [["model", "seed", "acc", *columns], *rows]) + "\n"


def test_repeats_count_once(read):
    clean = scores(read(table()))
    found = read(table() + "a,0,80\n")
    assert scores(found) == clean and "exact duplicates of earlier rows: 1 row (line 14)" in said(found)
    found = read(table() + "a,0.0,82\n")
    assert scores(found)["a"] == [81, *clean["a"][1:]] and "lines 2 and 14" in said(found)
    found = read(table() + "a,0,\n")
    assert len(found.runs) == 12 and "whose seed has a finished run too" in said(found)


def test_ties_without_seeds_stay_but_a_pasted_table_does_not(read):
    rows = "a,1\na,2\nb,3\nb,4\n"
    found = read(f"model,acc\n{rows}a,1\n")
    assert scores(found)["a"] == [1, 2, 1] and "overstate" in said(found)
    assert scores(read(f"model,acc\n{rows}{rows}")) == {"a": [1, 2], "b": [3, 4]}


def test_what_tells_repeated_seeds_apart_is_named(read):
    def grid(column):
        rows = [f"{m},{seed},{n},{seed + n}" for m in "ab" for seed in (0, 1) for n in (1, 2)]
        return "\n".join([f"model,seed,{column},acc", *rows])

    found = read(grid("fold"))
    assert scores(found)["a"] == [1.5, 2.5] and "They differ in 'fold'" in said(found)
    with pytest.raises(InputError, match=r"lines 2 and 3 .* differ in 'epoch'.* --where epoch=2"):
        read(grid("epoch"))
    assert scores(read(grid("epoch"), where=[("epoch", "2.0")]))["a"] == [2, 3]
    assert scores(read(grid("epoch"), where=[("epoch", "1"), ("seed", "0"), ("seed", "1")]))["a"] == [1, 2]


def test_every_run_gets_a_seed_of_its_own(read):
    found = read("model,seed,acc\na,7,1\na,,2\na,,3\na,x,4\nb,7,\nb,7,nan\nb,1,5\n")
    assert numbered(found.runs) == [7, 8, 9, 10, 7, 8, 1] and "lines 3 and 4" in said(found)


HALVES = [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    "column",
    [
        {"lr": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]},
        {"per_device_train_batch_size": [32] * 5 + [64]},
        {"params.alpha": [0.137] * 5 + [0.2]},
        {"gamma": [0.5] * 3 + [0.25] * 3},
        {"tokenizer": ["bpe"] * 5 + ["char"]},
        {"epochs": [10] * 3 + [20] * 3},
    ],
    ids=lambda column: next(iter(column)),
)
def test_another_setting_is_noticed(read, column):
    assert f"a and b differ in more than their seed: '{next(iter(column))}'" in said(read(table(**column)))


def test_names_times_and_metrics_are_no_settings(read):
    quiet = {
        **dict.fromkeys(
            ["Runtime", "best_epoch", "val_loss", "train/lr", "metrics.n", "_step", "gpu"], HALVES
        ),
        "lr": ["1e-3", "0.001"] * 3,
        "epochs": [12, 17, 13, 12, 19, 14],
        "chrf": [0.913, 0.913, 0.913, 0.922, 0.922, 0.922],
        "Name": list("uvwxyz"),
        "params.output_dir": list("uvwxyz"),
        "Created": [f"2024-05-0{n}" for n in HALVES],
    }
    assert read(table(**quiet)).warnings == []


def test_likely_slips(read):
    assert "add --direction min" in said(read(table().replace("acc", "val_loss"), metric="val_loss"))
    assert not read(table().replace("acc", "val_loss"), metric="val_loss", direction="min").warnings
    assert "fractions and others like percentages (line 14)" in said(read(table() + "b,9,0.85\n"))
    assert "'b' and 'B' count as different variants" in said(read(table() + "B,9,85\n"))
    units = "model,task,acc\na,x,80\nb,x,81\na,y,0.8\nb,y,0.81\n"
    assert "on 'y' look like fractions, and those on 'x' like" in said(read(units, dataset="task"))
    answers = questions(("a", "1101"), ("b", "0100"))
    assert "with --example" in said(read(answers)) and not read(answers, example="q").warnings


def test_flags_that_would_be_misread(undrawn):
    undrawn.write(table(), "runs.csv")
    cases = {"--by seed": "one column", "--metric seed": "one column", "--where seed!=1": "value to keep"}
    for flags, message in cases.items():
        words = f"analyze runs.csv --by model --metric acc {flags}".split()
        assert message in undrawn.ablate(*words, code=2).err


def questions(*runs, header="model,q,acc"):
    """Each run is its first cells and its answers: 1, 0, '?' for an empty cell, and '-' for no row."""
    words = {"1": "true", "0": "False", "?": ""}
    rows = [f"{start},q{i},{words[a]}" for start, own in runs for i, a in enumerate(own) if a != "-"]
    return "\n".join([header, *rows])


def test_variants_are_scored_on_the_same_examples(read):
    found = read(questions(("a", "110100"), ("b", "1110?-")), example="q")
    assert scores(found) == {"a": [0.75], "b": [0.75]}
    assert [list(run.examples) for run in found.runs] == [[1, 1, 0, 1], [1, 1, 1, 0]]
    assert "4 of 6 examples" in said(found) and "missing for b (2)" in said(found)
    assert "not counted as wrong answers: 1 row" in said(found)
    with pytest.raises(InputError, match="no value of 'q' has a score for every variant"):
        read(questions(("a", "11--"), ("b", "--11")), example="q")


def test_a_run_that_was_cut_short_narrows_no_other(read):
    runs = ("a,0", "110100"), ("a,1", "11----"), ("b,0", "111110"), ("c,0", "1-----")
    found = read(questions(*runs, header="model,seed,q,acc"), example="q")
    assert [run.state for run in found.runs] == ["done", "unfinished", "done", "unfinished"]
    assert scores(found)["a"] == [0.5] and "another seed has 6" in found.runs[1].reason


def test_samples_of_one_question_are_one_example(read):
    found = read(questions(("a", "11"), ("a", "10"), ("a", "00"), ("b", "11")), example="q")
    assert np.allclose(found.runs[0].examples, [2 / 3, 1 / 3]) and "6 rows repeat an example" in said(found)


def test_a_seed_for_each_question_is_no_run(read):
    rows = [f"{model},{100 + q},{q},{q % 2}" for model in "ab" for q in range(6)]
    found = read("\n".join(["model,seed,q,acc", *rows]), example="q")
    assert scores(found) == {"a": [0.5], "b": [0.5]} and "not treated as a seed" in said(found)


def test_example_ids_count_within_their_dataset(read):
    runs = ("a,x", "10"), ("b,x", "11"), ("a,y", "001"), ("b,y", "011")
    text = questions(*runs, header="model,task,q,acc")
    found = read(text, dataset="task", example="q")
    assert [len(run.examples) for run in found.runs] == [2, 2, 3, 3]
    assert (found.overlaps, found.warnings) == ({}, [])
    assert "They differ in 'task'" in said(read(text, example="q"))
    hashed = text.replace(",q0", ",9f86d081884c").replace(",q1", ",60303ae22b99")
    assert read(hashed, dataset="task", example="q").overlaps == {"x": {"y": 1}, "y": {"x": 2 / 3}}


def test_a_questions_own_columns_are_no_settings_or_states(read):
    rows = [f"{m},{q},{q % 2},{['failed', 'ok'][q % 2]},s{q % 3}" for m in "ab" for q in range(12)]
    found = read("\n".join(["model,q,acc,status,task", *rows]), example="q")
    assert (scores(found), found.warnings) == ({"a": [0.5], "b": [0.5]}, [])
