"""A page in the Markdown that code hosts show."""

import html
import re
from urllib.parse import quote

from ablate.report import wording
from ablate.report.document import Block, Bullets, Command, Document, Figure, Folded, Html, Links, Table

_RULES = {"l": ":--", "p": ":--", "c": ":-:", "r": "--:"}
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore between letters marks nothing up, and settings read better without a backslash there.
_MARKUP = re.compile(r"[\\`*\[\]|~$#>&]|<(?! )|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    return _MARKUP.sub(
        lambda mark: _ENTITIES.get(mark[0], "\\" + mark[0]), " ".join(wording.quoted(text).split())
    )


def render(document: Document) -> str:
    parts = [f"# {escape(document.title)}", _paragraph(document.summary)]
    parts += ["[Overview](README.md)"] if document.name else []
    parts += [_paragraph(text) for text in re.split(r"\n\s*\n", document.notes) if text.strip()]
    for section in document.sections:
        if not any(isinstance(block, Html) for block in section.blocks):
            parts += [f"## {escape(section.title)}", *map(_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def _paragraph(text: str) -> str:
    """At the start of a line, `-`, `+` and `1.` would open a list."""
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+=]))", r"\1\\", escape(text))


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Figure(name, caption):
            image, pdf = (quote(f"figures/{name}.{kind}") for kind in ("png", "pdf"))
            return f"![{escape(name)}]({image})\n\n{_paragraph(caption)} ([PDF]({pdf}))"
        case Bullets(items):
            return "\n".join(f"- {_paragraph(item)}" for item in items)
        case Folded(title, blocks):
            return "\n\n".join(
                [
                    f"<details><summary>{html.escape(' '.join(title.split()))}</summary>",
                    *map(_block, blocks),
                    "</details>",
                ]
            )
        case Links(pages):
            return "\n".join(f"- [{escape(page.title)}]({page.name}.md)" for page in pages)
        case Command(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}sh\n{text}\n{fence}"
    return _paragraph(str(block))


def _table(table: Table) -> str:
    lines = [[escape(text) for text in table.flat_header], [_RULES[letter] for letter in table.align]]
    for y, row in enumerate(table.rows):
        cells = [escape(text) for text in row]
        cells = [f"**{cell}**" if (y, x) in table.bold else cell for x, cell in enumerate(cells)]
        marks = [escape(table.marks.get((y, x), "")) for x in range(len(row))]
        lines.append([f"{cell} {mark}".strip() for cell, mark in zip(cells, marks, strict=True)])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    caption = f"**{escape(table.caption)}** ([LaTeX]({quote(table.name)}.tex))"
    notes = [f"<sub>{escape(' '.join(table.notes))}</sub>"] if table.notes else []
    return "\n\n".join([caption, grid, *notes])
