"""From a design to runs with ids: the inputs go into the store, and the manifest is drawn up."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ablate.errors import InputError, SettingError
from ablate.store.files import digest
from ablate.store.manifest import Dataset, Kind, Manifest, Point, RunRef, VariantRecord
from ablate.store.results import Job, Test
from ablate.study import derived, paths
from ablate.study.design import Design
from ablate.study.file.tables import check_names
from ablate.study.space import samples
from ablate.study.task import Prepared

log = logging.getLogger(__name__)

MANY_RUNS, MAX_RUNS = 1_000, 100_000


@dataclass(frozen=True)
class Cell:
    """A variant on a dataset, or on one fold of it."""

    dataset: Dataset
    fold: int | None
    variant: str


@dataclass(frozen=True)
class Planned:
    ref: RunRef
    job: Job
    test: Test | None
    also_test: list[Test] = field(default_factory=list)


class Plan:
    """A `dry` plan downloads no vectors and parses nothing, so it may not know every run's id."""

    def __init__(self, design: Design, *, dry: bool = False) -> None:
        self.design, self.spec, self.task, self.dry = design, design.spec, design.task, dry
        self._prepared: dict[str, Prepared | None] = {}
        self._said: set[str] = set()
        self._refuse_if_huge(1)
        self._check()
        with design.study.locating("datasets"):
            self.datasets = self.task.load(self.spec.datasets)
        if not self.datasets:
            raise design.study.fault(
                ("datasets",), "the study has none. Add one, as in `datasets: [sample]`."
            )
        if self.spec.tables:
            with design.study.locating():
                self._check_tables()
        if (total := self._refuse_if_huge(sum(len(dataset.folds) for dataset in self.datasets))) >= MANY_RUNS:
            log.info("This study plans up to %s runs.", f"{total:,}")
        for index, dataset in enumerate(self.datasets):
            self._say(logging.INFO, dataset.name, dataset.notes)
            self._say(logging.WARNING, dataset.name, dataset.warnings)
            if self.spec.evaluate == "test" and "test" not in dataset.folds[0]:
                # An entry with several fractions is several datasets.
                by_entry = len(self.datasets) == len(self.spec.datasets)
                place, subject = (("datasets", index), "it") if by_entry else (("datasets",), dataset.name)
                raise design.study.fault(
                    place, f"{subject} has no test split. Add `test:`, or set `evaluate: dev`."
                )
            if dataset.also_test and self.spec.evaluate == "dev":
                self._say(logging.WARNING, dataset.name, ["With `evaluate: dev`, `also_test` is not scored."])
            for further in dataset.also_test:
                self._say(logging.WARNING, f"{dataset.name}, tested on {further.name}", further.warnings)
        with design.study.locating("metrics"):
            self.task.check_metrics([metric.name for metric in self.spec.metrics], self.datasets)
        self._say(logging.WARNING, "", design.ignored)

    def cells(self) -> Iterator[Cell]:
        for dataset in self.datasets:
            for fold in dataset.fold_numbers:
                for variant in self.design.untuned:
                    yield Cell(dataset, fold, variant)

    def size(self, variant: str) -> dict[Kind, int]:
        """At most how many runs a variant has on one dataset or fold, by kind."""
        design, search = self.design, self.spec.search
        seeds = 1 if design.untuned[variant].deterministic else len(design.seeds(variant))
        most = design.looks[1] if design.looks and design.grows(variant) else seeds
        return {
            "final": most,
            "needed": most * derived.needed(design, variant),
            "factor": seeds * len(design.factors.get(variant, [])),
            "trial": search.trials * search.seeds if search and variant in design.spaces else 0,
        }

    def runs(self, cell: Cell, kind: Kind, point: Point, seeds: Sequence[int] | None = None) -> list[Planned]:
        """A cell's runs at `point`, on the variant's seeds unless others are given.

        Final runs come after the runs that they need, which have a kind and seeds of their own.
        """
        if not (prepared := self._prepare(cell, point, seeds, kind)):
            return []
        shared: dict[str, Any] = {"dataset": cell.dataset.name, "fold": cell.fold, "variant": cell.variant}
        key = prepared.test.key if prepared.test else None
        further = prepared.also_test if kind == "final" else {}
        needed = [
            Planned(RunRef(id=job.id, kind="needed", seed=job.seed, point=point, **shared), job, None)
            for job in prepared.needed
        ]
        shared["also_test"] = {name: test.key for name, test in further.items()}
        return needed + [
            Planned(
                RunRef(id=job.id, kind=kind, seed=job.seed, test=key, point=point, **shared),
                job,
                prepared.test,
                list(further.values()),
            )
            for job in prepared.jobs
        ]

    def fixed(self) -> list[Planned]:
        """The runs that wait for no search: finals of the variants that are not tuned, and factors."""
        finals = [
            run
            for cell in self.cells()
            if cell.variant not in self.design.spaces
            for run in self.runs(cell, "final", {})
        ]
        # Seed by seed, so that a study cut short has a whole table.
        finals.sort(key=lambda run: run.ref.seed)
        return finals + [
            run
            for cell in self.cells()
            for point in self.design.factors.get(cell.variant, [])
            for run in self.runs(cell, "factor", point)
        ]

    def manifest(self) -> Manifest:
        design, spec = self.design, self.spec
        untuned = [(cell, self._prepare(cell, {}, None, "final")) for cell in self.cells()]
        ready = [(cell, prepared) for cell, prepared in untuned if prepared]
        variants: dict[str, VariantRecord] = {}
        for cell, prepared in ready:
            name, resolved = cell.variant, design.untuned[cell.variant]
            variant = variants.setdefault(
                name,
                VariantRecord(
                    name=name,
                    label=design.study.variants[name].label or name,
                    against=design.study.variants[name].against,
                    seeds=[job.seed for job in prepared.jobs],
                    components=design.components(name, {}),
                    settings=paths.merge(prepared.jobs[0].settings, self.task.defaults(resolved))
                    if prepared.jobs
                    else {},
                    deterministic=resolved.deterministic,
                    external=resolved.external,
                    fixed=bool(design.looks and design.study.variants[name].seeds),
                    refit=design.refits(name),
                    members=design.members(name),
                ),
            )
            for role, words in prepared.resources.items():
                if words not in (known := variant.resources.get(role, "")):
                    variant.resources[role] = f"{known}; {words}" if known else words
        uses = [run.ref for run in self.fixed()]
        inputs = [[[job.id for job in found.jobs], found.test and found.test.key] for _, found in ready]
        inputs += [[test.key] for _, found in ready for test in found.also_test.values()]
        return Manifest(
            name=spec.name,
            key=design.key,
            inputs=digest([inputs, [ref.id for ref in uses]]),
            notes=spec.notes,
            command=design.study.command,
            source=design.study.source,
            stated=design.study.stated,
            metric=design.metric,
            evaluate=spec.evaluate,
            factors_on="test" if self._tested("factor") else "dev",
            datasets=self.datasets,
            variants=list(variants.values()),
            uses=uses,
            looks=design.looks,
            margin=spec.margin if design.looks else None,
            cells=design.cells,
            ignored=design.ignored,
            warnings=list(
                dict.fromkeys(
                    f"{cell.dataset.name}: {text}" for cell, found in ready for text in found.warnings
                )
            ),
        )

    def _tested(self, kind: Kind) -> bool:
        wanted = kind == "final" or (kind == "factor" and self.spec.factors_on == "test")
        return wanted and self.spec.evaluate == "test"

    def _prepare(self, cell: Cell, point: Point, seeds: Sequence[int] | None, kind: Kind) -> Prepared | None:
        seeds = seeds or self.design.seeds(cell.variant)
        how = {"final": kind == "final", "test": self._tested(kind), "dry": self.dry}
        key = digest([cell.dataset.name, cell.fold, cell.variant, point, seeds, how])
        if key not in self._prepared:
            with self.design.study.locating_variant(self.design.origin(cell.variant)):
                prepared = derived.prepare(
                    self.design, self.task, cell.dataset, cell.fold, cell.variant, point, seeds, **how
                )
            if prepared:
                self._say(
                    logging.INFO, "", [f"{role}: {words}" for role, words in prepared.resources.items()]
                )
                self._say(logging.WARNING, cell.dataset.name, prepared.warnings)
            self._prepared[key] = prepared
        return self._prepared[key]

    def _check(self) -> None:
        """Meet every missing file and parser now, not hours into the study."""
        design, study = self.design, self.design.study
        for name, resolved in design.untuned.items():
            if design.members(name):
                continue
            with study.locating_variant(name):
                self.task.check(resolved)
            points: list[tuple[tuple[str, ...], Point]] = [
                (("factors", name), point) for point in design.factors.get(name, [])
            ]
            for path, values in design.spaces.get(name, {}).items():
                holder = ("variants", name) if path in study.variants[name].space else ("search",)
                points += [((*holder, "space"), {path: value}) for value in samples(values)]
            for place, point in points:
                try:
                    self.task.check(design.resolve(name, point))
                except SettingError as error:
                    raise study.fault((*place, *point), error.problem) from None

    def _check_tables(self) -> None:
        tables, further = self.spec.tables, [metric.name for metric in self.spec.metrics]
        check_names(tables, "datasets", [dataset.name for dataset in self.datasets])
        columns = [self.design.metric.name, *further]
        if reporter := self.task.reporter():
            asked = [name for table in tables.values() for name in table.columns]
            columns += [*reporter.leading, *reporter.trailing]
            columns += [name for entry in further for name in reporter.metric_names(entry, asked)]
        check_names(tables, "columns", dict.fromkeys(columns))

    def _refuse_if_huge(self, folds: int) -> int:
        """Gives the number of runs."""
        total = folds * sum(sum(self.size(variant).values()) for variant in self.design.untuned)
        if total > MAX_RUNS:
            fewer = " `generate: leave-one-out` needs far fewer variants." if self.design.cells else ""
            raise InputError(
                f"This study plans at least {total:,} runs, and the limit is {MAX_RUNS:,}. "
                f"Use fewer seeds, trials or variants, or split the study.{fewer}"
            )
        return total

    def _say(self, level: int, subject: str, sentences: list[str]) -> None:
        for sentence in sentences:
            if (line := f"{subject}: {sentence}" if subject else sentence) not in self._said:
                self._said.add(line)
                log.log(level, "%s", line)
