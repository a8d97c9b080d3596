"""Which runs a study uses as what, and all else that its report needs beside their results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from ablate.store.results import Metric

Kind = Literal["final", "trial", "factor", "sweep", "needed"]
"""A `needed` run is one that a final run rests on: see `Job.needs`."""
Point = dict[str, Any]
"""Settings by dotted path, laid over a variant's own."""


class RunRef(BaseModel):
    id: str
    kind: Kind
    dataset: str
    fold: int | None = None
    """Counted from 1; None where the dataset has no folds."""
    variant: str
    seed: int
    test: str | None = None
    """The key of its test scores; None where this use is scored on dev alone."""
    also_test: dict[str, str] = {}
    """The keys of its scores on the dataset's further test sets, by their names."""
    point: Point = {}
    """A factor's one setting, a trial's or sweep job's settings, or the tuned ones of a final run."""
    pruned: bool = False
    trial: int | None = None
    sweep: str | None = None

    @property
    def scorings(self) -> list[str | None]:
        """`test`, and then the further keys."""
        return [self.test, *self.also_test.values()]


def by_run(refs: Iterable[RunRef]) -> dict[str, list[RunRef]]:
    """By id, in order. Entries whose settings come to the same share one run, which is trained once."""
    found: dict[str, list[RunRef]] = {}
    for ref in refs:
        found.setdefault(ref.id, []).append(ref)
    return found


class Dataset(BaseModel):
    """A dataset as it was copied into the store."""

    name: str
    folds: list[dict[str, str]]
    """The digest of each split (`train`, `dev`, `test`), per fold. One entry where there are no folds."""
    sizes: list[dict[str, dict[str, int]]] = []
    """Per fold and split: how many there are of each thing that the task counts."""
    catalogue: str | None = None
    """Its name in the catalogue, only if it is whole and unchanged: published figures apply to it."""
    files: dict[str, str] = {}
    """The digests of the files that were read, by base name."""
    credit: str = ""
    notes: list[str] = []
    """Sentences on how the splits were made."""
    caveats: list[str] = []
    """Sentences that must stand under a table of test scores, such as counts of mended mentions."""
    warnings: list[str] = []
    advice: list[str] = []
    """Sentences for a dry run."""
    corpus: str | None = None
    """A digest of the files that it was cut from. Fractions, folds and other cuts of one corpus share it."""
    series: str | None = None
    """A digest of its splits before `fraction` was drawn. The points of one learning curve share it."""
    fraction: float = 1.0
    overlaps: dict[str, dict[str, float]] = {}
    """For `test` and `dev`: by other dataset, the share (of 1) of this one's text that both are scored on."""
    also_test: list["Dataset"] = []
    """Further test sets for its final runs, each with a `test` split alone. They enter no verdict."""

    @property
    def fold_numbers(self) -> list[int | None]:
        return [None] if len(self.folds) == 1 else list(range(1, len(self.folds) + 1))

    def splits(self, fold: int | None) -> dict[str, str]:
        return self.folds[(fold or 1) - 1]


class VariantRecord(BaseModel):
    name: str
    label: str
    against: list[str]
    seeds: list[int]
    components: list[str]
    """What it is made of, for the ticks of the ablation table."""
    settings: dict[str, Any]
    """Untuned, as in `Job.settings`."""
    deterministic: bool = False
    external: bool = False
    """It ran elsewhere, and only its predictions were scored here."""
    single_run: bool = False
    """Its one run is taken as given, though another might differ."""
    refit: bool = False
    """Its final runs trained on train and dev."""
    members: int = 0
    """For an ensemble: how many runs vote in each of its own."""
    fixed: bool = False
    """It has seeds of its own, to which the study's looks add none."""
    resources: dict[str, str] = {}
    """What it really used, in words, by role: `vectors`, `parser`."""


class Trial(BaseModel):
    number: int
    point: Point
    state: Literal["done", "pruned", "failed"]
    value: float | None = None
    """The dev metric: for a pruned trial, its best until then."""
    reason: str = ""
    values: list[float] = []
    """Of a finished trial, one for each of the search's `objectives`."""


class Search(BaseModel):
    """One variant's search on one dataset, or on one fold of it."""

    name: str
    """The Optuna study's name."""
    dataset: str
    fold: int | None = None
    variant: str
    sampler: str
    pruner: str
    budget: int
    seeds: list[int]
    space: dict[str, Any]
    trials: list[Trial] = []
    best: int | None = None
    """The number of the best finished trial."""
    ended: Literal["budget", "exhausted", "time"] | None = None
    """Why it ended; None while it goes on."""
    importances: dict[str, float] = {}
    """By PED-ANOVA; empty where too few trials finished."""
    components: list[str] | None = None
    """What the winner is made of. None while there is none."""
    objectives: dict[str, Literal["max", "min"]] = {}
    """Directions by name, in the stated order. Empty where the study's metric is the only one."""
    warmup: int | Literal["auto"] | None = None
    """None in a search that was stored before `auto` was the default."""
    judged_from: int | None = None
    """The first trial that the pruner could stop."""


class Manifest(BaseModel):
    name: str
    key: str
    """The digest of the study's resolved settings."""
    inputs: str
    """The digest of the corpora, vectors and code that they met."""
    written: float = 0.0
    notes: str = ""
    command: str
    metric: Metric
    evaluate: Literal["test", "dev"]
    factors_on: Literal["test", "dev"] = "dev"
    datasets: list[Dataset]
    variants: list[VariantRecord]
    looks: tuple[int, int] | None = None
    """The study's `seeds: {min, max}`."""
    margin: float | None = None
    """The margin that the looks were run with. A report takes the study's present one."""
    cells: dict[str, dict[str, bool]] = {}
    """For a factorial design: by variant and component, whether that is on."""
    uses: list[RunRef] = []
    searches: list[Search] = []
    warnings: list[str] = []
    """What preparing the inputs found, such as low vector coverage."""
    ignored: list[str] = []
    """What the study states to no effect."""
    source: Path | None = Field(default=None, exclude=True)
    """The study's file or, for one made in Python, its folder. The store keeps it as an `Origin`."""
    stated: dict[str, Any] = Field(default={}, exclude=True)
    """That `Origin`'s `study` and `overrides`."""
