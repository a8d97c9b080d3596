"""The `wandb:` key of a study file."""

from typing import Annotated, Literal

from ablate.study.schema import AnyCase, Schema, Text


class WandbSpec(Schema):
    mode: Annotated[Literal["offline", "online", "disabled"], AnyCase] = "offline"
    """Nothing leaves the machine unless this is `online`."""
    project: Text = "ablate"
    """The W&B project."""
    entity: Text | None = None
    """The W&B user or team. By default, the one that the key belongs to."""
