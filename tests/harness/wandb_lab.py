"""A lab with W&B on: a tiny study, and a home folder and a stand-in server of its own."""

import json
import os
import subprocess
import sysconfig
from unittest.mock import patch

import wandb

from tests.harness.lab import Lab
from tests.harness.processes import PATIENCE
from tests.harness.wandb_server import KEY, StandIn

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


class WandbLab(Lab):
    def __enter__(self):
        super().__enter__()
        self.server = StandIn()
        self.cleanup.callback(self.server.close)
        (self.folder / "user").mkdir()
        variables = {
            "HOME": str(self.folder / "user"),
            "MPLCONFIGDIR": str(self.folder.parent / "matplotlib"),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_BASE_URL": self.server.url,
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": self.server.url,
        }
        wandb.teardown()
        others = {
            key: os.environ[key] for key in os.environ if not key.startswith(("WANDB_", "XDG_", "NETRC"))
        }
        self.cleanup.enter_context(patch.dict(os.environ, others | variables, clear=True))
        self.cleanup.callback(wandb.teardown)
        self.write(STUDY)
        return self

    def log_in(self):
        os.environ["WANDB_API_KEY"] = KEY

    def call(self, program, *words, code=0, **variables):
        """Standard output and standard error."""
        process = self.start(*words, program=program, stderr=subprocess.PIPE, **variables)
        output, messages = process.communicate(timeout=PATIENCE)
        assert process.returncode == code and "Traceback" not in messages, messages
        return output, messages

    def leet(self, *words):
        return self.call("wandb", "leet", *words)[0]

    def folders(self):
        return sorted((self.home / "wandb").glob("*run-*"))


def config(run):
    """Of a run on the stand-in."""
    return {key: entry["value"] for key, entry in json.loads(run["config"]).items()}
