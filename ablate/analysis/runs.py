"""From rows to runs: one for each dataset, variant and seed, so that nothing is counted twice."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ablate.analysis import settings
from ablate.analysis.numbers import canonical
from ablate.analysis.rows import Rows
from ablate.analysis.sheet import each, quoted
from ablate.report import wording
from ablate.stats.systems import Array

RUN = ["dataset", "variant", "seed"]


@dataclass
class ImportedRun:
    id: str
    dataset: str
    variant: str
    seed: str
    """As the table has it. Empty where it has none."""
    state: str
    """`done`, `failed` or `unfinished`."""
    reason: str = ""
    score: float = np.nan
    examples: Array | None = None
    """(examples,): its score on each of its dataset's examples, or NaN."""


def of_seeds(rows: Rows, warnings: list[str]) -> list[ImportedRun]:
    """A row is a run. Rows that share a seed are one run."""
    frame = _without_copies(rows, warnings)
    done, seeded = frame.state == "done", frame.seed != ""
    if rows.seeds and len(bare := frame.index[done & ~seeded]):
        warnings.append(
            f"Each row with nothing in {quoted(rows.seeds)} counts as a run of its own "
            f"({rows.sheet.places(bare)})."
        )
    redone = seeded & ~done & done.groupby([frame[key] for key in RUN]).transform("any")
    if redone.any():
        warnings.append(
            f"Left out: {wording.count(int(redone.sum()), 'run')} with no final score, whose seed has a "
            f"finished run too ({rows.sheet.places(frame.index[redone])})."
        )
    frame = frame[~redone]
    warnings += settings.differing(rows, frame[done[frame.index]])
    frame = averaged(rows, frame, seeded[frame.index] & done[frame.index], RUN, warnings)
    fields = [frame[key].tolist() for key in (*RUN, "state", "reason", "score")]
    return [ImportedRun(*row) for row in zip(_ids(rows, frame), *fields, strict=True)]


def _ids(rows: Rows, frame: pd.DataFrame) -> list[str]:
    """The table's own, or the rows' numbers. An id on two datasets tells the report that they share a run."""
    for pattern, shared in ("run id|run uuid", True), ("id|name|run name", False):
        for name in rows.sheet.named(pattern):
            ids = rows.sheet.cells[name][frame.index]
            keys = [ids, frame.dataset] if shared else [ids]
            if all(ids) and not pd.concat(keys, axis=1).duplicated().any():
                return ids.tolist()
    return [f"{rows.sheet.unit} {row}" for row in frame.index]


def _without_copies(rows: Rows, warnings: list[str]) -> pd.DataFrame:
    sheet = rows.sheet
    cells = sheet.cells.drop(columns=sheet.named(r"unnamed \d+|index"))
    copies = cells.duplicated()
    if not copies.any():
        return rows.frame
    said = f"{wording.count(int(copies.sum()), 'row')} ({sheet.places(cells.index[copies])})"
    # With nothing to tell runs apart, two of them may have tied. Not all of them, though.
    identified = rows.seeds or sheet.named("id|(run )?name|created|start time|timestamp")
    if set(identified) - {rows.columns.by} or cells.duplicated(keep=False).all():
        warnings.append(f"Left out as exact duplicates of earlier rows: {said}.")
        return rows.frame[~copies]
    warnings.append(
        "Counted as separate runs with equal scores, though they are exact duplicates of earlier rows: "
        f"{said}. If they are copies, the tests overstate the evidence: delete them, or add a column of "
        "seeds."
    )
    return rows.frame


def averaged(
    rows: Rows, frame: pd.DataFrame, among: "pd.Series[bool]", keys: list[str], warnings: list[str]
) -> pd.DataFrame:
    """`frame`, where those of `among` that agree in `keys` are one row, with their mean score."""
    repeats = frame[among][frame[among].duplicated(keys, keep=False)]
    if repeats.empty:
        return frame
    what = "example of one run" if "example" in keys else "seed of one variant"
    groups = repeats.groupby(keys, sort=False)
    first = rows.sheet.places(repeats.index[groups.ngroup() == 0])
    causes = settings.telling_apart(rows, repeats, keys)
    if (step := next(filter(settings.is_step, causes), None)) and 2 * len(repeats) > among.sum():
        raise rows.sheet.fault(
            None,
            f"{first} are the same {what}, and differ in '{step}'. Keep one row for each, as with "
            f"--where {step}={rows.sheet.cells[step][repeats.index[-1]]}.",
        )
    fix = f" They differ in {quoted(causes)}: name it with --seed, --dataset or --where." if causes else ""
    warnings.append(
        f"{len(repeats):,} rows repeat a{'n' * what.startswith('e')} {what}, such as {first}. Repeats are "
        f"not independent, so each set of them counts once, with its mean score.{fix}"
    )
    frame = frame.assign(score=groups.score.transform("mean").reindex(frame.index).fillna(frame.score))
    return frame.drop(repeats.index[repeats.duplicated(keys)])


def doubts(rows: Rows, direction: str) -> Iterator[str]:
    """Slips that give a confident and wrong verdict."""
    frame, metric = rows.frame, rows.columns.metric
    for key in ("variant", "dataset"):
        spellings = defaultdict(list)
        for name in frame[key].unique():
            spellings[
                " ".join(unicodedata.normalize("NFKC", canonical(name)).casefold().split()).rstrip(".")
            ].append(name)
        if alike := next((names for names in spellings.values() if len(names) > 1), None):
            yield f"{quoted(alike)} count as different {key}s. If they are one, spell them alike."
    lower = r"(?<![a-z])(loss|error|err|mse|rmse|mae|wer|cer|ppl|perplexity|nll|fid|latency)(?![a-z])"
    if direction == "max" and re.search(lower, metric.lower()):
        yield f"A higher {metric} counts as better. If lower is better, add --direction min."
    if direction == "max" and not rows.columns.example:
        for _, scores in frame.score.dropna().groupby(frame.dataset):
            small, large = scores[scores.between(0.2, 1)], scores[scores.between(20, 100)]
            if len(small) and len(large) and len(small) + len(large) == len(scores):
                places = rows.sheet.places(min(small, large, key=len).index)
                yield f"Some scores look like fractions and others like percentages ({places})."
                break
        ranges = frame.score.groupby(frame.dataset).agg(["min", "max"])
        fractions, percents = (
            ranges.index[(ranges["min"] >= low) & (ranges["max"] <= high)]
            for low, high in ((0.2, 1), (20, 100))
        )
        if len(fractions) and len(percents):
            yield (
                f"The scores on {quoted(fractions, 4)} look like fractions, and those on "
                f"{quoted(percents, 4)} like percentages. "
                "The mean over datasets and a margin need one unit."
            )
    if not (rows.columns.example or rows.seeds) and set(frame.score.dropna().unique()) == {0, 1}:
        yield (
            "Every score is 0 or 1, and each row counts as a run. If a row is one example, name the "
            "examples' column with --example."
        )


def numbered(runs: list[ImportedRun]) -> list[int]:
    """Each run's seed as an integer that no other run of its variant and dataset has."""
    seeds = pd.Series([run.seed for run in runs], dtype=object)
    groups = [[run.dataset for run in runs], [run.variant for run in runs]]
    whole = each(seeds, lambda seed: bool(re.fullmatch(r"-?\d{1,18}", seed)))
    whole &= seeds.groupby([*groups, seeds]).cumcount() == 0
    given = seeds.where(whole, "-1").astype("int64")
    spare = (~whole).groupby(groups).cumsum() + given.groupby(groups).transform("max")
    return given.where(whole, spare).tolist()
