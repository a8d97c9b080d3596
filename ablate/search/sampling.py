"""Choose a search's next point. It follows from the earlier trials alone, whenever and wherever they ran."""

import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from ablate.store.files import digest
from ablate.store.manifest import Point
from ablate.store.results import GOALS
from ablate.study.spec import Range, SearchSpec

DRAWS = 25
"""How often the sampler may repeat a point before an untried one is drawn at random."""


class Sampler:
    def __init__(
        self, space: Mapping[str, list[Any] | Range], spec: SearchSpec, direction: str, untuned: Point
    ) -> None:
        with warnings.catch_warnings(action="ignore"):  # Optuna remarks on a `high` that is no step.
            self.distributions = {path: _distribution(space[path]) for path in sorted(space)}
        self.spec, self.direction = spec, direction
        self.size = math.prod(map(_count, self.distributions.values()))
        """How many points there are: infinitely many, where a range is continuous."""
        held = all(
            path in untuned and _holds(axis, untuned[path]) for path, axis in self.distributions.items()
        )
        self.first = {path: untuned[path] for path in self.distributions} if held else None

    def next_point(self, finished: Sequence[FrozenTrial], taken: Sequence[Point]) -> Point | None:
        """A point that is not `taken`, or None if none is left. The sampler learns from `finished`."""
        if not taken and self.first:
            return self.first
        if len(taken) >= self.size:
            return None
        return next(point for point in self._candidates(finished, len(taken)) if point not in taken)

    def _candidates(self, finished: Sequence[FrozenTrial], number: int) -> Iterator[Point]:
        seed = int(digest([self.spec.seed, number])[:8], 16)
        if self.spec.sampler != "grid":
            method, startup = self.spec.sampler, self.spec.startup
            drawing = draws(self.distributions, method, seed, startup, self.direction, finished)
            for drawn in islice(drawing, None if self.size == math.inf else DRAWS):
                yield {path: _on_step(self.distributions[path], value) for path, value in drawn.items()}
        # A grid is walked in a random order too, so that a budget below its size favours no corner.
        draw = random.Random(seed)
        while True:
            yield {
                path: _value(axis, draw.randrange(int(_count(axis))))
                for path, axis in self.distributions.items()
            }


def draws(
    axes: dict[str, Any], method: str, seed: int, startup: int, direction: str, trials: Sequence[FrozenTrial]
) -> Iterator[Point]:
    """Points without end, by `random` or by `tpe`, which learns from `trials` once there are `startup`."""
    sampler = TPESampler(seed=seed, n_startup_trials=startup) if method == "tpe" else RandomSampler(seed)
    study = optuna.create_study(direction=GOALS[direction], sampler=sampler)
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
