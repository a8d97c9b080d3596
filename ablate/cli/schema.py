"""The command that prints what a study file may hold."""

import json
import sys
from typing import Annotated

import typer


def schema(
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the settings reference in Markdown.")
    ] = False,
) -> None:
    """Print the JSON Schema of a study file, for an editor."""
    from ablate.api.schema import settings_page, study_schema

    # As bytes, so that a redirected page is the same on every system.
    sys.stdout.buffer.write((settings_page() if markdown else json.dumps(study_schema()) + "\n").encode())
