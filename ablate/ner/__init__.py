"""The named-entity task."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typer import Typer

    from ablate.study.task import Task


def task_class() -> "type[Task]":
    from ablate.ner.task import NerTask

    return NerTask


def add_commands(app: "Typer") -> None:
    from ablate.ner.cli import data, predict, scoring

    for command in scoring.score, scoring.compare, predict.predict, predict.export:
        app.command()(command)
    app.add_typer(data.app, name="data")
