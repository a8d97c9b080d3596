"""`ablate sweep`: W&B sweeps."""

from pathlib import Path
from typing import Annotated

import typer

from ablate.cli.options import Device, Overrides, StudyFile, Workers
from ablate.cli.studies import Online, exit_on_failures

app = typer.Typer(help="W&B sweeps, with W&B's server or without.", no_args_is_help=True)

SweepFile = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A W&B sweep file, or a study with a search.", show_default=False),
]
OtherStudy = Annotated[
    Path | None,
    typer.Option("--study", metavar="STUDY", help="The study to run. Overrides the sweep file's `program`."),
]


@app.command()
def export(
    file: StudyFile,
    overrides: Overrides = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. By default, standard output.")
    ] = None,
    variant: Annotated[str | None, typer.Option(help="Only this variant.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Only this dataset.")] = None,
    fold: Annotated[int | None, typer.Option(help="Only this fold.")] = None,
) -> None:
    """Write a study's search as a W&B sweep file."""
    from ablate.errors import InputError
    from ablate.study.file.loading import load
    from ablate.tracking.wandb.sweeps import commands

    text = commands.export(load(file, overrides or []), variant=variant, dataset=dataset, fold=fold)
    if not output:
        return print(text, end="")
    if output.exists() and output.samefile(file):
        raise InputError(f"--output {output}: that is the study. Try {file.with_suffix('.wandb.yaml')}.")
    output.write_text(text, encoding="utf-8")
    print(f"Wrote {output}")


@app.command()
def create(file: SweepFile, overrides: Overrides = None, study: OtherStudy = None) -> None:
    """Check a sweep, register it with W&B's server, and print its id."""
    from ablate.tracking.wandb.sweeps import commands

    sweep_id = commands.create(commands.load_sweep(file, study, overrides or []))
    print(sweep_id)
    typer.echo(f"Start an agent from this folder: ablate sweep agent {sweep_id}", err=True)


@app.command()
def agent(
    sweep_id: Annotated[str, typer.Argument(metavar="ID", help="The id that `ablate sweep create` printed.")],
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many jobs.")] = None,
) -> None:
    """Run an agent for a registered sweep, one job at a time. `ablate report` then shows the jobs."""
    from ablate.tracking.wandb.sweeps import commands

    commands.agent(sweep_id, count=count)


@app.command()
def run(
    file: SweepFile,
    overrides: Overrides = None,
    study: OtherStudy = None,
    count: Annotated[int | None, typer.Option(min=1, help="The maximum total number of jobs.")] = None,
    workers: Workers = None,
    device: Device = "auto",
    online: Online = False,
) -> None:
    """Run a sweep here, with no server, and write its study's report."""
    from ablate.api.running import RunOptions
    from ablate.tracking.wandb.sweeps import commands

    sweep = commands.load_sweep(file, study, [*(overrides or []), *(["wandb.mode=online"] if online else [])])
    finished = commands.run(sweep, RunOptions(workers, device), count=count)
    if finished.report:
        print(f"Report: {finished.report.folder}")
    exit_on_failures(finished.failures)


@app.command(hidden=True)
def job(file: StudyFile, parameters: str, overrides: Overrides = None, device: Device = "auto") -> None:
    """Run one job of a sweep. A W&B agent calls this."""
    from ablate.study.file.loading import load
    from ablate.tracking.wandb.sweeps import commands

    exit_on_failures(commands.job(load(file, overrides or []), parameters, device=device))
