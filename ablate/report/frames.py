"""The two tables of raw numbers: `runs.csv` and `comparisons.csv`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ablate.report.comparisons import Comparison
from ablate.report.records import Records


def runs_frame(records: Records) -> pd.DataFrame:
    """A row per finished use of a run. Pruned, failed, wrong and unfinished ones have none."""
    name = records.metric.name
    tested = [*records.reporter.leading, name]
    scores = [f"dev_{name}", *(f"test_{key}" for key in tested)]
    types = {
        **dict.fromkeys(["id", "kind", "dataset", "variant"], "str"),
        "seed": "int64",
        **dict.fromkeys(scores, "float64"),
        "epochs": "int64",
        "parameters": "Int64",
        "seconds": "float64",
        "fold": "Int64",
    }
    rows = []
    for run in records.runs:
        ref, result = run.ref, run.result
        dev, test = (split.values if split else {} for split in (result.dev, result.test))
        row: list[Any] = [ref.id, ref.kind, ref.dataset, ref.variant, ref.seed, dev.get(name)]
        rows.append(
            [*row, *map(test.get, tested), result.epochs, result.parameters, result.seconds, ref.fold]
        )
    frame = pd.DataFrame(rows, columns=list(types)).astype(types)
    return frame if any(len(d.folds) > 1 for d in records.manifest.datasets) else frame.drop(columns="fold")


def comparisons_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    numbers = ["delta", "low", "high", "p", "p_adjusted"]
    counts = ["seeds", "against_seeds", "failed"]
    rows = []
    for c in comparisons:
        test = [d.delta, d.low, d.high, d.p] if (d := c.difference) else [None] * 4
        pair, sizes = [c.dataset, c.variant, c.against], [c.seeds, c.against_seeds, c.failed]
        rows.append([*pair, *test, c.p_adjusted, c.verdict, *sizes])
    frame = pd.DataFrame(rows, columns=["dataset", "variant", "against", *numbers, "verdict", *counts])
    return frame.astype(dict.fromkeys(numbers, "float64") | dict.fromkeys(counts, "int64"))
