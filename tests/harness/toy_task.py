"""A task that trains nothing, and suffers on request.

Each training adds a line to `$FAULTS/trained`. While `$FAULTS/hold` exists, it waits.
With `own: true` it counts as a user's code.
"""

import ctypes
import os
import resource
import signal
import sys
import time
from pathlib import Path

from ablate.store.files import digest, write_bytes
from ablate.store.manifest import Dataset
from ablate.store.results import Job, Metric, Scores, Test, Training
from ablate.study import paths
from ablate.study.task import Prepared, Resolved, Task

DEVICE_ERRORS = {
    "busy": RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"),
    "cublas": RuntimeError("CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    "cudnn": RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
    "mps": RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)"),
    "accelerator": type("AcceleratorError", (RuntimeError,), {})("unspecified launch failure"),
    "assert": RuntimeError("CUDA error: device-side assert triggered"),
}
broken = []
"""A device's error, which every later training in the process meets too."""


def leave_a_child(folder):
    if not (child := os.fork()):
        time.sleep(600)
        os._exit(0)
    with (folder / "children").open("a") as lines:
        lines.write(f"{child}\n")


class Toy(Task):
    def runs_user_code(self, job):
        return job.settings.get("own", False)

    def known_fault(self, result):
        return "its toy was bent" if result.settings["x"] else None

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
        if notes := os.environ.get("WANDB_NOTES"):
            (folder / "notes").write_text(notes)
        with (folder / "trained").open("a") as lines:
            lines.write(f"{job.id} {os.getpid()}\n")
        while (folder / "hold").exists():
            time.sleep(0.02)
        if fault in ("killed", "stuck"):
            leave_a_child(folder)
        if fault == "stuck":
            ctypes.PyDLL(None).sleep(600)  # Holds the GIL.
        if fault == "crashes":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.write(2, b"its last words\n")
            os.abort()
        if fault == "refuses-forks" and "--multiprocessing-fork" not in sys.orig_argv:
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        if fault in DEVICE_ERRORS and not (folder / "mended").exists():
            broken.append(DEVICE_ERRORS[fault])
        if broken:
            raise broken[0]
        if fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "memory":
            bytearray(1 << 60)
        if fault == "raises" and not (folder / "mended").exists():
            print("what the run printed", flush=True)
            raise ValueError("it broke")
        (self.store.run(job.id).path / "model.bin").write_text("what it learned")
        return Training(dev=self.score(job, None, "cpu"), warnings=["a doubt"] * (fault == "doubts"))

    def score(self, job, test, device):
        if test:
            write_bytes(self.store.run(job.id).step(test.key) / "predictions.tsv", b"what it found")
        noise = int(digest([job.seed, bool(test)])[:2], 16) / 256
        return Scores(values={"score": job.settings["x"] + noise + float(os.environ.get("DRIFT", 0))})
