"""An HTML page: one file, with its figures inside, that loads nothing and runs no script."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from ablate.report import wording
from ablate.report.document import Document


def templates(package: str) -> Environment:
    """The templates that lie in a package's folder. They escape all that they are given."""
    loader = PackageLoader(package, "")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def render(document: Document, images: Mapping[str, bytes], sheets: Sequence[str] = ()) -> str:
    """`images` holds each figure's PNG, by name. `sheets` names the CSV files."""
    page = _template().render(
        document=document,
        notes=[text for text in re.split(r"\n\s*\n", document.notes) if text.strip()],
        image=lambda name: b64encode(images[name]).decode(),
        sheets=sheets,
        kind=lambda block: type(block).__name__,
    )
    return page + "\n"


@cache
def _template() -> Template:
    environment = templates(__package__)
    environment.filters |= {"prose": _prose, "quoted": wording.quoted}
    return environment.get_template("page.html")


def _prose(text: str) -> Markup:
    return Markup().join(
        Markup('<span class="name">{}</span>').format(piece) if index % 2 else _unbroken(piece)
        for index, piece in enumerate(wording.split_names(text))
    )


def _unbroken(text: str) -> str:
    """Keep a mark with its meaning, and p with its value, on one line."""
    return re.sub(r"[▲▼○≈≤≥†‡§] |\bp [<=] ", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
