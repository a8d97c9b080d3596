"""What a dataset's keys name: the user's files, catalogue corpora, or lists of both."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ablate.errors import InputError, Place, about, suggest
from ablate.ner.corpus import Corpus, Sentence, read
from ablate.ner.corpus.formats import brat
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.source import Source
from ablate.ner.data import splitting
from ablate.ner.data.catalogue import CORPORA
from ablate.ner.data.dataset_entry import SPLITS, CorpusEntry, in_catalogue
from ablate.store.cache import content_digest
from ablate.store.files import digest
from ablate.store.store import Store


@dataclass(frozen=True)
class Part:
    """A file, a folder or a glob that is read in one go."""

    place: Place
    """Where the entry names it."""
    path: Path
    corpus: str | None = None
    """The catalogue corpus that it belongs to."""

    @property
    def name(self) -> str:
        return self.corpus or self.path.name


Parts = dict[str, list[Part]]
"""By a dataset's key: `train`, `dev`, `test`, `all` or `trees`."""


def check(entry: CorpusEntry, folder: Path) -> None:
    """Find the user's files and check the catalogue's names, without reading or downloading."""
    own = entry.paths(folder)
    for key, sources in entry.sources.items():
        seen: set[str] = set()
        for place, source in sources.items():
            with about(*place):
                if key != "trees" and (listed := in_catalogue(source, folder)):
                    held = {f"{listed[0]}:{split}": source for split in _splits(key, *listed)}
                else:
                    held = {str(file.resolve()): file.name for file in _found(own[place], source)}
                if twice := [name for identity, name in held.items() if identity in seen]:
                    raise InputError(f"the list has {twice[0]} already. Name each file or corpus once.")
                seen |= held.keys()


def _found(path: Path, source: str) -> list[Path]:
    try:
        return find_files(path)
    except InputError as error:
        near = suggest(source, CORPORA, cutoff=0.8)
        if path.exists() or path.suffix or not near.startswith("Did"):
            raise
        raise InputError(f"{source}: no such file, folder or catalogue corpus. {near}") from error


def _splits(key: str, corpus: str, split: str | None) -> Sequence[str]:
    """Which splits of a catalogue corpus a key takes."""
    if not CORPORA[corpus].has_splits:
        raise InputError(f"{corpus} has no splits of its own. Use it as {{corpus: {corpus}, folds: 5}}.")
    if split is not None and split not in SPLITS:
        raise InputError(f"{corpus} has no split {split!r}. {suggest(split, SPLITS)}")
    return [split] if split else SPLITS if key == "all" else [key]


def locate(entry: CorpusEntry, folder: Path, store: Store) -> Parts:
    """Downloads what the catalogue has to give."""
    parts: Parts = {}
    if entry.corpus:
        for key, paths in CORPORA[entry.corpus].paths(store).items():
            parts[key] = [Part((key,), path, entry.corpus) for path in paths]
    own = entry.paths(folder)
    for key, sources in entry.sources.items():
        parts[key] = []
        for place, source in sources.items():
            if place in own:
                parts[key].append(Part(place, own[place]))
            elif listed := in_catalogue(source, folder):
                with about(*place):
                    files = CORPORA[listed[0]].paths(store)
                parts[key] += [Part(place, files[split][0], listed[0]) for split in _splits(key, *listed)]
    return parts


def digests(parts: Parts, store: Store) -> list[tuple[Part, dict[str, str]]]:
    """For each part, the digest of every file that reading it may open."""
    found = []
    for part in (part for listed in parts.values() for part in listed):
        with about(*part.place):
            files = find_files(part.path)
            # brat keeps a document in several files, and a glob may name only one of them.
            files = sorted({*files, *(twin for file in files for twin in _twins(file))})
            try:
                found.append((part, {str(file): content_digest(store, file) for file in files}))
            except (PermissionError, FileNotFoundError) as error:
                raise InputError(f"{error.filename}: cannot use it: {error.strerror}.") from None
    return found


def _twins(file: Path) -> list[Path]:
    plain = file.with_suffix("") if file.suffix.lower() == ".gz" else file
    if plain.suffix.lower() not in brat.SUFFIXES:
        return []
    endings = [
        case + packed for end in brat.SUFFIXES for case in (end, end.upper()) for packed in ("", ".gz")
    ]
    twins = [plain.with_name(plain.stem + ending) for ending in endings]
    return [twin for twin in twins if twin.is_file() and not twin.samefile(file)]


def named(files: list[tuple[Part, dict[str, str]]]) -> dict[str, str]:
    """The digests by base name. The files of a folder or a glob share one."""
    found: dict[str, str] = {}
    mixed = len({part.corpus for part, _ in files} - {None}) > 1
    for part, by_file in files:
        name, value = Path(next(iter(by_file))).name, next(iter(by_file.values()))
        if len(by_file) > 1:
            name, value = f"{part.path.name} ({len(by_file):,} files)", digest(list(by_file.values()))
        name = f"{part.corpus}'s {name}" if mixed and part.corpus else name
        found[f"{name} ({'.'.join(map(str, part.place))})" if name in found else name] = value
    return found


def read_part(part: Part, entry: CorpusEntry) -> Corpus:
    """The entry's `format` and the like describe the user's files alone."""
    with about(*part.place):
        if part.corpus:
            return read(part.path, positions=False)
        return read(part.path, format=entry.format, positions=False, **entry.options)


def join(corpora: Sequence[Corpus]) -> Corpus:
    """One after the other. Documents stay apart, but for those that share an id like PubMed's.

    A part that marks no documents is not made into one, which no cut could part and no test could resample.
    """
    if len(corpora) == 1:
        return corpora[0]
    joined = Corpus(repairs=sum((corpus.repairs for corpus in corpora), Counter[str]()))
    marked = any(corpus.sentences[0].doc is not None for corpus in corpora)
    shared = Source(Path(), repairs=joined.repairs)
    for number, corpus in enumerate(corpora):
        if not marked:
            joined.sentences += corpus.sentences
        elif corpus.sentences[0].doc is None:
            for block in splitting.units(corpus.sentences).runs:
                joined.sentences += _within(block, shared.document())
                joined.repairs["blocks of unmarked sentences taken as documents"] += 1
        else:
            names = replace(shared, path=Path(str(number)), repairs=Counter())
            ids = {doc: names.article(doc) for doc in dict.fromkeys(s.doc for s in corpus.sentences)}
            joined.sentences += [replace(sentence, doc=ids[sentence.doc]) for sentence in corpus.sentences]
    return joined


def _within(sentences: list[Sentence], doc: str) -> list[Sentence]:
    return [replace(sentence, doc=doc) for sentence in sentences]
