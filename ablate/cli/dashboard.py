"""`ablate dashboard`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from ablate.cli.options import Overrides, StudyFile

app = typer.Typer()


@app.command()
def dashboard(
    file: StudyFile,
    overrides: Overrides = None,
    online: Annotated[
        bool, typer.Option("--online", help="Open W&B's site. Short for --set wandb.mode=online.")
    ] = False,
    optuna: Annotated[bool, typer.Option("--optuna", help="Show the searches in optuna-dashboard.")] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for --optuna. 0 picks a free port.")
    ] = 8080,
) -> None:
    """Show the study's runs on W&B's site if the study is online, or else in W&B's terminal viewer."""
    from ablate.api.designs import design_of
    from ablate.search.dashboard import optuna_server
    from ablate.study.file.loading import load
    from ablate.tracking.wandb import dashboards

    study = load(file, [*(overrides or []), *(["wandb.mode=online"] if online else [])])
    if optuna:
        with optuna_server(design_of(study), port) as server, suppress(KeyboardInterrupt):
            _open(f"http://127.0.0.1:{server.server_port}/dashboard")
            typer.echo("Read-only. Press Ctrl-C to stop.", err=True)
            server.serve_forever()
    elif study.spec.wandb.in_effect().mode == "online":
        _open(dashboards.wandb_url(study))
    else:
        raise typer.Exit(dashboards.show_in_terminal(study))


def _open(url: str) -> None:
    print(url, flush=True)
    if sys.stdout.isatty():
        import threading
        import webbrowser

        # A browser for the terminal would block, and wait for a server that has yet to serve.
        threading.Thread(target=webbrowser.open, args=(url,)).start()
