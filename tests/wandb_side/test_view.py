"""What `ablate dashboard` hands to W&B's viewer, as that reads it back."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from wandb.util import get_core_path


def leet(*words):
    command = [get_core_path(), "leet", words[0], "--no-observability", *map(str, words[1:])]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def view(lab, *sets):
    message = lab.ablate("dashboard", "study.yaml", sets=sets, code=2).err
    return shlex.split(message.partition("as JSON: ")[2])[-1]


@pytest.mark.slow
def test_each_study_shows_its_own_runs_by_name_with_their_curves(lab):
    assert "Run the study first" in lab.ablate("dashboard", "study.yaml", code=2).err
    lab.train("wandb.mode=disabled", "seeds=2")
    other = "name=other", "seeds=[1, 2]", "evaluate=dev"
    lab.train(*other)
    # As an earlier release stored it.
    (old,) = (lab.store.run(run["id"]) for run in lab.status("seeds=2", seed=0))
    old.history.path.unlink()

    ours, theirs = view(lab, "seeds=2"), view(lab, *other)
    for folder, seeds, tested in (ours, [0, 1], True), (theirs, [1, 2], False):
        runs = leet("runs", "--summary-keys", "test_f1,dev_f1", folder)["runs"]
        runs.sort(key=lambda run: run["name"])
        assert [run["run_key"][20:] for run in runs] == [f"glove seed {seed}" for seed in seeds]
        assert all(run["selected"] and ("test_f1" in json.dumps(run)) == tested for run in runs)
    shown = leet("history", "--run", "sample glove seed 0", "--keys", "dev_f1", ours)
    assert [row["dev_f1"] for row in shown["rows"]] == [point.dev for point in old.result().curve]
    shared = leet("history", "--run", "sample glove seed 1", "--keys", "dev_recall,grad_norm", theirs)
    assert len(shared["rows"]) == 4 and shared["axes"] == {"dev_recall": "epoch", "grad_norm": "epoch"}
    assert len(lab.folders()) == 1 and not lab.server.requests


def test_a_run_in_training_is_shown_by_wandbs_own_log(lab):
    lab.train("train.max_epochs=1", "evaluate=dev")
    folder, (logged,) = lab.store.run(next(lab.store.runs.iterdir()).name), lab.folders()
    (folder.path / "result.json").unlink()
    with folder.lock():
        (run,) = leet("runs", view(lab, "train.max_epochs=1", "evaluate=dev"))["runs"]
    assert Path(run["file"]).resolve().parent == logged
