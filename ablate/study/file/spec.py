"""The schema of a study file. What `datasets` and a variant's settings hold is the task's business."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from ablate.study import paths
from ablate.study.file.schema import AnyCase, FolderName, Listed, Schema, Text
from ablate.study.file.search_spec import Choices, SearchSpec, Space, distinct, dotted, is_loss
from ablate.study.file.tables import Tables
from ablate.study.file.wandb_spec import WandbSpec

MAX_SEEDS = 10_000
MAX_LOOK = 1_000
"""The seeds of trials start here."""
MAX_COMPONENTS = 200


def _seed_list(seeds: Any) -> Any:
    if isinstance(seeds, list):
        return seeds
    if type(seeds) is not int or not 1 <= seeds <= MAX_SEEDS:
        raise ValueError(
            f"found {seeds!r}, but expected a count from 1 to {MAX_SEEDS:,}, or a list of seeds."
        )
    return list(range(seeds))


Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**32)]],
    Field(min_length=1, max_length=MAX_SEEDS),
    BeforeValidator(_seed_list, json_schema_input_type=int | list[int]),
    AfterValidator(distinct),
]
Settings = Annotated[dict[str, Any], AfterValidator(lambda settings: paths.merge(settings))]
Split = Annotated[Literal["test", "dev"], AnyCase]


class SeedRange(Schema):
    min: int = Field(ge=2, le=MAX_LOOK)
    """How many seeds every variant gets."""
    max: int = Field(ge=2, le=MAX_LOOK)
    """The maximum number of seeds for a variant whose comparisons are undecided."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) must not be above max ({self.max}).")
        return self


class Published(Schema):
    system: Text
    """The row's name."""
    dataset: str
    """The catalogue corpus that it was measured on."""
    precision: float | None = Field(None, ge=0, le=100)
    """In percent."""
    recall: float | None = Field(None, ge=0, le=100)
    """In percent."""
    f1: float = Field(ge=0, le=100)
    """In percent."""
    source: Text
    """Where the figures were published."""
    protocol: Text = ""
    """How they were obtained, where that differs from here."""


class FurtherMetric(Schema):
    name: Annotated[Text, Field(min_length=1)]
    """For your own model, the `NAME` of the values `val_NAME` and `test_NAME`."""
    direction: Annotated[Literal["max", "min"], AnyCase] | None = None
    """Whether higher or lower is better. By default higher, except for a name such as `loss` or `mse`."""

    @model_validator(mode="before")
    @classmethod
    def _directed(cls, entry: Any) -> Any:
        unstated = isinstance(entry, dict) and entry.get("direction") is None
        return entry | {"direction": "min"} if unstated and is_loss(str(entry.get("name"))) else entry


def _named(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


class EnsembleSpec(Schema):
    of: Text
    """The variant whose settings the members have."""
    size: int = Field(3, ge=2, le=99)
    """How many members vote. An odd number has no ties."""


class VariantSpec(Schema):
    """Any other key is a setting, and overrides `base`."""

    model_config = ConfigDict(extra="allow")

    label: Text | None = None
    """Its row's name in tables. By default, the variant's name."""
    against: Annotated[list[Text], Listed, AfterValidator(distinct)] = []
    """The variant, or variants, to test it against."""
    seeds: Seeds | None = None
    """Overrides the study's seeds."""
    space: Space = {}
    """Added to the search's space, for this variant alone."""
    refit: bool = False
    """Retrain on train and dev together, for the number of epochs selected on dev."""
    ensemble: EnsembleSpec | None = None
    """A majority vote of another variant's runs, in place of settings. Each seed has separate members."""

    @property
    def settings(self) -> dict[str, Any]:
        return paths.merge(self.model_extra or {})


class Spec(Schema):
    name: FolderName
    """Names the report's folder. By default, the file's stem."""
    notes: Text = ""
    """Printed at the report's top."""
    task: Annotated[str, AnyCase] | None = None
    """`ner` or `custom`. By default `custom` if the settings name a `module`, and else `ner`."""
    folder: str | None = None
    """The base folder for relative paths, itself relative to the study file. By default, its folder."""
    python_path: Annotated[list[str], Listed] = []
    """Folders to import your own packages from, as in PYTHONPATH."""
    datasets: Annotated[list[Any], Listed] = []
    """Names from the catalogue, or your own files."""
    seeds: SeedRange | Seeds = [0, 1, 2, 3, 4]
    """A count (from seed 0), a list, or `{min, max}` to add seeds only to undecided comparisons."""
    evaluate: Split = "test"
    """With `dev`, the test split is never scored."""
    margin: float | None = Field(None, gt=0)
    """The smallest difference that matters, in the metric's units. It enables equivalence tests."""
    metrics: Annotated[
        list[Annotated[FurtherMetric, BeforeValidator(_named, json_schema_input_type=str | FurtherMetric)]],
        Field(max_length=200),
        Listed,
    ] = []
    """Further metrics, by name. They get columns and confidence intervals, but no verdict."""
    threads: int = Field(1, ge=1, le=1024)
    """CPU threads per run. It changes rounding, so it is part of a run's id."""
    timeout_minutes: float | None = Field(None, gt=0, le=1e6)
    """A run that takes longer is stopped, and fails. The limit is per attempt, and not part of its id."""
    base: Settings = {}
    """Settings for all variants."""
    variants: dict[str, Annotated[VariantSpec, BeforeValidator(lambda entry: entry or {})]] = {}
    """The rows of the table, by name."""
    components: dict[Text, Settings] = Field({}, max_length=MAX_COMPONENTS)
    """Parts of a model by name, each with the settings that switch it on. `base` has them all off."""
    generate: Annotated[
        list[Annotated[Literal["leave-one-out", "cumulative", "factorial"], AnyCase]],
        Listed,
        AfterValidator(distinct),
    ] = []
    """Variants to make from `components`: remove one at a time, add one at a time, or every combination."""
    factors: dict[str, Annotated[dict[str, Choices], BeforeValidator(dotted)]] = {}
    """For a variant, settings to vary one at a time, each with its values."""
    factors_on: Split = "dev"
    """`test` adds test scores to the factor tables, marked as descriptive."""
    search: SearchSpec | None = None
    """Hyperparameter search: tune each variant on dev before its final runs."""
    baselines: Annotated[list[Annotated[str, AnyCase]], Listed, AfterValidator(distinct)] = []
    """Models to add as variants, and `published` for the quoted figures."""
    published: list[Published] = []
    """Your own additions to the quoted figures."""
    tables: Tables = {}
    """Tables for a paper, by name. Each is shown at the top of the report, and saved as `NAME.tex`."""
    wandb: WandbSpec = WandbSpec()
    """Logging to Weights & Biases."""
