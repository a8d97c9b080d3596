"""The task that runs a user's own LightningModule on their own LightningDataModule."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ablate.study.task import Task

IMPLIED_BY = ("module",)
"""A study that states no `task` is of this one if it has any of these settings."""


def task_class() -> "type[Task]":
    from ablate.custom.task import CustomTask

    return CustomTask


def add_commands(app: object) -> None:
    """It has none."""
