"""Studies of a user's own model, from files outside the package."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ablate
from ablate import InputError
from ablate.ner.api import data
from tests.needs import ROOT, need

CODE = """
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, TensorDataset


class Line(pl.LightningModule):
    def __init__(self, lr: float = 0.1, each: float = 0.0, crash: bool = False):
        super().__init__()
        self.save_hyperparameters()
        self.slope = torch.nn.Parameter(0.1 * torch.randn(()))

    def training_step(self, batch, index):
        if self.hparams.crash:
            return {}["no such key"]
        return self.errors(batch).mean()

    def errors(self, batch):
        return (self.slope * batch[0] - batch[1]) ** 2

    def validation_step(self, batch, index, name="val_error"):
        self.log(name, self.errors(batch).mean(), batch_size=len(batch[0]))
        return {"per_example": self.hparams.each * self.errors(batch)} if self.hparams.each else None

    def test_step(self, batch, index):
        return self.validation_step(batch, index, "test_error")

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)


class Points(pl.LightningDataModule):
    def __init__(self, slope: str):
        super().__init__()
        x = torch.randn(60)
        self.points = TensorDataset(x, float(open(slope).read()) * x)

    def train_dataloader(self):
        return DataLoader(self.points, 20, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.points, 25)

    test_dataloader = val_dataloader
"""
STUDY = """name: line
datasets: [{module: "line:Points", files: {slope: slope.txt}}]
seeds: 3
base:
  module: line:Line
  metric: {name: error, direction: min}
  train: {max_epochs: 2}
variants:
  slow: {options: {lr: 0.001}}
  quick: {options: {lr: 0.3}, against: slow}
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ABLATE_HOME", str(tmp_path / "home"))
    # Figures are most of a report's time, and the digits example draws them.
    monkeypatch.setattr("ablate.report.plots.draw", lambda *_: {"png": b"png", "pdf": b"pdf"})
    (folder := tmp_path / "project").mkdir()
    for name, content in {"line.py": CODE, "study.yaml": STUDY, "slope.txt": "2"}.items():
        (folder / name).write_text(content)
    return folder / "study.yaml"


def run(study, *overrides):
    return ablate.run(ablate.load_study(study, overrides), workers=0, device="cpu")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_the_digits_example_runs_from_a_plain_script_and_loads_no_spacy(tmp_path, cold):
    shutil.copytree(ROOT / "examples" / "digits", tmp_path / "mine")
    (tmp_path / "barred").mkdir()
    (tmp_path / "barred" / "spacy.py").write_text("raise SystemExit('spaCy was imported')")
    (tmp_path / "script.py").write_text(
        "import ablate\nresults = ablate.run('mine/study.yaml', workers=1)\n"
        "assert not results.failures, results.failures\nprint(results.comparisons.to_json())"
    )
    env = os.environ | {"ABLATE_HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path / "barred")}

    def python(*words):
        done = subprocess.run([sys.executable, *words], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    assert set(json.loads(python("script.py").stdout)["against"].values()) == {"full"}
    runs = pd.read_csv(tmp_path / "reports" / "digits" / "runs.csv")
    assert len(runs) == 12 and runs.test_accuracy.min() > 90 and runs.dev_accuracy.nunique() > 3
    report = (tmp_path / "reports" / "digits" / "README.md").read_text()
    assert "a t-test over seeds and examples" in report and "| hidden | norm | dropout |" in report
    assert "12 of 12 runs were already" in python("-m", "ablate", "run", "mine/study.yaml").stderr


def test_lower_is_better_and_without_examples_only_seeds_count(study):
    results = run(study)
    (row,) = results.comparisons.itertuples()
    assert row.delta < 0 and row.verdict == "better"
    assert results.runs.groupby("variant").test_error.mean().idxmin() == "quick"
    assert "seeds only" in (results.folder / "README.md").read_text()
    assert ablate.results(study).runs.equals(results.runs)
    with pytest.raises(InputError, match="trained your own model, not a tagger"):
        ablate.load_tagger(study, "quick")


def test_a_search_takes_the_lowest_trial(study):
    search = "search={trials: 3, sampler: grid, pruner: none, space: {options.lr: [0.001, 0.3, 0.01]}}"
    results = run(study, "variants={tuned: {}}", "seeds=1", search)
    runs = ablate.status(ablate.load_study(study, ["variants={tuned: {}}", "seeds=1", search]))
    assert runs[runs.kind == "final"].point.tolist() == [{"options.lr": 0.3}]
    assert results.runs[results.runs.kind == "trial"].dev_error.nunique() == 3


def test_both_lightning_packages_give_the_same_scores(study):
    need(find_spec("lightning"), "lightning")
    first = run(study, "seeds=1", "options.each=1").runs
    edit(study.with_name("line.py"), "import pytorch_lightning", "import lightning.pytorch")
    second = run(study, "seeds=1", "options.each=1").runs
    assert len({*first.id, *second.id}) == 4
    assert first.test_error.tolist() == second.test_error.tolist()


def test_ids_follow_the_code_and_the_files_but_not_their_folder(study):
    def ids():
        return set(ablate.status(study).id)

    first = ids()
    study = study.parent.rename("elsewhere") / study.name
    assert ids() == first
    edit(study.with_name("slope.txt"), "2", "3")
    assert len(ids()) == 6 and not ids() & first


def test_an_exception_fails_that_run_alone_and_shows_the_users_line(study):
    results = run(study, "seeds=1", "variants.slow.options.crash=true")
    (failure,) = results.failures
    assert "KeyError" in failure and 'line.py, line 15: return {}["no such key"]' in failure
    assert results.runs.variant.tolist() == ["quick"]


@pytest.mark.parametrize(
    ("override", "said"),
    [("options.each=2", "The mean of 'per_example'"), ("metric.dev=loss", "It logged val_error")],
)
def test_scores_that_cannot_be_trusted_fail_the_run(study, override, said):
    from ablate.api.running import RunOptions, train

    failures = train(ablate.load_study(study, ["seeds=1", override]), RunOptions(workers=0)).failures
    assert len(failures) == 2 and said in failures[0]


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("study.yaml", "line:Line", "lien:Line", "line 5: base.module: .*Did you mean 'line'"),
        ("study.yaml", "line:Line", "line:Lines", "line 5: .*Did you mean 'Line'"),
        ("study.yaml", "line:Line", "line:Points", "not a LightningModule"),
        ("study.yaml", "lr: 0.3", "lrr: 0.3", "line 10: variants.quick.options.lrr: .*Did you mean 'lr'"),
        ("study.yaml", "lr: 0.3", "lr: fast", "expects float"),
        ("study.yaml", "slope.txt", "slop.txt", "line 2: .*Did you mean 'slope.txt'"),
        ("study.yaml", ", files: {slope: slope.txt}", "", "line 2: .*slope: Points needs this argument"),
        ("study.yaml", ", direction: min", "", "direction"),
        (
            "line.py",
            "import torch\n",
            "import torch, nothing\n",
            "(?s)No module named 'nothing'.*line.py, line 3",
        ),
        ("line.py", "def errors(self, batch):", "def errors(self, batch)", "line.py, line 18: SyntaxError"),
        ("line.py", "def test_step", "def test", "no test_step method.*evaluate: dev"),
    ],
)
def test_a_fault_is_refused_before_any_training(study, file, old, new, said):
    edit(study.with_name(file), old, new)
    with pytest.raises(InputError, match=said):
        run(study)
    assert not Path("home", "runs").exists()


def test_status_and_report_never_import_the_code(study):
    edit(study.with_name("line.py"), "import torch\n", "import torch\nopen('imported', 'w').close()\n")
    assert set(ablate.status(study).state) == {"planned"}
    assert not Path("imported").exists()
    run(study, "seeds=1")
    Path("imported").unlink()
    edit(study.with_name("line.py"), "import torch\n", "import torch  # Not yet imported in this form.\n")
    assert len(ablate.status(study)) == len(ablate.results(study).runs) == 2
    assert not Path("imported").exists()


def test_the_data_commands_refuse_it(study):
    for command in data.inspect, lambda study: data.export(study, "out"):
        with pytest.raises(InputError, match=r"study\.yaml, line 2: .*your own model"):
            command(study)
    assert data.pull([study]) == {}


def test_a_study_built_in_python_takes_paths_tuples_and_arrays(study):
    built = {
        "datasets": ({"module": "project/line:Points", "files": {"slope": study.with_name("slope.txt")}},),
        "seeds": range(3),
        "base": ablate.load_study(study, "module=project/line:Line").spec.base,
        "variants": {f"lr {lr}": {"options": {"lr": lr}} for lr in np.array([0.001, 0.3])},
    }
    assert ablate.status(built).id.tolist() == ablate.status(study).id.tolist()
    with pytest.raises(InputError, match="Put it in a file"):
        ablate.load_study({"base": {"module": Path}})


def test_importing_ablate_loads_no_library():
    probe = "import ablate, sys; print(*{'pydantic', 'numpy', 'torch', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).split() == []
    assert all(getattr(ablate, name).__name__ == name for name in ablate.__all__)
