"""Full and read-only disks: a small tmpfs that only the test's commands see."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.harness.lab import snapshot
from tests.harness.processes import unshare
from tests.harness.studies import LIT, LIT_SEARCH, TOY, TOY_SEARCH


class Disk:
    def __init__(self, lab):
        lab.home.mkdir()
        script = 'mount -t tmpfs -o size=2m none "$0" && echo mounted && exec cat'
        self.holder = subprocess.Popen(
            [*unshare("--mount"), "sh", "-c", script, lab.home], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.holder.stdout.readline() == b"mounted\n"
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.within = ["nsenter", f"--target={self.holder.pid}", *user, "--mount", f"--wd={lab.folder}"]
        self.seen = Path(f"/proc/{self.holder.pid}/root{lab.home}")

    def mount(self, *arguments):
        subprocess.run([*self.within, "mount", *arguments], check=True)


@pytest.fixture
def new_disk():
    disks = []
    yield lambda lab: disks.append(Disk(lab)) or disks[-1]
    for disk in disks:
        disk.holder.communicate()


@pytest.mark.slow
def test_a_full_disk_stops_the_command_and_changes_no_search(new_lab, new_disk):
    alone, lab = new_lab(LIT, search=LIT_SEARCH), new_lab(LIT, search=LIT_SEARCH)
    alone.train()
    disk = new_disk(lab)
    output = lab.command("run", lab.file, "--workers", 1, code=2, within=disk.within, FAULT="fill 3")
    assert f"Error: {lab.home}" in output and "No space left on device" in output
    assert not snapshot(disk.seen, "failure.json")
    assert "No space left on device" in lab.command("run", lab.file, code=2, within=disk.within)

    (disk.seen / "ballast").unlink()
    subprocess.run(["cp", "-r", f"{disk.seen}/.", lab.home], check=True)
    assert not lab.train().failures
    assert lab.results() == alone.results()
    assert lab.result(lab.status()[0])["resumed_from_epoch"] == 3


@pytest.mark.slow
def test_a_read_only_store_is_refused_for_training_and_still_reports(new_lab, new_disk):
    lab = new_lab(TOY, search=TOY_SEARCH | {"trials": 2})
    disk = new_disk(lab)
    lab.command("search", lab.file, "--workers", 0, within=disk.within)
    finished = snapshot(disk.seen / "runs")
    disk.mount("--bind", "-o", "ro", lab.home / "runs", lab.home / "runs")
    more = ["--set", "search.trials=4"]
    output = lab.command("search", lab.file, *more, "--workers", 1, code=2, within=disk.within)
    assert f"Error: {lab.home / 'runs'}" in output and "Read-only file system" in output

    disk.mount("-o", "remount,ro", lab.home)
    assert "Read-only file system" in lab.command("run", lab.file, code=2, within=disk.within)
    status = lab.command("status", lab.file, *more, "--json", within=disk.within).splitlines()[-1]
    trials = [run["state"] for run in json.loads(status)["runs"] if run["kind"] == "trial"]
    assert trials == ["done", "done", "planned", "planned"]
    assert "Report:" in lab.command("report", lab.file, within=disk.within)
    assert snapshot(disk.seen / "runs") == finished
