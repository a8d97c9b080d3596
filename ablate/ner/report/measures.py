"""A tagger's further metrics, from the predictions that its runs stored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ablate.errors import RunError
from ablate.ner import scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import decode
from ablate.ner.data.splits import read_split
from ablate.ner.models import stored
from ablate.report.result_set import ExtraScore
from ablate.stats import from_counts
from ablate.store.manifest import RunRef
from ablate.store.results import Counts, Result, Scores
from ablate.store.store import Store


def measure(
    store: Store, ref: RunRef, result: Result, names: Sequence[str]
) -> dict[str, dict[str, ExtraScore]]:
    """By split and name. What needs predictions or a split that the store lacks is left out."""
    folder, keys = store.run(ref.id), result.inputs | result.test_inputs
    files = {"dev": folder.path / stored.DEV_PREDICTIONS, "test": folder.step(ref.test) / stored.PREDICTIONS}
    found: dict[str, dict[str, ExtraScore]] = {}
    for split, scores in ("dev", result.dev), ("test", result.test):
        if not scores:
            continue
        found[split] = {name: _share(scores, name) for name in names if name in ("precision", "recall")}
        if not scoring.need_predictions(names):
            continue
        try:
            gold = _split(store.home, keys[split])
            predicted = _read(files[split], gold)
            # A fold may lack a type that the others have, and must still add its counts to theirs.
            splits = [role for role in ("train", "dev", "test") if role in keys] if ref.fold else [split]
            types = sorted(frozenset().union(*(_types(store.home, keys[role]) for role in splits)))
        except (FileNotFoundError, KeyError, ValueError, RunError):
            continue
        found[split] |= _measures(gold, predicted, names, types)
    return found


def _measures(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], names: Sequence[str], types: list[str]
) -> dict[str, ExtraScore]:
    parts = [(gold[part], predicted[part]) for part in scoring.units(gold)[1]]
    found = {
        name: _f1([scoring.count_loosely(*part, name) for part in parts])
        for name in names
        if name in scoring.LOOSE
    }
    by_type, none = [scoring.count_types(*part) for part in parts], [0.0, 0.0, 0.0]
    for kind in types:
        if (name := scoring.OF_TYPE + kind) in names or scoring.ALL_TYPES in names:
            found[name] = _f1([counts.get(kind, none) for counts in by_type])
    if "macro_f1" in names and (seen := sorted({kind for counts in by_type for kind in counts})):
        rows = [[number for kind in seen for number in counts.get(kind, none)] for counts in by_type]
        value = float(from_counts(np.sum(rows, axis=0).reshape(-1, 3), "macro_f1"))
        found["macro_f1"] = ExtraScore(value=value, formula="macro_f1", counts=rows, types=seen)
    return found


def _f1(rows: list[Counts]) -> ExtraScore:
    return ExtraScore(value=scoring.f1(*np.sum(rows, axis=0).tolist()), formula="f1", counts=rows)


def _share(scores: Scores, name: str) -> ExtraScore:
    rows = [[100 * row[0], row[1 if name == "precision" else 2]] for row in scores.counts]
    return ExtraScore(value=scores.values[name], formula="mean", counts=rows)


def _read(path: Path, gold: Sequence[Sentence]) -> list[Sentence]:
    """Raises ValueError unless the file has a line for each token of `gold`, and one after each sentence."""
    lines, at, predicted = path.read_bytes().decode().split("\n"), 0, []
    if len(lines) != 1 + sum(len(sentence.tokens) + 1 for sentence in gold):
        raise ValueError(f"{path} is cut short")
    for sentence in gold:
        tags = [line.rpartition("\t")[2] for line in lines[at : at + len(sentence.tokens)]]
        predicted.append(replace(sentence, spans=decode(tags), loose=()))
        at += len(tags) + 1
    return predicted


@lru_cache(maxsize=8)
def _split(home: Path, key: str) -> list[Sentence]:
    return read_split(Store(home), key)


@lru_cache
def _types(home: Path, key: str) -> frozenset[str]:
    return frozenset(span.type for sentence in _split(home, key) for span in sentence.spans)
