"""What ablate adds to each run of a script: python benchmarks/script_overhead.py [RUNS]

A study of RUNS more seeds is timed against a study of two, so that starting the command and its worker
cancels out. The same script, started RUNS times by a plain loop, is then subtracted.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ablate.api.running import RunOptions, train
from ablate.study.file.loading import load

SCRIPT = 'echo \'{"val_score": 1, "test_score": 1}\'\n'


def study_seconds(folder: Path, seeds: int, mode: str) -> float:
    base = {"command": "sh run.sh {seed}", "metric": {"name": "score", "direction": "max"}}
    study = {"seeds": seeds, "base": base, "variants": {"only": {}}, "wandb": {"mode": mode}}
    (folder / "study.yaml").write_text(json.dumps(study))
    began = time.perf_counter()
    finished = train(load(folder / "study.yaml"), RunOptions(1, home=tempfile.mkdtemp(dir=folder)))
    assert not finished.failures, finished.failures
    return time.perf_counter() - began


def main(runs: int) -> None:
    logging.disable(logging.INFO)
    os.environ.pop("WANDB_MODE", None)
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("run.sh").write_text(SCRIPT)
        began = time.perf_counter()
        for seed in range(runs):
            subprocess.run(["sh", "run.sh", str(seed)], cwd=folder, capture_output=True, check=True)
        plain = (time.perf_counter() - began) / runs
        print(f"A plain loop: {1000 * plain:.0f} ms a run. Load average: {os.getloadavg()[0]:.1f}")
        study_seconds(folder, 1, "offline")  # This process's imports.
        for mode in "disabled", "offline":
            each = (study_seconds(folder, 2 + runs, mode) - study_seconds(folder, 2, mode)) / runs
            print(f"W&B {mode}: {1000 * (each - plain):.0f} ms more a run, {each / plain:.0f} times the loop")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
