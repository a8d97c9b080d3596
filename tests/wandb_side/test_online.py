"""W&B's real client against the stand-in server."""

import json
import os
import shlex

import pytest

from ablate.api import running
from ablate.study.file.loading import load
from tests.harness.wandb_lab import config

pytestmark = pytest.mark.slow

ONLINE = "wandb.mode=online"


def test_one_flag_sends_runs_and_the_summary_to_the_project(lab):
    lab.log_in()
    where = ["--set", "wandb.project=ner", "--set", "wandb.entity=team"]
    _, messages = lab.call("ablate", "run", "study.yaml", "--online", *where, WANDB_RUN_ID="left-over")
    assert "wandb:" not in messages and "W&B" not in messages
    (run,), (summary,) = lab.server.of_type("final"), lab.server.of_type("summary")
    assert {(r["entity"], r["project"], r["exit_code"]) for r in (run, summary)} == {("team", "ner", 0)}
    (stored,) = lab.status()
    result = json.loads((lab.folder / stored["path"] / "result.json").read_text())
    assert [row["dev_f1"] for row in run["history"]] == [epoch["dev"] for epoch in result["curve"]]
    assert run["summary"]["test_f1"] == result["test"]["values"]["f1"]
    table = lab.server.uploads[f"/upload/{summary['name']}/{summary['summary']['runs']['path']}"]
    assert [row[0] for row in json.loads(table)["data"]] == [stored["id"]]
    del lab.server.uploads["/upload/manifest"]  # W&B's own list of the tables names where it staged them.
    sent = str(lab.server.runs) + str(lab.server.uploads)
    sentence = (lab.folder / stored["path"] / "test.predictions.tsv").read_text().split("\n\n")[0]
    assert max(sentence.split(), key=len) not in sent
    assert str(lab.folder) not in sent


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_a_run_that_is_interrupted_and_later_scored_on_test_is_one_wandb_run(lab, monkeypatch, mode):
    lab.log_in()
    sets = f"wandb.mode={mode}", "evaluate=dev"

    def interrupt(self, batch, index):
        if (self.current_epoch, index) == (2, 2):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ablate.ner.models.tagger.LOG_EVERY", 1)
        patch.setattr("ablate.tracking.wandb.tracker.BATCH_SECONDS", 0)
        patch.setattr("ablate.ner.models.tagger.NeuralTagger.on_train_batch_start", interrupt)
        lab.train(*sets)
    monkeypatch.setattr("ablate.ner.models.tagger.LOG_EVERY", 1)
    lab.train(*sets)
    assert not any("test_f1" in run["summary"] for run in lab.server.runs.values())
    lab.train(sets[0])
    if mode == "offline":
        lab.call("wandb", "sync", lab.home / "wandb")
    (run,), folder = lab.server.runs.values(), lab.run_folder()
    assert folder.result().resumed_from_epoch == 2
    rows = list(folder.history.rows())
    assert [row.step for row in rows] == list(range(1, len(rows) + 1)) and len(rows) >= 16
    assert [(row["step"], row["step_loss"]) for row in run["history"]] == [
        (row.step, row.values["step_loss"]) for row in rows
    ]
    assert run["summary"]["outcome"] == "done" and "test_f1" in run["summary"]


def test_with_no_key_it_says_so_before_training(lab):
    _, messages = lab.call("ablate", "run", "study.yaml", "--online", code=2)
    assert "no API key" in messages and "wandb login" in messages
    assert not lab.store.runs.exists()
    assert lab.server.requests == []


def test_two_people_share_a_project_but_no_run_and_no_group(lab):
    lab.log_in()
    for person in "ann", "bo":
        running.train(
            load("study.yaml", [ONLINE, "seeds=2"]), running.RunOptions(workers=0, home=lab.folder / person)
        )
    runs = lab.server.of_type("final")
    assert len(runs) == 4
    assert len({config(run)["run_id"] for run in runs}) == 2
    groups = [run["groupName"] for run in runs]
    assert groups[0] == groups[1] != groups[2] == groups[3]


@pytest.mark.parametrize(
    ("fault", "operation"),
    [("refuse", "UpsertBucket"), ("hang", "UpsertBucket"), ("refuse", "stream"), ("hang", "stream")],
)
def test_if_wandb_fails_training_goes_on_and_the_runs_can_be_sent_later(lab, warnings, fault, operation):
    lab.log_in()
    if fault == "hang":
        os.environ["WANDB_INIT_TIMEOUT"] = "3"
    setattr(lab.server, fault, lambda asked: asked == operation)
    finished = running.train(load("study.yaml", [ONLINE, "seeds=2"]), running.RunOptions(workers=0))
    assert not finished.failures
    assert [run["state"] for run in lab.status("seeds=2")] == ["done", "done"]
    (warning,) = [warning for warning in warnings() if "W&B" in warning]

    lab.server.hang = lab.server.refuse = lambda asked: False
    lab.call(*shlex.split(warning.partition("Send them later: ")[2]))
    runs = lab.server.of_type("final")
    assert sorted(
        (config(run)["seed"], run["summary"].get("outcome"), len(run["history"])) for run in runs
    ) == [
        (0, "done", 4),
        (1, "done", 4),
    ]


def test_an_offline_study_can_be_sent_later_with_its_summary(lab):
    lab.train(report=True)
    lab.log_in()
    lab.call("wandb", "sync", lab.store.home / "wandb")
    (run,), (summary,) = lab.server.of_type("final"), lab.server.of_type("summary")
    assert [row["epoch"] for row in run["history"]] == [1, 2, 3, 4]
    assert f"/upload/{summary['name']}/{summary['summary']['table']['path']}" in lab.server.uploads
    assert "CommitArtifact" in lab.server.requests
