"""How long the report of a large study takes, and how much it prints.

    python benchmarks/large_report.py [--variants 50] [--datasets 15] [--seeds 5] [--keep FOLDER]

The scores are simulated, with counts for 100 documents and learning curves. The time is the CPU time of
`ablate report` on their `results.json.gz`, beside that of four variants on one dataset in the same run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ablate.report.result_set import FILE, ResultSet, RunRecord
from ablate.store.manifest import Dataset, Manifest, RunRef, VariantRecord
from ablate.store.results import Epoch, Metric, Scores

DOCUMENTS = 100


def simulated(variants: int, datasets: int, seeds: int) -> ResultSet:
    random = np.random.default_rng(0)
    names = ["baseline", *(f"variant-{number}" for number in range(1, variants))]
    skills = np.append(0, random.normal(0, 0.015, variants - 1))
    manifest = Manifest(
        name="large",
        key="",
        inputs="",
        command="python benchmarks/large_report.py",
        metric=Metric(name="f1", direction="max", formula="f1"),
        evaluate="test",
        datasets=[Dataset(name=f"corpus-{number + 1}", folds=[{}]) for number in range(datasets)],
        variants=[
            VariantRecord(
                name=name,
                label=name,
                against=names[: min(index, 1)],
                seeds=list(range(seeds)),
                components=[],
                settings={},
            )
            for index, name in enumerate(names)
        ],
    )
    runs = []
    for dataset in manifest.datasets:
        gold, ease = 1 + random.poisson(9, DOCUMENTS), random.uniform(0.7, 0.88)
        for name, skill in zip(names, skills, strict=True):
            for seed in range(seeds):
                ref = RunRef(id=str(len(runs)), kind="final", dataset=dataset.name, variant=name, seed=seed)
                manifest.uses.append(ref)
                runs.append(_run(random, gold, ease + skill))
    return ResultSet(manifest=manifest, runs=runs, task="ner")


def _run(random: np.random.Generator, gold: np.ndarray, skill: float) -> RunRecord:
    correct = random.binomial(gold, skill)
    counts = np.stack([correct, correct + random.binomial(gold, 1 - skill), gold], axis=1)
    right, predicted, total = sums = counts.sum(0)
    f1 = 200 * right / (predicted + total)
    scores = Scores(
        values={"f1": f1, "precision": 100 * right / predicted, "recall": 100 * right / total},
        counts=counts.tolist(),
        breakdowns={"seen": {"seen": (sums - sums // 3).tolist(), "unseen": (sums // 3).tolist()}},
        errors={"missed": int(total - right), "spurious": int(predicted - right)},
    )
    curve = [Epoch(epoch=n, loss=1 / n, dev=f1 - (n - 15) ** 2 / 20) for n in range(1, 21)]
    return RunRecord(test=scores, curve=curve, epochs=20, best_epoch=15, parameters=10**6, seconds=60)


def measure(results: ResultSet, folder: Path) -> tuple[float, int]:
    """CPU seconds, and the lines printed."""
    folder.mkdir(parents=True)
    (folder / FILE).write_bytes(results.packed())
    before = os.times()
    command = [sys.executable, "-m", "ablate", "report", str(folder)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return sum(os.times()[2:4]) - sum(before[2:4]), len(printed.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in ("variants", 50), ("datasets", 15), ("seeds", 5):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--keep", type=Path, help="A new folder, in which the reports stay.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        small, _ = measure(simulated(4, 1, options.seeds), folder / "small")
        large, lines = measure(simulated(options.variants, options.datasets, options.seeds), folder / "large")
    print(f"4 variants on 1 dataset: {small:.1f} s of CPU time.")
    print(f"{options.variants} variants on {options.datasets} datasets: {large:.1f} s", end=" ")
    print(f"({large / small:.1f} times as long), and {lines} lines.")


if __name__ == "__main__":
    main()
