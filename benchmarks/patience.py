"""Whether early stopping cut any variant of a study short, from the dev curves that its report holds.

    python benchmarks/patience.py REPORT [PATIENCE ...]

For each variant: the epochs that were kept, how many runs ended at the longest run's length, and the mean dev
score that a smaller patience would have lost. A variant that is starved of training keeps gaining as the
patience grows.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from ablate.report.result_set import ResultSet, RunRecord, file_of


def lost(run: RunRecord, patience: int) -> float:
    scores = [epoch.dev for epoch in run.curve if epoch.dev is not None]
    best = 0
    for at, score in enumerate(scores):
        if score > scores[best]:
            best = at
        if at - best >= patience:
            break
    return max(scores) - scores[best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path)
    parser.add_argument("patience", type=int, nargs="*", default=[2, 3, 4, 5])
    options = parser.parse_args()
    results = ResultSet.read(file_of(options.report))
    variants = defaultdict(list)
    for ref, run in zip(results.manifest.uses, results.runs, strict=True):
        if run.state == "done" and run.curve:
            variants[ref.variant].append(run)
    longest = max(run.epochs for runs in variants.values() for run in runs)
    print("variant", "runs", "median best", "latest best", f"ran {longest}", *options.patience, sep="\t")
    for name, runs in variants.items():
        kept = [run.best_epoch for run in runs]
        losses = (f"{fmean(lost(run, patience) for run in runs):.2f}" for patience in options.patience)
        whole = sum(run.epochs == longest for run in runs)
        print(name, len(runs), median(kept), max(kept), whole, *losses, sep="\t")


if __name__ == "__main__":
    main()
