"""`ablate data`: corpora outside a run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ablate.cli.options import AsJson, Overrides, StudyFile
from ablate.cli.printing import print_table

if TYPE_CHECKING:
    from ablate.ner.corpus.source import Options

app = typer.Typer(
    help="Download, inspect, convert and export corpora.", no_args_is_help=True, rich_markup_mode=None
)

_SCHEMES = (
    "Punctuation is not scored. A parser trained on another annotation scheme scores lower for that reason "
    "too."
)

Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="columns, csv, conllu, pubtator, bioc, brat, webanno, jsonl, label-studio, pubannotation, "
        "dygie, arrow or docbin. By default, it is detected.",
    ),
]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The encoding, where it is not UTF-8.")]
Labels = Annotated[
    str | None, typer.Option(metavar="TAGS", help="The names of integer tags, as in O,B-Disease,I-Disease.")
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="token=N,tag=N", help="The token and tag columns, counted from 1. By default, detected."
    ),
]
Offsets = Annotated[
    str | None, typer.Option(metavar="characters|bytes", help="The unit of the mentions' offsets.")
]
BadOffsets = Annotated[
    str | None,
    typer.Option(
        metavar="refuse|skip", help="What to do with a mention whose offsets do not match its text."
    ),
]


@app.command()
def pull(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="A catalogue corpus such as ncbi-disease, glove.6B, or a study file."
        ),
    ],
    overrides: Overrides = None,
) -> None:
    """Download corpora and vectors ahead of time."""
    from ablate.ner.api import data

    credits = data.pull(sources, overrides or ())
    for name, credit in credits.items():
        print(f"{name} is ready. {credit}")
    if not credits:
        print("There is nothing to download.")


@app.command()
def inspect(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A file, a folder, a glob, a catalogue corpus or a study.")
    ],
    overrides: Overrides = None,
    format: Format = None,
    encoding: Encoding = None,
    labels: Labels = None,
    as_json: AsJson = False,
    columns: Columns = None,
    offsets: Offsets = None,
    bad_offsets: BadOffsets = None,
) -> None:
    """Show counts, types, repairs and overlap between splits."""
    from ablate.ner.api import data

    options = reading(encoding, labels, columns, offsets, bad_offsets)
    found = data.inspect(source, overrides or (), format=format, **options)
    if as_json:
        return print(json.dumps({"datasets": found}))
    for index, dataset in enumerate(found):
        if index:
            print()
        _show(dataset)


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file, a folder or a glob.")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="Ends in .jsonl for JSONL, or in .tsv for IOB2 columns.")
    ],
    format: Format = None,
    encoding: Encoding = None,
    labels: Labels = None,
    columns: Columns = None,
    offsets: Offsets = None,
    bad_offsets: BadOffsets = None,
) -> None:
    """Write a corpus as JSONL or as columns."""
    from ablate.ner.api import data

    sizes = data.convert(file, out, format=format, **reading(encoding, labels, columns, offsets, bad_offsets))
    print(f"Wrote {out}: {', '.join(f'{name} {count:,}' for name, count in sizes.items())}.")


@app.command()
def export(
    study: StudyFile,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The output folder. Each dataset gets a subfolder.")
    ],
    overrides: Overrides = None,
) -> None:
    """Write the exact splits of a study as columns."""
    from ablate.ner.api import data

    for path in data.export(study, folder, overrides or ()):
        print(path)


def reading(
    encoding: Encoding, labels: Labels, columns: Columns, offsets: Offsets, bad_offsets: BadOffsets
) -> "Options":
    """The flags on how to read a file. `labels` may be a list as YAML, Python or JSON writes it."""
    from ablate.ner.corpus.source import stated_options

    tags = None if labels is None else [label.strip(" '\"") for label in labels.strip("[] ").split(",")]
    return stated_options(encoding, tags, columns, offsets, bad_offsets)


def _show(dataset: dict[str, Any]) -> None:
    """A row for each split, with the mentions of each type in a table of their own."""
    splits = dataset["splits"]
    names = [f"fold {row['fold']} {row['split']}" if row["fold"] else row["split"] for row in splits]
    counts = ["documents", "sentences", "tokens", "mentions", "longest_sentence"]
    rows = [
        [name, *("-" if row[key] is None else f"{row[key]:,}" for key in counts)]
        for name, row in zip(names, splits, strict=True)
    ]
    print_table([dataset["name"], *(key.replace("_", " ") for key in counts)], rows, counts=True)
    # Each fold holds the whole corpus, so the first shows its types.
    first = [row for row in splits if row["fold"] in (None, 1)]
    if types := sorted({name for row in first for name in row["types"]}):
        rows = [[name, *(f"{row['types'].get(name, 0):,}" for row in first)] for name in types]
        print()
        print_table(["type", *names[: len(first)]], rows, counts=True)
    if scores := dataset.get("attachment"):
        rows = [[s["parser"], f"{s['tokens']:,}", f"{s['uas']:.1f}", f"{s['las']:.1f}"] for s in scores]
        print()
        print_table(["against the gold trees", "tokens", "UAS", "LAS"], rows, counts=True)
        print(_SCHEMES)
    remarks = [dataset["credit"], *dataset["notes"], *dataset["caveats"]]
    remarks += [f"Warning: {text}" for text in dataset["warnings"]] + dataset["advice"]
    if any(remarks):
        print("", *filter(None, remarks), sep="\n")
