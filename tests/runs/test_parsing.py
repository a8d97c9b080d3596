"""Parsing beside the runs, with a stand-in for spaCy whose `hook` waits for events, and never for a time."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from ablate.api.designs import design_of
from ablate.engine.executors.local import InProcess
from ablate.engine.failures import SameError
from ablate.engine.machine import usable_cores
from ablate.engine.messages import request_for
from ablate.engine.runner import Runner
from ablate.ner.parses.parses import read_parses
from ablate.ner.parses.pool import KEPT_EVERY
from ablate.ner.parses.team import TOKENS_A_PROCESS
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from ablate.study.task import Backlog
from tests.harness.lab import snapshot
from tests.harness.processes import ended, until
from tests.harness.registering import register
from tests.harness.studies import TINY
from tests.harness.toy_tagger import Toy
from tests.needs import need

SPACY = """
import os, signal, sys, time
from pathlib import Path
from types import SimpleNamespace as Thing

FURTHER = sys.argv[0].endswith("serve.py")

def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)

def load(path, exclude):
    scope = dict(globals())
    exec((path / "hook").read_text(), scope)
    print("Loaded.")
    Path(f"loaded.{os.getpid()}").touch()

    def pipe(docs, batch_size):
        if docs := list(docs):
            scope["hook"](docs[0][0])
        for words in docs:
            # Two roots, and a label that tells the sentence's batch.
            yield [Thing(head=Thing(i=min(i, 1)), dep_=docs[0][0], pos_=w) for i, w in enumerate(words)]

    names = [] if (path / "bare").exists() else ["parser"]
    return Thing(vocab=0, pipe=pipe, pipe_names=names, get_pipe_meta=lambda _: Thing(assigns=["token.dep"]))
"""
IDLE = "def hook(word): pass"
LARGE = TOKENS_A_PROCESS // 16
"""Sentences that are worth a further process."""


class Reading(Toy):
    """Fails unless the parses are there."""

    def train(self, job, loop):
        for role in {"train_parses", "dev_parses"} & job.inputs.keys():
            read_parses(self.store, job.inputs[role])
        return super().train(job, loop)

    def score(self, job, test, device):
        for role in {"test_parses"} & test.inputs.keys():
            read_parses(self.store, test.inputs[role])
        return super().score(job, test, device)


@pytest.fixture
def parsing(lab, monkeypatch):
    """Writes a study of datasets with so many training sentences. Commands are processes of their own."""
    register(monkeypatch, "ner", Reading)
    lab.write(SPACY, "libraries/spacy/__init__.py")
    lab.write("def Doc(vocab, words, sent_starts): return words", "libraries/spacy/tokens.py")
    monkeypatch.setenv("PYTHONPATH", str(lab.folder / "libraries"), prepend=os.pathsep)
    lab.write(json.dumps({"lang": "en", "name": "x", "version": "1.0"}), "parser/meta.json")

    def write(hook, sizes, **keys):
        lab.write(hook, "parser/hook")
        for name, size in sizes.items():
            for split, count in ("train", size), ("dev", 2), ("test", 2):
                rows = (f"{name}-{split}-{n}\tB-X\n" + "w\tO\n" * 19 for n in range(count))
                lab.write("\n".join(rows), f"{name}.{split}.tsv")
        datasets = [{"name": n} | {s: f"{n}.{s}.tsv" for s in ("train", "dev", "test")} for n in sizes]
        base = {"parser": "parser", "words": {"vectors": "random"}, "train": {"lr": 0.01, "max_epochs": 2}}
        lab.write(
            json.dumps({"datasets": datasets, "seeds": 2, "base": base, "variants": {"gcn": {}}} | keys)
        )

    return write


def run(workers):
    """A shard of all the runs, which writes no report."""
    return "run", "study.yaml", "--workers", workers, "--shard", "1/1"


def processes(lab):
    """Those that have loaded the parser since this was last asked."""
    return len([path.unlink() for path in lab.folder.glob("loaded.*")])


def pooled(lab):
    with closing(sqlite3.connect(next(lab.home.glob("cache/parses/*.sqlite")))) as database:
        return database.execute("SELECT count(*) FROM trees").fetchone()[0]


SECOND_WAITS = """
def hook(word):
    if word.startswith("second"):
        until(Path("home/train.calls").exists)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "keys", "runs"),
    [
        (run(2), {"variants": {"gcn": {"refit": True}, "vote": {"ensemble": {"of": "gcn"}}}}, None),
        (
            ("run", "study.yaml", "--workers", 1),
            {"search": {"trials": 2, "space": {"train.lr": [0.01, 0.02]}}, "seeds": {"min": 3, "max": 5}},
            10,
        ),
    ],
    ids=["needed runs", "a search and looks"],
)
def test_the_first_dataset_trains_while_the_second_is_parsed(parsing, lab, command, keys, runs):
    parsing(SECOND_WAITS, {"first": 4, "second": 4}, **keys)
    output = lab.command(*command)
    status = lab.status()
    assert {run["state"] for run in status} == {"done"} and len(status) == (runs or len(lab.calls()))
    assert f"[{len(status)}/" in output and f"[{len(status) + 1}/" not in output
    assert {run["dataset"] for run in status if run["id"] == lab.calls()[0]} == {"first"}
    assert processes(lab) == 1


def test_a_parser_that_cannot_work_is_refused_before_any_training(parsing, lab):
    parsing(IDLE, {"first": 4}, variants={"char": {}, "gcn": {}})
    lab.write("", "parser/bare")
    output = lab.command(*run(2), code=2)
    assert "study.yaml" in output and "has no parser" in output
    assert not lab.home.joinpath("runs").exists()


def test_a_parser_that_changes_meanwhile_leaves_no_trees(parsing, lab):
    parsing("def hook(word): Path('parser/model').touch()", {"first": 4})
    assert "changed while in use" in lab.command(*run(1), code=2)
    assert pooled(lab) == 0 and not lab.calls()


class Late(Backlog):
    """Withholds an input for ten steps, and notes the cores that it is given."""

    def __init__(self, key):
        self.pending, self.cores = {key}, []

    def advance(self, cores):
        self.cores.append(cores)
        if len(self.cores) == 10:
            self.pending = set()


def test_runs_that_fail_alike_do_not_stop_a_dataset_that_is_yet_to_be_ready(toy):
    toy.write(TINY + "variants: {char: {}}")
    toy.write("", "home/broken")
    design = design_of(load(toy.file, ["seeds=5", "datasets=[sample, {name: b, corpus: sample, limit: 20}]"]))
    requests = [request_for(run, design, "cpu") for run in Plan(design).fixed()]
    backlog = Late(requests[1].job.inputs["train"])
    with pytest.raises(SameError), Runner(toy.store, InProcess, backlog=backlog, workers=1) as runner:
        runner.run(requests)
    failed = [run.ref.dataset for run in requests if toy.store.run(run.job.id).failure()]
    assert sorted(failed) == ["b", *["sample"] * 3] and backlog.cores == [1] * 10


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["None", "os._exit(7)", "os.kill(os.getpid(), signal.SIGSTOP)"])
def test_further_processes_change_no_byte_whatever_becomes_of_them(parsing, lab, fate):
    need(usable_cores() > 1, "two cores")
    hook = f"""
def hook(word):
    if FURTHER:
        if Path("first batch").exists():
            Path("second batch").touch()
            {fate}
        Path("first batch").touch()
    elif "2" in sys.argv:  # Of workers.
        until(Path("second batch").exists)
"""
    parsing(hook, {"large": LARGE}, seeds=1)
    output = lab.command(*run(2))
    assert processes(lab) == 2 and f"attached to the first root: {LARGE:,}." in output
    assert fate != "None" or "A parsing process ended" not in output
    until(lambda: not lab.processes())
    together = snapshot(lab.home / "inputs"), lab.calls()
    for workers in 0, 1:
        lab.move_home(f"home{workers}")
        lab.command(*run(workers))
        assert processes(lab) == 1 and (snapshot(lab.home / "inputs"), lab.calls()) == together


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_stopped_parse_leaves_no_process_and_is_resumed(parsing, lab, number, code):
    need(usable_cores() > 1, "two cores")
    hook = f"""
def hook(word):
    if not FURTHER and not Path("stuck").exists() and word == "large-train-{KEPT_EVERY}":
        Path("stuck").touch()
        until(lambda: False)

until(lambda: not FURTHER or Path("stuck").exists())
"""
    parsing(hook, {"large": LARGE}, seeds=1)
    driver = lab.start(*run(2))
    until(lambda: len([*lab.folder.glob("loaded.*")]) == 2, driver)
    os.killpg(driver.pid, number)
    ended(driver, code)
    until(lambda: not lab.processes())
    assert [run["state"] for run in lab.status()] == ["planned"]
    assert f"Parsing {LARGE - KEPT_EVERY:,} sentences" in lab.command(*run(1))
    resumed = snapshot(lab.home / "inputs")
    lab.move_home("fresh")
    lab.command(*run(0))
    assert snapshot(lab.home / "inputs") == resumed
