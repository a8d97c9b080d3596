"""`ablate predict` and `ablate export`: a finished run on new text."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from ablate.cli.options import Device, Overrides
from ablate.ner.cli.data import Columns, Encoding

Run = Annotated[
    str,
    typer.Argument(
        metavar="RUN",
        help="A run's folder or id, an exported folder, or STUDY.yaml:VARIANT for its best seed.",
    ),
]
Variant = Annotated[str | None, typer.Option(metavar="NAME", help="For a study, the variant to use.")]
Dataset = Annotated[str | None, typer.Option(metavar="NAME", help="For a study, the dataset to use.")]
Parser = Annotated[
    str | None,
    typer.Option(metavar="PIPELINE", help="A spaCy package or folder to use instead of the run's parser."),
]


def predict(
    run: Run,
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT", help="Raw text or a corpus: a file, folder or glob, or - for a pipe."
        ),
    ] = "-",
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="FILE",
            help="Ends in .jsonl, .tsv, .html, .pubtator or .xml; for brat, a folder. By default, print.",
        ),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="jsonl|columns|html|pubtator|bioc|brat", help="The output format. By default, JSONL."
        ),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="The input's format, such as text or columns."),
    ] = None,
    encoding: Encoding = None,
    variant: Variant = None,
    dataset: Dataset = None,
    overrides: Overrides = None,
    parser: Parser = None,
    device: Device = "auto",
    columns: Columns = None,
) -> None:
    """Tag raw text or a corpus with a finished run."""
    from ablate.ner.api.predicting import load_tagger, predict

    tagger = load_tagger(
        run, variant, dataset=dataset, overrides=overrides or (), parser=parser, device=device
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n", line_buffering=True)
    predict(tagger, source, out or sys.stdout, to=to, format=format, encoding=encoding, columns=columns)


def export(
    run: Run,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    variant: Variant = None,
    dataset: Dataset = None,
    overrides: Overrides = None,
    parser: Parser = None,
) -> None:
    """Export a run as a self-contained folder, for `ablate predict` on another machine."""
    from ablate.ner.api.predicting import load_tagger

    tagger = load_tagger(run, variant, dataset=dataset, overrides=overrides or (), parser=parser)
    size = sum(path.stat().st_size for path in tagger.export(folder).rglob("*") if path.is_file())
    print(f"Wrote run {tagger.id} to {folder} ({size / 1e6:,.1f} MB).")
