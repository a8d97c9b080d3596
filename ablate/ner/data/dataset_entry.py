"""The schema of one entry under a study's `datasets`."""

import codecs
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ablate.errors import SettingError, suggest
from ablate.ner.corpus import FORMATS
from ablate.ner.corpus.source import Columns, Options
from ablate.ner.data.catalogue import CORPORA
from ablate.study.schema import AnyCase, FolderName, Listed, Schema, Text, validate

FILE_KEYS = ("train", "dev", "test", "all")
MAX_FOLDS = 100

Filled = Annotated[Text, Field(min_length=1)]


def _format(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f"{name!r} is no known format. {suggest(name, FORMATS)}")
    return name


def _encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise ValueError(f"{name!r} is no known encoding. Try cp1252, latin-1 or utf-16.") from None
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
    """New names by old, applied after `keep` and `drop`. Several types may share one."""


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
    train: Filled | None = None
    """The training split: a file, a folder or a glob, relative to the study file."""
    dev: Filled | None = None
    """The dev split. Without it, a tenth of the training documents is held out."""
    test: Filled | None = None
    """The test split. Without it, the study can only be scored on dev."""
    all: Filled | None = None
    """The whole corpus, in place of the three splits. It is cut by document, with a fixed seed."""
    split: Annotated[list[float], AfterValidator(_shares)] | None = None
    """The percentages of `all` that go to train, dev and test. By default, [80, 10, 10]."""
    folds: int | None = Field(None, ge=2, le=MAX_FOLDS)
    """Cross-validate `all` in this many folds, in place of `split`. Each document is tested once."""
    format: Annotated[str, AnyCase, AfterValidator(_format)] | None = None
    """The files' format. By default it follows from each file."""
    encoding: Annotated[Text, AfterValidator(_encoding)] | None = None
    """The files' encoding, where it is not UTF-8."""
    labels: list[Text] | None = None
    """The names of integer tags, in order, as in [O, B-Disease, I-Disease]."""
    columns: TableColumns | None = None
    """The layout of a table, where it is not to be guessed, as in {token: 4, tag: 1}."""
    offsets: Annotated[Literal["characters", "bytes"], AnyCase] | None = None
    """What the mentions' offsets count. By default, characters."""
    bad_offsets: Annotated[Literal["refuse", "skip"], AnyCase] | None = None
    """What to do with mentions whose offsets miss their text. By default, refuse the file."""
    types: Annotated[Types, BeforeValidator(_kept, json_schema_input_type=Types | list[str] | str)] = Types()
    """Entity types to keep, drop or map. A list means `keep`."""
    fraction: float = Field(1.0, gt=0, le=1)
    """The share of the training documents to use. A smaller fraction is a subset of a larger one."""
    limit: int | None = Field(None, ge=1)
    """Use only the first so many sentences of each split, for a quick trial."""

    @property
    def sources(self) -> dict[str, str]:
        """The user's files, by key."""
        return {key: value for key in FILE_KEYS if (value := getattr(self, key))}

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

    def paths(self, folder: Path) -> dict[str, Path]:
        """The same, from the study's folder."""
        return {
            key: folder / (Path(source).expanduser() if source.startswith("~/") else source)
            for key, source in self.sources.items()
        }


def parse_entries(entries: Sequence[Any]) -> list[CorpusEntry]:
    """The entries, checked, each with its `name` and, unless it has files, its `corpus`."""
    parsed = [_entry(entry, index) for index, entry in enumerate(entries)]
    seen = set()
    for index, entry in enumerate(parsed):
        # Without regard to case, because names become folders.
        if (name := str(entry.name).casefold()) in seen:
            raise SettingError(
                (index,),
                f"two datasets are named '{entry.name}'. Give each its own name, "
                "as in {name: half, corpus: ncbi-disease, fraction: 0.5}.",
            )
        seen.add(name)
    return parsed


def _entry(given: Any, index: int) -> CorpusEntry:
    if isinstance(given, str):
        name = _listed(given, (index,))
        return CorpusEntry(name=name, corpus=name)
    entry = validate(CorpusEntry, given, (index,))
    if problem := _conflict(entry):
        raise SettingError((index, *problem[:-1]), problem[-1])
    if entry.sources:
        return entry
    corpus = _listed(str(entry.corpus or entry.name), (index, "corpus" if entry.corpus else "name"))
    name = entry.name if entry.corpus and entry.name else corpus
    return entry.model_copy(update={"name": name, "corpus": corpus})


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
    files = list(entry.sources)
    if not files and not entry.name and not entry.corpus:
        return ("it names no corpus. Add `corpus`, `train` or `all`.",)
    if files and entry.corpus:
        return files[0], "a catalogue corpus has its own files. Remove this key, or `corpus`."
    if entry.all and len(files) > 1:
        return files[0], "`all` is cut into train, dev and test. Remove this key, or `all`."
    if files and not entry.train and not entry.all:
        return (f"there is `{files[0]}` but no training split. Add `train`.",)
    if files and not entry.name:
        return ("your own files need a name for the tables. Add `name`.",)
    if entry.split and entry.folds:
        return "folds", "it takes the place of `split`. Remove one of the two."
    for key in ("split", "folds"):
        if getattr(entry, key) and not entry.all:
            return key, "it cuts the corpus that `all` names. Give your files as `all`, or remove this key."
    for key in ("format", "encoding", "labels", "columns", "offsets", "bad_offsets"):
        if getattr(entry, key) and not files:
            return key, "it says how to read your own files, and this dataset has none. Remove it."
    return None
