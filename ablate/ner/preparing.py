"""Copy all that a variant reads into the store: corpora, vectors, parses, a transformer, own layers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ablate.errors import InputError, SettingError, about
from ablate.ner.data import audit, datasets
from ablate.ner.data.splits import read_split, write_split
from ablate.ner.models import own_layers
from ablate.ner.parses.backlog import Unparsed
from ablate.ner.parses.parses import check_parser, prepare_parses
from ablate.ner.pretrained import encoders
from ablate.ner.settings import Pretrain, Settings
from ablate.ner.vectors import pretraining, unlabelled, vectors
from ablate.store.cache import recall, remember
from ablate.store.manifest import Dataset
from ablate.store.store import Store
from ablate.study import paths
from ablate.usercode import modules

LOW_COVERAGE = 80.0
"""The percentage of training tokens with a vector under which a report warns."""
BY_DIGEST = ("words.vectors", "parser", "transformer.name", "multitask.helpers", "pretrain.text")
"""Settings that name files, which enter a run's id by their digests."""


def check(store: Store, folder: Path, used: dict[str, Any]) -> None:
    """Raise SettingError, quickly, if something that these settings name is amiss."""
    settings, flat = Settings.model_validate(used), paths.flatten(used)
    if "words.vectors" in flat:
        with about("words", "vectors"):
            vectors.check_vectors(settings.words.vectors, settings.words.dim, folder)
    with about("pretrain", "text"):
        unlabelled.check(settings.pretrain.text, folder)
    if "parser" in flat:
        with about("parser"):
            check_parser(settings.parser, folder)
    if settings.transformer.name != "none":
        with about("transformer", "name"):
            encoders.check_encoder()
    for part, layer in settings.own_layers.items():
        own_layers.snapshot(store, folder, part, layer)


class Inputs:
    """One variant's inputs on one fold. A `dry` one does no slow work, and so may not be `complete`."""

    def __init__(
        self, store: Store, folder: Path, dataset: Dataset, fold: int | None, *, test: bool, dry: bool
    ) -> None:
        self.store, self.folder, self.dataset, self.dry = store, folder, dataset, dry
        self.splits, self.fold = dataset.splits(fold), fold
        self.training = {"train": self.splits["train"], "dev": self.splits["dev"]}
        self.test = {"test": self.splits["test"]} if test else {}
        self.also_test = {
            # `test_types` is the split whose types are scored: predictions of any other are passed over.
            further.name: {"test": further.folds[0]["test"], "test_types": further.folds[0]["test"]}
            for further in (dataset.also_test if test else [])
        }
        self.shown: dict[str, Any] = {}
        """How a job states the settings that name files: never by path."""
        self.resources: dict[str, str] = {}
        self.warnings: list[str] = []
        self.complete = True
        self.unparsed: Unparsed | None = None
        """Where parsing is left, if it is not to be done at once."""

    def join_dev(self) -> None:
        """For a refit, before `gather`: dev becomes a part of the training split."""
        train, dev, test = (self.splits[name] for name in ("train", "dev", "test"))
        if dev == test:
            raise SettingError(
                ("refit",), f"{self.dataset.name} has one split as dev and test, so it would train on test."
            )
        for name, roles in {"test": self.test, **self.also_test}.items():
            count, words = self._overlap(roles["test"], dev) if roles else (0, "")
            if words:
                self.warnings.append(
                    f"The dev split, which a refit trains on, holds {count:,} sentences of "
                    f"{'the test split' if name == 'test' else name}, with {words}."
                )
        added = [replace(s, doc=s.doc and f"dev {s.doc}") for s in read_split(self.store, dev)]
        joined = write_split(self.store, read_split(self.store, train) + added)
        self.splits, self.training = self.splits | {"train": joined}, {"train": joined}

    def gather(self, used: dict[str, Any]) -> None:
        settings, flat = Settings.model_validate(used), paths.flatten(used)
        if settings.multitask.helpers:
            with about("multitask", "helpers"):
                self._helpers(settings.multitask.helpers)
        corpora = list(self.training)
        if "words.vectors" in flat:
            with about("words", "vectors"):
                self._vectors(settings.words.vectors, settings.words.dim)
        if settings.pretrain.text:
            with about("pretrain", "text"):
                self._pretrain(settings.pretrain)
        if "parser" in flat:
            with about("parser"):
                self._parses(settings.parser, corpora)
        if settings.transformer.name != "none":
            with about("transformer", "name"):
                self._transformer(settings.transformer.name)
        for part, layer in settings.own_layers.items():
            self.training[f"{part}_code"] = key = own_layers.snapshot(self.store, self.folder, part, layer)
            self.shown[f"{part}.layer"] = name = modules.plain(layer.layer)
            self.resources[f"{part} layer"] = f"{name} (digest {key})"

    def _helpers(self, entries: list[Any]) -> None:
        """The dataset itself is passed over, so that one list serves all of a study's datasets."""
        loaded = datasets.load(entries, self.folder, self.store)
        helpers = [
            (helper.name, helper.folds[0]["train"])
            for helper in loaded
            if helper.name != self.dataset.name and not _same_files(helper, self.dataset)
        ]
        if not helpers:
            raise InputError(f"they name only {self.dataset.name} itself. Add another corpus.")
        overlaps = []
        for number, (name, key) in enumerate(helpers, 1):
            self.training[f"helper{number}"] = key
            for split in ("dev", "test") if "test" in self.splits else ("dev",):
                count, words = self._overlap(self.splits[split], key)
                overlaps.append(f"{name} holds {count:,} of the {split} sentences of {self.dataset.name}")
                if words:
                    self.warnings.append(
                        f"The helper corpus {name} holds {count:,} {split} sentences, with {words}."
                    )
            for further, roles in self.also_test.items():
                count, words = self._overlap(roles["test"], key)
                if words:
                    self.warnings.append(
                        f"The helper corpus {name} holds {count:,} sentences of {further}, with {words}."
                    )
        self.shown["multitask.helpers"] = [name for name, _ in helpers]
        named = ", ".join(f"{name} (digest {key})" for name, key in helpers)
        self.resources["helper corpora"] = f"the training splits of {named}; {', '.join(overlaps)}"

    def _overlap(self, split: str, helper: str) -> tuple[int, str]:
        if (known := recall(self.store, "overlap", [split, helper])) is None:
            known = audit.repeated(read_split(self.store, split), read_split(self.store, helper))
            remember(self.store, "overlap", [split, helper], known)
        return known[0], known[1]

    def _vectors(self, source: str, dim: int) -> None:
        train = self.splits["train"]
        key = vectors.prepare_vectors(self.store, source, dim, self.folder, train, dry=self.dry)
        if key is None and source.lower() != "random":
            self.complete = False
            return
        self.shown["words.vectors"] = vectors.shown(source)
        self.resources["vectors"] = vectors.describe(source, key, self.store)
        if key:
            self.training["vectors"] = key
        if key and source.lower() != "fit" and self.store.input("vectors", key).exists():
            covered = vectors.coverage(self.store, key, train)
            self.resources["coverage"] = (
                f"{covered:.1f}% of the training tokens of {self.dataset.name} have a vector"
            )
            if covered < LOW_COVERAGE:
                self.warnings.append(
                    f"Only {covered:.1f}% of the training tokens are in {vectors.shown(source)}."
                )

    def _pretrain(self, settings: Pretrain) -> None:
        """Test sets are held out even where they are not scored, so that scoring them trains nothing anew.

        So is a refit's dev split: the refit then has the vectors of the run that chose its epochs.
        """
        held_out = [self.splits[name] for name in ("dev", "test") if name in self.splits]
        held_out += [further.folds[0]["test"] for further in self.dataset.also_test]
        found = pretraining.prepare(self.store, settings, self.folder, held_out, dry=self.dry)
        self.training["pretrain"] = found.key
        self.shown["pretrain.text"] = [part.name for part in found.parts]
        fold = "" if self.fold is None else f", fold {self.fold}"
        self.resources["pre-training text"] = found.named
        self.resources["pre-training text kept"] = f"for {self.dataset.name}{fold}, {found.size}"

    def _parses(self, parser: str, corpora: list[str]) -> None:
        self.shown["parser"] = Path(parser).name
        self.resources["parser"] = check_parser(parser, self.folder)
        for roles, names in (self.training, corpora), (self.test, list(self.test)):
            for name in names:
                roles[f"{name}_parses"] = self._parsed(roles[name], parser)
        for name, roles in self.also_test.items():
            try:
                roles["test_parses"] = self._parsed(roles["test"], parser)
            except InputError as error:
                raise InputError(f"in the test set {name}, {error}") from None

    def _parsed(self, split: str, parser: str) -> str:
        if self.unparsed:
            return self.unparsed.add(split, parser)
        return prepare_parses(self.store, split, parser, self.folder, dry=self.dry)

    def _transformer(self, name: str) -> None:
        if (key := encoders.prepare_encoder(self.store, name, self.folder, dry=self.dry)) is None:
            self.complete = False
            return
        self.training["transformer"] = key
        shown = Path(name).name if (self.folder / Path(name).expanduser()).is_dir() else name
        # A bare `none` in a run's settings would switch the transformer off.
        self.shown["transformer.name"] = "./none" if shown == "none" else shown
        self.resources["transformer"] = f"{shown} (digest {key})"
        doubts = encoders.doubts(self.store, key, self.splits["train"])
        self.warnings += [f"The tokenizer of {shown} {doubt}." for doubt in doubts]


def _same_files(one: Dataset, other: Dataset) -> bool:
    return sorted(one.files.values()) == sorted(other.files.values())
