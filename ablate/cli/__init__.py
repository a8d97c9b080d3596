"""The command line: arguments, printing and exit codes. Each command imports what it needs."""

import signal
import sys
from typing import Annotated

import typer

from ablate import __version__
from ablate.cli import analyze, dashboard, housekeeping, runs, schema, studies, sweep
from ablate.cli.printing import show_messages
from ablate.errors import InputError, RunError
from ablate.store.files import disk_fault
from ablate.tasks import TASKS

app = typer.Typer(
    help="One study file in, ablation tables out. Start with `ablate init`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in studies.init, studies.run, studies.search, studies.status, studies.report, schema.schema:
    app.command()(command)
app.command()(analyze.analyze)
for package in TASKS.values():
    package.add_commands(app)
for commands in runs.app, dashboard.app, housekeeping.app:
    app.add_typer(commands)
app.add_typer(sweep.app, name="sweep")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ablate {__version__}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    show_messages()


class _Terminated(BaseException):
    """Not SystemExit, which is taken for a failure when it comes from within a user's module."""


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


def main() -> None:
    """Exits with 0 when done, 1 if some runs failed, 2 on bad input or a failing disk, and 128 + a signal."""
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="ablate")
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 2))
    except OSError as error:
        print(f"Error: {disk_fault(error)}", file=sys.stderr)
        sys.exit(2)
