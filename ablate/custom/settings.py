"""The settings of a study of a user's own model. A default is part of every stored run's id."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from ablate.study.file.schema import AnyCase, Schema, Text

Arguments = dict[str, JsonValue]


class Measure(Schema):
    name: Annotated[Text, Field(min_length=1)]
    """Its name in tables."""
    direction: Annotated[Literal["max", "min"], AnyCase]
    """`min` where lower is better."""
    dev: str | None = None
    """The name that the module logs it under in validation. By default, `val_NAME`."""
    test: str | None = None
    """The name that the module logs it under on test. By default, `test_NAME`."""


class ModuleTrain(Schema):
    max_epochs: int = Field(100, ge=1)
    """The maximum number of epochs. The best epoch on dev is kept."""
    patience: int | None = Field(25, ge=1)
    """Early stopping: stop after this many epochs with no improvement on dev. `null` turns it off."""
    precision: Annotated[Literal["float32", "bfloat16"], AnyCase] = "float32"
    """`bfloat16` is Lightning's `bf16-mixed`."""
    clip: float | None = Field(None, gt=0)
    """Gradient clipping: the maximum gradient norm."""
    accumulate: int = Field(1, ge=1)
    """Gradient accumulation: batches per optimizer step."""


class ModuleSettings(Schema):
    module: str
    """The LightningModule, as `module:Class`."""
    options: Arguments = Field({})
    """Its arguments. One may be an object, with `class_path` and `init_args` or with `_target_`."""
    data: Arguments = Field({})
    """Arguments for every dataset's data module, such as a batch size."""
    metric: Measure
    train: ModuleTrain = ModuleTrain()
    trainer: Arguments = Field({})
    """Arguments for Lightning's Trainer, such as `callbacks` and `max_steps`."""
    optimizer: Arguments | None = None
    """An optimizer, written as an object. It replaces the module's `configure_optimizers`."""
    lr_scheduler: Arguments | None = None
    """A scheduler for `optimizer`, written as an object. It steps once an epoch."""


class ModuleEntry(Schema):
    """One of a study's `datasets`."""

    module: str
    """The LightningDataModule, as `module:Class`."""
    name: Annotated[Text, Field(min_length=1)] | None = None
    """By default, the class's name."""
    options: Arguments = Field({})
    """Its arguments."""
    files: dict[str, str] = Field({})
    """Arguments that name a file or folder. Each is copied into the store, and the copy's path is passed."""
