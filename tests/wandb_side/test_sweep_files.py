"""Sweep files: those that are exported, those that ship, and those that run with no server."""

import math
import statistics
from pathlib import Path

import optuna
import pytest
import yaml

from ablate.api import starters
from ablate.errors import InputError
from ablate.search.journal import open_storage
from ablate.study.file.loading import load
from ablate.tracking.wandb.sweeps import commands
from ablate.tracking.wandb.sweeps.parameters import read_parameters
from tests.harness.wandb_lab import STUDY
from tests.needs import ROOT, SHARED, need

HEAD = "program: study.yaml\nmetric: {name: dev_f1, goal: maximize}\n"
QUIET = ["wandb.mode=disabled", "train.max_epochs=2"]
SHIPPED = {
    "dimension": {"words.dim"},
    "depth": {"graph.layers"},
    "heads": {"graph.heads"},
    "all": {"words.dim", "graph.layers", "graph.heads"},
}


def run(lab, text, *overrides, count=None):
    sweep = commands.load_sweep(lab.write(text, "sweep.yaml"), None, [*QUIET, *overrides])
    return commands.run(sweep, commands.RunOptions(workers=0), count=count)


def points(finished):
    return sorted(tuple(ref.point.values()) for ref in finished.manifest.uses if ref.kind == "sweep")


def trials(lab):
    storage = open_storage(lab.store)
    (name,) = optuna.get_all_study_names(storage)
    return optuna.load_study(study_name=name, storage=storage).trials


def export(lab, search, study=STUDY, **narrowed):
    """Read as W&B reads it, in YAML 1.1."""
    lab.write(f"{study}search: {search}\n")
    return yaml.safe_load(commands.export(load("study.yaml"), **narrowed))


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_wandb_files_are_the_shipped_studies_exported(name, tmp_path, monkeypatch):
    need((SHARED / "mirror").is_dir(), "the corpora")
    monkeypatch.chdir(tmp_path)
    starters.init()
    for engine in "optuna", "wandb":
        path = Path("sweeps", engine, f"{name}.yaml")
        assert path.read_bytes() == (ROOT / path).read_bytes()
    sweep = commands.load_sweep(path)
    assert (
        set(sweep.study.spec.search.space)
        == sweep.file.parameters.keys() - {"variant", "seed"}
        == SHIPPED[name]
    )
    assert commands.export(sweep.study) == path.read_text()


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (
            "train.lr: {low: 1e-5, high: 1e-2, log: true}",
            {"distribution": "log_uniform_values", "min": 1e-5, "max": 0.01},
        ),
        ("train.lr: [1e-5, 1e-3]", {"values": [1e-5, 1e-3]}),
        ("train.clip: {low: 0, high: 0.5}", {"distribution": "uniform", "min": 0.0, "max": 0.5}),
        ("train.clip: {low: 0.1, high: 0.3, step: 0.1}", {"values": [0.1, 0.2, 0.3]}),
        ("train.patience: {low: 1, high: 3}", {"distribution": "int_uniform", "min": 1, "max": 3}),
        ("train.patience: {low: 1, high: 6, step: 2}", {"values": [1, 3, 5]}),
        (
            "train.patience: {low: 1, high: 64, log: true}",
            {"distribution": "q_log_uniform_values", "min": 1, "max": 64, "q": 1},
        ),
    ],
)
def test_a_range_keeps_its_meaning_when_exported(lab, space, expected):
    sweep = export(lab, f"{{trials: 7, space: {{{space}}}}}")
    assert list(sweep["parameters"]["train"]["parameters"].values()) == [expected]
    assert (sweep["method"], sweep["run_cap"]) == ("bayes", 7)
    assert sweep["metric"] == {"name": "dev_f1", "goal": "maximize"}


def test_variants_with_spaces_of_their_own_are_exported_one_by_one(lab):
    study = STUDY + "  char: {model: char, space: {train.lr: [0.3]}}\n"
    search = "{space: {train.lr: [0.1, 0.2]}}"
    with pytest.raises(InputError, match="--variant: glove, char"):
        export(lab, search, study)
    parameters = export(lab, search, study, variant="char")["parameters"]
    assert (parameters["variant"], parameters["train"]["parameters"]) == (
        {"value": "char"},
        {"lr": {"values": [0.3]}},
    )


@pytest.mark.parametrize(
    ("entry", "low", "median", "high"),
    [
        ({"min": 1, "max": 3}, 1, 2, 3),
        ({"min": 1.0, "max": 3.0}, 1, 2, 3),
        ({"distribution": "log_uniform", "min": -4, "max": 0}, math.exp(-4), math.exp(-2), 1),
        ({"distribution": "log_uniform_values", "min": 0.01, "max": 1}, 0.01, 0.1, 1),
        ({"distribution": "inv_log_uniform", "min": 0, "max": 4}, math.exp(-4), math.exp(-2), 1),
        ({"distribution": "inv_log_uniform_values", "min": 0.01, "max": 1}, 0.01, 0.1, 1),
        ({"distribution": "q_uniform", "min": 9, "max": 31, "q": 10}, 10, 20, 30),
        ({"distribution": "q_log_uniform_values", "min": 8, "max": 128, "q": 8}, 8, 32, 128),
        ({"distribution": "q_log_uniform", "min": 0, "max": math.log(9)}, 1, 3, 9),
        ({"distribution": "beta", "a": 2, "b": 1}, None, 0.5**0.5, 1),
        ({"distribution": "normal", "mu": 5, "sigma": 0.1}, 4.7, 5, 5.3),
        ({"distribution": "log_normal", "mu": 1, "sigma": 0.01}, 2.63, math.e, 2.8),
        ({"values": [1, 2, 3, 4], "probabilities": [0.1, 0.1, 0.8, 0]}, 1, 3, 3),
    ],
)
def test_distributions_have_wandbs_meaning(entry, low, median, high):
    parameter = read_parameters({"x": entry})["x"]
    sampler, study = optuna.samplers.RandomSampler(0), None
    drawn = [
        parameter.value(sampler.sample_independent(study, None, "x", parameter.distribution))
        for _ in range(1000)
    ]
    assert statistics.median(drawn) == pytest.approx(median, rel=0.15)
    assert max(drawn) == pytest.approx(high, rel=0.05)
    assert low is None or min(drawn) == pytest.approx(low, rel=0.05)
    if entry.get("distribution", "").startswith("q_"):
        assert all(type(value) is int and value % entry.get("q", 1) == 0 for value in drawn)


def test_a_nested_grid_runs_each_point_once_and_names_what_it_cannot_honour(lab, warnings):
    text = HEAD + (
        "method: grid\nearly_terminate: {type: hyperband, min_iter: 3}\nparameters:\n"
        "  lstm: {parameters: {hidden: {min: 4, max: 5}}}\n  train.lr: {values: [1e-2, 2e-2]}\n"
    )
    assert points(run(lab, text + "run_cap: 3\n")) == [(4, 0.01), (4, 0.02), (5, 0.01)]
    assert ["are ignored: early_terminate" in warning for warning in warnings()] == [True]
    written = {path: path.stat().st_mtime_ns for path in lab.store.runs.glob("*/result.json")}
    finished = run(lab, text)
    assert points(finished) == [(4, 0.01), (4, 0.02), (5, 0.01), (5, 0.02)]
    assert len(written) == 3 and all(path.stat().st_mtime_ns == then for path, then in written.items())
    assert [trial.state.name for trial in trials(lab)] == ["COMPLETE"] * 4
    assert list(finished.report.runs["kind"]) == ["sweep"] * 4
    assert not list(lab.store.runs.glob("*/test-*"))
    assert lab.server.requests == []


@pytest.mark.parametrize(("method", "jobs"), [("random", 3), ("bayes", 7)])
def test_a_longer_sweep_keeps_its_earlier_jobs(lab, method, jobs):
    text = HEAD + f"method: {method}\nparameters: {{train.lr: {{min: 0.01, max: 0.1}}}}\n"
    first, then = points(run(lab, text, count=1)), points(run(lab, text + f"run_cap: {jobs}\n"))
    assert set(first) < set(then) and len(set(then)) == jobs
    assert all(0.01 <= rate <= 0.1 for (rate,) in then)
    for trial in trials(lab):
        result = lab.store.run(trial.user_attrs["run"]).result()
        assert (trial.params["train.lr"], trial.value) == (
            result.settings["train"]["lr"],
            result.dev.values["f1"],
        )


def test_a_point_that_no_model_fits_fails_alone(lab):
    text = (
        HEAD
        + "method: grid\nparameters: {lstm.hidden: {values: [4, 5]}, "
        + "lstm.hidden_per: {values: [layer, direction]}}"
    )
    finished = run(lab, text)
    assert points(finished) == [(4, "direction"), (4, "layer"), (5, "direction")]
    (failure,) = finished.failures
    assert "lstm.hidden=5 lstm.hidden_per=layer" in failure


GRID = HEAD + "method: grid\nparameters:\n"
RATES = "  train.lr: {values: [0.1]}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GRID.replace("dev_f1", "test_f1") + RATES, r"line 2.*test score"),
        (GRID.replace("dev_f1", "val_loss") + RATES, r"line 2.*name: dev_f1"),
        (GRID.replace(", goal: maximize", "") + RATES, "would minimize"),
        (GRID.replace("study.yaml", "train.py") + RATES, r"line 1.*--study"),
        (GRID.replace("grid", "random") + RATES, "never end"),
        (GRID + RATES + "runcap: 2", r"line 6.*run_cap"),
        (GRID + "  train.lrr: {values: [0.1]}", r"line 5.*Did you mean"),
        (GRID + "  train.lr: {values: [0.1, -1]}", r"line 5.*train\.lr"),
        (GRID + "  train.lr: [0.1, 0.2]", r"line 5.*train\.lr"),
        (GRID + "  train.lr: {min: 0.1, max: 0.2}", "a grid takes only"),
        (GRID + "  train.lr: {distribution: loguniform, min: 1, max: 2}", "log_uniform"),
        (GRID + "  graph.heads: {values: [1, 2]}", "would not use"),
        (GRID + RATES + "  variant: {value: glov}", r"line 6.*glove"),
        (GRID + RATES + "  seed: {values: [0, 1]}", "not used by any final run"),
        (GRID + "  lstm.hidden: {min: 1, max: 1000000000}", "100,000 jobs"),
    ],
)
def test_a_bad_sweep_file_is_refused_before_training(lab, text, words):
    with pytest.raises(InputError, match=words):
        run(lab, text)
    assert not lab.store.runs.exists()
