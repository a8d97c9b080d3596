"""What a task brings to a report. The base class suits a task that has one metric and no more to say."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ablate.report.document import Block, Section
from ablate.report.result_set import ExtraScore
from ablate.report.wording import Scale
from ablate.stats import from_counts
from ablate.store.manifest import Dataset, RunRef
from ablate.store.results import Metric, Result, Scores
from ablate.store.store import Store
from ablate.study.file.spec import Published

if TYPE_CHECKING:
    from ablate.report.records import Records


class Reporter:
    """Needs no study and, but where a method is given one, no store."""

    leading: ClassVar[dict[str, str]] = {}
    """The headers of the scores that stand before the metric in tables and `runs.csv`, by their names."""
    trailing: ClassVar[dict[str, str]] = {}
    """The same for those after it, in the ablation table alone."""
    style = ""
    """The CSS of its `Html` blocks."""

    def pool(self, folds: Sequence[Scores], metric: Metric) -> Scores:
        """One seed's score over several folds: their counts added up or, where there are none, their mean."""
        names = [name for name in folds[0].values if all(name in fold.values for fold in folds)]
        values = {name: fmean(fold.values[name] for fold in folds) for name in names}
        pooled = Scores(values=values, unit=folds[0].unit)
        if metric.formula != "none" and all(fold.counts for fold in folds):
            pooled.counts = [row for fold in folds for row in fold.counts]
            pooled.values[metric.name] = float(from_counts(np.sum(pooled.counts, axis=0), metric.formula))
        return pooled

    def complete(self, datasets: Sequence[Dataset], store: Store) -> None:
        """Fill in what an older manifest does not say of its datasets, as far as the store tells."""

    def measure(
        self, store: Store, ref: RunRef, result: Result, names: Sequence[str]
    ) -> dict[str, dict[str, ExtraScore]]:
        """By split and name, those of the study's `metrics` that follow from a run's stored files."""
        return {}

    def metric_names(self, asked: str, found: Collection[str]) -> list[str]:
        """The columns that one entry of `metrics` stands for. `found` are the names that runs have."""
        return [asked]

    def sections(self, records: "Records", scale: Scale) -> list[Section]:
        """They follow the results."""
        return []

    def examples(self, records: "Records", store: Store) -> list[Block]:
        """Test examples that one variant gets right and another wrong."""
        return []

    def published(self) -> list[Published]:
        """The figures that `baselines: published` quotes."""
        return []
