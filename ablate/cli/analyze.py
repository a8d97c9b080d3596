"""`ablate analyze`."""

import json
import logging
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ablate.cli.options import AsJson
from ablate.cli.studies import _print_report
from ablate.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def analyze(
    source: Annotated[
        str, typer.Argument(metavar="RUNS", help="A CSV, TSV or JSON Lines file, or wandb:ENTITY/PROJECT.")
    ],
    by: Annotated[list[str], _option("COLUMN", "The column whose values are the variants to compare.")],
    metric: Annotated[list[str], _option("COLUMN", "The score.")],
    dataset: Annotated[
        str | None,
        _option("COLUMN", "The dataset column. Variants are compared on each dataset, and pooled."),
    ] = None,
    seed: Annotated[
        str | None, _option("COLUMN", "The column that identifies a run. By default, any named like seed.")
    ] = None,
    example: Annotated[
        str | None, _option("COLUMN", "The column of example ids, if each row scores one example.")
    ] = None,
    against: Annotated[str | None, _option("VALUE", "The baseline. By default, the first variant.")] = None,
    direction: Annotated[str, _option("max|min", "Use min if a lower score is better.")] = "max",
    margin: Annotated[
        float | None, _option("X", "The smallest difference that matters, in the metric's units.")
    ] = None,
    where: Annotated[
        list[str] | None, _option("COLUMN=VALUE", "Keep only the rows with this value. Repeatable.")
    ] = None,
    name: Annotated[
        str | None, _option("TEXT", "The report goes to reports/NAME. By default, the file's name.")
    ] = None,
    encoding: Annotated[str | None, _option("CODEC", "The file's encoding. By default, UTF-8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare existing runs from a table or a W&B project, and write a report."""
    from ablate.analysis.experiment import Question
    from ablate.analysis.rows import ChosenColumns
    from ablate.api.analyzing import default_name, report

    if len(by) > 1:
        raise InputError("--by takes one column. For a second, use --dataset or --where, or join the two.")
    if len(metric) > 1:
        raise InputError("--metric takes one column. Run the command for each, with a --name of its own.")
    columns = ChosenColumns(by[0], metric[0], dataset, seed, example)
    conditions = list(map(_condition, where or []))
    question = Question(columns, against, direction.lower(), margin, conditions)
    found = report(source, question, default_name(source) if name is None else name, encoding)
    for warning in found.warnings:
        log.warning("%s", warning)
    if as_json:
        print(json.dumps({"comparisons": _rows(found.comparisons), "pooled": _rows(found.pooled)}))
    else:
        _print_report(found)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not (equals and column.strip()) or column.endswith(("!", "<", ">")):
        raise InputError(
            f"--where: found {text!r}, but expected COLUMN=VALUE, as in split=test. "
            "Repeat it for each value to keep."
        )
    return column.strip(), value.strip()


def _rows(frame: "pd.DataFrame") -> list[dict[Any, Any]]:
    """JSON has null for a missing number, and no NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
