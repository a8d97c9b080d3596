"""The task that runs a user's own code: a LightningModule, a command or a function."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from ablate.study.task import Task

IMPLIED_BY = ("module", "command", "function")
"""A study that states no `task` is of this one if it has any of these settings."""
SCRIPTS = ("command", "function")
"""The families that `script_class` runs. Each is named after the setting that chooses it."""


def task_class() -> "type[Task]":
    from ablate.custom.task import CustomTask

    return CustomTask


def script_class() -> "type[Task]":
    from ablate.custom.scripts.task import ScriptTask

    return ScriptTask


def study_from(config: "Path", folder: "Path") -> tuple[str, list[str]]:
    from ablate.custom.lightning.cli_config import study_text

    return study_text(config, folder)


def add_commands(app: object) -> None:
    """It has none."""
