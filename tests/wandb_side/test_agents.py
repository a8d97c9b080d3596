"""Real W&B agents, which the stand-in server hands their jobs."""

import csv
import json
import signal

import pytest
import yaml

from ablate.api import overview
from ablate.engine.messages import Outcome
from ablate.errors import InputError, RunError
from ablate.study.file.loading import load
from ablate.tracking.wandb.sweeps import commands
from tests.harness.processes import PATIENCE, until
from tests.harness.wandb_lab import config

pytestmark = pytest.mark.slow

SWEEP = """\
program: study.yaml
method: random
metric: {name: dev_f1, goal: maximize}
parameters:
  train:
    parameters:
      lr: {distribution: log_uniform_values, min: 1e-5, max: 1e-1}
      max_epochs: {values: [4, 100000]}
      patience: {value: 100000}
"""
SHORT = {"train": {"lr": 0.04, "max_epochs": 4, "patience": 100000}}
ENDLESS = {"train": {"lr": 0.04, "max_epochs": 100000, "patience": 100000}}


@pytest.fixture
def sweep(lab):
    lab.log_in()
    return commands.load_sweep(lab.write(SWEEP, "sweep.yaml"))


def has_an_epoch(lab, name):
    run = lab.server.runs.get(name)
    return bool(run and "config" in run and lab.store.run(config(run)["run_id"]).epochs())


def test_an_agents_job_is_one_wandb_run_and_one_stored_run_in_the_report(lab, sweep):
    output, _ = lab.call("ablate", "sweep", "create", "sweep.yaml", "--set", "lstm.hidden=12")
    assert output == "lab/ablate/sw1\n"
    assert (
        yaml.safe_load(lab.server.sweep["config"])["parameters"]["train"]["parameters"]["lr"]["min"] == 1e-5
    )
    lab.server.jobs = [SHORT]
    lab.call("ablate", "sweep", "agent", output.strip(), PATH="/usr/bin:/bin")

    (run,), (stored,) = lab.server.runs.values(), lab.status("lstm.hidden=12")[1:]
    result = lab.store.run(stored["id"]).result()
    assert (stored["kind"], stored["state"], result.test) == ("sweep", "done", None)
    assert (result.settings["train"]["lr"], result.settings["lstm"]["hidden"]) == (0.04, 12)
    assert (run["name"], run["sweep"], run["jobType"], run["exit_code"]) == ("job1", "sw1", "sweep", 0)
    assert [row["dev_f1"] for row in run["history"]] == [epoch.dev for epoch in result.curve]
    assert run["summary"]["dev_f1"] == result.dev.values["f1"] > 0
    assert not (lab.folder / "wandb").exists()
    report = overview.report(load("study.yaml", ["lstm.hidden=12"]))
    assert "Sweep sw1 on sample" in (report.folder / "README.md").read_text()
    with (report.folder / "runs.csv").open() as rows:
        assert [(row["id"], row["kind"]) for row in csv.DictReader(rows)] == [(stored["id"], "sweep")]


def test_a_stock_agents_job_that_the_store_holds_still_logs_its_objective(lab, sweep):
    lab.train(
        "name=earlier",
        "evaluate=dev",
        "seeds=[1000]",
        "train=" + json.dumps(SHORT["train"] | {"batch_size": 8}),
    )
    (earlier,) = lab.store.runs.iterdir()
    written = (earlier / "result.json").stat().st_mtime_ns
    name = commands.create(sweep)
    lab.server.jobs = [SHORT]
    lab.call("wandb", "agent", name, "--count", 1)
    (run,) = lab.server.runs.values()
    assert run["summary"]["dev_f1"] == lab.store.run(earlier.name).result().dev.values["f1"] > 0
    assert len(run["history"]) == 4
    assert list(lab.store.runs.iterdir()) == [earlier]
    assert (earlier / "result.json").stat().st_mtime_ns == written


@pytest.mark.parametrize("way", ["stop_by_agent", "stop_by_run"])
def test_a_job_that_wandb_stops_is_pruned(lab, sweep, way):
    name = commands.create(sweep)
    lab.server.jobs = [ENDLESS]
    # The server holds its answer back, since W&B's client would ask again only after 15 seconds.
    setattr(lab.server, way, lambda run: until(lambda: has_an_epoch(lab, run)))
    lab.call("ablate", "sweep", "agent", name, "--count", 1)
    (run,), (stored,) = lab.server.runs.values(), lab.status()[1:]
    folder = lab.store.run(stored["id"])
    assert stored["state"] == run["summary"]["outcome"] == "pruned"
    assert not folder.done() and not folder.locked()
    assert run["summary"]["dev_f1"] == max(epoch.dev for epoch in folder.progress().curve)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_terminated_job_is_requeued_unless_the_server_has_stopped_it(lab, sweep, stopped):
    variables = {"WANDB_SWEEP_ID": "sw1", "WANDB_RUN_ID": "job1", "WANDB_PROJECT": "ablate"}
    with lab.start("sweep", "job", "study.yaml", json.dumps(ENDLESS), **variables) as job:
        try:
            until(lambda: has_an_epoch(lab, "job1"))
            lab.server.stop_by_run = lambda run: stopped
        finally:
            job.terminate()
        messages, _ = job.communicate(timeout=PATIENCE)
    run, (stored,) = lab.server.runs["job1"], lab.status()[1:]
    found = job.returncode, run["exit_code"], "preempting" in run, stored["state"]
    assert found == ((0, 0, False, "pruned") if stopped else (1, 1, True, "interrupted")), messages


def test_a_job_honours_wandb_mode(lab, sweep, monkeypatch):
    specs = []
    monkeypatch.setattr(
        "ablate.tracking.wandb.sweeps.agent.carry_out",
        lambda request, spec, *_: specs.append(spec) or Outcome(state="done"),
    )
    monkeypatch.setenv("WANDB_SWEEP_ID", "sw1")
    for mode in "", "offline", "disabled":
        monkeypatch.setenv("WANDB_MODE", mode)
        commands.job(load("study.yaml"), json.dumps(SHORT))
    monkeypatch.undo()
    assert [spec.mode for spec in specs] == ["online", "offline", "disabled"]


def test_ctrl_c_ends_the_agent_and_its_job_which_is_not_pruned(lab, sweep):
    name = commands.create(sweep)
    lab.server.jobs = [ENDLESS]
    with lab.start("sweep", "agent", name) as agent:
        try:
            until(lambda: has_an_epoch(lab, "job1"))
        finally:
            agent.send_signal(signal.SIGINT)
        messages, _ = agent.communicate(timeout=PATIENCE)  # The job holds the same pipes.
    assert (agent.returncode, "Traceback" in messages) == (130, False)
    assert [run["state"] for run in lab.status()[1:]] == ["interrupted"]


def test_registering_needs_a_key_and_names_the_way_without(lab):
    with pytest.raises(InputError, match=r"no API key.*ablate sweep run"):
        commands.create(commands.load_sweep(lab.write(SWEEP, "sweep.yaml")))
    assert lab.server.requests == []


def test_a_sweep_on_a_test_score_is_not_registered(lab, sweep):
    lab.write(SWEEP.replace("dev_f1", "test_f1"), "sweep.yaml")
    _, messages = lab.call("ablate", "sweep", "create", "sweep.yaml", code=2)
    assert "sweep.yaml, line 3" in messages and "test score" in messages
    assert lab.server.requests == []


def test_a_server_that_refuses_the_sweep_is_reported(lab, sweep):
    lab.server.refuse = lambda operation: operation == "UpsertSweep"
    with pytest.raises(RunError, match="did not register"):
        commands.create(sweep)
