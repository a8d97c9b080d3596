"""Files as people and their tools save them."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

from ablate.analysis import numbers
from ablate.analysis.experiment import Question, experiment
from ablate.analysis.reading import of_frame
from ablate.analysis.rows import ChosenColumns
from ablate.errors import InputError
from tests.analysis.conftest import said, scores

EXPORTS = Path(__file__).with_name("exports")
CLEAN = "model,seed,acc\na,0,81.25\na,1,82.5\nb,0,85.125\nb,1,84\n"
SCORES = {"a": [81.25, 82.5], "b": [85.125, 84]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [{"model": m, "seed": i, "acc": v} for m, own in SCORES.items() for i, v in enumerate(own)]
NESTED = [{"config": {"model": r["model"], "seed": r["seed"]}, "eval": {"acc": r["acc"]}} for r in RECORDS]

SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "Excel": "\ufeffsep=;\r\n" + GERMAN.replace("\n", ";;\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Accuracy, by model, over seeds, in May;;\n;;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "spaces and case": CLEAN.replace("model,seed,acc", "Model,Seed,ACC").replace(",", " , "),
    "percent": 'model,seed,acc\na,0,81.25%\na,1,"82,5 %"\nb,0,85.125%\nb,1,84%\n',
    "joined files": CLEAN.replace("b,0", "\ufeffmodel,seed,acc\nb,0"),
    "JSON Lines": "".join(json.dumps(record) + "\n\n" for record in RECORDS),
    "nested JSON": json.dumps(NESTED, indent=1),
    "W&B's script": pd.DataFrame(
        {"summary": {"acc": r["acc"], "loss": math.nan}, "config": n["config"], "name": f"run-{r['acc']}"}
        for r, n in zip(RECORDS, NESTED, strict=True)
    ).to_csv(),
}


@pytest.mark.parametrize("form", SAME)
def test_the_form_of_a_file_changes_nothing(read, form):
    found = read(SAME[form])
    assert (scores(found), found.warnings) == (SCORES, [])


@pytest.mark.parametrize(
    "row", ["Mean,,83.2", "Grand Total,,332.875", "a,mean,81.9 ± 0.9", ",,83.2", "a Average,,81.9", "By me,,"]
)
def test_a_summary_row_is_no_run(read, row):
    found = read(f"{CLEAN}{row}\n")
    assert scores(found) == SCORES and len(found.runs) == 4
    assert "Left out: 1 row" in said(found) and "line 6" in said(found)


def test_variants_keep_their_names(read):
    names = ["NA", "None", "1e-3", "007", "mean", "max", "nan", "=1+1"]
    rows = [(name, score) for name in names for score in (1, 2)]
    assert list(scores(read("model,acc\n" + "".join(f"{n},{s}\n" for n, s in rows)))) == names
    lines = '{"model": 1e-3, "acc": 1}\n{"model": 1.10, "acc": 2}\n'
    found = read(lines, against="1.1")
    assert (list(scores(found)), found.question.against) == (["1e-3", "1.10"], "1.10")


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["91,234", "90,125"], ";", [91.234, 90.125]),
        (["1.234", "2.500"], ",", [1.234, 2.5]),
        (["1,234", "1,234.5", "987"], ",", [1234, 1234.5, 987]),
        (["1.234", "1.234,5", "−1,5E-3"], ";", [1234, 1234.5, -0.0015]),
        (["TRUE", "false", "1"], ",", [1, 0, 1]),
        (["pass", "fail"], ",", [1, 0]),
        (["0.5", "OOM", "#DIV/0!", "inf", "1e999", "failed"], ",", [0.5, *[math.nan] * 5]),
    ],
)
def test_numbers(cells, separator, values):
    assert list(numbers.scores(cells, separator).values()) == pytest.approx(values, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"metric": "accuracy"}, "--metric: there is no column 'accuracy'. Did you mean 'acc'"),
        ("Title\n" + GERMAN, {"by": "modle", "metric": "ac"}, "Did you mean 'model'"),
        (CLEAN.replace("a,", "base,"), {"against": "bsae"}, "Did you mean 'base'"),
        (CLEAN, {"where": [("sead", "0")]}, "--where: .* Did you mean 'seed'"),
        (CLEAN, {"where": [("seed", "7")]}, "no row has '7' .* Choose from '0' and '1'"),
        (CLEAN, {"where": [("model", "a")]}, "nothing to compare"),
        (CLEAN, {"seed": "model"}, "--by and --seed both name 'model'"),
        (CLEAN.replace("81.25", "81,25"), {}, "line 2: it has 4 cells.* decimal comma"),
        (CLEAN.replace("82.5", "82.5 ± 1"), {}, "line 3: '82.5 ± 1' in 'acc' is not a number"),
        (CLEAN.replace("82.5", "82.5%"), {}, "line 2: '81.25' in 'acc' has no percent sign"),
        (CLEAN.replace("82.5", '"1,234"'), {}, "line 3: .* may be 1.234 or 1234"),
        ("model;acc\na;987\nb;1.234\n", {}, "may be 1.234 or 1234"),
        ("model,acc\na,yes\nb,partial\n", {}, "line 3: 'partial' in 'acc' is neither true nor false"),
        (CLEAN.replace("a,1", '"a,1'), {}, "line 3: a cell opens with a quote"),
        ("model,acc,acc\na,1,2\nb,3,4\n", {}, "two columns are named 'acc'"),
        ("model,dev.acc,test.acc\na,1,2\n", {}, "'acc' may be 'dev.acc' and 'test.acc'"),
        ("model,acc\na,\nb,\n", {}, "no finished run has a score: its acc is empty"),
        ("model,acc\n", {}, "there is no run in it"),
        (" \n", {}, "it is empty"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8 text.* --encoding"),
        ('{"model": "a"}\n{"model": \n', {}, "line 3: it is not valid JSON"),
        ('{"a":' * 100_000, {}, "nested too deeply"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_named(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize("file", ["mlflow-search-runs.csv", "mlflow-experiments.csv"])
@pytest.mark.parametrize("names", [("params.model", "metrics.acc"), ("model", "acc")])
def test_mlflow_exports(read, file, names):
    """From MLflow 3.19. A run of `wide` failed after it had logged 0.4; one of `deep` has its own lr."""
    found = read((EXPORTS / file).read_bytes(), *names)
    table = pd.read_csv(EXPORTS / file).query("status == 'FINISHED'")
    assert scores(found) == table.groupby("params.model")["metrics.acc"].agg(list).to_dict()
    assert [(run.variant, run.reason) for run in found.runs if run.reason] == [
        ("wide", "its status is FAILED")
    ]
    [warning] = found.warnings
    assert "The runs of deep differ" in warning and "'params.lr' is '0.001' and '0.01'" in warning


@pytest.mark.parametrize(
    "header",
    [
        "Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,model,acc",
        '"Created","Runtime","ID","Name","Notes","Tags","User","State","model","acc"',
    ],
)
def test_the_sites_own_downloads(read, header):
    states = ["FINISHED", "finished", "crashed", "RUNNING", "finished", "KILLED"]
    rows = [f"May {i},{i % 2}s,id{i},n{i},-,-,u{i % 2},{s},{'ab'[i % 2]},{i}" for i, s in enumerate(states)]
    found = read("\n".join([header, *rows]), "params.model", "metrics.acc")
    assert (scores(found), found.warnings) == ({"a": [0, 4], "b": [1]}, [])
    assert [run.state for run in found.runs if run.state != "done"] == ["failed", "unfinished", "failed"]


def test_a_data_frame():
    frame = pd.DataFrame(
        {"layers": [2, 2, 4, 4, None], "seed": [0, 1, 0, 1, 0], "acc": pd.array([0.1 + 0.2, 1, 2, None, 3])}
    ).set_index("layers")
    before = frame.copy()
    found = experiment(of_frame(frame), Question(ChosenColumns("layers", "acc")))
    assert [(run.variant, run.score) for run in found.runs[:3]] == [("2", 0.1 + 0.2), ("2", 1), ("4", 2)]
    assert found.runs[3].reason == "its acc is empty" and "nothing in 'layers' (row 4)" in said(found)
    assert frame.equals(before)


def test_single_precision_numbers_keep_their_names():
    frame = pd.DataFrame({"lr": [0.1, 0.2, None], "acc": [0.7, 0.9, 1]}, dtype="float32")
    found = experiment(of_frame(frame), Question(ChosenColumns("lr", "acc"), against="0.2"))
    assert scores(found) == {"0.1": [0.7], "0.2": [0.9]}
