"""The `wandb:` key of a study file."""

import os
import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from ablate.study.file.schema import AnyCase, Schema, Text

Mode = Literal["offline", "online", "disabled"]


def _accepted_by_wandb(name: str) -> str:
    if not re.fullmatch(r"[^/\\#?%:]{1,128}", name):
        raise ValueError(f"W&B refuses the name {name!r}. Use 1 to 128 characters, and none of / \\ # ? % :.")
    return name


Name = Annotated[Text, AfterValidator(_accepted_by_wandb)]


class WandbSpec(Schema):
    mode: Annotated[Mode, AnyCase] = "offline"
    """Nothing leaves the machine unless this is `online`."""
    project: Name = "ablate"
    """The W&B project."""
    entity: Name | None = None
    """The W&B user or team. By default, the one that the key belongs to."""

    def in_effect(self) -> "WandbSpec":
        """`WANDB_MODE` may hold a study back, to `offline` or `disabled`. It never puts one online."""
        limit = os.environ.get("WANDB_MODE", "").lower()
        held_back = limit == "disabled" or (limit, self.mode) == ("offline", "online")
        return self.model_copy(update={"mode": limit}) if held_back else self
