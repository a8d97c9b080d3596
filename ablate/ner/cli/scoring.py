"""`ablate score` and `ablate compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ablate.cli.options import AsJson
from ablate.cli.printing import print_table
from ablate.ner.cli.data import BadOffsets, Labels, Offsets, reading

Gold = Annotated[Path, typer.Argument(metavar="GOLD", help="The labelled corpus, in any format.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The files' encoding, if it is not UTF-8.")
]
GoldColumns = Annotated[
    str | None, typer.Option(metavar="token=N,tag=N", help="GOLD's token and tag columns, counted from 1.")
]
PredictedColumns = Annotated[
    str | None,
    typer.Option(metavar="token=N,tag=N", help="The predictions' token and tag columns, counted from 1."),
]
_SIDE = "A folder or glob with a prediction file per seed, or one file."


def score(
    gold: Gold,
    predicted: Annotated[
        Path, typer.Argument(metavar="PREDICTED", help="Tags or mentions for GOLD's text, in any format.")
    ],
    encoding: Encoding = None,
    as_json: AsJson = False,
    columns: GoldColumns = None,
    predicted_columns: PredictedColumns = None,
    labels: Labels = None,
    offsets: Offsets = None,
    bad_offsets: BadOffsets = None,
) -> None:
    """Score a prediction file from any tool, as seqeval does."""
    from ablate.ner.api import scoring

    options = reading(encoding, labels, columns, offsets, bad_offsets)
    found = scoring.score(gold, predicted, predicted_columns=predicted_columns, **options)
    if as_json:
        return print(json.dumps(asdict(found)))
    tallies = [*found.types.items(), ("all", found), ("all, strict", found.strict)]
    if found.unmended and (found.unmended.gold, found.unmended.f1) != (found.gold, found.f1):
        tallies.append(("all, original gold", found.unmended))
    tallies += [(f"all, {rule}", tally) for rule, tally in found.loose.items()]
    rows = (
        [name, *(f"{value:.2f}" for value in (t.precision, t.recall, t.f1)), t.correct, t.predicted, t.gold]
        for name, t in tallies
    )
    print_table(["type", "precision", "recall", "F1", "correct", "predicted", "gold"], rows)
    print(f"Macro F1: {found.macro_f1:.2f}.")
    print(f"Errors: {', '.join(f'{number:,} {kind}' for kind, number in found.errors.items())}.")


def compare(
    gold: Gold,
    a: Annotated[Path, typer.Argument(metavar="DIR_A", help=_SIDE)],
    b: Annotated[Path, typer.Argument(metavar="DIR_B", help=_SIDE)],
    deterministic: Annotated[
        bool,
        typer.Option(
            "--deterministic", help="Treat a system with one file as deterministic, so that it is tested."
        ),
    ] = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
    columns: GoldColumns = None,
    predicted_columns: PredictedColumns = None,
    labels: Labels = None,
    offsets: Offsets = None,
    bad_offsets: BadOffsets = None,
) -> None:
    """Test whether system B is better than A, accounting for variance over seeds and documents."""
    from ablate.ner.api import scoring
    from ablate.report.wording import Scale

    options = reading(encoding, labels, columns, offsets, bad_offsets)
    found = scoring.compare(
        gold, a, b, deterministic=deterministic, predicted_columns=predicted_columns, **options
    )
    if as_json:
        return print(json.dumps(asdict(found)))
    sides = [("A", a, found.a), ("B", b, found.b)]
    rows = ([name, path, len(values), Scale("F1").spread(values)] for name, path, values in sides)
    print_table(["system", "from", "files", "F1"], rows)
    print(f"\n{found.finding}")
