"""What ablate adds to each run of a command or a function: python benchmarks/script_overhead.py [RUNS]

A study of RUNS more seeds is timed against a study of two, so that starting the command and its worker
cancels out. The same script, started RUNS times by a plain loop, is then subtracted. CPU time is that of all
processes, W&B's service among them, which takes Linux.
"""

import ctypes
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ablate.api.running import RunOptions, train
from ablate.study.file.loading import load

FILES = {
    "run.sh": 'echo \'{"val_score": 1, "test_score": 1}\'\n',
    "short.py": "def main(seed):\n    return {'val_score': 1, 'test_score': 1}\n",
}
KINDS = {
    "command": ("sh run.sh {seed}", ["sh", "run.sh"]),
    "function": ("short:main", [sys.executable, "-c", "import short; print(short.main(0))"]),
}
"""What a study states, and what a plain loop starts."""
PR_SET_CHILD_SUBREAPER = 36


def cost(work: Callable[[], None]) -> np.ndarray:
    """Milliseconds on the clock, and of CPU time."""
    began, busy = time.perf_counter(), sum(os.times()[:4])
    work()
    wall = time.perf_counter() - began
    with suppress(ChildProcessError):  # A process is counted once it has been waited for.
        while True:
            os.wait()
    return 1000 * np.array([wall, sum(os.times()[:4]) - busy])


def study(folder: Path, kind: str, mode: str, seeds: int) -> None:
    base = {kind: KINDS[kind][0], "metric": {"name": "score", "direction": "max"}}
    spec = {"seeds": seeds, "base": base, "variants": {"only": {}}, "wandb": {"mode": mode}}
    (folder / "study.yaml").write_text(json.dumps(spec))
    finished = train(load(folder / "study.yaml"), RunOptions(1, home=tempfile.mkdtemp(dir=folder)))
    assert not finished.failures, finished.failures
    mirrored = list(finished.store.home.glob("wandb/offline-run-*"))
    assert len(mirrored) == seeds * (mode == "offline"), "W&B has failed."


def loop(folder: Path, kind: str, runs: int) -> None:
    for _ in range(runs):
        subprocess.run(KINDS[kind][1], cwd=folder, capture_output=True, check=True)


def main(runs: int) -> None:
    logging.disable(logging.INFO)
    os.environ.pop("WANDB_MODE", None)
    # W&B's service outlives its parent. So it becomes this process's child, and is counted.
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    with tempfile.TemporaryDirectory() as name:
        for file, text in FILES.items():
            (folder := Path(name)).joinpath(file).write_text(text)
        for kind in KINDS:
            cost(partial(study, folder, kind, "disabled", 1))  # This process's imports.
            plain = cost(partial(loop, folder, kind, runs)) / runs
            print(f"{kind}, in a plain loop: {plain[0]:.0f} ms a run, {plain[1]:.0f} ms of CPU time")
            for mode in "disabled", "offline":
                many, few = (cost(partial(study, folder, kind, mode, seeds)) for seeds in (2 + runs, 2))
                wall, busy = (many - few) / runs - plain
                print(f"{kind}, W&B {mode}: {wall:.0f} ms more a run, {busy:.0f} ms more CPU time")
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
