"""From a study's `datasets` to splits in the store: read, retyped, cut and counted."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ablate.errors import InputError, about
from ablate.ner.data import audit, entity_types, sources, splitting
from ablate.ner.data.catalogue import CORPORA
from ablate.ner.data.dataset_entry import CorpusEntry, parse_entries
from ablate.ner.data.gathering import gather
from ablate.ner.data.overlap import note_overlaps
from ablate.ner.data.sources import Parts
from ablate.ner.data.splits import split_digest, write_split
from ablate.ner.data.splitting import Splits
from ablate.ner.data.transfer import further_test
from ablate.store.cache import recall, remember
from ablate.store.files import digest, file_digest
from ablate.store.integrity import intact
from ablate.store.manifest import Dataset
from ablate.store.store import Store


def load(entries: Sequence[Any], folder: Path, store: Store) -> list[Dataset]:
    """Copy each dataset into the store, once for each of its fractions. Files are relative to `folder`.

    Raises SettingError at a place that starts with the entry's index. Nothing is read or downloaded
    before all entries are checked and their files found.
    """
    parsed = parse_entries(entries)
    for index, entry in enumerate(parsed):
        for place, each in ({(): entry} | entry.further()).items():
            with about(index, *place):
                sources.check(each, folder)
    datasets = []
    for index, entry in enumerate(parsed):
        with about(index):
            datasets += _load(entry, folder, store)
    note_overlaps(datasets, store)
    return datasets


def _load(entry: CorpusEntry, folder: Path, store: Store) -> list[Dataset]:
    parts, further = sources.locate(entry, folder, store), []
    for place, each in entry.further().items():
        with about(*place):
            located = sources.locate(each, folder, store)
        further.append({key: listed for key, listed in located.items() if key in ("test", "trees")})

    def digests() -> list[list[tuple[sources.Part, dict[str, str]]]]:
        return [sources.digests(each, store) for each in (parts, *further)]

    files = digests()
    read = [[[part.place, part.corpus, list(named.items())] for part, named in each] for each in files]
    question = [entry.model_dump(), read, code_digest()]
    if known := recall(store, "datasets", question):
        datasets = [Dataset.model_validate(fields) for fields in known]
        held = [each for dataset in datasets for each in (dataset, *dataset.also_test)]
        keys = {key for each in held for fold in each.folds for key in fold.values()}
        if all(intact(store.input("splits", key), key) for key in keys):
            return datasets
    datasets = _build(entry, parts, further, store)
    if digests() != files:
        raise InputError("its files changed while they were being read. Run the command again.")
    for dataset in datasets:
        for holder, own in zip([dataset, *dataset.also_test], files, strict=True):
            holder.files = sources.named(own)
        dataset.corpus = digest(
            sorted({key for part, named in files[0] if part.place[0] != "trees" for key in named.values()})
        )
    remember(store, "datasets", question, [dataset.model_dump() for dataset in datasets])
    return datasets


@cache
def code_digest() -> str:
    """The digest of the code that reads corpora, so that a mended reader never meets a stale answer."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("*.py"), *here.parent.glob("corpus/**/*.py")])
    return digest([file_digest(path) for path in paths])


def _build(entry: CorpusEntry, parts: Parts, further: list[Parts], store: Store) -> list[Dataset]:
    shared = Dataset(name=str(entry.name), folds=[])
    read = gather(entry, parts, shared)
    given = entity_types.retype(read, entry.types, shared.caveats)
    whole = _limit(entry, _cut(entry, given, shared), shared)
    shared.series = digest([{split: split_digest(part) for split, part in fold.items()} for fold in whole])
    known = {name for fold in whole for name in audit.types(fold["train"])}
    listing = CORPORA[entry.corpus] if entry.corpus else None
    datasets = []
    for name, share in entry.fractions.items():
        dataset = shared.model_copy(deep=True, update={"name": name, "fraction": share})
        folds = _fraction(share, whole, dataset)
        for number, fold in enumerate(folds, 1):
            if not audit.types(fold["train"]):
                where = (f" of fold {number}" if entry.folds else "") + (f" of {name}" * (name != entry.name))
                raise InputError(
                    f"the training split{where} has no mentions, so there is nothing to learn. "
                    f"{_why_no_mentions(entry)}"
                )
        if listing and listing.downloads and folds == [read] and not entry.trees:
            dataset.catalogue = entry.corpus
        dataset.folds = [{split: write_split(store, part) for split, part in fold.items()} for fold in folds]
        dataset.sizes = [{split: audit.sizes(part) for split, part in fold.items()} for fold in folds]
        dataset.warnings += audit.problems(folds)
        # Folds are no remedy for a slice or for the sample.
        dataset.advice = [] if entry.corpus or entry.limit else audit.advice(folds)
        for (place, each), located in zip(entry.further().items(), further, strict=True):
            with about(*place):
                dataset.also_test.append(further_test(each, located, entry, folds, known, store))
        datasets.append(dataset)
    return datasets


def _why_no_mentions(entry: CorpusEntry) -> str:
    keys = [f"`{key}`" for key in ("columns", "types", "fraction", "limit") if key in entry.model_fields_set]
    return f"Check {' and '.join([*keys, 'the labels'])}: `ablate data inspect FILE` shows what was read."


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
            f"The corpus's {whole} were split into {entry.folds} folds with a fixed seed. Each is tested "
            "once, and a fold's dev split is a tenth of its training part."
        )
        return folds
    if "all" in given:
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


def _limit(entry: CorpusEntry, folds: list[Splits], dataset: Dataset) -> list[Splits]:
    if entry.limit and any(len(part) > entry.limit for fold in folds for part in fold.values()):
        dataset.caveats.append(f"Only the first {entry.limit:,} sentences of each split were used.")
        return [{split: part[: entry.limit] for split, part in fold.items()} for fold in folds]
    return folds


def _fraction(share: float, folds: list[Splits], dataset: Dataset) -> list[Splits]:
    if share == 1:
        return folds
    units = [splitting.units(fold["train"]) for fold in folds]
    dataset.notes.append(f"Training used {100 * share:.3g}% of its {units[0].name}, drawn with a fixed seed.")
    return [
        fold | {"train": splitting.fraction(corpus, share)} for fold, corpus in zip(folds, units, strict=True)
    ]
