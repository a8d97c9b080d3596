"""The commands that look at a store's studies and runs, and hand them on."""

import json
import os
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ablate.cli.options import AsJson, Overrides, StudyFile
from ablate.cli.printing import print_table, size

app = typer.Typer()

_RUN = "A run's id or id prefix, its folder, or STUDY:VARIANT for the variant's best run on dev."
Run = Annotated[str, typer.Argument(metavar="RUN", help=_RUN, show_default=False)]
Dataset = Annotated[str | None, typer.Option(metavar="NAME", help="For STUDY:VARIANT, one of its datasets.")]


@app.command("list")
def list_studies(as_json: AsJson = False) -> None:
    """List the studies in ABLATE_HOME."""
    from ablate.api.looking.listing import studies
    from ablate.store.store import Store

    found = studies()
    if as_json:
        return print(json.dumps({"studies": found}))
    if not found:
        return print(f"{Store().home} holds no studies. Start one with `ablate run`, or set ABLATE_HOME.")
    rows = [
        [
            *(study[key] for key in ("name", "runs", "done", "failed")),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(study["written"])),
            (study["file"] or "-").removeprefix(os.getcwd() + os.sep),
        ]
        for study in found
    ]
    print_table(["name", "runs", "done", "failed", "last run", "file"], rows)


@app.command()
def show(run: Run, dataset: Dataset = None, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Show one run: its state, settings and scores, why it failed, the end of its log and its files."""
    from ablate.api.looking.finding import find_run
    from ablate.api.looking.showing import describe
    from ablate.study.paths import flatten

    shown = describe(find_run(run, dataset=dataset, overrides=overrides or []))
    if as_json:
        return print(json.dumps(shown))
    print(f"Run {shown['id']}: {shown['state']}")
    for use in shown["uses"]:
        print(", ".join(f"{key} {value}" for key, value in use.items()))
    scores = {
        f"{split} {k}": _score(v) for split, values in shown["scores"].items() for k, v in values.items()
    }
    training = {key: shown[key] for key in ("epochs", "best_epoch", "parameters") if shown[key]}
    training |= {"seconds": f"{shown['seconds']:,.1f}"} if shown["seconds"] else {}
    training |= {"last dev score": _score(shown["curve"][-1])} if shown["curve"] and not scores else {}
    sections = {
        "Reason": shown["reason"],
        "Warnings": "\n".join(shown["warnings"]),
        "Scores": scores,
        "Training": training,
        "Settings": flatten(shown["settings"]),
        "Inputs": shown["inputs"],
        "Versions": shown["versions"],
        "The log's end": shown["log"],
        f"Files in {shown['path']}": {name: size(count) for name, count in shown["files"].items()},
    }
    for title, body in sections.items():
        if isinstance(body, dict):
            width = max(map(len, body), default=0)
            body = "\n".join(f"{key:{width}}  {_value(value)}" for key, value in body.items())
        if body:
            print(f"\n{title}", *body.splitlines(), sep="\n  ")


@app.command()
def diff(
    first: Run, second: Run, dataset: Dataset = None, overrides: Overrides = None, as_json: AsJson = False
) -> None:
    """Show how two runs differ in settings, inputs, code, versions and scores."""
    from ablate.api.looking.diffing import PARTS, difference
    from ablate.api.looking.finding import find_run

    found = difference(
        *(find_run(run, dataset=dataset, overrides=overrides or []) for run in (first, second))
    )
    if as_json:
        return print(json.dumps(found))
    rows = [["state", "", *found["states"]]] if len(set(found["states"])) > 1 else []
    for part in PARTS:
        for name, pair in found[part].items():
            note = " (comments or formatting)" if part == "code" and name in found["comments_only"] else ""
            words = _score if part == "scores" else _value
            rows.append([part, name + note, *("-" if value is None else words(value) for value in pair)])
    if rows:
        print_table(["", "differs", *found["runs"]], rows)
    if same := [part for part in PARTS if not found[part] and part not in found["unknown"]]:
        print(f"No difference in: {', '.join(same)}.")
    if found["unknown"]:
        print("One run has no record of its code and of all its inputs, so these may differ too.")


@app.command()
def pack(
    study: StudyFile,
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", show_default=False)],
    overrides: Overrides = None,
    corpora: Annotated[
        bool, typer.Option("--corpora", help="Include the corpora, their splits and the predictions.")
    ] = False,
    keep_paths: Annotated[
        bool, typer.Option("--keep-paths", help="Pack your files even if they hold paths of this machine.")
    ] = False,
) -> None:
    """Write a study, its code, inputs and results into a zip file that a co-author unzips and runs."""
    from ablate.api.packing.archive import pack
    from ablate.study.file.loading import load

    packed = pack(load(study, overrides or []), file, corpora=corpora, keep_paths=keep_paths)
    print_table(
        ["holds", "files", "size"], [[part, n, size(total)] for part, (n, total) in packed.parts.items()]
    )
    print(f"Wrote {file} ({size(file.stat().st_size)}), with the scores of {packed.runs:,} runs.")
    print(
        "It holds no weights and no logs" + ("." if corpora else ", and no corpus: --corpora adds your data.")
    )
    for need in packed.needs:
        print(need)


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _score(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.6g}"
