"""A working folder with a study file and a store, and the commands that a test runs in it."""

import csv
import io
import json
import logging
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from ablate.api import overview, running
from ablate.cli import main
from ablate.store.store import Store
from ablate.study.file.loading import load
from tests.harness.processes import ended
from tests.needs import ROOT


class Lab:
    """Within `with`, its folder and store are this process's. `sets` are overrides, as for `--set`."""

    def __init__(self, folder):
        self.folder, self.home, self.file = folder, folder / "home", folder / "study.yaml"
        self.started, self.cleanup = [], ExitStack()
        folder.mkdir(exist_ok=True)

    def __enter__(self):
        self.cleanup.enter_context(chdir(self.folder))
        self.cleanup.callback(os.environ.update, ABLATE_HOME=os.environ["ABLATE_HOME"])
        self.move_home(self.home)
        # What the command line changes in its process.
        logger = logging.getLogger("ablate")
        for name in "handlers", "propagate":
            self.cleanup.callback(setattr, logger, name, getattr(logger, name))
        self.cleanup.callback(logger.setLevel, logger.level)
        self.cleanup.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
        self.cleanup.close()

    @property
    def store(self):
        return Store(self.home)

    def move_home(self, name):
        self.home = self.folder / name
        os.environ["ABLATE_HOME"] = str(self.home)

    def write(self, text, name="study.yaml"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Path(name)

    # In this process.

    def ablate(self, *words, sets=(), code=0):
        """The command line. A traceback would escape, and fail the test."""
        arguments = [*map(str, words), *(word for item in sets for word in ("--set", item))]
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with (
            patch.object(sys, "argv", ["ablate", *arguments]),
            redirect_stdout(streams[0]),
            redirect_stderr(streams[1]),
            pytest.raises(SystemExit) as stop,
        ):
            main()
        out, err = (stream.buffer.getvalue().decode() for stream in streams)
        assert stop.value.code == code, out + err
        return SimpleNamespace(out=out, err=err)

    def run(self, *sets, workers=0, code=0):
        return self.ablate("run", "study.yaml", "--workers", workers, sets=sets, code=code)

    def dry_run(self, *sets, code=0):
        return self.ablate("run", "study.yaml", "--dry-run", sets=sets, code=code)

    def train(self, *sets, report=False, **options):
        """Through the Python interface, which gives what was done."""
        os.environ["FAULTS"] = str(self.folder)
        options = {"workers": 0, "home": self.home, **options}
        return (running.run if report else running.train)(
            load(self.file, sets), running.RunOptions(**options)
        )

    # In a process of its own.

    def env(self, **more):
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        own = {"ABLATE_HOME": str(self.home), "FAULTS": str(self.folder), "PYTHONPATH": path}
        # This process's W&B service is its own.
        return {name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"} | own | more

    def start(self, *arguments, program="ablate", within=(), job=False, stderr=subprocess.STDOUT, **env):
        """A `job` stays in this session, as a shell's does, so that Ctrl-Z can stop it."""
        process = subprocess.Popen(
            [*within, sys.executable, "-P", "-m", program, *map(str, arguments)],
            cwd=self.folder,
            env=self.env(**env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            **({"process_group": 0} if job else {"start_new_session": True}),
        )
        self.started.append(process)
        return process

    def command(self, *arguments, code=0, **options):
        return ended(self.start(*arguments, **options), code)

    def processes(self):
        """All that descend from this lab's commands, whatever their parent or session is by now."""
        found = set()
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                inherits = os.fsencode(f"ABLATE_HOME={self.home}\0") in (path / "environ").read_bytes()
                if inherits or (path / "cwd").readlink() == self.folder:
                    found.add(int(path.name))
        return found - {os.getpid()}

    # What came of it.

    def status(self, *sets, **wanted):
        runs = overview.status(load(self.file, sets), home=self.home)
        return [run for run in runs if wanted.items() <= run.items()]

    def result(self, run):
        return json.loads(Path(run["path"], "result.json").read_text())

    def results(self, *sets):
        """Each run's kind and all that it found, times aside."""
        found = []
        for run in self.status(*sets):
            result = self.result(run) if run["state"] == "done" else {}
            scores = [result.get(key) for key in ("curve", "dev", "test")]
            found.append([run["id"], run["kind"], run["state"], *scores])
        return found

    def run_folder(self, index=0):
        return self.store.run(self.status()[index]["id"])

    def report(self, file="README.md", name="study"):
        text = (self.folder / "reports" / name / file).read_text(encoding="utf-8")
        return list(csv.DictReader(text.splitlines())) if file.endswith(".csv") else text

    def calls(self, step="train"):
        """The ids of the runs that the toy tagger was asked to train, or to `score`, in order."""
        path = self.home / f"{step}.calls"
        return path.read_text().split() if path.exists() else []

    def trained(self):
        """The toy task's trainings, as (run id, process id)."""
        path = self.folder / "trained"
        return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def snapshot(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def cut(path):
    os.truncate(path, path.stat().st_size // 2)
