"""All of a study's verdicts, and the seeds that it needs next, as a pure function of its scores."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from ablate.stats.differences import ALPHA, Difference, contrast
from ablate.stats.looks import Looks, futile
from ablate.stats.pooling import pool
from ablate.stats.systems import System
from ablate.stats.verdicts import Direction, Finding, Stop, judge

Key = tuple[str, str]
"""A dataset and a variant."""
Name = TypeVar("Name")
_NO_RUNS = System(np.empty(0))


@dataclass(frozen=True)
class Decisions:
    """Three families of findings, each corrected within itself."""

    comparisons: dict[tuple[str, str, str], Finding]
    """By dataset, variant and the variant that it is tested against."""
    pooled: dict[tuple[str, str], Finding]
    """By variant and against, for pairs that are on two or more datasets. Each difference is a `Pooled`."""
    effects: dict[tuple[str, str], Finding]
    """By dataset and effect."""
    needed: dict[Key, list[int]]
    """With looks: the seeds to run before deciding again, by dataset and variant. Empty at the end."""


@dataclass(frozen=True)
class _Question:
    parts: Sequence[Sequence[Key]]
    """The systems that it needs, by dataset."""
    estimate: Callable[[int | None], Difference | None]
    """From the seeds below a count, or from all."""


def decide(
    systems: Mapping[Key, System],
    pairs: Iterable[tuple[str, str, str]],
    formula: str = "f1",
    direction: Direction = "max",
    *,
    margin: float | None = None,
    looks: Looks | None = None,
    groups: Collection[Collection[str]] = (),
    pooled_over: Collection[str] | None = None,
    effects: Mapping[str, Mapping[str, float]] | None = None,
) -> Decisions:
    """Test each (dataset, variant, against) of `pairs`, pool them over datasets, and test `effects` on each.

    `systems` is by (dataset, variant); one that is absent has no runs yet. `groups` is as for `pool`, and
    `pooled_over` names the datasets to pool, by default all. `effects` comes from `effect_weights`.

    With `looks`, the runner runs `needed` and calls again until that is empty, and the report makes the same
    call. The result does not depend on the order in which runs ended, or on seeds that no look asked for.
    Every system gets the first look's seeds, so pass an empty one for a variant that is in no pair, and for
    one that is deterministic or fixed.
    """
    study = _Study(systems, formula, direction, margin, looks)
    comparisons = {pair: study.question(pair[0], [(pair[2], -1), (pair[1], 1)]) for pair in pairs}
    by_pair: dict[tuple[str, str], dict[str, _Question]] = defaultdict(dict)
    for (dataset, variant, against), question in comparisons.items():
        if pooled_over is None or dataset in pooled_over:
            by_pair[variant, against][dataset] = question

    def mean(own: Mapping[str, _Question], count: int | None) -> Difference | None:
        return pool({dataset: question.estimate(count) for dataset, question in own.items()}, groups)

    pooled = {
        pair: _Question([question.parts[0] for question in own.values()], partial(mean, own))
        for pair, own in by_pair.items()
        if len(own) > 1
    }
    contrasts = {
        (dataset, effect): study.question(dataset, list(weights.items()), paired=True)
        for dataset in dict.fromkeys(key[0] for key in (*comparisons, *systems))
        for effect, weights in (effects or {}).items()
    }
    return Decisions(
        study.answer(comparisons),
        study.answer(pooled),
        study.answer(contrasts),
        {key: sorted(seeds) for key, seeds in study.needed.items()},
    )


class _Study:
    def __init__(
        self,
        systems: Mapping[Key, System],
        formula: str,
        direction: Direction,
        margin: float | None,
        looks: Looks | None,
    ) -> None:
        self.systems, self.formula, self.looks = systems, formula, looks
        self.direction, self.margin = direction, margin
        self.needed: dict[Key, set[int]] = defaultdict(set)
        self._cut: dict[tuple[Key, int], System] = {}
        if looks:
            for key in systems:
                self._ask(key, looks.min)

    def question(self, dataset: str, terms: Sequence[tuple[str, float]], paired: bool = False) -> _Question:
        keys = [(dataset, variant) for variant, _ in terms]

        @cache
        def estimate(count: int | None) -> Difference | None:
            sides = [self._at(key, count) for key in keys]
            if not all(len(side.values) for side in sides):
                return None
            return contrast(sides, [weight for _, weight in terms], self.formula, paired)

        return _Question([keys], estimate)

    def answer(self, family: Mapping[Name, _Question]) -> dict[Name, Finding]:
        questions = list(family.values())
        if self.looks:
            findings = self._replay(questions, self.looks)
        else:
            findings = judge([q.estimate(None) for q in questions], self.direction, self.margin)
        return dict(zip(family, findings, strict=True))

    def _replay(self, questions: Sequence[_Question], looks: Looks) -> list[Finding]:
        """A question is tested at the last look that it reached, so one that stopped keeps its estimate."""
        size = len(questions)
        differences: list[Difference | None] = [None] * size
        shares = [1.0] * size
        reached: list[int | None] = [None] * size
        stops: list[Stop | None] = [None] * size
        findings: list[Finding] = []
        for count in looks.counts:
            going = [index for index in range(size) if not stops[index]]
            waiting = {index for index in going if self._waits(questions[index], count)}
            # One question's verdict moves the others' levels, so a family takes each look together.
            if not going or (waiting and count > looks.min):
                break
            for index in set(going) - waiting:
                question = questions[index]
                differences[index], reached[index] = question.estimate(count), count
                grows = any(self._grows(key) for part in question.parts for key in part)
                shares[index] = looks.share(count) if grows else 1.0
                if len(self._live(question)) < min(len(question.parts), 2):
                    stops[index] = "failed"
                elif not grows:
                    stops[index] = "futile"
            findings = judge(differences, self.direction, self.margin, shares)
            unsettled = sum(finding.verdict not in ("better", "worse") for finding in findings)
            level = ALPHA * looks.share(looks.max) / max(unsettled, 1)
            for index, finding in enumerate(findings):
                if finding.verdict in ("better", "worse", "equivalent"):
                    stops[index] = "settled"
                elif not (stops[index] or waiting):
                    if count == looks.max:
                        stops[index] = "max"
                    elif futile(finding, level, self.margin):
                        stops[index] = "futile"
            if waiting:
                break
        return [replace(f, look=n, stop=stop) for f, n, stop in zip(findings, reached, stops, strict=True)]

    def _waits(self, question: _Question, count: int) -> bool:
        """Ask for the runs that this look lacks, and say whether there are any."""
        first = self.looks is not None and count == self.looks.min
        parts = question.parts if first else self._live(question)
        return sum(self._ask(key, count) for part in parts for key in part) > 0

    def _ask(self, key: Key, count: int) -> int:
        system = self.systems.get(key, _NO_RUNS)
        if system.fixed:
            return 0
        ended = {*system.numbers, *system.failed}
        missing = set(range(count)) - ended if self._grows(key) else set() if ended else {0}
        if missing:
            self.needed[key] |= missing
        return len(missing)

    def _live(self, question: _Question) -> list[Sequence[Key]]:
        """The parts that could have a test. Seeds are not spent on the others."""
        return [part for part in question.parts if not any(self._broken(key) for key in part)]

    def _broken(self, key: Key) -> bool:
        assert self.looks
        system = self._at(key, self.looks.min)
        return len(system.values) < (2 if system.fixed and system.random else 1)

    def _grows(self, key: Key) -> bool:
        system = self.systems.get(key, _NO_RUNS)
        return not (system.fixed or system.deterministic or system.single_run)

    def _at(self, key: Key, count: int | None) -> System:
        system = self.systems.get(key, _NO_RUNS)
        if count is None or not self._grows(key):
            return system
        if (key, count) not in self._cut:
            assert self.looks
            self._cut[key, count] = system.first(0 if count > self.looks.min and self._broken(key) else count)
        return self._cut[key, count]
