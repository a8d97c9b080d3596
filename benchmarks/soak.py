"""Kill a searching study at random moments, and compare its tables with those of one left alone.

    python benchmarks/soak.py [--kills 30] [--workers 2] [--seed 0]

A study that ends before the kills are spent is compared, and another begins. Exits with 1 on any difference.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd

STUDY = {
    "name": "soak",
    "datasets": ["sample"],
    "seeds": 2,
    "base": {
        "words": {"vectors": "fit", "dim": 16},
        "lstm": {"hidden": 24},
        "graph": {"units": 8, "heads": 2},
        "train": {"lr": 1e-2, "max_epochs": 10, "patience": 4, "average": 0.9},
    },
    "variants": {"char": {}, "gat": {"against": "char"}},
    "search": {
        "trials": 6,
        "startup": 2,
        "warmup": 3,
        "space": {"train.lr": {"low": 1e-3, "high": 5e-2, "log": True}, "graph.layers": [1, 2]},
    },
}
WAYS = {
    "SIGKILL to all": (os.killpg, signal.SIGKILL),
    "SIGKILL to the driver": (os.kill, signal.SIGKILL),
    "SIGTERM": (os.killpg, signal.SIGTERM),
    "Ctrl-C": (os.killpg, signal.SIGINT),
}


def start(folder: Path, workers: int) -> subprocess.Popen:
    folder.mkdir(exist_ok=True)
    (folder / "soak.yaml").write_text(json.dumps(STUDY))
    with (folder / "output").open("w") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "ablate", "run", "soak.yaml", "--workers", str(workers)],
            cwd=folder,
            env=os.environ | {"ABLATE_HOME": "home"},
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def wait_a_while(process: subprocess.Popen, folder: Path, draw: random.Random) -> None:
    """Most kills wait for training to begin, or nearly all would fall on imports."""
    began, in_training = time.time(), draw.random() < 0.8
    while in_training and process.poll() is None:
        if any(path.stat().st_mtime > began for path in folder.glob("home/runs/*/progress.json")):
            break
        time.sleep(0.05)
    with suppress(subprocess.TimeoutExpired):
        process.wait(draw.uniform(0, 2 if in_training else 5))


def tables(folder: Path) -> dict[str, object]:
    report = folder / "reports/soak"
    timeless = [path for path in report.glob("*.tex") if "Time" not in path.read_text()]
    files = [report / "comparisons.csv", *timeless, *folder.glob("home/runs/*/*/test.predictions.tsv")]
    found = {str(path.relative_to(folder)): path.read_bytes() for path in files}
    return {**found, "runs.csv": pd.read_csv(report / "runs.csv").drop(columns="seconds").to_csv()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in ("kills", 30), ("workers", 2), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    draw, kills, studies = random.Random(arguments.seed), Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        if start(alone := Path(scratch, "alone"), arguments.workers).wait():
            sys.exit((alone / "output").read_text())
        expected = tables(alone)
        while True:
            process = start(folder := Path(scratch, f"soaked{studies}"), arguments.workers)
            if kills.total() < arguments.kills:
                wait_a_while(process, folder, draw)
                if process.poll() is None:
                    send, number = WAYS[way := draw.choice(list(WAYS))]
                    send(process.pid, number)
                    process.wait()
                    kills[way] += 1
                    continue
            if process.wait():
                sys.exit((folder / "output").read_text())
            found, studies = tables(folder), studies + 1
            if other := [name for name in expected | found if expected.get(name) != found.get(name)]:
                sys.exit(f"After {kills.total()} kills these differ: {', '.join(other)}")
            results = [json.loads(path.read_text()) for path in folder.glob("home/runs/*/result.json")]
            resumed = sum(result["resumed_from_epoch"] > 0 for result in results)
            print(f"Study {studies}: {len(found)} files are equal; {resumed} of {len(results)} runs resumed.")
            if kills.total() == arguments.kills:
                return print(f"{kills.total()} kills: {dict(kills)}")


if __name__ == "__main__":
    main()
