"""The schema of one entry under a study's `datasets`."""

import codecs
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ablate.errors import Place, SettingError, about, suggest
from ablate.ner.corpus import FORMATS
from ablate.ner.corpus.source import Columns, Options
from ablate.ner.data.catalogue import CORPORA
from ablate.study.file.schema import AnyCase, FolderName, Listed, Schema, Text, validate

SPLITS = ("train", "dev", "test")
FILE_KEYS = (*SPLITS, "all")
READING_KEYS = ("format", "encoding", "labels", "columns", "offsets", "bad_offsets")
MAX_FOLDS = 100
MAX_FRACTIONS = 100
_HAS_FILES = "a catalogue corpus has its own files. Remove this key, or `corpus`."

Filled = Annotated[Text, Field(min_length=1)]
Sources = Annotated[list[Filled], Listed, Field(min_length=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]


def _format(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f"{name!r} is not a known format. {suggest(name, FORMATS)}")
    return name


def _encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a known encoding. Try cp1252, latin-1 or utf-16.") from None
    return name


def _shares(shares: list[float]) -> list[float]:
    whole = any(math.isclose(sum(shares), total, rel_tol=0.011) for total in (1, 100))
    if len(shares) != 3 or not whole or min(shares[:2]) <= 0 or shares[2] < 0:
        raise ValueError(
            "expected the percentages of train, dev and test, which add up to 100, as in [80, 10, 10]. "
            "Only test's may be 0."
        )
    return shares


def _type_name(name: str) -> str:
    if name == "O" or name != name.strip() or not name.isprintable():
        raise ValueError(f"{name!r} cannot name a type. To leave a type out, list it under `drop`.")
    return name


def _kept(types: Any) -> Any:
    return {"keep": types} if isinstance(types, list | str) else types


class Types(Schema):
    keep: Annotated[list[Filled], Listed, Field(min_length=1)] | None = None
    """Mentions of any other type are dropped."""
    drop: Annotated[list[Filled], Listed] = Field(default=[])
    """Mentions of these types are dropped."""
    map: dict[Filled, Annotated[Filled, AfterValidator(_type_name)]] = Field(default={})
    """A mapping from old names to new ones, applied after `keep` and `drop`. Several types may share one."""


class TableColumns(Schema):
    token: int = Field(ge=1)
    """The column of the tokens, counted from 1."""
    tag: int = Field(ge=1)
    """The column of the entity tags, counted from 1."""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.token == self.tag:
            raise ValueError("the token and the tag cannot share a column.")
        return self

    @property
    def places(self) -> Columns:
        return Columns(self.token, self.tag)


class CorpusEntry(Schema):
    name: FolderName | None = None
    """Its name in tables. By default, that of `corpus`."""
    corpus: Annotated[Text, AnyCase] | None = None
    """A corpus from the catalogue, in place of files."""
    train: Sources | None = None
    """The training split: a file, a folder, a glob or a catalogue corpus, or a list of them."""
    dev: Sources | None = None
    """The dev split. Without it, a tenth of the training documents is held out."""
    test: Sources | None = None
    """The test split. Without it, the study can only be scored on dev."""
    all: Sources | None = None
    """The whole corpus, in place of the three splits. It is split by document, with a fixed seed."""
    split: Annotated[list[float], AfterValidator(_shares)] | None = None
    """The percentages of `all` that go to train, dev and test. By default, [80, 10, 10]."""
    folds: int | None = Field(None, ge=2, le=MAX_FOLDS)
    """Cross-validate `all` in this many folds, in place of `split`. Each document is tested once."""
    also_test: Annotated[list[Filled | dict[str, Any]], Listed] = Field(default=[])
    """Further test sets for the same runs: catalogue corpora, files, or entries with `corpus` or `test`."""
    trees: Sources | None = None
    """CoNLL-U files with the trees for `parser: gold`, matched by tokens. Other sentences are left out."""
    format: Annotated[str, AnyCase, AfterValidator(_format)] | None = None
    """The files' format. By default, it is detected for each file."""
    encoding: Annotated[Text, AfterValidator(_encoding)] | None = None
    """The files' encoding, where it is not UTF-8."""
    labels: list[Text] | None = None
    """The names of integer tags, in order, as in [O, B-Disease, I-Disease]."""
    columns: TableColumns | None = None
    """The token and tag columns of a table, as in {token: 4, tag: 1}. By default, they are detected."""
    offsets: Annotated[Literal["characters", "bytes"], AnyCase] | None = None
    """The unit of the mentions' offsets. By default, characters."""
    bad_offsets: Annotated[Literal["refuse", "skip"], AnyCase] | None = None
    """What to do with mentions whose offsets do not match their text. By default, refuse the file."""
    types: Annotated[Types, BeforeValidator(_kept, json_schema_input_type=Types | list[str] | str)] = Types()
    """Entity types to keep, drop or map. A list means `keep`."""
    fraction: Fraction | Annotated[list[Fraction], Field(min_length=1, max_length=MAX_FRACTIONS)] = 1.0
    """The share of the training documents to use. A list gives nested subsets and a learning curve."""
    limit: int | None = Field(None, ge=1)
    """Use only the first N sentences of each split, for a quick test."""

    @property
    def sources(self) -> dict[str, dict[Place, str]]:
        """What each key names, by its place in the entry."""
        return {
            key: {(key, index) if len(items) > 1 else (key,): item for index, item in enumerate(items)}
            for key in (*FILE_KEYS, "trees")
            if (items := getattr(self, key))
        }

    @property
    def fractions(self) -> dict[str, float]:
        """By the name of each one's dataset, the smallest first."""
        shares = sorted(set(self.fraction)) if isinstance(self.fraction, list) else [self.fraction]
        return {f"{self.name}@{s!r}" if s < 1 and len(shares) > 1 else str(self.name): s for s in shares}

    @property
    def options(self) -> Options:
        """How to read them."""
        columns = self.columns.places if self.columns else None
        return Options(
            encoding=self.encoding,
            labels=self.labels,
            columns=columns,
            offsets=self.offsets,
            bad_offsets=self.bad_offsets,
        )

    def paths(self, folder: Path) -> dict[Place, Path]:
        """The user's files, from the study's folder. Those of `also_test` are among them."""
        own = {
            place: folder / (Path(source).expanduser() if source.startswith("~/") else source)
            for key, sources in self.sources.items()
            for place, source in sources.items()
            if key == "trees" or not in_catalogue(source, folder)
        }
        for at, further in self.further().items():
            own |= {(*at, *place): path for place, path in further.paths(folder).items()}
        return own

    def corpora(self, folder: Path) -> list[str]:
        """The catalogue corpora that it draws on."""
        named = [in_catalogue(source, folder) for key in FILE_KEYS for source in getattr(self, key) or ()]
        own = [self.corpus, *(listed[0] for listed in named if listed)]
        further = [name for entry in self.further().values() for name in entry.corpora(folder)]
        return [name for name in (*own, *further) if name]

    def further(self) -> dict[Place, "CorpusEntry"]:
        """The sets of `also_test`, each with its `name`, and `corpus` or `test`."""
        found: dict[Place, CorpusEntry] = {}
        for index, given in enumerate(self.also_test):
            place = ("also_test", index)
            if isinstance(given, str):
                # A bare path is read as the dataset's own files are.
                given = self.model_dump(include=set(READING_KEYS), exclude_none=True) | {"test": given}
            entry = _further(given, place)
            if str(entry.name).casefold() in {str(other.name).casefold() for other in found.values()}:
                raise SettingError(
                    place,
                    f"two test sets are named '{entry.name}'. Name each, as in {{name: a, test: a.tsv}}.",
                )
            found[place] = entry
        return found


def in_catalogue(source: str, folder: Path) -> tuple[str, str | None] | None:
    """The corpus, and any split, of `bc5cdr` or `bc5cdr:dev`. A file or folder of that name comes first."""
    name, colon, split = source.lower().partition(":")
    if name.strip() not in CORPORA or os.path.lexists(folder / source):
        return None
    return name.strip(), split.strip() if colon else None


def parse_entries(entries: Sequence[Any]) -> list[CorpusEntry]:
    """The entries, checked, each with its `name` and, unless it has files, its `corpus`."""
    parsed = [_entry(entry, index) for index, entry in enumerate(entries)]
    seen = set()
    for index, entry in enumerate(parsed):
        for name in entry.fractions:
            # Without regard to case, because names become folders.
            if name.casefold() in seen:
                raise SettingError(
                    (index,),
                    f"two datasets are named '{name}'. Give each its own name, "
                    "as in {name: half, corpus: ncbi-disease, fraction: 0.5}.",
                )
            seen.add(name.casefold())
    return parsed


def _entry(given: Any, index: int) -> CorpusEntry:
    if isinstance(given, str):
        name = _listed(given, (index,))
        return CorpusEntry(name=name, corpus=name)
    entry = validate(CorpusEntry, given, (index,))
    if not _file_keys(entry) and (entry.corpus or entry.name):
        entry = _with_corpus(entry, (index,))
    if problem := _conflict(entry):
        raise SettingError((index, *problem[:-1]), problem[-1])
    with about(index):
        entry.further()
    return entry


def _further(given: dict[str, Any], place: Place) -> CorpusEntry:
    entry = validate(CorpusEntry, given, place)
    for key in given:
        if key not in ("name", "corpus", "test", "trees", "types", "limit", *READING_KEYS):
            raise SettingError(
                (*place, key), "an additional test set is used only for testing. Remove this key."
            )
    if entry.test and entry.corpus:
        raise SettingError((*place, "test"), _HAS_FILES)
    if entry.test:
        first = Path(entry.test[0]).name.replace("*", "").lstrip(".") or "test"
        listed = first.lower().partition(":")[0] in CORPORA
        return entry.model_copy(update={"name": entry.name or (first.lower() if listed else first)})
    if not entry.corpus and not entry.name:
        raise SettingError(place, "it names no test set. Add `corpus` or `test`.")
    entry = _with_corpus(entry, place)
    if not CORPORA[str(entry.corpus)].has_splits:
        raise SettingError(place, f"{entry.corpus} has no test split. Choose another corpus.")
    if problem := _conflict(entry):
        raise SettingError((*place, *problem[:-1]), problem[-1])
    return entry


def _with_corpus(entry: CorpusEntry, place: Place) -> CorpusEntry:
    corpus = _listed(str(entry.corpus or entry.name), (*place, "corpus" if entry.corpus else "name"))
    name = entry.name if entry.corpus and entry.name else corpus
    return entry.model_copy(update={"name": name, "corpus": corpus})


def _file_keys(entry: CorpusEntry) -> list[str]:
    return [key for key in FILE_KEYS if getattr(entry, key)]


def _listed(name: str, place: tuple[str | int, ...]) -> str:
    if name.lower() not in CORPORA:
        raise SettingError(
            place,
            f"{name!r} is not in the catalogue. {suggest(name, CORPORA)} Give your own files as "
            "{name: mine, train: train.tsv, dev: dev.tsv, test: test.tsv} or {name: mine, all: corpus.tsv}.",
        )
    return name.lower()


def _conflict(entry: CorpusEntry) -> tuple[str, ...] | None:
    """The key at fault, if one is, and then the problem."""
    files = _file_keys(entry)
    if not files and not entry.name and not entry.corpus:
        return ("it names no corpus. Add `corpus`, `train` or `all`.",)
    if files and entry.corpus:
        return files[0], _HAS_FILES
    if entry.all and len(files) > 1:
        return files[0], "`all` is split into train, dev and test. Remove this key, or `all`."
    if files and not entry.train and not entry.all:
        return (f"there is `{files[0]}` but no training split. Add `train`.",)
    if files and not entry.name:
        return ("your own files need a name for the tables. Add `name`.",)
    if entry.split and entry.folds:
        return "folds", "it takes the place of `split`. Remove one of the two."
    uncut = entry.all or (entry.corpus and not CORPORA[entry.corpus].has_splits)
    for key in ("split", "folds"):
        if getattr(entry, key) and not uncut:
            return key, "it splits the corpus that `all` names. Give your files as `all`, or remove this key."
    for key in READING_KEYS:
        if getattr(entry, key) and not files:
            return key, "it says how to read your own files, and this dataset has none. Remove it."
    return None
