"""The family of systems that ran elsewhere: their prediction files are scored here like any run's."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ablate.errors import InputError, SettingError
from ablate.ner import scoring
from ablate.ner.corpus.predictions import read_predictions
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.data import audit
from ablate.ner.data.dataset_entry import TableColumns
from ablate.ner.data.splits import read_split, write_split
from ablate.ner.parses.parses import Parse
from ablate.store.manifest import Dataset
from ablate.store.results import Job, Test, Training
from ablate.store.store import Store
from ablate.study.file.schema import Schema, validate
from ablate.study.task import Loop, Prepared, Resolved

FAMILY, VERSION = "elsewhere", 1


class External(Schema):
    predictions: str
    """A file, folder or glob of test predictions, a file per seed. `{dataset}` and `{fold}` are filled in."""
    deterministic: bool = False
    """The system has no randomness, so that one file is enough for a p-value."""
    encoding: str | None = None
    """The files' encoding, if it is not UTF-8."""
    columns: TableColumns | None = None
    """The columns of the token and the predicted tag, if they are not the first and the last."""


def resolve(own: dict[str, Any]) -> Resolved:
    settings = validate(External, own)
    stated = settings.model_dump(exclude_defaults=True)
    return Resolved(stated, stated, deterministic=settings.deterministic, external=True)


def prepare(
    store: Store, folder: Path, dataset: Dataset, fold: int | None, resolved: Resolved, *, test: bool
) -> Prepared:
    """A run for each file. Its seed is the file's place in the order of their names."""
    settings = External(**resolved.settings)
    if not test:
        left_out = (
            "Systems that ran elsewhere have only test predictions, and are left out of a study on dev."
        )
        return Prepared([], None, warnings=[left_out])
    files = _files(folder, settings.predictions, dataset.name, fold)
    if settings.deterministic and len(files) > 1:
        raise SettingError(
            ("deterministic",), f"a deterministic system has one file, but {len(files)} match."
        )
    split = dataset.splits(fold)
    gold = read_split(store, split["test"])
    jobs = []
    repairs: Counter[str] = Counter()
    columns = settings.columns.places if settings.columns else None
    for seed, path in enumerate(files):
        try:
            predicted = read_predictions(path, gold, repairs, encoding=settings.encoding, columns=columns)
        except InputError as error:
            where = f"{dataset.name}, fold {fold}" if fold else dataset.name
            raise SettingError(
                ("predictions",),
                f"{error} It was compared with the test split of {where}, which `ablate data export` writes. "
                "In the path, {dataset} and {fold} tell several splits' files apart.",
            ) from None
        jobs.append(
            Job(
                task="ner",
                family=FAMILY,
                version=VERSION,
                settings={**resolved.settings, "predictions": Path(settings.predictions).name},
                changed={},
                inputs={"train": split["train"], "predictions": write_split(store, predicted)},
                seed=seed,
            )
        )
    keys = [job.inputs["predictions"] for job in jobs]
    named = ", ".join(f"{path.name} (digest {key})" for path, key in zip(files, keys, strict=True))
    # A file that was copied would pass for a seed, and shrink the spread.
    equal = ", ".join(path.name for path, key in zip(files, keys, strict=True) if keys.count(key) > 1)
    warnings = [f"Files that count as different seeds hold equal predictions: {equal}."] if equal else []
    if repairs := +repairs:
        warnings.append(f"Repairs in reading {settings.predictions}: {audit.tally(repairs)}.")
    scored = Test(inputs={"test": split["test"]}, version=scoring.VERSION)
    return Prepared(jobs, scored, {"files": named}, warnings)


def _files(folder: Path, pattern: str, dataset: str, fold: int | None) -> list[Path]:
    pattern = os.path.expanduser(pattern).replace("{fold}", str(fold or 1))
    path = folder / pattern.replace("{dataset}", dataset)
    if path.is_dir():
        found = [child for child in path.iterdir() if not child.name.startswith(".")]
    elif path.exists():
        found = [path]
    else:
        pattern = pattern.replace("{dataset}", glob.escape(dataset))
        found = [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]
    if not (files := [file for file in found if file.is_file()]):
        raise SettingError(("predictions",), f"no file matches {path}. Paths are relative to the study file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(12), str(file)))


def train(job: Job, store: Store, loop: Loop) -> Training:
    return Training(dev=None)


@dataclass
class Stored:
    predicted: list[Sentence]

    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        if [s.tokens for s in sentences] != [s.tokens for s in self.predicted]:
            raise InputError("This system ran elsewhere: the store has its test predictions, but no model.")
        pairs = zip(sentences, self.predicted, strict=True)
        return [replace(sentence, spans=found.spans, loose=found.loose) for sentence, found in pairs]


def load(job: Job, store: Store, device: str) -> Stored:
    return Stored(read_split(store, job.inputs["predictions"]))
