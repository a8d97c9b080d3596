"""From a study's `datasets` to splits in the store: read, retyped, cut and counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ablate.errors import InputError, SettingError, about, suggest
from ablate.ner.corpus import Sentence, read
from ablate.ner.corpus.formats import brat
from ablate.ner.corpus.paths import find_files
from ablate.ner.data import audit, splitting
from ablate.ner.data.catalogue import CORPORA
from ablate.ner.data.dataset_entry import CorpusEntry, Types, parse_entries
from ablate.ner.data.splits import write_split
from ablate.ner.data.splitting import Splits
from ablate.store.cache import content_digest, recall, remember
from ablate.store.files import digest, file_digest
from ablate.store.integrity import intact
from ablate.store.manifest import Dataset
from ablate.store.store import Store

_PART = {"train": "the training split", "dev": "the dev split", "test": "the test split", "all": "the corpus"}


def load(entries: Sequence[Any], folder: Path, store: Store) -> list[Dataset]:
    """Copy each dataset into the store. Files are relative to `folder`.

    Raises SettingError at a place that starts with the entry's index. Nothing is read or downloaded
    before all entries are checked and their files found.
    """
    parsed = parse_entries(entries)
    for index, entry in enumerate(parsed):
        for key, path in entry.paths(folder).items():
            with about(index, key):
                find_files(path)
    datasets = []
    for index, entry in enumerate(parsed):
        with about(index):
            datasets.append(_load(entry, folder, store))
    return datasets


def note_repairs(dataset: Dataset, key: str, repairs: Counter[str]) -> None:
    """Repairs that reach the test split can flatter its scores, so they are caveats."""
    if repairs := +repairs:
        remarks = dataset.caveats if key in ("test", "all") else dataset.notes
        remarks.append(f"Repairs in reading {_PART[key]}: {audit.tally(repairs)}.")


def _load(entry: CorpusEntry, folder: Path, store: Store) -> Dataset:
    paths = CORPORA[entry.corpus].paths(store) if entry.corpus else entry.paths(folder)
    files = _digests(paths, store)
    question = [entry.model_dump(), {key: list(named.items()) for key, named in files.items()}, _code()]
    if known := recall(store, "datasets", question):
        dataset = Dataset.model_validate(known)
        if all(intact(store.input("splits", key), key) for fold in dataset.folds for key in fold.values()):
            return dataset
    dataset = _build(entry, paths, store)
    if _digests(paths, store) != files:
        raise InputError("its files changed while they were being read. Run the command again.")
    dataset.files = _named(paths, files)
    remember(store, "datasets", question, dataset.model_dump())
    return dataset


def _digests(paths: dict[str, Path], store: Store) -> dict[str, dict[str, str]]:
    """For each key, the digest of every file that reading it may open."""
    digests: dict[str, dict[str, str]] = {}
    for key, path in paths.items():
        with about(key):
            found = find_files(path)
            # brat keeps a document in several files, and a glob may name only one of them.
            found = sorted({*found, *(twin for file in found for twin in _twins(file))})
            try:
                digests[key] = {str(file): content_digest(store, file) for file in found}
            except (PermissionError, FileNotFoundError) as error:
                raise InputError(f"{error.filename}: cannot use it: {error.strerror}.") from None
    return digests


def _twins(file: Path) -> list[Path]:
    plain = file.with_suffix("") if file.suffix.lower() == ".gz" else file
    if plain.suffix.lower() not in brat.SUFFIXES:
        return []
    endings = [
        case + packed for end in brat.SUFFIXES for case in (end, end.upper()) for packed in ("", ".gz")
    ]
    twins = [plain.with_name(plain.stem + ending) for ending in endings]
    return [twin for twin in twins if twin.is_file() and not twin.samefile(file)]


def _named(paths: dict[str, Path], files: dict[str, dict[str, str]]) -> dict[str, str]:
    """By base name. The files of a folder or a glob share one digest."""
    named = {}
    for key, digests in files.items():
        name, value = Path(next(iter(digests))).name, next(iter(digests.values()))
        if len(digests) > 1:
            name, value = f"{paths[key].name} ({len(digests):,} files)", digest(list(digests.values()))
        named[f"{name} ({key})" if name in named else name] = value
    return named


@cache
def _code() -> str:
    """The digest of the code that reads corpora, so that a mended reader never meets a stale answer."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("*.py"), *here.parent.glob("corpus/**/*.py")])
    return digest([file_digest(path) for path in paths])


def _build(entry: CorpusEntry, paths: dict[str, Path], store: Store) -> Dataset:
    dataset = Dataset(name=str(entry.name), folds=[])
    if entry.corpus:
        dataset.credit = CORPORA[entry.corpus].credit
        dataset.caveats += CORPORA[entry.corpus].caveats
    given = {}
    for key, path in paths.items():
        with about(key):
            corpus = read(path, format=entry.format, **entry.options)
        given[key] = corpus.sentences
        note_repairs(dataset, key, corpus.repairs)
    folds = _cut(entry, _retype(given, entry.types, dataset), dataset)
    folds = _shrink(entry, folds, dataset)
    for number, fold in enumerate(folds, 1):
        if not audit.types(fold["train"]):
            raise InputError(
                f"the training split{f' of fold {number}' if entry.folds else ''} has no mentions, so there "
                f"is nothing to learn. {_why_no_mentions(entry)}"
            )
    if entry.corpus and CORPORA[entry.corpus].downloads and folds == [given]:
        dataset.catalogue = entry.corpus
    dataset.folds = [{split: write_split(store, part) for split, part in fold.items()} for fold in folds]
    dataset.sizes = [{split: audit.sizes(part) for split, part in fold.items()} for fold in folds]
    dataset.warnings = audit.problems(folds)
    # Folds are no remedy for a slice or for the sample.
    dataset.advice = [] if entry.corpus or entry.limit else audit.advice(folds)
    return dataset


def _why_no_mentions(entry: CorpusEntry) -> str:
    keys = [f"`{key}`" for key in ("columns", "types", "fraction", "limit") if key in entry.model_fields_set]
    return f"Check {' and '.join([*keys, 'the labels'])}: `ablate data inspect FILE` shows what was read."


def _retype(given: Splits, types: Types, dataset: Dataset) -> Splits:
    found = sum(map(audit.types, given.values()), Counter[str]())
    for key in ("keep", "drop", "map"):
        for name in getattr(types, key) or ():
            if name not in found:
                raise SettingError(
                    ("types", key), f"no mention has the type {name!r}. {suggest(name, found)}"
                )
    kept = {name for name in types.keep or found if name not in types.drop}
    if unused := sorted(types.map.keys() - kept):
        raise SettingError(
            ("types", "map"),
            f"{unused[0]!r} is dropped before it is mapped. List it under `keep`, not `drop`.",
        )
    if dropped := {name: count for name, count in found.items() if name not in kept}:
        dataset.caveats.append(f"Mentions of these types were dropped: {audit.tally(dropped)}.")
    if mapped := {f"{old} to {new}": found[old] for old, new in types.map.items() if old != new}:
        dataset.caveats.append(f"Types were mapped: {audit.tally(mapped)}.")
    if not dropped and not mapped:
        return given

    def retyped(sentence: Sentence) -> Sentence:
        spans = [s._replace(type=types.map.get(s.type, s.type)) for s in sentence.spans if s.type in kept]
        loose = tuple(span.start for span in spans if span.start in sentence.loose)
        return replace(sentence, spans=tuple(spans), loose=loose)

    return {key: list(map(retyped, sentences)) for key, sentences in given.items()}


def _cut(entry: CorpusEntry, given: Splits, dataset: Dataset) -> list[Splits]:
    if "dev" in given:
        return [given]
    corpus = splitting.units(given.get("all") or given["train"])
    whole = f"{len(corpus.runs):,} {corpus.name}"
    if corpus.name != "documents":
        whole += " (no boundaries between documents are marked)"
    if entry.folds:
        with about("folds"):
            folds = splitting.folds(corpus, entry.folds)
        dataset.notes.append(
            f"The corpus's {whole} were cut into {entry.folds} folds with a fixed seed. Each is tested once, "
            "and a fold's dev split is a tenth of its training part."
        )
        return folds
    if entry.all:
        train, dev, test = (share / sum(entry.split or [100]) for share in entry.split or [80, 10, 10])
        with about("all"):
            splits = splitting.cut(corpus, dev, test)
        dataset.notes.append(
            f"The corpus's {whole} were split with a fixed seed: "
            f"{100 * train:.3g}% train, {100 * dev:.3g}% dev, {100 * test:.3g}% test."
        )
        return [splits]
    with about("train"):
        splits = splitting.cut(corpus, splitting.DEV_SHARE, 0)
    dataset.notes.append(
        f"No dev split was given, so a tenth of the training split's {whole} was held out, with a fixed seed."
    )
    return [splits | ({"test": given["test"]} if "test" in given else {})]


def _shrink(entry: CorpusEntry, folds: list[Splits], dataset: Dataset) -> list[Splits]:
    if entry.limit and any(len(part) > entry.limit for fold in folds for part in fold.values()):
        folds = [{split: part[: entry.limit] for split, part in fold.items()} for fold in folds]
        dataset.caveats.append(f"Only the first {entry.limit:,} sentences of each split were used.")
    if entry.fraction < 1:
        units = [splitting.units(fold["train"]) for fold in folds]
        folds = [
            fold | {"train": splitting.fraction(corpus, entry.fraction)}
            for fold, corpus in zip(folds, units, strict=True)
        ]
        dataset.notes.append(
            f"Training used {100 * entry.fraction:.3g}% of its {units[0].name}, drawn with a fixed seed."
        )
    return folds
