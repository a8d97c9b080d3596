"""Score and compare prediction files from any tool, as a report does its own runs."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Unpack

from ablate.ner import scoring
from ablate.ner.corpus.offsets.checking import SKIPPED
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.predictions import Gold, Matched, load_gold, match
from ablate.ner.corpus.predictions.characters import as_given
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.source import Options, stated_columns
from ablate.ner.data import audit
from ablate.ner.task import F1
from ablate.report import wording
from ablate.report.comparisons import outlook, system_of
from ablate.stats import ALPHA, Difference, Finding, difference, judge
from ablate.store.results import Counts

log = logging.getLogger(__name__)

Layout = str | Mapping[str, int] | None
Repairs = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Tally:
    """Scores in percent, and the numbers of mentions behind them."""

    precision: float
    recall: float
    f1: float
    correct: int
    predicted: int
    gold: int


@dataclass(frozen=True)
class Score(Tally):
    """The whole file's tally, by seqeval's default mode."""

    strict: Tally
    """By its strict mode, in which a mention that opens with `I-` does not count."""
    types: dict[str, Tally]
    errors: dict[str, int]
    repairs: Repairs = field(default_factory=dict)
    """For each file in which reading had to mend or drop something, how often it did what."""
    unmended: Tally | None = None
    """Against every mention as its file gave it: nested, in fragments, or skipped for its offsets."""
    macro_f1: float = 0.0
    """The mean F1 of `types`."""
    overlap_f1: float = 0.0
    left_f1: float = 0.0
    right_f1: float = 0.0
    loose: dict[str, Tally] = field(default_factory=dict)
    """The tallies of the relaxed scores, by `overlap`, `left`, `right` and `untyped`."""
    untyped_f1: float = 0.0


@dataclass(frozen=True)
class SystemComparison:
    """B minus A, in points of F1. Where no test is possible, `low`, `high` and `p` are None."""

    delta: float
    low: float | None
    high: float | None
    p: float | None
    verdict: str
    a: list[float]
    """Each file's F1, in order of name."""
    b: list[float]
    finding: str
    """All this in plain words."""
    repairs: Repairs = field(default_factory=dict)
    """As in a `Score`."""


def score(
    gold: str | Path, predicted: str | Path, *, predicted_columns: Layout = None, **options: Unpack[Options]
) -> Score:
    """Entity-level scores of one file. Raises InputError where its text differs from gold's.

    `options` are for both files, but `columns` is gold's layout and `predicted_columns` the other file's.
    """
    repairs: Repairs = {}
    wanted = _gold(Path(gold), options, repairs)
    options["columns"] = stated_columns(predicted_columns)
    found = _predictions(Path(predicted), wanted, options, repairs)
    scores = scoring.score(found.gold, found.predicted)
    ours, theirs = as_given(wanted.sentences), as_given(found.unmended)
    unmended = [len(ours & theirs), len(theirs) + found.repairs[SKIPPED], len(ours) + wanted.repairs[SKIPPED]]
    assert scores.strict is not None
    types = {name: _tally(counts) for name, counts in scores.breakdowns["type"].items()}
    loose = {
        name.removesuffix("_f1"): _tally(scoring.count_loosely(found.gold, found.predicted, name))
        for name in scoring.LOOSE
    }
    return Score(
        **vars(_tally([sum(row[column] for row in scores.counts) for column in range(3)])),
        strict=_tally(scores.strict),
        types=types,
        macro_f1=fmean([tally.f1 for tally in types.values()] or [0]),
        overlap_f1=loose["overlap"].f1,
        left_f1=loose["left"].f1,
        right_f1=loose["right"].f1,
        untyped_f1=loose["untyped"].f1,
        loose=loose,
        errors=scores.errors,
        repairs=repairs,
        unmended=_tally(list(map(float, unmended))),
    )


def compare(
    gold: str | Path,
    a: str | Path,
    b: str | Path,
    *,
    deterministic: bool = False,
    predicted_columns: Layout = None,
    **options: Unpack[Options],
) -> SystemComparison:
    """Test system B against A. Each is a folder or a glob with a prediction file per seed, or one file.

    `deterministic` declares that a side with one file would give the same file on any seed.
    """
    repairs: Repairs = {}
    wanted = _gold(Path(gold), options, repairs)
    options["columns"] = stated_columns(predicted_columns)
    systems = []
    for side in (a, b):
        each = (_predictions(path, wanted, options, repairs) for path in _seeds(Path(side)))
        seeds = [scoring.score(matched.gold, matched.predicted) for matched in each]
        if len(seeds) > 1 and all(scores == seeds[0] for scores in seeds):
            log.warning(
                "The %d files in %s have identical scores. Check that their seeds differ.", len(seeds), side
            )
        systems.append(system_of(seeds, F1, deterministic=deterministic and len(seeds) == 1))
    found = difference(systems[0], systems[1])
    (answer,) = judge([found])
    values = [system.values.tolist() for system in systems]
    finding = _finding(found, answer, seeds[0].unit)
    return SystemComparison(
        found.delta, found.low, found.high, found.p, answer.verdict, values[0], values[1], finding, repairs
    )


def _seeds(side: Path) -> list[Path]:
    """A file each; but brat has files for each document, so there a folder is a seed."""
    files = find_files(side)
    folders = {file.parent for file in files if file.suffix.lower() in (".ann", ".a1")}
    return files if not folders else [side] if len(folders) == 1 else sorted(folders)


def _gold(path: Path, options: Options, repairs: Repairs) -> Gold:
    gold = load_gold(path, **options)
    _remark(path, gold.sentences, gold.repairs, repairs)
    return gold


def _predictions(path: Path, gold: Gold, options: Options, repairs: Repairs) -> Matched:
    found = match(path, gold, **options)
    _remark(path, found.predicted, found.repairs, repairs)
    return found


def _remark(path: Path, sentences: list[Sentence], mended: Counter[str], repairs: Repairs) -> None:
    if mended:
        repairs[str(path)] = dict(mended)
        log.warning("Repairs in reading %s: %s.", path, audit.tally(mended))
    if not audit.types(sentences):
        log.warning("%s", audit.no_mentions(path))


def _tally(counts: Counts) -> Tally:
    correct, predicted, gold = map(int, counts)
    precision, recall = (100 * correct / (total or 1) for total in (predicted, gold))
    return Tally(precision, recall, scoring.f1(*counts), correct, predicted, gold)


def _finding(found: Difference, answer: Finding, unit: str) -> str:
    scale = wording.Scale.of(F1)
    if found.p is None:
        why = "gold is too small to resample"
        if found.untested == "one seed":
            why = (
                "one file gives no estimate of seed variance. Give a file per seed, or pass "
                "--deterministic if that system has no randomness"
            )
        return f"B differs from A by {scale.signed(found.delta)} F1, which is not tested: {why}."
    figures = f"{scale.signed(found.delta)} F1 (95% interval {scale.interval(found.low, found.high)}; "
    figures += f"{wording.p_clause(found.p)})"
    method = f"This is {found.method(wording.count(found.documents, unit))}"
    method += ", since gold is not divided into documents." if unit != "document" else "."
    if answer.verdict != "inconclusive":
        return f"B is {answer.verdict} than A: {figures}. {method}"
    return f"B against A is inconclusive: {figures}. {outlook(found, F1, scale, ALPHA)} {method}"
