"""Corpora outside a run: download them ahead of time, count them, convert them, export a study's splits."""

import filecmp
import glob
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO, Unpack

from ablate import tasks
from ablate.api.designs import design_of
from ablate.errors import InputError, SettingError, suggest
from ablate.ner.corpus import FORMATS, Corpus, Sentence, read
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.source import Options
from ablate.ner.corpus.write import write_columns, write_jsonl
from ablate.ner.data import audit, catalogue, datasets
from ablate.ner.data.gathering import note_repairs
from ablate.ner.data.splits import read_split
from ablate.ner.parses.attachment import attachment_score
from ablate.ner.parses.parses import GOLD
from ablate.ner.settings import Settings
from ablate.ner.vectors import remote
from ablate.store.download import fetch
from ablate.store.files import committing, set_aside
from ablate.store.manifest import Dataset
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.file import loading

__all__ = ["convert", "export", "inspect", "pull"]

log = logging.getLogger(__name__)

Writer = Callable[[Iterable[Sentence], TextIO], None]
_WRITERS: dict[str, Writer] = {
    ".jsonl": write_jsonl,
    **dict.fromkeys([".tsv", ".conll", ".iob", ".iob2", ".bio", ".txt"], write_columns),
}
_VECTORS = "words.vectors"
_SPLIT_NAMES = {"train": "train(ing)?", "dev": "dev(el(opment)?)?|val(id(ation)?)?", "test": "test(ing)?"}


def pull(sources: Sequence[str | Path], overrides: Sequence[str] = ()) -> dict[str, str]:
    """Download catalogue corpora, `glove.6B`, or what study files need of them. Gives each one's credit."""
    known = {name.lower(): name for name in (*catalogue.CORPORA, catalogue.GLOVE_NAME)}
    _check_overrides(sources, overrides)
    names: list[str] = []
    for source in sources:
        if _is_study(source):
            names += _needed(loading.load(source, overrides))
        elif name := known.get(str(source).lower()):
            names.append(name)
        else:
            fix = suggest(source, known.values())
            raise InputError(f"'{source}' is neither in the catalogue nor a study's YAML file. {fix}")
    store, credits = Store(), {}
    for name in dict.fromkeys(names):
        if name == catalogue.GLOVE_NAME:
            fetch(store, catalogue.GLOVE)
            credits[name] = catalogue.GLOVE_CREDIT
        elif remote.is_url(name):
            link = remote.parse(name).link
            fetch(store, link)
            credits[link.name] = "Word vectors that the study names by their URL."
        else:
            catalogue.CORPORA[name].paths(store)
            credits[name] = catalogue.CORPORA[name].credit
    return credits


def inspect(
    source: str | Path,
    overrides: Sequence[str] = (),
    *,
    format: str | None = None,
    **options: Unpack[Options],
) -> list[dict[str, Any]]:
    """Counts and problems of a file, folder, glob or catalogue corpus, or of each dataset of a study.

    Each has a `name`, a `credit`, `splits` (a row of counts for each fold and split) and the lists of
    sentences `notes`, `caveats`, `warnings` and `advice`. A dataset with gold trees has `attachment`:
    the scores against them of the study's parsers, or else of the default one. A dataset's further test sets
    follow it.
    """
    _check_overrides([source], overrides)
    listed = str(source).lower() in catalogue.CORPORA and not os.path.exists(source)
    if not listed and not _is_study(source):
        return [_inspect_files(Path(source), format, options)]
    if stated := [key for key, value in {"format": format, **options}.items() if value]:
        raise InputError(
            f"--{stated[0].replace('_', '-')} applies only to a corpus file, and {source} is not one."
        )
    store = Store()
    try:
        study, found = (
            (None, datasets.load([str(source)], Path(), store)) if listed else _load(source, overrides, store)
        )
    except SettingError as error:
        raise InputError(error.problem) from None
    summaries = []
    for dataset in found:
        further = [
            each.model_copy(update={"name": f"{dataset.name} → {each.name}"}) for each in dataset.also_test
        ]
        for each in dataset, *further:
            stored = [{split: _stored(store, key) for split, key in fold.items()} for fold in each.folds]
            counts = [{split: found for split, (found, _) in fold.items()} for fold in stored]
            # Each fold holds the whole corpus. The first is parsed, so that its runs find their parses.
            if all(has_trees for _, has_trees in stored[0].values()):
                scores = _attachment(each, study, store)
                summaries.append(_summary(each, counts) | {"attachment": scores})
            else:
                summaries.append(_summary(each, counts))
    return summaries


def _attachment(dataset: Dataset, study: loading.Study | None, store: Store) -> list[dict[str, Any]]:
    """A parser that cannot be used is a note, since the counts are of use without it."""
    used = (
        [resolved.settings.get("parser") for resolved in design_of(study).untuned.values()] if study else []
    )
    parsers = [name for name in dict.fromkeys(used) if name and name.lower() != GOLD]
    scores = []
    for parser in parsers or [Settings.model_fields["parser"].default]:
        try:
            splits = list(dataset.folds[0].values())
            scores.append(
                attachment_score(store, splits, parser, study.folder if study else Path())._asdict()
            )
        except InputError as error:
            dataset.notes.append(f"There is no attachment score for {parser}: {error}")
    return scores


def convert(
    source: str | Path, out: str | Path, *, format: str | None = None, **options: Unpack[Options]
) -> dict[str, int]:
    """Write a corpus as JSONL or as IOB2 columns, by the ending of `out`. Gives its counts."""
    out = Path(out)
    if (writer := _WRITERS.get(out.suffix.lower())) is None:
        raise InputError(
            f"{out}: cannot tell the format from its extension. Use .jsonl for JSONL, or .tsv for columns."
        )
    _spare([out], find_files(Path(source)))
    corpus = _read(Path(source), format, options)
    if not audit.types(corpus.sentences):
        log.warning("%s", audit.no_mentions(source))
    if repairs := +corpus.repairs:
        log.warning("Repairs in reading %s: %s.", source, audit.tally(repairs))
    _write(out, writer, corpus.sentences)
    return audit.sizes(corpus.sentences)


def export(study: str | Path, folder: str | Path, overrides: Sequence[str] = ()) -> list[Path]:
    """Write the splits that a study's runs see, as `DATASET/SPLIT.tsv` or `DATASET/fold-N/SPLIT.tsv`."""
    store = Store()
    loaded, found = _load(study, overrides, store)
    keys = {
        Path(folder, dataset.name, f"fold-{fold}" if fold else "", f"{split}.tsv"): key
        for dataset in found
        for fold in dataset.fold_numbers
        for split, key in dataset.splits(fold).items()
    }
    for dataset in found:
        for each in dataset.also_test:
            keys[Path(folder, dataset.name, "also-test", each.name, "test.tsv")] = each.folds[0]["test"]
    entries = datasets.parse_entries(loaded.spec.datasets)
    sources = [path for entry in entries for path in entry.paths(loaded.folder).values()]
    _spare(keys, [file for path in sources for file in find_files(path)])
    for path, key in keys.items():
        _write(path, write_columns, read_split(store, key))
    for dataset in found:
        for sentence in (*dataset.notes, *dataset.caveats):
            log.info("%s: %s", dataset.name, sentence)
        if stale := sorted(set(Path(folder, dataset.name).rglob("*.tsv")) - keys.keys()):
            log.warning(
                "The folder also holds files that are not part of this export (%s), such as %s.",
                len(stale),
                stale[0],
            )
    return list(keys)


def _is_study(source: str | Path) -> bool:
    return Path(source).suffix.lower() in (".yaml", ".yml")


def _check_overrides(sources: Sequence[str | Path], overrides: Sequence[str]) -> None:
    if overrides and not any(map(_is_study, sources)):
        raise InputError("--set changes a study, and no study file was given. Remove it.")


def _load(source: str | Path, overrides: Sequence[str], store: Store) -> tuple[loading.Study, list[Dataset]]:
    study = loading.load(source, overrides)
    with study.locating("datasets"):
        if tasks.name_of(study) != "ner":
            raise SettingError(
                (),
                "this study trains your own model, whose data modules make its splits. `ablate data` reads "
                "only corpora of named entities. Check this study with `ablate run --dry-run`.",
            )
        if not study.spec.datasets:
            raise SettingError((), "the study names no corpus. Add one, as in `datasets: [ncbi-disease]`.")
        return study, datasets.load(study.spec.datasets, study.folder, store)


def _needed(study: loading.Study) -> list[str]:
    """Its catalogue corpora, and GloVe and the URLs that a variant, a factor or a search can use."""
    if tasks.name_of(study) != "ner":
        return []
    with study.locating("datasets"):
        entries = datasets.parse_entries(study.spec.datasets)
        names = [name for entry in entries for name in entry.corpora(study.folder)]
    design, sources = design_of(study), []
    for variant, resolved in design.untuned.items():
        sources.append(paths.flatten(resolved.settings).get(_VECTORS))
        sources += [point.get(_VECTORS) for point in design.factors.get(variant, [])]
        if isinstance(choices := design.spaces.get(variant, {}).get(_VECTORS), list):
            sources += choices
    glove = catalogue.GLOVE_NAME
    names += [glove] if any(str(source).lower() == glove.lower() for source in sources) else []
    return names + [str(source) for source in sources if remote.is_url(str(source))]


def _read(path: Path, format: str | None, options: Options) -> Corpus:
    if format and format.lower() not in FORMATS:
        raise InputError(f"--format: {format!r} is not a known format. {suggest(format, FORMATS)}")
    return read(path, format=format and format.lower(), positions=False, **options)


def _inspect_files(source: Path, format: str | None, options: Options) -> dict[str, Any]:
    near = suggest(source, catalogue.CORPORA)
    if (
        not source.exists()
        and not source.suffix
        and not glob.has_magic(str(source))
        and near.startswith("Did")
    ):
        raise InputError(f"{source}: no such file, folder or catalogue corpus. {near}")
    dataset, splits = Dataset(name=source.absolute().name, folds=[]), {}
    for split, path in _splits_in(source).items():
        corpus = _read(path, format, options)
        splits[split] = corpus.sentences
        note_repairs(dataset, split, corpus.repairs)
    dataset.warnings, dataset.advice = audit.problems([splits]), audit.advice([splits])
    return _summary(dataset, [{split: _counts(sentences) for split, sentences in splits.items()}])


def _splits_in(source: Path) -> dict[str, Path]:
    """A folder that holds just train and dev or test, by their usual names, is shown split by split."""
    if not source.is_dir():
        return {"all": source}
    members = sorted({source / file.relative_to(source).parts[0] for file in find_files(source)})
    named = {
        split: member
        for split, pattern in _SPLIT_NAMES.items()
        for member in members
        if re.fullmatch(rf"({pattern})(-\d+-of-\d+)?", member.name.partition(".")[0], re.IGNORECASE)
    }
    return named if "train" in named and len(named) == len(members) > 1 else {"all": source}


def _stored(store: Store, key: str) -> tuple[dict[str, Any], bool]:
    """A split's counts, and whether all its sentences have trees. Only one split is held at a time."""
    sentences = read_split(store, key)
    return _counts(sentences), all(sentence.heads for sentence in sentences)


def _counts(sentences: list[Sentence]) -> dict[str, Any]:
    return {
        "documents": None,
        **audit.sizes(sentences),
        "longest_sentence": max(len(sentence.tokens) for sentence in sentences),
        "types": dict(sorted(audit.types(sentences).items())),
    }


def _summary(dataset: Dataset, folds: Sequence[Mapping[str, dict[str, Any]]]) -> dict[str, Any]:
    rows = [
        {"fold": number if len(folds) > 1 else None, "split": split, **counts}
        for number, fold in enumerate(folds, 1)
        for split, counts in fold.items()
    ]
    return dataset.model_dump(include={"name", "credit", "notes", "caveats", "warnings", "advice"}) | {
        "splits": rows
    }


def _spare(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    originals = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in originals:
            raise InputError(f"{path} is part of the corpus, and would be overwritten. Write somewhere else.")


def _write(path: Path, writer: Writer, sentences: list[Sentence]) -> None:
    try:
        with committing(path) as draft:
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                writer(sentences, stream)
            if path.is_file() and not filecmp.cmp(path, draft, shallow=False):
                set_aside(path, "had other content")
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}. Choose another place.") from None
