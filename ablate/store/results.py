"""What a run is, and what it gives back. These records are the stored format."""

from typing import Any, Literal

from pydantic import BaseModel

from ablate.store.files import digest

Counts = list[float]
"""Additive counts. For the formula `f1`: correct, predicted, gold. For `mean`: sum, number."""
GOALS: dict[str, Literal["maximize", "minimize"]] = {"max": "maximize", "min": "minimize"}
"""What Optuna and W&B call each direction."""
REVISION = 1
"""Stored with each result, and no part of its id. Raised when a fault is mended that stored runs may have."""


class Metric(BaseModel):
    name: str
    direction: Literal["max", "min"]
    formula: Literal["f1", "mean", "none"]
    """How the metric follows from summed counts. With `none` there are only the values."""

    def improves(self, new: float, old: float) -> bool:
        return new > old if self.direction == "max" else new < old


class Job(BaseModel):
    """All that decides a run's training."""

    task: str
    family: str
    """The code that trains. Models that are presets of one family share their runs."""
    version: int
    """The family's version, raised by hand when a change alters results."""
    settings: dict[str, Any]
    """Every setting that the model uses, nested, with outside files by base name."""
    changed: dict[str, Any]
    """The settings that differ from their defaults, by dotted path, less those that `inputs` stand for.

    The id hashes these, so a setting added later leaves old ids alone.
    """
    inputs: dict[str, str]
    """The digests of the training and dev inputs, by role."""
    seed: int
    threads: int = 1
    needs: list[str] = []
    """The ids of the runs that must be trained first, and whose results or models it reads."""
    stand_ins: dict[str, str] = {}
    """By role, the digests that the id takes for users' code. They leave out its comments and formatting."""

    @property
    def id_inputs(self) -> dict[str, str]:
        return self.inputs | self.stand_ins

    @property
    def id(self) -> str:
        """Never cached: a copy with other fields would keep it."""
        left_out = {"settings", "stand_ins"} if self.needs else {"settings", "stand_ins", "needs"}
        return digest(self.model_dump(include=set(Job.model_fields) - left_out) | {"inputs": self.id_inputs})


class Test(BaseModel):
    """All that decides the scoring of a trained run on the test split."""

    __test__ = False

    inputs: dict[str, str]
    version: int
    """The scorer's version."""

    @property
    def key(self) -> str:
        return digest(self.model_dump())


class Scores(BaseModel):
    """One split's scores, and every count that a report needs."""

    values: dict[str, float]
    """The metric under its name. A task may add others, for its `Reporter`."""
    unit: str = "document"
    """What one row of `counts` covers, such as a `document` or an `example`."""
    counts: list[Counts] = []
    strict: Counts | None = None
    """The whole split's counts under a stricter scoring, if the task has one."""
    breakdowns: dict[str, dict[str, Counts]] = {}
    """The whole split's counts by a title and a row."""
    errors: dict[str, int] = {}
    """How many errors there were of each kind."""


class Epoch(BaseModel):
    epoch: int
    """Counted from 1."""
    loss: float | None
    dev: float


class Training(BaseModel):
    """What a task's `train` gives back."""

    dev: Scores | None
    """At the best epoch. None for a system that ran elsewhere, and for a run that trained on dev."""
    curve: list[Epoch] = []
    """A point for each epoch that was validated."""
    epochs: int = 0
    best_epoch: int = 0
    parameters: int | None = None
    resumed_from_epoch: int = 0
    warnings: list[str] = []
    """Doubts about this run's scores, which every report of it repeats."""


class Result(Training, Job):
    """`result.json`: a run folder's has no test scores, and a test subfolder's has."""

    metric: Metric
    seconds: float
    """Training time, summed over resumptions. In the Lightning loop, that of its epochs alone."""
    device: str
    hardware: str
    versions: dict[str, str]
    test: Scores | None = None
    test_inputs: dict[str, str] = {}
    revision: int = 0
    """The `REVISION` of the code that trained it."""
    packed: bool = False
    """It came in a pack: its weights and its other files were left behind."""
    basis: str | None = None
    """What `Task.basis` gave for its `needs` when it was trained."""


class Speed(BaseModel):
    """`speed.json`: tokens a second in one scoring. It differs from time to time, and so is no result."""

    tagging: float
    parsing: float | None = None
    """None for a model that needs no parser."""

    @property
    def with_parsing(self) -> float | None:
        return 1 / (1 / self.tagging + 1 / self.parsing) if self.parsing else None


class Progress(BaseModel):
    """`progress.json`: the epochs that the run's checkpoint holds."""

    curve: list[Epoch] = []
    epochs: int = 0
    """How many the Lightning loop has finished, with those that had no validation."""
    max_epochs: int = 0
    seconds: float = 0.0
