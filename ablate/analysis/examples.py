"""Rows that are one run on one example. Variants are compared on the examples that all of them have."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from ablate.analysis import settings
from ablate.analysis.rows import Rows
from ablate.analysis.runs import RUN, ImportedRun, averaged
from ablate.analysis.sheet import quoted
from ablate.report import wording

WHOLE = 0.9
"""A run is unfinished with less than this share of the examples of its variant's fullest run."""
ENOUGH = 0.5
"""A variant with less than this share of the baseline's examples must not narrow the others' tests."""
MAX_GAPS = 10_000_000
"""Of runs times examples, beyond the scores that there are."""


def of_examples(rows: Rows, against: str, warnings: list[str]) -> list[ImportedRun]:
    rows = _with_whole_runs(rows, warnings)
    frame = rows.frame
    done = frame.state == "done"
    if not done.all():
        reasons = wording.listing(frame.reason[~done].unique(), 3, "; ")
        lacking = frame.variant[~done]
        warnings.append(
            f"Left out, and not counted as wrong answers: {wording.count(len(lacking), 'row')} with no score "
            f"({rows.sheet.places(lacking.index)}), of {_tally(lacking.value_counts())}. Reason: {reasons}."
        )
    warnings += settings.differing(rows, frame[done])
    scored = averaged(rows, frame, done, [*RUN, "example"], warnings).dropna(subset="score")

    runs = {
        (dataset, variant, seed): ImportedRun(
            f"{rows.sheet.unit} {row}", dataset, variant, seed, state, reason
        )
        for row, dataset, variant, seed, state, reason in frame.drop_duplicates(RUN)[
            [*RUN, "state", "reason"]
        ].itertuples()
    }
    for dataset, own in scored.groupby("dataset", sort=False):
        start = f"On {dataset}, " if rows.columns.dataset else ""
        for (variant, seed), reason in _unfinished(own, against):
            run = runs[dataset, variant, seed]
            run.state, run.reason = "unfinished", reason
            which = f"{variant}, seed {seed}" if seed else variant
            warnings.append(wording.capital(f"{start}the run of {which} is left out: {reason}."))
            own = own[(own.variant != variant) | (own.seed != seed)]
        sizes = own.groupby(["variant", "seed"], sort=False).size()
        common = _common(rows, own, start, warnings)
        for variant, seed in sizes.index:
            run = runs[dataset, variant, seed]
            run.state, run.reason = "unfinished", "it has none of the examples that all variants have"
        codes, keys = pd.MultiIndex.from_frame(common[["variant", "seed"]]).factorize()
        places, examples = pd.factorize(common.example, sort=True)
        if len(keys) * len(examples) > len(common) + MAX_GAPS:
            raise rows.sheet.fault(None, "the runs have almost no examples in common. Check --seed.")
        table = np.full((len(keys), len(examples)), np.nan)
        table[codes, places] = common.score
        for (variant, seed), scores in zip(keys, table, strict=True):
            run = runs[dataset, variant, seed]
            run.state, run.reason, run.score, run.examples = "done", "", float(np.nanmean(scores)), scores
        if gaps := int(np.isnan(table).any(axis=1).sum()):
            warnings.append(
                wording.capital(
                    f"{start}runs that lack some of the {len(examples):,} examples are scored on those that "
                    f"they have: {gaps:,} of {len(keys):,}."
                )
            )
    return list(runs.values())


def _with_whole_runs(rows: Rows, warnings: list[str]) -> Rows:
    """Where each question has a seed of its own, a seed is no run."""
    examples = rows.frame.groupby(RUN).example.nunique().max()
    if 2 * examples > rows.frame.groupby(RUN[:2]).example.nunique().max():
        return rows
    warnings.append(
        f"No value of {quoted(rows.seeds)} has more than half of the examples, so it is not treated as a "
        "seed: each variant counts as one run."
    )
    return replace(rows, frame=rows.frame.assign(seed=""))


def _unfinished(own: pd.DataFrame, against: str) -> Iterator[tuple[tuple[str, str], str]]:
    sizes = own.groupby(["variant", "seed"], sort=False).size()
    fullest = sizes.groupby("variant").max()
    baseline = fullest.get(against, 0)
    sparse = fullest < ENOUGH * baseline
    for key, size in zip(sizes.index, sizes, strict=True):
        if sparse[key[0]] and (~sparse).sum() > 1:
            yield key, f"it has {size:,} examples, and {against} has {baseline:,}"
        elif size < WHOLE * fullest[key[0]]:
            yield key, f"it has {size:,} examples, and another seed has {fullest[key[0]]:,}"


def _common(rows: Rows, own: pd.DataFrame, start: str, warnings: list[str]) -> pd.DataFrame:
    """A mean over other questions would differ by their difficulty alone."""
    shared = own.groupby("example").variant.transform("nunique") == own.variant.nunique()
    if not shared.any():
        raise rows.sheet.fault(
            None,
            f"{start.replace('On', 'on', 1)}no value of '{rows.columns.example}' has a score for every "
            "variant. --example names the column that identifies a question, the same for all variants.",
        )
    if not shared.all():
        total, lacking = own.example.nunique(), own.groupby("variant", sort=False).example.nunique()
        warnings.append(
            wording.capital(
                f"{start}all scores and tests use the {own.example[shared].nunique():,} of {total:,} "
                f"examples that every variant has. Examples are missing for {_tally(total - lacking)}. If "
                "they are the hard ones, that favours the variant that lacks them."
            )
        )
    return own[shared]


def _tally(numbers: "pd.Series[int]") -> str:
    return wording.listing(f"{name} ({number:,})" for name, number in numbers.items() if number)


def overlaps(rows: Rows, notes: list[str], warnings: list[str]) -> dict[str, dict[str, float]]:
    """The share of each dataset's questions that another has. Ids such as 7 or q7 count within a dataset."""
    pairs = rows.frame[["example", "dataset"]].drop_duplicates()
    sizes = pairs.dataset.value_counts().to_dict()
    pairs = pairs[pairs.example.duplicated(keep=False)]
    counter = re.compile(r"\D{0,12}\d{1,7}").fullmatch
    named = pairs[[not counter(example) for example in pairs.example]] if len(pairs) else pairs
    datasets: dict[str, list[str]] = {}
    for example, dataset in named.itertuples(index=False):
        datasets.setdefault(example, []).append(dataset)
    shares: dict[str, dict[str, float]] = {}
    for names, number in Counter(map(tuple, datasets.values())).items():
        for one, other in permutations(names, 2):
            own = shares.setdefault(one, {})
            own[other] = own.get(other, 0) + number / sizes[one]
    if shares:
        warnings.append(
            f"{wording.listing(shares)} have examples in common, such as {quoted(named.example[:1])}."
        )
    elif len(pairs):
        notes.append("Examples are numbered within each dataset, so the datasets are treated as independent.")
    return shares
