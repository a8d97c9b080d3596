"""A working folder, and the command line run in it."""

import csv
import json
import logging
import signal
import sys
from types import SimpleNamespace

import pytest

from ablate.cli import main
from tests.registering import register
from tests.study.toy import Toy

TINY = """\
datasets: [sample]
seeds: 2
wandb: {mode: disabled}
base:
  words: {vectors: random, dim: 8}
  lstm: {hidden: 8}
  graph: {source: chain, units: 4}
  train: {lr: 1e-3, max_epochs: 4}
"""
"""Needs no vectors and no parser. A test adds the variants."""


class Bench:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self.monkeypatch, self.capsys = folder, monkeypatch, capsys
        monkeypatch.chdir(folder)
        self.move_home("home")

    def move_home(self, name):
        self.home = self.folder / name
        self.monkeypatch.setenv("ABLATE_HOME", str(self.home))

    def write(self, text, name="study.yaml"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def ablate(self, *words, sets=(), code=0):
        """A traceback would escape, and fail the test."""
        self.capsys.readouterr()
        arguments = [*map(str, words), *(word for item in sets for word in ("--set", item))]
        self.monkeypatch.setattr(sys, "argv", ["ablate", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = self.capsys.readouterr()
        assert ended.value.code == code, out + err
        return SimpleNamespace(out=out, err=err)

    def run(self, *sets, workers=0, code=0):
        return self.ablate("run", "study.yaml", "--workers", workers, sets=sets, code=code)

    def dry_run(self, *sets, code=0):
        return self.ablate("run", "study.yaml", "--dry-run", sets=sets, code=code)

    def status(self, *sets, **wanted):
        runs = json.loads(self.ablate("status", "study.yaml", "--json", sets=sets).out)["runs"]
        return [run for run in runs if wanted.items() <= run.items()]

    def calls(self, step="train"):
        """The ids of the runs that the toy task was asked to train, or to `score`, in order."""
        path = self.home / f"{step}.calls"
        return path.read_text().split() if path.exists() else []

    def report(self, file="README.md", name="study"):
        text = (self.folder / "reports" / name / file).read_text(encoding="utf-8")
        return list(csv.DictReader(text.splitlines())) if file.endswith(".csv") else text


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    logger, on_term = logging.getLogger("ablate"), signal.getsignal(signal.SIGTERM)
    level = logger.level
    for name in "handlers", "propagate":
        monkeypatch.setattr(logger, name, getattr(logger, name))
    yield Bench(tmp_path, monkeypatch, capsys)
    logger.setLevel(level)
    signal.signal(signal.SIGTERM, on_term)


@pytest.fixture
def undrawn(bench, monkeypatch):
    """A bench whose reports have empty figures, since drawing is most of their time."""
    monkeypatch.setattr("ablate.report.plots.draw", lambda plot, data: {"png": b"png", "pdf": b"pdf"})
    return bench


@pytest.fixture
def toy(undrawn, monkeypatch):
    """The same, with studies that train by formula."""
    register(monkeypatch, "ner", Toy)
    return undrawn
