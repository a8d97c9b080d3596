"""`index.html`: one file, with its figures inside, that loads nothing and runs no script."""

import re
from base64 import b64encode
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablate.report.document import Document


def templates(package: str) -> Environment:
    """The templates that lie in a package's folder. They escape all that they are given."""
    loader = PackageLoader(package, "")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def render(document: Document, images: Mapping[str, bytes]) -> str:
    """`images` holds each figure's PNG, by name."""
    environment = templates(__package__)
    environment.filters["unbroken"] = _unbroken
    template = environment.get_template("page.html")
    page = template.render(
        document=document,
        notes=[text for text in re.split(r"\n\s*\n", document.notes) if text.strip()],
        images={name: b64encode(png).decode() for name, png in images.items()},
        kind=lambda block: type(block).__name__,
    )
    return page + "\n"


def _unbroken(text: str) -> str:
    """Keep a mark with its meaning, and p with its value, on one line."""
    return re.sub(r"[▲▼○†‡] |\bp [<=] ", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
