"""Workers that die, runs that fail, and commands that meet."""

import os
import shutil
import signal

import pytest
import torch

from ablate.api import overview
from ablate.engine import machine
from ablate.errors import InputError
from ablate.study.file.loading import load
from tests.harness.processes import ended, state_of, until
from tests.harness.studies import TOY, TOY_SEARCH


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_own_run(new_lab):
    lab = new_lab(TOY)
    (lab.folder / "hold").touch()
    driver = lab.start("run", lab.file, "--workers", 2, "--shard", "0/1")
    until(lambda: len(lab.trained()) == 2, driver)
    assert [run["state"] for run in lab.status()] == ["running", "running", "planned", "planned"]
    (victim, process), _ = lab.trained()
    os.kill(int(process), signal.SIGKILL)
    (lab.folder / "hold").unlink()
    assert "Trying again" in ended(driver)
    runs = lab.status()
    assert {run["state"] for run in runs} == {"done"}
    assert sorted(run for run, _ in lab.trained()) == sorted([victim, *(run["id"] for run in runs)])


@pytest.mark.parametrize(("fault", "reason"), [("killed", "was killed"), ("memory", "ran out of memory")])
def test_a_run_that_always_loses_its_worker_fails_after_three_tries(new_lab, fault, reason):
    lab = new_lab(TOY, seeds=1, variants={"bad": {"fault": fault}, "good": {}})
    (failure,) = lab.train(workers=1).failures
    assert reason in failure and "3 times" in failure
    assert [run["state"] for run in lab.status()] == ["failed", "done"] and len(lab.trained()) == 4
    if fault == "killed":  # Each left a child, which held its pipes open.
        children = (lab.folder / "children").read_text().split()
        assert len(children) == 3 and until(lambda: not any(map(state_of, children)))


@pytest.mark.slow
def test_a_failed_run_keeps_its_log_is_reported_and_is_tried_again(new_lab):
    lab = new_lab(TOY, seeds=1, variants={"bad": {"fault": "raises"}, "good": {}})
    assert "ValueError: it broke" in lab.command("run", lab.file, "--workers", 1, code=1)
    log = lab.run_folder().log.read_text()
    assert "what the run printed" in log and "Traceback" in log
    assert "it broke" in (lab.folder / "reports/study/README.md").read_text()
    (lab.folder / "mended").touch()
    assert not lab.train().failures
    assert len(lab.trained()) == 3 and lab.run_folder().log.read_text().startswith(log)
    assert "it broke" not in str(overview.report(load(lab.file), home=lab.home).warnings)


@pytest.mark.slow
@pytest.mark.parametrize("search", [None, TOY_SEARCH])
def test_two_commands_train_no_run_twice(new_lab, search):
    alone, lab = (new_lab(TOY, seeds=6, search=search) for _ in range(2))
    alone.train()
    (lab.folder / "hold").touch()
    drivers = [lab.start("run", lab.file, "--workers", 1) for _ in range(2)]
    until(lambda: len(lab.trained()) == (1 if search else 2), *drivers)
    until(lambda: len(list((lab.home / "commands").glob("*.lock"))) == 2, *drivers)
    (lab.folder / "hold").unlink()
    for driver in drivers:
        ended(driver)
    assert sorted(run for run, _ in lab.trained()) == sorted(run for run, _ in alone.trained())
    assert lab.results() == alone.results()


def test_a_command_takes_over_the_run_of_one_that_is_killed(new_lab):
    lab = new_lab(TOY, seeds=1)
    (lab.folder / "hold").touch()
    first, second = (lab.start("run", lab.file, "--workers", 1, "--shard", "0/1") for _ in range(2))
    until(lambda: len(lab.trained()) == 2, first, second)
    os.killpg(first.pid, signal.SIGKILL)
    ended(first, -9)
    (lab.folder / "hold").unlink()
    ended(second)
    assert [run["state"] for run in lab.status()] == ["done", "done"]


def test_workers_spread_over_the_cards(monkeypatch):
    """Against a stand-in: only the count of cards is made up, and none is used."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    devices = []
    for slot in range(machine.default_workers("auto", 1)):
        monkeypatch.setenv(machine.SLOT, str(slot))
        devices.append(machine.pick_device("auto"))
    assert devices == ["cuda:0", "cuda:1"] * 4
    assert (machine.pick_device("cpu"), machine.default_workers("cpu", 2)) == ("cpu", 32)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert (machine.pick_device("auto"), machine.default_workers("auto", 1)) == ("cpu", 64)
    with pytest.raises(InputError, match="finds no such device"):
        machine.pick_device("cuda")
