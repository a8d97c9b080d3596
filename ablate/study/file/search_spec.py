"""The schema of a study's `search:`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ablate.errors import SettingError
from ablate.store.results import Metric
from ablate.study import paths
from ablate.study.file.schema import AnyCase, Listed, Schema, Text

FIRST_WARMUP = 5
"""The first release's default `warmup`. Its names of searches and keys of studies leave this value out."""
TIME = "seconds"
"""The one objective that depends on the machine and its load."""
_WORDS = re.compile("[a-z]+")
_LOSSES = {"loss", "error", "err", "mse", "mae", "rmse", "nll", "perplexity", "ppl", "wer", "cer"}


def is_loss(name: str) -> bool:
    """Whether a metric's name says that lower is better. A class after a colon says nothing."""
    return not _LOSSES.isdisjoint(_WORDS.findall(name.partition(":")[0].lower()))


def distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if repr(value) in seen:
            raise ValueError(f"{value!r} is listed twice. Remove one.")
        seen.add(repr(value))
    return values


Choices = Annotated[list[str | bool | int | float | None], Field(min_length=1), AfterValidator(distinct)]
When = Annotated[
    dict[str, Annotated[Choices, Listed]],
    BeforeValidator(lambda when: paths.flatten(when) if isinstance(when, dict) else when),
]


class Range(Schema):
    low: int | float
    """The lower bound. If both bounds are integers, so are the values."""
    high: int | float
    """The upper bound."""
    log: bool = False
    """Sample log-uniformly."""
    step: Annotated[int | float, Field(gt=0)] | None = None
    """The distance between values."""
    when: When = Field({})
    """Sample it only when each of these settings has the given value, or one of the listed values."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high}).")
        if self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("a log range needs a low above 0, and takes no step.")
        return self


class ChoiceList(Schema):
    values: Choices
    """The choices."""
    when: When = Field({})
    """Sample it only when each of these settings has the given value, or one of the listed values."""


def _is_entry(path: str, value: dict[str, Any]) -> bool:
    """A user's class may have arguments named `values` or `when`."""
    arguments = path.rpartition(".")[2] in ("options", "data", "init_args")
    return bool(
        value.keys() & {"low", "high", "log", "step", *([] if arguments else ChoiceList.model_fields)}
    )


def _entry(entry: Any) -> Any:
    """Chooses the schema, so that a fault is explained by the one that was meant."""
    if isinstance(entry, dict) and "values" not in entry:  # W&B says `values`, and Optuna `choices`.
        entry = {"values" if key == "choices" else key: value for key, value in entry.items()}
    if isinstance(entry, dict) and "values" in entry:
        return ChoiceList.model_validate(entry)
    return Range.model_validate(entry) if isinstance(entry, dict) else entry


def dotted(space: Any) -> Any:
    """Let `train: {lr: ...}` mean `train.lr: ...`."""
    if not isinstance(space, dict):
        return space
    flat = {}
    for key, value in space.items():
        if isinstance(value, dict) and not _is_entry(str(key), value):
            flat.update({f"{key}.{path}": inner for path, inner in dotted(value).items()})
        else:
            flat[key] = value
    return flat


Space = Annotated[
    dict[str, Annotated[Choices | Range | ChoiceList, BeforeValidator(_entry)]], BeforeValidator(dotted)
]


class Goal(Schema):
    name: Annotated[Text, Field(min_length=1)]
    """The study's metric, `parameters`, `seconds`, or another value that runs record on dev."""
    direction: Annotated[Literal["max", "min"], AnyCase] | None = None
    """By default the metric's own, `min` for `parameters` and `seconds`, and else `max`."""


def _goal(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


class SearchSpec(Schema):
    trials: int = Field(20, ge=1)
    """The number of trials for each variant on each dataset."""
    space: Space = Field({})
    """For each setting, a list of choices or a range."""
    sampler: Annotated[Literal["tpe", "random", "grid"], AnyCase] = "tpe"
    """How each trial's hyperparameters are sampled."""
    seed: int = Field(0, ge=0)
    """The sampler's seed."""
    startup: int = Field(5, ge=1)
    """How many trials finish before TPE and the pruner take effect."""
    pruner: Annotated[Literal["median", "none"], AnyCase] = "median"
    """`median` prunes a trial whose best dev score is worse than earlier trials' median at that epoch."""
    warmup: Annotated[Annotated[int, Field(ge=1)] | Literal["auto"], AnyCase] = "auto"
    """Epochs before a trial may be pruned. `auto` is half those of a finished trial, and at least 5."""
    objectives: Annotated[
        list[Annotated[Goal, BeforeValidator(_goal, json_schema_input_type=str | Goal)]],
        Field(max_length=8),
        Listed,
    ] = Field([])
    """The objectives of a multi-objective search. The first selects the final runs."""
    batch: int = Field(2, ge=1)
    """How many trials are sampled at once. This affects the result; the number of workers does not."""
    seeds: int = Field(1, ge=1, le=100)
    """Seeds per trial, averaged. With more than one, nothing is pruned."""
    minutes: float | None = Field(None, gt=0)
    """A limit on each search's training time. No new batch starts after it is reached."""

    def keyed(self) -> dict[str, Any]:
        """Its part of the study's key."""
        stated = "warmup" in self.model_fields_set and self.warmup != FIRST_WARMUP
        rest = self.model_dump(exclude={"warmup"}, exclude_defaults=True)
        return rest | ({"warmup": self.warmup} if stated else {})

    def goals(self, metric: Metric) -> dict[str, Literal["max", "min"]]:
        """Directions by name. Empty where the metric is the only goal. Raises SettingError."""
        found: dict[str, Literal["max", "min"]] = {}
        for index, goal in enumerate(self.objectives):
            name = goal.name if goal.name == metric.name else re.sub("^(dev|val)[_/]", "", goal.name)
            name = next(
                (own for own in (metric.name, "parameters", TIME) if own.lower() == name.lower()), name
            )
            words, own = set(_WORDS.findall(name.lower())), name == metric.name
            problem = ""
            if "test" in words and not own:
                problem = "a search must not choose settings by a test score. Use the dev score."
            elif name in found:
                problem = f"{name} is listed twice. Remove one."
            elif own and goal.direction not in (None, metric.direction):
                problem = f"the direction of the study's metric is {metric.direction}. Remove this one."
            elif name == TIME and not found:
                problem = (
                    "the first objective selects the final runs, and time is not reproducible. List it later."
                )
            elif is_loss(name) and not (own or goal.direction):
                problem = f"say which way is better, as in {{name: {name}, direction: min}}."
            if problem:
                raise SettingError(("objectives", index), problem)
            usual: Literal["max", "min"] = "min" if name in ("parameters", TIME) else "max"
            found[name] = metric.direction if own else goal.direction or usual
        return {} if list(found) == [metric.name] else found
