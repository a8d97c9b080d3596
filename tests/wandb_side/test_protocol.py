"""The tracking protocol, seen through a second tracker, and what tracking leaves in a process."""

import json
import os
from pathlib import Path

import pytest

import ablate
from ablate.tracking.protocol import Tracker


class Recorder(Tracker):
    """Also its runs' log."""

    path: Path
    refusal: str = ""

    def record(self, *event):
        with self.path.open("a") as lines:
            print(json.dumps(event), file=lines)

    def check(self):
        if self.refusal:
            raise ablate.InputError(self.refusal)
        self.record("check")

    def start(self, request):
        self.record("start", request.job.id, os.getpid())
        return self

    def log(self, values, step, epoch):
        self.record("log", values, step, epoch)

    def log_curve(self, curve):
        self.record("curve", [epoch.dev for epoch in curve])

    def finish(self, outcome, result):
        self.record("finish", outcome.state, result.test.values["f1"])
        return ["The recorder is full."]

    def summarize(self, manifest, report):
        self.record("summary", manifest.name, list(report.runs["id"]))


@pytest.fixture
def recorder(lab, monkeypatch):
    """In W&B's place."""
    own = Recorder(path=lab.folder / "events.jsonl")
    monkeypatch.setattr("ablate.tracking.trackers.WandbTracker", lambda **_: own)
    return own


@pytest.mark.slow
def test_a_second_tracker_gets_the_whole_study_from_a_worker(lab, recorder, warnings):
    (run_id,) = ablate.run("study.yaml", workers=1).runs["id"]
    check, start, *events, finish, summary = map(json.loads, recorder.path.read_text().splitlines())
    curves, logged = ([event for event in events if event[0] == kind] for kind in ("curve", "log"))
    (stored,) = ablate.status("study.yaml")["path"]
    result = json.loads(Path(stored, "result.json").read_text())
    scores = [epoch["dev"] for epoch in result["curve"]]
    assert check == ["check"]
    assert start[:2] == ["start", run_id] and start[2] != os.getpid()
    assert curves == [["curve", scores[:epochs]] for epochs in range(5)] and any(scores)
    assert [(epoch, values["dev_f1"]) for _, values, _, epoch in logged if "dev_f1" in values] == [
        (epoch, pytest.approx(score)) for epoch, score in enumerate(scores, 1)
    ]
    assert finish == ["finish", "done", result["test"]["values"]["f1"]]
    assert summary == ["summary", "study", [run_id]]
    assert "The recorder is full." in warnings()
    assert not (lab.store.home / "wandb").exists()


def test_a_tracker_may_refuse_a_study_before_training(lab, recorder):
    recorder.refusal = "There is no tape."
    with pytest.raises(ablate.InputError, match="no tape"):
        ablate.run("study.yaml", workers=0)
    assert not lab.store.runs.exists()


@pytest.mark.slow
def test_a_run_in_this_process_leaves_its_environment_as_it_was(lab):
    before = dict(os.environ)
    ablate.run("study.yaml", workers=0)
    assert dict(os.environ) == before
    assert len(lab.folders()) == 2
