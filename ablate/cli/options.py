"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[
    Path, typer.Argument(metavar="STUDY", help="A study file, or its name.", show_default=False)
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="PATH=VALUE",
        help="Change a top-level key (seeds=3) or a setting in base (words.dim=50). Repeatable.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Workers = Annotated[
    int | None,
    typer.Option(
        min=0, help="The number of parallel runs. By default, one per usable core. 0 trains in this process."
    ),
]
Device = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda|mps", help="auto uses CUDA GPUs if there are any.")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Train on a running Ray cluster: HOST:PORT, or auto.")
]
RayCpus = Annotated[
    float | None, typer.Option(metavar="N", help="CPUs per run on Ray. By default, the study's threads.")
]
RayGpus = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", help="The fraction of a GPU per run on Ray. By default 0.25, if there are any."
    ),
]
