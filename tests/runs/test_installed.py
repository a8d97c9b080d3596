"""The real thing, from a wheel, in an empty folder: `ablate init`, the demo, and what a rerun loads."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.needs import ROOT, need

pytestmark = pytest.mark.slow

QUICK = ["sweeps/demo.yaml", "--set", "seeds=1", "--set", "train.max_epochs=2"]
HEAVY = {"torch", "spacy", "pytorch_lightning"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    need(find_spec("hatchling"), "hatchling")
    need(find_spec("en_core_web_sm"), "en_core_web_sm")
    root = tmp_path_factory.mktemp("installed")
    site, work = root / "site", root / "work"
    work.mkdir()
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("ABLATE_", "WANDB_MODE"))
    }

    def python(*words, **more):
        done = subprocess.run(
            [sys.executable, *map(str, words)], cwd=work, env=env | more, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    python("-m", "pip", "wheel", "--no-deps", "--no-index", "--no-build-isolation", "--wheel-dir", root, ROOT)
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *root.glob("*.whl"))
    env["PYTHONPATH"] = str(site)
    assert Path(python("-c", "import ablate; print(ablate.__file__)").stdout.strip()).is_relative_to(site)

    def ablate(*words, **more):
        return python(site / "bin" / "ablate", *words, **more)

    ablate("init")
    return ablate, work, ablate("run", *QUICK, "--workers", "1")


def test_the_demo_runs(installed):
    ablate, work, done = installed
    assert [line.split()[0] for line in done.stdout.splitlines()[3:7]] == ["glove", "char", "gcn", "gat"]
    assert "is no evidence" in (work / "reports/demo/README.md").read_text(encoding="utf-8")
    assert (work / "reports/demo/index.html").exists()
    runs = json.loads(ablate("status", *QUICK, "--json").stdout)["runs"]
    assert [(run["state"], run["epoch"]) for run in runs] == [("done", 2)] * 4
    assert all(Path(run["path"]).is_relative_to(work / "data") for run in runs)
    assert all(Path(run["path"], "test.predictions.tsv").exists() for run in runs)


def test_a_pipe_gets_plain_lines_and_no_library_speaks(installed):
    said = installed[2].stderr
    assert "[4/4] sample gat seed 0: dev f1 " in said
    assert not [
        word for word in ("\x1b", "\r", "wandb:", "GPU available", ".py:", "Lightning") if word in said
    ]


@pytest.mark.parametrize("command", ["run", "report", "status"])
def test_a_finished_study_loads_neither_torch_nor_spacy(installed, command):
    ablate, work, _ = installed
    results = {path: path.stat().st_mtime_ns for path in work.glob("data/runs/**/result.json")}
    imports = ablate(command, *QUICK, PYTHONPROFILEIMPORTTIME="1").stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "ablate.cli" in modules
    assert not modules & HEAVY
    assert results == {path: path.stat().st_mtime_ns for path in work.glob("data/runs/**/result.json")}


def test_init_keeps_an_edited_file(lab):
    lab.write("mine", "new/sweeps/demo.yaml")
    assert "Kept your new/sweeps/demo.yaml" in lab.ablate("init", "new").out
    assert (lab.folder / "new/sweeps/demo.yaml").read_text() == "mine"
