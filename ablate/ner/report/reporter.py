"""A tagger's columns, sections and published figures."""

import tomllib
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import ClassVar

import numpy as np

from ablate.errors import InputError, RunError
from ablate.ner.data.overlap import note_overlaps
from ablate.ner.report import breakdown, examples, measures
from ablate.ner.report.training_size import training_size
from ablate.ner.report.transfer import transfer
from ablate.ner.scoring import ALL_TYPES, OF_TYPE, f1
from ablate.report.document import Block, Section
from ablate.report.records import Records
from ablate.report.reporter import Reporter
from ablate.report.result_set import ExtraScore
from ablate.report.wording import Scale
from ablate.store.manifest import Dataset, RunRef
from ablate.store.results import Metric, Result, Scores
from ablate.store.store import Store
from ablate.study.file.spec import Published


class NerReporter(Reporter):
    leading: ClassVar = {"precision": "P", "recall": "R"}
    trailing: ClassVar = {"strict_f1": "Strict F1"}
    style = files(__package__).joinpath("examples.css").read_text("utf-8")

    def pool(self, folds: Sequence[Scores], metric: Metric) -> Scores:
        pooled = super().pool(folds, metric)
        if pooled.counts:
            correct, predicted, gold = np.sum(pooled.counts, axis=0).tolist()
            pooled.values["precision"] = 100 * correct / (predicted or 1)
            pooled.values["recall"] = 100 * correct / (gold or 1)
        if all(fold.strict for fold in folds):
            pooled.strict = strict = np.sum([fold.strict for fold in folds if fold.strict], axis=0).tolist()
            pooled.values["strict_f1"] = f1(*strict)
        for fold in folds:
            for title, rows in fold.breakdowns.items():
                sums = pooled.breakdowns.setdefault(title, {})
                for row, counts in rows.items():
                    sums[row] = np.add(sums.get(row, 0), counts).tolist()
            for kind, number in fold.errors.items():
                pooled.errors[kind] = pooled.errors.get(kind, 0) + number
        return pooled

    def complete(self, datasets: Sequence[Dataset], store: Store) -> None:
        if not any(dataset.corpus for dataset in datasets):
            # A report needs no splits. Without them, equal digests still show a shared test set.
            with suppress(InputError, RunError, OSError):
                note_overlaps(datasets, store)

    def measure(
        self, store: Store, ref: RunRef, result: Result, names: Sequence[str]
    ) -> dict[str, dict[str, ExtraScore]]:
        return measures.measure(store, ref, result, names)

    def metric_names(self, asked: str, found: Collection[str]) -> list[str]:
        typed = sorted(name for name in found if name.startswith(OF_TYPE))
        return typed if asked == ALL_TYPES and typed else [asked]

    def sections(self, records: Records, scale: Scale) -> list[Section]:
        return [training_size(records, scale), transfer(records, scale), breakdown.breakdown(records, scale)]

    def examples(self, records: Records, store: Store) -> list[Block]:
        datasets = records.manifest.datasets if records.split == "test" else []
        blocks = [block for dataset in datasets for block in examples.examples(records, store, dataset)]
        return [examples.LEGEND, *blocks] if blocks else []

    def published(self) -> list[Published]:
        text = files("ablate").joinpath("resources/published.toml").read_text("utf-8")
        rows = []
        for group in tomllib.loads(text)["group"]:
            origin = {"source": group.pop("source"), "protocol": group.pop("protocol")}
            for dataset, systems in group.items():
                for system, *parts, score in systems:
                    scores = dict(zip(self.leading, parts, strict=False), f1=score)
                    rows.append(Published(system=system, dataset=dataset, **scores, **origin))
        return rows
