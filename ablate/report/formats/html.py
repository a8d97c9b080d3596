"""`index.html`: one file, with its figures inside, that loads nothing and runs no script."""

import re
from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from ablate.ner.report.drawing import lay_out
from ablate.report.document import Document


def render(document: Document, images: Mapping[str, bytes]) -> str:
    """`images` holds each figure's PNG, by name."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["unbroken"] = _unbroken
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        document=document,
        notes=[text for text in re.split(r"\n\s*\n", document.notes) if text.strip()],
        images={name: b64encode(png).decode() for name, png in images.items()},
        kind=lambda block: type(block).__name__,
        lay_out=lay_out,
    )
    return page + "\n"


def _unbroken(text: str) -> str:
    """Keep a mark with its meaning, and p with its value, on one line."""
    return re.sub(r"[▲▼○†‡] |\bp [<=] ", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
