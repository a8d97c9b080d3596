"""The registry of tasks. Importing it imports none of their code, so that `ablate --help` stays instant."""

from typing import TYPE_CHECKING, Protocol

from ablate import custom, ner
from ablate.errors import suggest

if TYPE_CHECKING:
    from typer import Typer

    from ablate.study.file.loading import Study
    from ablate.study.task import Task


class Package(Protocol):
    """What a task's `__init__.py` defines. Each function imports what it needs."""

    def task_class(self) -> "type[Task]": ...

    def add_commands(self, app: "Typer") -> None: ...


TASKS: dict[str, Package] = {"ner": ner, "custom": custom}
"""By the name that stands in `task:` and in `Job.task`. It enters run ids, so it can never change."""
DEFAULT = "ner"


study_from = custom.study_from
"""A LightningCLI config as the text of a study in a given folder, and notes for its user."""


def class_of(name: str, family: str | None = None) -> "type[Task]":
    """What runs a job of this task and family."""
    return (
        custom.script_class() if name == "custom" and family in custom.SCRIPTS else TASKS[name].task_class()
    )


def class_for(study: "Study") -> "type[Task]":
    return class_of(name_of(study), _stated(study, custom.SCRIPTS))


def _stated(study: "Study", keys: tuple[str, ...]) -> str | None:
    layers = [study.spec.base, *(variant.settings for variant in study.variants.values())]
    return next((key for layer in layers for key in keys if key in layer), None)


def name_of(study: "Study") -> str:
    """The task that a study states or, where it states none, that its settings imply."""
    if (name := study.spec.task) is None:
        return "custom" if _stated(study, custom.IMPLIED_BY) else DEFAULT
    if name not in TASKS:
        raise study.fault(("task",), f"there is no task '{name}'. {suggest(name, TASKS)}")
    return name
