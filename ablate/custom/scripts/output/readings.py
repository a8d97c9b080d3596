"""All that one attempt of a script has reported, and the scores that follow from it."""

import math
import re
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from ablate.custom.scripts.output.blanks import Blanks
from ablate.custom.scripts.output.records import PER_EXAMPLE, Record
from ablate.custom.settings import Measure
from ablate.errors import RunError, first_few
from ablate.store.history import STEPS, TEST_NAME
from ablate.store.results import Scores

MAX_NAMES, MAX_POINTS = 2_000, 10_000
"""Past these, further names are passed over, and further values replace the curve's last point."""
_LOSSES = "train_loss", "train/loss", "training_loss", "loss"
_DEV = re.compile(r"(?<![a-z])(val|valid|validation|dev|eval)(?![a-z])", re.I)


class Point(NamedTuple):
    step: list[float]
    """The epoch and the step that it was reported with, if any."""
    loss: float | None
    dev: float


@dataclass
class Readings:
    metric: Measure
    last: dict[str, Any] = field(default_factory=dict)
    """By name: a number, a list for the examples' results, or None for any other list."""
    points: list[Point] = field(default_factory=list)
    varied: bool = False
    """The metric's bare name had several values, which may be of several splits."""
    blanks: dict[str, Blanks] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        blank = frozenset(name for name, value in record.items() if value is None)
        record = {name: value for name, value in record.items() if value is not None}
        if (bare := self.metric.name) in record:
            self.varied |= self.last.get(bare, record[bare]) != record[bare]
        before = self.name("dev")
        for name, value in record.items():
            of_examples = name.endswith(PER_EXAMPLE)
            needed = name in self.last or name in (self.metric.dev, self.metric.test) or of_examples
            if needed or len(self.last) < MAX_NAMES:
                self.last[name] = None if isinstance(value, list) != of_examples else value
        self._note_blanks(blank, frozenset(record))
        if (logged := self.name("dev")) != before:
            self.points = []
        if _finite(dev := record.get(logged)):
            losses = (self.last.get(name) for name in _LOSSES if not self.of_test(name))
            step = [record[name] for name in STEPS if _finite(record.get(name))]
            point = Point(step, next(filter(_finite, losses), None), dev)  # type: ignore[arg-type]
            # A script may close by evaluating once more.
            if not (step and self.points and (self.points[-1].step, self.points[-1].dev) == (step, dev)):
                self.points[MAX_POINTS - 1 :] = [point]

    def _note_blanks(self, blank: frozenset[str], filled: frozenset[str]) -> None:
        for name in (blank | filled).difference(STEPS, ["parameters"]):
            if name not in self.blanks and (name in self.last or len(self.blanks) < MAX_NAMES):
                self.blanks[name] = Blanks()
            if not (found := self.blanks.get(name)):
                continue
            if name in filled:
                found.add_value(blank)
                continue
            found.add_blank(filled)
            # A row that scores one split may leave the other blank.
            if found.overdue and _finite(self.last.get(name)):
                scored = filled.intersection(map(self.name, ("dev", "test")))
                self.last[name] = self.last[name] if scored else math.nan

    def doubts(self) -> list[str]:
        """Blanks after the metric's last value, which may be a sparse log's or stand for NaN."""
        return [
            f"'{name}' was last reported as null, NA or an empty cell, so the result is an earlier value. "
            "If the run diverged, that result is wrong: report NaN. If not, report the final score last."
            for name in map(self.name, ("dev", "test"))
            if _finite(self.last.get(name)) and name in self.blanks and self.blanks[name].trailing
        ]

    def name(self, split: str) -> str:
        """What the metric is called on `dev` or `test`. Another usual spelling stands in for the default."""
        stated: str = getattr(self.metric, split)
        if stated in self.last or stated != (usual := _spellings(self.metric.name, split))[0]:
            return stated
        found = [
            name for name in usual if name in self.last and name not in (self.metric.dev, self.metric.test)
        ]
        if len(found) == 1:
            return found[0]
        return self.metric.name if split == "test" and self.names_no_split() else stated

    def names_no_split(self) -> bool:
        """Whether it reports the bare metric as a final score. With an epoch, that may be of training."""
        if self.varied or self.metric.name not in self.last or self.metric.dev in self.last:
            return False
        return not any(name in STEPS or _DEV.search(name) or TEST_NAME.search(name) for name in self.last)

    def of_test(self, name: str) -> bool:
        """Whether a value may be a test score, by its name."""
        if name in (self.name("dev"), self.name("test")):
            return name == self.name("test")
        test, dev = self._affixes("test"), self._affixes("dev")
        return bool(TEST_NAME.search(name) or (test != dev and _stem(name, test) and not _stem(name, dev)))

    def lacks_only_dev(self) -> bool:
        """Whether it reports a test score, and nothing that looks like a dev score under another name."""
        return (
            self.name("test") in self.last
            and not any(map(_DEV.search, self.last))
            and self.metric.dev not in self.last
        )

    def scores(self, split: str) -> Scores:
        """Of `dev` or `test`. The values that are named as the metric is, such as `val_loss`, come along."""
        if (name := self.name(split)) not in self.last:
            other = ", or set `evaluate: dev`" if split == "test" else ""
            found = f"It reported {self.names()}. Name the right one as metric.{split}{other}."
            raise RunError(f"It reported no '{name}'. {found if self.last else _HOW}")
        if (value := self.last[name]) is None:
            raise RunError(f"'{name}' is a list, but expected one number. For a curve, report one at a time.")
        if not math.isfinite(value):
            shown = "nan, null, NA or an empty cell" if math.isnan(value) else value
            raise RunError(f"'{name}' is not finite ({shown}). It reported {self.names()}.")
        affixes = ("", "") if split == "test" and self.names_no_split() else self._affixes(split)
        own = {
            stem: found
            for key, found in self.last.items()
            if (stem := _stem(key, affixes)) and (split == "test" or not self.of_test(key))
        }
        usual = f"{'val' if split == 'dev' else split}_{PER_EXAMPLE}"
        if examples := own.get(PER_EXAMPLE) or self.last.get(usual) or []:
            value = _mean(examples, value, name)
        values = {stem: found for stem, found in own.items() if _finite(found)} | {self.metric.name: value}
        return Scores(values=values, unit="example", counts=[[example, 1.0] for example in examples])

    def names(self) -> str:
        return first_few((name[:80] for name in self.last), 40)

    def _affixes(self, split: str) -> tuple[str, str]:
        """What stands before and after the metric in its name on this split, as `eval_` does."""
        logged = self.name(split)
        before, found, after = logged.partition(self.metric.name)
        if found and (before or after):
            return before, after
        start = re.match(r"[A-Za-z]+[_/.-]", logged)
        usual = start and (_DEV.match(logged) or TEST_NAME.match(logged))
        return start[0] if start and usual else "val_" if split == "dev" else "test_", ""


_HOW = (
    "Print a JSON object on standard output, where `logging` does not write by default, or say where the "
    "values are in `results` or `patterns`."
)


@cache
def _spellings(metric: str, split: str) -> list[str]:
    """The default comes first."""
    words = ("val", "valid", "validation", "dev", "eval") if split == "dev" else ("test", "predict")
    return [mark.join(pair) for word in words for mark in "_/" for pair in ((word, metric), (metric, word))]


def _stem(name: str, affixes: tuple[str, str]) -> str:
    before, after = affixes
    return (
        name[len(before) : len(name) - len(after)] if name.startswith(before) and name.endswith(after) else ""
    )


def _finite(value: Any) -> bool:
    return isinstance(value, float | int) and math.isfinite(value)


def _mean(examples: list[float], value: float, name: str) -> float:
    mean = fmean(examples) if all(map(math.isfinite, examples)) else math.nan
    rounded = any(round(mean, digits) == value for digits in range(1, 6)) and abs(mean - value) <= 0.01 * abs(
        mean
    )
    if not (rounded or abs(mean - value) <= 1e-3 * fmean(map(abs, examples))):
        raise RunError(
            f"The mean of the per-example results is {mean:.6g}, but '{name}' is {value:.6g}. Report both "
            "in the same units, or leave them out for a metric that is not a mean."
        )
    return mean
