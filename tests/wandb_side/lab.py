"""A researcher's folder, with a tiny study, a store, a home folder and a stand-in server of its own."""

import json
import os
import subprocess
import sys
import sysconfig
import time
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import wandb

from ablate.api import overview, running
from ablate.store.store import Store
from ablate.study.loading import load
from tests.wandb_side.stand_in import KEY, StandIn

STUDY = """\
datasets: [{name: sample, limit: 32}]
seeds: 1
base:
  words: {vectors: random, dim: 16}
  lstm: {hidden: 16, dropout: 0}
  train: {lr: 5e-2, batch_size: 8, max_epochs: 4}
variants:
  glove: {model: glove}
"""
TIMEOUT = 300


@dataclass
class Lab:
    folder: Path
    server: StandIn

    @property
    def store(self):
        return Store(self.folder / "data")

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return Path(name)

    def log_in(self):
        os.environ["WANDB_API_KEY"] = KEY

    def run(self, *overrides):
        """The study, in this process, which has to import Lightning only once."""
        return running.run(load("study.yaml", overrides), running.RunOptions(workers=0))

    def status(self, *overrides):
        return overview.status(load("study.yaml", overrides))

    def start(self, program, *words, **variables):
        # This process's W&B service is its own.
        own = {name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        command = [sys.executable, "-P", "-m", program, *map(str, words)]
        return subprocess.Popen(command, env=own | variables, text=True, **pipes)

    def call(self, program, *words, code=0, **variables):
        """Standard output and standard error."""
        with self.start(program, *words, **variables) as process:
            try:
                output, messages = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        assert process.returncode == code, messages
        assert "Traceback" not in messages
        return output, messages

    def leet(self, *words):
        return self.call("wandb", "leet", *words)[0]

    def folders(self):
        return sorted((self.store.home / "wandb").glob("*run-*"))


@contextmanager
def open_lab(folder):
    server = StandIn()
    (folder / "user").mkdir()
    variables = {
        "HOME": str(folder / "user"),
        "MPLCONFIGDIR": str(folder.parent / "matplotlib"),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "ABLATE_HOME": str(folder / "data"),
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_BASE_URL": server.url,
        "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": server.url,
    }
    wandb.teardown()
    others = {name: value for name, value in os.environ.items() if not name.startswith(("WANDB_", "XDG_"))}
    with patch.dict(os.environ, others | variables, clear=True), chdir(folder):
        os.environ.pop("NETRC", None)
        lab = Lab(folder, server)
        lab.write("study.yaml", STUDY)
        try:
            yield lab
        finally:
            wandb.teardown()
            server.close()


def config(run):
    """Of a run on the stand-in."""
    return {key: entry["value"] for key, entry in json.loads(run["config"]).items()}


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)
