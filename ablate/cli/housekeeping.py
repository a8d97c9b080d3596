"""The commands that act on the store as a whole."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from ablate.cli.options import Overrides
from ablate.cli.printing import print_table, size

app = typer.Typer()

SHOWN = 10
"""How many things of one kind are named."""


@app.command()
def clean(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="A study file or name. Also remove its outdated versions."),
    ] = None,
    overrides: Overrides = None,
    cache: Annotated[
        bool, typer.Option("--cache", help="Also the caches. They are rebuilt when needed.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Remove what is listed.")] = False,
) -> None:
    """List what no study uses in ABLATE_HOME. With --yes, remove it."""
    from ablate.api.stored.cleaning import clean
    from ablate.errors import InputError
    from ablate.study.file.loading import load

    if study and Path(study).is_file():
        found = clean(load(Path(study), overrides or []), cache=cache, yes=yes)
    elif study and Path(study).suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"There is no file {study}. Check the path, or give the study's name.")
    elif overrides:
        raise InputError("--set needs a study file. Name one.")
    else:
        found = clean(study, cache=cache, yes=yes)
    if not found:
        return print("There is nothing to remove.")
    by_kind = defaultdict(list)
    for item in found:
        by_kind[item.kind].append(item)
    rows = []
    for kind, items in by_kind.items():
        shown = len(items) if kind == "manifest" else SHOWN
        rows += [[kind, size(item.bytes), f"{item.name}  {item.about}"] for item in items[:shown]]
        if rest := items[shown:]:
            rows.append([kind, size(sum(item.bytes for item in rest)), f"and {len(rest):,} more"])
    print_table(["kind", "size", "what"], rows)
    total = size(sum(item.bytes for item in found))
    print(f"Removed {total}." if yes else f"Nothing was removed. Add --yes to free {total}.")


@app.command()
def merge(other: Annotated[Path, typer.Argument(metavar="OTHER_HOME", show_default=False)]) -> None:
    """Copy the finished runs, scores and searches of another store into ABLATE_HOME."""
    from ablate.api.stored.merging import merge

    merged = merge(other)
    kinds = ["runs", "scores", "trials", "manifests", "inputs"]
    print_table(["copied", "number"], [[kind, merged.copied[kind]] for kind in kinds])
    if merged.shared:
        print(f"Runs that were finished in both stores, where ours are kept: {merged.shared:,}.")
    for note in merged.notes:
        print(note)
    print("`ablate run STUDY` now trains only what neither store had, and writes the report.")
