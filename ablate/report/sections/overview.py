"""The table that papers have: a row per variant, datasets as groups of columns, an average, and marks."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from ablate.report import wording
from ablate.report.comparisons import Answer, Answers, Comparison, PooledComparison
from ablate.report.document import Table
from ablate.report.records import Records, Sample
from ablate.report.sections import ablation, sentences
from ablate.report.wording import NOTHING, Scale, named
from ablate.stats import Pooled
from ablate.study.file.schema import validate
from ablate.study.file.spec import Spec
from ablate.study.file.tables import TableSpec, check_names

MAX_COLUMNS = 9
"""Of scores, in a table that leaves its columns to us. More make it shrink on a paper's page."""
MAX_NAMED = 6
"""A wider table names up to so many comparisons in its note, which saves it a column."""
MAX_SPREADS = 6
"""With more columns than this, only the study's metric has its SD. With more datasets, none has."""
SCREEN = 12
"""The rows of a terminal's summary."""


def stated(records: Records, answers: Answers, scale: Scale) -> list[Table]:
    """The study's `tables`. They are checked again, since a report may be made with no plan and no study."""
    specs = validate(Spec, {"name": "study", "tables": records.tables}).tables
    check_names(specs, "variants", records.variants)
    check_names(specs, "datasets", [dataset.name for dataset in records.manifest.datasets])
    asked = [name for spec in specs.values() for name in spec.columns]
    entries = [metric.name for metric in records.results.metrics]
    further = [name for entry in entries for name in records.reporter.metric_names(entry, asked)]
    check_names(specs, "columns", dict.fromkeys([*headers(records, scale), *entries, *further]))
    tables = []
    for key, spec in specs.items():
        tables.append(_Overview(records, answers, scale, spec).table(key))
        tables[-1].exact = True
    return tables


def default(records: Records, answers: Answers, scale: Scale) -> Table:
    return _Overview(records, answers, scale, TableSpec()).table("overview")


def headers(records: Records, scale: Scale) -> dict[str, str]:
    """The columns that a table may have, by name."""
    reporter, further = records.reporter, {metric.name: metric.name for metric in records.further}
    return further | reporter.trailing | reporter.leading | {records.metric.name: scale.name}


def brief(records: Records, answers: Answers, scale: Scale) -> tuple[pd.DataFrame, str]:
    """For a terminal, where the whole table is too long: the best variants. Also gives a line on them."""
    names, metric = records.independence.pooled, records.metric
    means = {v: _mean([records.finals[d, v] for d in names], metric.name) for v in records.variants}
    sign = -1 if metric.direction == "max" else 1
    ranked = sorted(means, key=lambda name: (means[name] is None, sign * (means[name] or 0)))
    tests: Sequence[Comparison | PooledComparison] = answers.pooled or [
        c for c in answers.comparisons if c.dataset == names[0]
    ]
    rows = []
    for name in ranked[:SCREEN]:
        samples = [records.finals[dataset, name] for dataset in names]
        start = [records.labels[name], f"{scale.plain(means[name])} {_flags(samples, [])}".strip()]
        cells = [
            [
                records.labels[test.against],
                scale.signed(found.delta),
                f"{found.wins(metric.direction)} of {len(found.datasets)}"
                if isinstance(found, Pooled)
                else "",
                f"{scale.verdict(test.outcome)} {sentences.flags(test)}".strip(),
            ]
            for test in tests
            if test.variant == name and (found := test.difference)
        ] or [[]]
        rows += [[*start, *cells[0]], *(["", "", *cell] for cell in cells[1:])]
    score = ablation.score_title(records, scale)
    columns = [(head, "l") for head in ("Variant", score, "Against", "Δ", "Wins", "Verdict")]
    place = wording.on(names[0], records.manifest)
    where = f", averaged over {len(names)} datasets" if len(names) > 1 else place and f",{place}"
    which = f"The best {SCREEN} of {len(ranked):,} variants" if len(ranked) > SCREEN else "Each variant"
    notes = wording.flag_notes(cell[-1:] for row in rows for cell in (row[1], row[-1]))
    return Table.of("", "", columns, [rows]).frame, " ".join([f"{which}{where}.", *notes])


class _Overview:
    def __init__(self, records: Records, answers: Answers, scale: Scale, spec: TableSpec) -> None:
        self.records, self.scale, self.spec = records, scale, spec
        known = {dataset.name: dataset for dataset in records.manifest.datasets}
        self.datasets = [known[name] for name in spec.datasets or known]
        self.variants = spec.variants or list(records.variants)
        names = [dataset.name for dataset in self.datasets]
        # Cuts of one corpus would count it several times.
        averaged = [name for name in names if name in records.independence.pooled]
        self.averaged = names if spec.average and len(averaged) < 2 else averaged
        self.groups = [[name] for name in names]
        """The datasets behind each group of columns."""
        if len(self.averaged) > 1 and spec.average is not False:
            self.groups.append(self.averaged)
        self.columns = self._columns()
        self.tests: dict[tuple[frozenset[str], str], dict[str, Answer]] = defaultdict(dict)
        """By a group's datasets and the variant, then by what it is tested against."""
        if records.metric.name in self.columns:
            for c in answers.comparisons:
                self.tests[frozenset([c.dataset]), c.variant][c.against] = c
            for p in answers.pooled:
                if isinstance(p.difference, Pooled):
                    self.tests[frozenset(p.difference.datasets), p.variant][p.against] = p
        self.against = {name: records.variants[name].against if self.tests else [] for name in self.variants}

    def table(self, name: str) -> Table:
        records, metric = self.records, self.records.metric.name
        heads, several = headers(records, self.scale), len(self.groups) > 1
        columns = {"Variant": [ablation.row_label(records, records.variants[v]) for v in self.variants]}
        if not self._reference():
            labels = ["; ".join(records.labels[other] for other in self.against[v]) for v in self.variants]
            columns |= {"Against": labels} if any(labels) else {}
        header, cells, align = list(columns), list(columns.values()), "l" * len(columns)
        spans, bold, marks, shown = [("", len(header))], set(), {}, []
        for group in self.groups:
            title = group[0] if len(group) == 1 else "Average"
            spans.append((title, len(self.columns)))
            samples = [[records.finals[dataset, v] for dataset in group] for v in self.variants]
            for key in self.columns:
                x = len(cells)
                header.append(title if several and len(self.columns) == 1 else heads.get(key, key))
                cells.append(self._scores(samples, key))
                bold |= {(y, x) for y in self._best([_mean(own, key) for own in samples], key)}
                for y, variant in enumerate(self.variants):
                    found = self.tests.get((frozenset(group), variant), {}) if key == metric else {}
                    tests = list(found.values())
                    shown += tests
                    # A mark's place says which comparison it is of, so one without a test keeps its place.
                    signs = [
                        (other in found and sentences.mark(found[other])) or NOTHING
                        for other in self.against[variant]
                    ]
                    flags = _flags(samples[y], tests) if key == metric or metric not in self.columns else ""
                    if text := "".join(signs).rstrip(NOTHING) + flags:
                        marks[y, x] = text
        frame = pd.DataFrame(list(zip(*cells, strict=True)), columns=header)
        align += "r" * (len(header) - len(align))
        table = Table(name, self._caption(), frame, align, self._notes(shown, marks), bold, marks=marks)
        table.spans = spans if several and len(self.columns) > 1 else []
        return table

    def _columns(self) -> list[str]:
        records, metric = self.records, [self.records.metric.name]
        if self.spec.columns:
            found = records.found_metrics
            asked = (records.reporter.metric_names(key, found) or [key] for key in self.spec.columns)
            return list(dict.fromkeys(name for names in asked for name in names))
        further = [m.name for m in records.further if m.name in records.found_metrics]
        everything = list(dict.fromkeys([*records.reporter.leading, *metric, *further]))
        if len(everything) * len(self.groups) <= MAX_COLUMNS:
            return everything
        # The study asked for these, so they may make it wider.
        return [*metric, *further] if len(further) * len(self.groups) <= MAX_COLUMNS else metric

    def _spread(self, key: str) -> bool:
        """Whether a column has room for its SD."""
        if len(self.columns) * len(self.datasets) <= MAX_SPREADS or self.spec.notes == "full":
            return True
        return key == self.records.metric.name and len(self.datasets) <= MAX_SPREADS

    def _scores(self, samples: list[list[Sample]], key: str) -> list[str]:
        records, scale = self.records, self.scale
        if key != records.metric.name and key not in records.reporter.leading | records.reporter.trailing:
            values = (value for sample in records.finals.values() for value in sample.values(key))
            scale = Scale.of(records.metric.model_copy(update={"name": key}), values)
        return [
            scale.spread(own[0].values(key))
            if len(own) == 1 and self._spread(key)
            else scale.plain(_mean(own, key))
            for own in samples
        ]

    def _best(self, means: list[float | None], key: str) -> list[int]:
        found = [mean for mean in means if mean is not None]
        top = (min if key in self._lower() else max)(found) if len(found) > 1 else None
        return [y for y, mean in enumerate(means) if top is not None and mean == top]

    def _lower(self) -> list[str]:
        records = self.records
        directions = {m.name: m.direction for m in records.further}
        directions[records.metric.name] = records.metric.direction
        return [key for key in self.columns if directions.get(key) == "min"]

    def _reference(self) -> str:
        """What the rows are tested against, for the note. Empty where that takes a column."""
        tested = {name: others for name, others in self.against.items() if others}
        if len(all_others := {other for others in tested.values() for other in others}) == 1:
            return f"against {named(self.records.labels[all_others.pop()])}"
        above = dict(zip(self.variants[1:], self.variants, strict=False))
        if tested and all(others == [above.get(name)] for name, others in tested.items()):
            return "against the row above"
        if len(self.columns) * len(self.groups) <= MAX_COLUMNS or sum(map(len, tested.values())) > MAX_NAMED:
            return ""
        labels = {name: named(label) for name, label in self.records.labels.items()}
        return "; ".join(
            f"{labels[name]} vs {', then '.join(labels[other] for other in others)}"
            for name, others in tested.items()
        )

    def _caption(self) -> str:
        records, names = self.records, [dataset.name for dataset in self.datasets]
        only = headers(records, self.scale).get(self.columns[0], self.columns[0])
        what = records.measure_name(only if len(self.columns) == 1 else "scores")
        what = what if what == only else wording.capital(what)
        where = wording.listing(names) if len(names) <= 3 else f"{len(names)} datasets"
        return self.spec.caption or f"{what}{wording.on(where, records.manifest)}."

    def _notes(self, shown: list[Answer], marks: dict[tuple[int, int], str]) -> list[str]:
        records, heads = self.records, headers(self.records, self.scale)
        samples = [records.finals[d.name, v] for d in self.datasets for v in self.variants]
        doubts = wording.flag_notes(marks.values())
        if len(self.groups[-1]) > 1:
            if any(not sample.values(key) for sample in samples for key in self.columns):
                doubts.append("A row that lacks a dataset has no average.")
            if left := [d.name for d in self.datasets if d.name not in self.averaged]:
                doubts.append(f"The average counts each corpus once, and leaves out {wording.listing(left)}.")
        doubts += ablation.origins(records, self.variants)
        doubts += ablation.caveats(records, self.datasets, runs=self.spec.notes == "full")
        if self.spec.notes == "none":
            return doubts
        counts = sorted({len(sample.seeds) for sample in samples if len(sample.seeds) > 1})
        notes = ["The best score is bold."]
        if counts:
            least = f"{counts[0]} to " if len(counts) > 1 else ""
            what = "Mean ± SD" if any(map(self._spread, self.columns)) else "Mean"
            notes = [f"{what} over {least}{counts[-1]} seeds; the best is bold."]
        if lower := [heads.get(key, key) for key in self._lower()]:
            notes.append(f"Lower is better{f' for {wording.listing(lower)}' * (len(self.columns) > 1)}.")
        if legend := sentences.legend(records, shown):
            order = ", in order" * any(len(others) > 1 for others in self.against.values())
            reference = self._reference() or f"against the variants in the second column{order}"
            notes += [f"Marks ({reference}):", *legend]
            if len(self.groups[-1]) > 1 and not any(isinstance(t, PooledComparison) for t in shown):
                notes.append("This average is not tested.")
            notes += sentences.early(records, shown)
        if self.spec.notes == "full":
            notes += ablation.tests_note(records, [test.difference for test in shown])
        return notes + doubts


def _mean(samples: Sequence[Sample], key: str) -> float | None:
    """Over datasets, of the means over seeds. None if any has no score."""
    values = [sample.values(key) for sample in samples]
    return fmean(map(fmean, values)) if all(values) else None


def _flags(samples: Sequence[Sample], tests: Sequence[Answer]) -> str:
    parts: list[Sample | Answer] = [*samples, *(test for test in tests if test.difference)]
    return wording.flags(any(part.failed for part in parts), any(part.partial for part in parts))
