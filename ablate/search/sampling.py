"""Choose a search's next point. It follows from the earlier trials alone, whenever and wherever they ran."""

import math
import random
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from ablate.store.files import digest
from ablate.store.manifest import Point
from ablate.store.results import GOALS
from ablate.study.file.search_spec import Range, SearchSpec
from ablate.study.space import Conditions, Space, parents_first

DRAWS = 25
"""How often the sampler may repeat a point before an untried one is drawn at random."""


class Sampler:
    def __init__(
        self, space: Space, conditions: Conditions, spec: SearchSpec, directions: list[str], untuned: Point
    ) -> None:
        """`directions` has one entry for each value of the trials that it will learn from."""
        with warnings.catch_warnings(action="ignore"):  # Optuna remarks on a `high` that is no step.
            self.distributions = {path: _distribution(space[path]) for path in sorted(space)}
        self.spec, self.directions, self.conditions = spec, directions, conditions
        self.order = parents_first(sorted(space), conditions)
        self.size = self._size()
        """How many points there are: infinitely many, where a range is continuous."""
        first = self._active({path: untuned.get(path) for path in self.distributions})
        held = all(path in untuned and _holds(self.distributions[path], untuned[path]) for path in first)
        self.first = first if held else None

    def next_point(self, finished: Sequence[FrozenTrial], taken: Sequence[Point]) -> Point | None:
        """A point that is not `taken`, or None if none is left. The sampler learns from `finished`."""
        if not taken and self.first:
            return self.first
        if len(taken) >= self.size:
            return None
        points = map(self._active, self._candidates(finished, len(taken)))
        return next(point for point in points if point not in taken)

    def _active(self, drawn: Point) -> Point:
        """Without the settings whose conditions fail. One that is left out meets no condition on it."""
        active = set()
        for path in self.order:
            when = self.conditions.get(path, {})
            if all(parent in active and drawn[parent] in wanted for parent, wanted in when.items()):
                active.add(path)
        return {path: value for path, value in drawn.items() if path in active}

    def _size(self) -> float:
        """Counts setting by setting, and keeps apart only what rules out other settings further on."""
        counts: dict[frozenset[str], float] = {frozenset(): 1}
        for path in self.order:
            children = {child: when[path] for child, when in self.conditions.items() if path in when}
            named = {value for wanted in children.values() for value in wanted}
            branches: list[tuple[set[str], float]] = [
                ({child for child, wanted in children.items() if value not in wanted}, 1) for value in named
            ]
            if others := _count(self.distributions[path]) - len(named):
                branches.append((set(children), others))
            before, counts = counts, defaultdict(int)
            for ruled_out, count in before.items():
                for more, ways in [(set(children), 1)] if path in ruled_out else branches:
                    counts[ruled_out - {path} | more] += count * ways
        return sum(counts.values())

    def _candidates(self, finished: Sequence[FrozenTrial], number: int) -> Iterator[Point]:
        seed = int(digest([self.spec.seed, number])[:8], 16)
        if self.spec.sampler != "grid":
            axes, startup, directions = self.distributions, self.spec.startup, self.directions
            drawing: Iterator[Point] = islice(
                draws(axes, self.spec.sampler, seed, startup, directions, finished), DRAWS
            )
            if math.inf in map(_count, axes.values()):
                drawing = chain(drawing, draws(axes, "random", seed, startup, directions, []))
            for drawn in drawing:
                yield {path: _on_step(axes[path], value) for path, value in drawn.items()}
        # A grid is walked in a random order too, so that a budget below its size favours no corner.
        draw = random.Random(seed)
        while True:
            yield {
                path: _value(axis, draw.randrange(int(_count(axis))))
                for path, axis in self.distributions.items()
            }


def draws(
    axes: dict[str, Any],
    method: str,
    seed: int,
    startup: int,
    directions: list[str],
    trials: Sequence[FrozenTrial],
) -> Iterator[Point]:
    """Points without end, by `random` or by `tpe`, which learns from `trials` once there are `startup`."""
    sampler = TPESampler(seed=seed, n_startup_trials=startup) if method == "tpe" else RandomSampler(seed)
    study = optuna.create_study(directions=[GOALS[way] for way in directions], sampler=sampler)
    study.add_trials(trials if method == "tpe" else [])
    while True:
        yield study.ask(axes).params


def _distribution(values: list[Any] | Range) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(values)
    if all(isinstance(number, int) for number in (values.low, values.high, values.step or 1)):
        return IntDistribution(int(values.low), int(values.high), log=values.log, step=int(values.step or 1))
    return FloatDistribution(float(values.low), float(values.high), log=values.log, step=values.step)


def _count(axis: Any) -> float:
    if isinstance(axis, CategoricalDistribution):
        return len(axis.choices)
    return round((axis.high - axis.low) / axis.step) + 1 if axis.step else math.inf


def _value(axis: Any, index: int) -> Any:
    if isinstance(axis, CategoricalDistribution):
        return axis.choices[index]
    return type(axis.low)(Decimal(str(axis.low)) + index * Decimal(str(axis.step)))


def _on_step(axis: Any, value: Any) -> Any:
    """The nearest step as a user would write it: 0.3, where Optuna gives 0.30000000000000004."""
    return _value(axis, round((value - axis.low) / axis.step)) if getattr(axis, "step", None) else value


def _holds(axis: Any, value: Any) -> bool:
    if isinstance(axis, CategoricalDistribution):
        return value in axis.choices
    return (
        isinstance(value, int | float) and axis.low <= value <= axis.high and _on_step(axis, value) == value
    )
