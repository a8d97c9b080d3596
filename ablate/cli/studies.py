"""The commands that take a study from its file to its report."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ablate.cli.options import AsJson, Device, Overrides, Ray, RayCpus, RayGpus, StudyFile, Workers
from ablate.cli.printing import print_table
from ablate.errors import InputError

if TYPE_CHECKING:
    from ablate.api.reporting import Report
    from ablate.study.file.loading import Study

MAX_PRINTED = 24
"""Rows of a report's table. A longer one gives way to a summary."""
Examples = Annotated[
    bool, typer.Option("--examples", help="Quote sentences that one variant gets right and another wrong.")
]
Online = Annotated[
    bool, typer.Option("--online", help="Send runs to W&B. Short for --set wandb.mode=online.")
]
Shard = Annotated[
    str | None,
    typer.Option(metavar="I/N", help="Train shard I of N, counted from 0 or from 1, and write no report."),
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    config: Annotated[
        Path | None,
        typer.Option("--from", metavar="CONFIG", help="Convert this LightningCLI config to a study."),
    ] = None,
) -> None:
    """Write the starter studies into DIR/sweeps."""
    from ablate.api.starters import init, init_from

    if config:
        path, notes = init_from(config, folder)
        return print(f"Wrote {path}", *notes, f"Add your variants, and try: ablate run {path}", sep="\n")
    for path, new in init(folder).items():
        print(f"Wrote {path}" if new else f"Kept your {path}")
    print(f"Try: ablate run {folder / 'sweeps' / 'demo.yaml'}")


def run(
    file: StudyFile,
    overrides: Overrides = None,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    ray_cpus: RayCpus = None,
    ray_gpus: RayGpus = None,
    shard: Shard = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the study and count its runs.")] = False,
    online: Online = False,
    examples: Examples = False,
    as_json: AsJson = False,
    variants: Annotated[
        list[str] | None,
        typer.Option("--variant", metavar="NAME", help="Train only this variant. Repeatable."),
    ] = None,
    reuse: Annotated[
        list[Path] | None,
        typer.Option(metavar="REPORT", help="Take finished runs from this earlier report. Repeatable."),
    ] = None,
) -> None:
    """Run a study: any hyperparameter search, then the unfinished runs, then the report."""
    from ablate.api.running import RunOptions, run

    study, share = _load(file, overrides, online), _shard(shard)
    if dry_run and reuse:
        raise InputError("--dry-run counts only the runs in the store. Leave out --reuse.")
    if dry_run:
        return _print_outlook(study, variants or [], as_json)
    if as_json:
        raise InputError("--json needs --dry-run. Add that, or use `ablate status --json`.")
    options = RunOptions(
        workers, device, ray, ray_cpus, ray_gpus, share, variants=variants or (), reuse=reuse or ()
    )
    finished = run(study, options, examples=examples)
    if finished.report:
        _print_report(finished.report)
    exit_on_failures(finished.failures)


def search(
    file: StudyFile,
    overrides: Overrides = None,
    workers: Workers = None,
    device: Device = "auto",
    ray: Ray = None,
    ray_cpus: RayCpus = None,
    ray_gpus: RayGpus = None,
    online: Online = False,
) -> None:
    """Tune each variant's hyperparameters on dev with Optuna, without the final runs."""
    from ablate.api.running import RunOptions, search

    study = _load(file, overrides, online)
    finished = search(study, RunOptions(workers, device, ray, ray_cpus, ray_gpus))
    rows = [
        [
            found.dataset + (f" fold {found.fold}" if found.fold else ""),
            found.variant,
            len(found.trials),
            found.name,
        ]
        for found in finished.manifest.searches
    ]
    print_table(["dataset", "variant", "trials", "Optuna study"], rows)
    exit_on_failures(finished.failures)


def status(file: StudyFile, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Show the state of each run of a study."""
    from ablate.api.overview import status

    runs = status(_load(file, overrides))
    if as_json:
        return print(json.dumps({"runs": runs}))
    columns = ["id", "kind", "dataset", "fold", "variant", "seed", "state", "epoch"]
    if not any("fold" in run for run in runs):
        columns.remove("fold")
    rows = [[run.get(column, "") for column in columns] for run in runs]
    if any(run["state"] == "failed" for run in runs):
        columns.append("reason")
        for row, run in zip(rows, runs, strict=True):
            first, *rest = run.get("reason", "").split("\n")
            first += f" {rest[-1].strip()}" if rest and first.endswith(":") else ""  # A script's last line.
            row.append(first if len(first) <= 200 else first[:200] + "…")
    print_table(columns, rows)
    print(", ".join(f"{count} {state}" for state, count in Counter(run["state"] for run in runs).items()))
    flawed = defaultdict(list)
    for run in runs:
        if "reason" in run:
            flawed[run["state"], run["reason"]].append(run["id"])
    for (state, reason), ids in flawed.items():
        if state != "failed":
            print(f"{state.capitalize()}, since {reason}: {', '.join(dict.fromkeys(ids))}.")
    if any(state == "failed" for state, _ in flawed):
        print("`ablate show ID` shows the full error and the end of the log.")
    if flawed:
        print("`ablate run` makes these runs again.")


def report(
    file: Annotated[
        Path,
        typer.Argument(metavar="STUDY", help="A study file, or a report's folder or its results.json.gz."),
    ],
    overrides: Overrides = None,
    examples: Examples = False,
) -> None:
    """Write a study's report from the store, or rebuild one from its results. Trains nothing."""
    from ablate.api.overview import is_report, report

    if not is_report(file):
        return _print_report(report(_load(file, overrides), examples=examples))
    if examples:
        raise InputError("A report's results hold no sentences. For --examples, give the study file.")
    from ablate.api.reporting import rebuild

    _print_report(rebuild(file, overrides or []))


def exit_on_failures(failures: list[str]) -> None:
    if failures:
        titles = defaultdict(list)
        for title, colon, reason in (failure.partition(": ") for failure in failures):
            titles[colon + reason].append(title)
        lines = [", ".join(alike) + reason for reason, alike in titles.items()]
        typer.echo("\n  ".join(["Failed (the same command tries again):", *lines]), err=True)
        raise typer.Exit(1)


def _load(file: Path, overrides: list[str] | None, online: bool = False) -> "Study":
    from ablate.study.file.loading import load

    return load(file, [*(overrides or []), *(["wandb.mode=online"] if online else [])])


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
        raise InputError(f"--shard: found {text!r}, but expected I/N, as in 0/4.")
    return int(match[1]), int(match[2])


def _print_outlook(study: "Study", variants: list[str], as_json: bool) -> None:
    from ablate.api.overview import dry_run

    outlook = dry_run(study, variants=variants)
    columns = ["dataset", "variant", "kind", "runs", "done"]
    table: list[tuple[object, ...]] = list(outlook.rows)
    if outlook.least:
        columns.append("at_least")
        table = [(*row, least) for row, least in zip(table, outlook.least, strict=True)]
    if as_json:
        rows = [dict(zip(columns, row, strict=True)) for row in table]
        return print(json.dumps({"search": bool(study.spec.search), "rows": rows, "advice": outlook.advice}))
    print_table([column.replace("_", " ") for column in columns], table)
    runs, done = sum(row[3] for row in outlook.rows), sum(row[4] for row in outlook.rows)
    left = runs - done - outlook.repeats
    span = f"At least {sum(outlook.least):,} and at most " if 0 < sum(outlook.least) < runs else ""
    print(f"{span}{runs:,} runs, of which {done:,} are done and at most {left:,} are to train.")
    for line in outlook.advice:
        print(line)


def _print_report(report: "Report") -> None:
    print()
    table, *note = (report.table,) if len(report.table) <= MAX_PRINTED else report.brief
    print_table(list(table.columns), table.to_numpy().tolist())
    print(*note, "", *report.findings, f"Report: {report.folder}", sep="\n")
