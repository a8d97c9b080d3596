"""The `parameters:` of a W&B sweep file, with W&B's meaning, as distributions that Optuna can draw from."""

import json
import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import Field

from ablate.errors import Place, SettingError, suggest
from ablate.study.file.schema import Schema, validate
from ablate.study.plan import MAX_RUNS

_BOUNDED = ["uniform", "log_uniform", "log_uniform_values"]
_SHAPED = {"normal": {"mu", "sigma"}, "log_normal": {"mu", "sigma"}, "beta": {"a", "b"}}
KEYS: dict[str, set[str]] = {
    "constant": {"value"},
    "categorical": {"values", "probabilities"},
    "categorical_w_probabilities": {"values", "probabilities"},
    **{
        name: {"min", "max"}
        for name in ["int_uniform", *_BOUNDED, "inv_log_uniform", "inv_log_uniform_values"]
    },
    **{f"q_{name}": {"min", "max", "q"} for name in _BOUNDED},
    **_SHAPED,
    **{f"q_{name}": keys | {"q"} for name, keys in _SHAPED.items()},
}
"""The keys that each distribution takes."""
_QUANTILES = FloatDistribution(1e-9, 1 - 1e-9)
_MAX_EXPONENT = 700


class ParameterSpec(Schema):
    distribution: str | None = None
    value: Any = None
    values: list[Any] = Field([], min_length=1)
    probabilities: list[float] = Field([])
    min: int | float = 0
    max: int | float = 0
    q: int | float = Field(1.0, gt=0)
    mu: float = 0.0
    sigma: float = Field(1.0, gt=0)
    a: float = Field(1.0, gt=0)
    b: float = Field(1.0, gt=0)


@dataclass(frozen=True)
class Parameter:
    label: str
    """Its name in Optuna."""
    place: Place
    distribution: BaseDistribution
    value: Callable[[Any], Any]
    """The setting's value, from what Optuna drew."""
    probes: list[Any]
    """Values by which to check the setting: all choices, both ends, or the median."""
    grid: Sequence[Any] | None = None
    """What a grid draws. None where W&B allows no grid."""
    continuous: bool = False
    warning: str = ""

    def drawn(self, probe: Any) -> Any:
        """The nearest value that a job can get. A continuous draw stays inside its bounds."""
        return math.nextafter(probe, sum(self.probes) / 2) if self.continuous else probe


def read_parameters(given: Any, at: Place = ("parameters",), prefix: str = "") -> dict[str, Parameter]:
    """By dotted path. Raises SettingError."""
    if not isinstance(given, dict) or not given:
        raise SettingError(at, "expected settings to vary, as in `train.lr: {values: [1e-3, 2e-3]}`.")
    found: dict[str, Parameter] = {}
    for key, entry in given.items():
        place, path = (*at, key), prefix + key
        if isinstance(entry, dict) and set(entry) == {"parameters"}:
            more = read_parameters(entry["parameters"], (*place, "parameters"), f"{path}.")
        else:
            more = {path: _parameter(path, place, validate(ParameterSpec, entry, place))}
        if twice := found.keys() & more.keys():
            raise SettingError(place, f"{min(twice)} is given twice. Remove one.")
        found |= more
    return found


def _parameter(path: str, place: Place, entry: ParameterSpec) -> Parameter:
    kind = _kind(place, entry)
    if kind == "constant" or kind.startswith("categorical"):
        return _choice(path, place, entry)
    base = kind.removeprefix("q_")

    def rounded(value: float) -> Any:
        return value if base == kind else _number(round(value / entry.q) * Decimal(str(entry.q)))

    if base in _SHAPED:
        inverse = _inverse_cdf(base, entry)
        return Parameter(
            f"{path} (quantile)", place, _QUANTILES, lambda u: rounded(inverse(u)), [rounded(inverse(0.5))]
        )
    low, high = entry.min, entry.max
    if low >= high:
        raise SettingError(place, f"min ({low}) must be below max ({high}).")
    if kind == "int_uniform":
        if not (isinstance(low, int) and isinstance(high, int)):
            raise SettingError(place, "int_uniform takes whole numbers as min and max.")
        return Parameter(path, place, IntDistribution(low, high), int, [low, high], range(low, high + 1))
    warning = ""
    if base.endswith("log_uniform"):
        if max(abs(low), abs(high)) > _MAX_EXPONENT:
            raise SettingError(place, f"{kind} reads min and max as exponents. Use {kind}_values.")
        sign = -1 if base.startswith("inv") else 1
        low, high = sorted([math.exp(sign * low), math.exp(sign * high)])
        if entry.min >= 0:
            warning = (
                f"{kind} reads min and max as exponents, so it draws from {low:.5g} to {high:.5g}. "
                f"For values from {entry.min:g} to {entry.max:g}, use {kind}_values."
            )
    if "log" in base and low <= 0:
        raise SettingError(place, f"{kind} needs a min above 0.")
    grid = None
    if kind == "q_uniform":  # In a grid, W&B steps up from min, and stops short of max.
        start, end, step = (Decimal(str(number)) for number in (low, high, entry.q))
        steps = min(math.ceil((end - start) / step), MAX_RUNS + 1)
        grid = [_number(start + index * step) for index in range(steps)]
    distribution = FloatDistribution(low, high, log="log" in base)
    return Parameter(
        path, place, distribution, rounded, [rounded(low), rounded(high)], grid, base == kind, warning
    )


def _kind(place: Place, entry: ParameterSpec) -> str:
    stated = entry.model_fields_set - {"distribution"}
    kind = entry.distribution
    if kind is None and stated & {"value", "values"}:
        kind = "constant" if "value" in stated else "categorical"
    elif kind is None and stated >= {"min", "max"}:
        if type(entry.min) is not type(entry.max):
            raise SettingError(place, "write min and max both as integers or both as decimals, as W&B asks.")
        kind = "int_uniform" if isinstance(entry.min, int) else "uniform"
    elif kind is None:
        raise SettingError(place, "expected `value`, `values`, `min` and `max`, or a `distribution`.")
    if kind not in KEYS:
        raise SettingError((*place, "distribution"), f"W&B has no '{kind}'. {suggest(kind, KEYS)}")
    if extra := stated - KEYS[kind]:
        raise SettingError((*place, min(extra)), f"{kind} takes only {', '.join(sorted(KEYS[kind]))}.")
    if missing := KEYS[kind] & {"value", "values", "min", "max"} - stated:
        raise SettingError(place, f"{kind} needs `{min(missing)}`. Add it.")
    return kind


def _choice(path: str, place: Place, entry: ParameterSpec) -> Parameter:
    values, shares = entry.values or [entry.value], entry.probabilities
    if shares:
        if len(shares) != len(values) or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise SettingError((*place, "probabilities"), "expected one for each value, adding up to 1.")
        edges = list(accumulate(shares))[:-1]
        return Parameter(f"{path} (quantile)", place, _QUANTILES, lambda u: values[bisect(edges, u)], values)
    # Optuna stores only plain values as choices.
    by_label = {json.dumps(value) if isinstance(value, list | dict) else value: value for value in values}
    labels = list(by_label)
    return Parameter(path, place, CategoricalDistribution(labels), by_label.__getitem__, values, labels)


def _inverse_cdf(base: str, entry: ParameterSpec) -> Callable[[float], float]:
    from scipy.special import betaincinv, ndtri

    def inverse(u: float) -> float:
        if base == "beta":
            return float(betaincinv(entry.a, entry.b, u))
        normal = entry.mu + entry.sigma * float(ndtri(u))
        return math.exp(min(normal, _MAX_EXPONENT)) if base == "log_normal" else normal

    return inverse


def _number(value: Decimal) -> int | float:
    """Whole numbers reach a job as integers, as they do from W&B's server."""
    return int(value) if value == value.to_integral_value() else float(value)
