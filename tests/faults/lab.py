"""A working folder with a store, and the processes that a test starts in it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ablate.api import overview, running
from ablate.store.store import Store
from ablate.study.loading import load
from tests.needs import ROOT, need
from tests.registering import STARTUP

PATIENCE = 300
QUIET = {"wandb": {"mode": "disabled"}}
TOY = {
    "task": "toy",
    "datasets": ["toy"],
    "seeds": 2,
    "variants": {"a": {}, "b": {"x": 1.0, "against": "a"}},
    **QUIET,
}
TOY_SEARCH = {"trials": 4, "space": {"x": {"low": 0.0, "high": 1.0}}}
LIT = {
    "datasets": ["lit:Data"],
    "seeds": 1,
    "base": {
        "module": "lit:Net",
        "metric": {"name": "error", "direction": "min"},
        "train": {"max_epochs": 6},
    },
    "variants": {"net": {}},
    **QUIET,
}
LIT_SEARCH = {"trials": 4, "startup": 2, "warmup": 2, "space": {"options.lr": [0.05, 0.02, 1e-4, 1e-5]}}


class Lab:
    def __init__(self, folder, study, **changes):
        self.folder, self.home, self.file = folder, folder / "home", folder / "study.yaml"
        self.started = []
        folder.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("lit.py"), folder)
        self.file.write_text(json.dumps(study | changes))

    def env(self, **more):
        own = {
            "ABLATE_HOME": str(self.home),
            "FAULTS": str(self.folder),
            "PYTHONPATH": os.pathsep.join(map(str, [STARTUP, ROOT])),
        }
        return os.environ | own | more

    def train(self, *overrides, **options):
        """In this process, with no report."""
        os.environ["FAULTS"] = str(self.folder)
        return running.train(
            load(self.file, overrides), running.RunOptions(**{"workers": 0, "home": self.home, **options})
        )

    def status(self, *overrides):
        return overview.status(load(self.file, overrides), home=self.home)

    def result(self, run):
        return json.loads(Path(run["path"], "result.json").read_text())

    def results(self, *overrides):
        """Each run's use and all that it found, times aside."""
        found = []
        for run in self.status(*overrides):
            result = self.result(run) if run["state"] == "done" else {}
            scores = [result.get(key) for key in ("curve", "dev", "test")]
            found.append([run["id"], run["kind"], run["state"], *scores])
        return found

    def run_folder(self, index=0):
        return Store(self.home).run(self.status()[index]["id"])

    def trained(self):
        """The toy's trainings, as (run id, process id)."""
        path = self.folder / "trained"
        return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []

    def start(self, *arguments, within=(), job=False, **env):
        """A `job` stays in this session, as a shell's does, so that Ctrl-Z can stop it."""
        process = subprocess.Popen(
            [*within, sys.executable, "-m", "ablate", *map(str, arguments)],
            cwd=self.folder,
            env=self.env(**env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **({"process_group": 0} if job else {"start_new_session": True}),
        )
        self.started.append(process)
        return process

    def command(self, *arguments, code=0, **options):
        return ended(self.start(*arguments, **options), code)

    def processes(self):
        """All that descend from this lab's commands, whatever their parent or session is by now."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if os.fsencode(f"ABLATE_HOME={self.home}") in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
        return found

    def close(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()


def ended(process, code=0):
    """What it printed, which must hold no traceback."""
    output = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == code and "Traceback" not in output, f"{process.returncode}: {output}"
    return output


def state_of(process):
    """The kernel's letter for it, such as T for stopped. None once it has ended."""
    with suppress(OSError):
        letter = Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0]
        return None if letter in "ZX" else letter


def until(condition, *processes):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        for process in processes:
            assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def unshare(*namespaces):
    """The command that runs another in new namespaces."""
    command = ["unshare", *(["--map-root-user"] if os.geteuid() else []), *namespaces]
    works = shutil.which("unshare") and not subprocess.run([*command, "true"], capture_output=True).returncode
    need(works, "the right to make namespaces")
    return command


def snapshot(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def cut(path):
    os.truncate(path, path.stat().st_size // 2)
