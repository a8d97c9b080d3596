"""The tables of raw numbers, each of which is a CSV file of the report."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ablate.report.comparisons import Answer, Comparison, Effect, PooledComparison
from ablate.report.records import Records
from ablate.stats import Difference, Pooled

_ESTIMATE = dict.fromkeys(["delta", "low", "high"], "float64")
_TEST = _ESTIMATE | {"p": "float64", "p_adjusted": "float64", "verdict": "str"}


def runs_frame(records: Records) -> pd.DataFrame:
    """A row per finished use of a run. Pruned, failed, wrong and unfinished ones have none."""
    name, runs = records.metric.name, records.runs
    columns: dict[str, tuple[str, list[Any]]] = {
        key: (kind, [getattr(run.ref, key) for run in runs])
        for key, kind in (_text("id", "kind", "dataset", "variant") | {"seed": "int64"}).items()
    }

    def add(split: str, key: str, column: str = "") -> None:
        values = [scores.values.get(key) if (scores := run.scores(split)) else None for run in runs]
        columns.setdefault(column or f"{split}_{key}", ("float64", values))

    if records.imported:
        for key in [name, *(metric.name for metric in records.further)]:
            add("test", key, "" if key in columns else key)
    else:
        add("dev", name)
        for key in [*records.reporter.leading, name]:
            add("test", key)
        for key, kind in {"epochs": "int64", "parameters": "Int64", "seconds": "float64"}.items():
            columns[key] = kind, [getattr(run.result, key) for run in runs]
        if any(len(dataset.folds) > 1 for dataset in records.manifest.datasets):
            columns["fold"] = "Int64", [run.ref.fold for run in runs]
        for metric in records.further:
            add("dev", metric.name)
            add("test", metric.name)
    return pd.DataFrame({key: pd.Series(values, dtype=kind) for key, (kind, values) in columns.items()})


def comparisons_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    rows = [
        [c.dataset, c.variant, c.against, *_test(c), c.seeds, c.against_seeds, c.failed] for c in comparisons
    ]
    counts = dict.fromkeys(["seeds", "against_seeds", "failed"], "int64")
    return _frame(rows, _text("dataset", "variant", "against") | _TEST | counts)


def pooled_frame(records: Records, pooled: Sequence[PooledComparison]) -> pd.DataFrame:
    rows = []
    for c in pooled:
        found = c.difference if isinstance(c.difference, Pooled) else Pooled(0)
        wins = found.wins(records.metric.direction)
        rows.append([c.variant, c.against, len(found.datasets), *_test(c), wins, found.p_heterogeneity])
    after = {"wins": "int64", "p_heterogeneity": "float64"}
    return _frame(rows, _text("variant", "against") | {"datasets": "int64"} | _TEST | after)


def effects_frame(effects: Sequence[Effect]) -> pd.DataFrame:
    return _frame([[e.dataset, e.effect, *_test(e)] for e in effects], _text("dataset", "effect") | _TEST)


def metrics_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Further metrics describe, and so have neither a p-value nor a verdict."""
    rows = [
        [c.dataset, c.variant, c.against, name, *_estimate(found), found.method() if found else "no test"]
        for c in comparisons
        for name, found in c.others.items()
    ]
    return _frame(rows, _text("dataset", "variant", "against", "metric") | _ESTIMATE | _text("test"))


def _estimate(found: Difference | None) -> list[Any]:
    return [found.delta, found.low, found.high] if found else [None] * 3


def _test(answer: Answer) -> list[Any]:
    found = answer.difference
    return [*_estimate(found), found.p if found else None, answer.p_adjusted, answer.verdict]


def _text(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "str")


def _frame(rows: list[list[Any]], types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types)).astype(types)
