"""A task that trains nothing, and suffers on request. As a program: the command line, with this task.

Each training adds a line to `$FAULTS/trained`. While `$FAULTS/hold` exists, it waits.
"""

import os
import signal
import time
from pathlib import Path

from ablate.study import paths
from ablate.study.files import digest
from ablate.study.manifest import Dataset
from ablate.study.results import Job, Metric, Scores, Test, Training
from ablate.study.task import Prepared, Resolved, Task


class Toy(Task):
    def metric(self, settings):
        return Metric(name="score", direction="max", formula="none")

    def resolve(self, name, base, own):
        settings = paths.merge({"x": 0.0, "fault": ""}, base, own)
        return Resolved(settings, settings)

    def check(self, resolved):
        pass

    def load(self, entries):
        key = self.store.put("text", str(entries).encode())
        return [Dataset(name="toy", folds=[{"train": key, "dev": key, "test": key}])]

    def prepare(self, dataset, fold, resolved, seeds, *, test, dry):
        inputs = {"extra": self.store.put("text", f"for {resolved.settings['x']}".encode())}
        inputs["train"] = dataset.folds[0]["train"]
        job = {"task": "toy", "family": "toy", "version": 1, "settings": resolved.settings, "inputs": inputs}
        jobs = [Job(**job, changed=resolved.changed, seed=seed) for seed in seeds]
        return Prepared(jobs, Test(inputs={}, version=1) if test else None)

    def train(self, job, loop):
        folder, fault = Path(os.environ["FAULTS"]), job.settings["fault"]
        with (folder / "trained").open("a") as lines:
            lines.write(f"{job.id} {os.getpid()}\n")
        while (folder / "hold").exists():
            time.sleep(0.02)
        if fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "memory":
            bytearray(1 << 60)
        if fault == "raises" and not (folder / "mended").exists():
            print("what the run printed", flush=True)
            raise ValueError("it broke")
        return Training(dev=self.score(job, None, "cpu"))

    def score(self, job, test, device):
        noise = int(digest([job.seed, bool(test)])[:2], 16) / 256
        return Scores(values={"score": job.settings["x"] + noise + float(os.environ.get("DRIFT", 0))})


def task(study, store):
    return Toy(store, study.folder)


if __name__ == "__main__":
    from ablate.api import designs
    from ablate.cli import main
    from tests.faults import toy

    designs._task = toy.task
    main()
