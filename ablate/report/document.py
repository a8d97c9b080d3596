"""A report as blocks of plain text and data, before it has a format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd


@dataclass
class Table:
    name: str
    """Its file's stem, and its label in LaTeX."""
    caption: str
    frame: pd.DataFrame
    """Display strings. Headers may repeat, so go by position."""
    align: str
    """A letter per column: `l`, `c`, `r`, or `p` for prose that wraps."""
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    rules: set[int] = field(default_factory=set)
    """The rows that start a group."""
    dataset: str | None = None
    """The one dataset that it is about. In a report with many, it stands on that dataset's page."""
    spans: list[tuple[str, int]] = field(default_factory=list)
    """A header above the header: each title with its number of columns. They cover all columns."""
    marks: dict[tuple[int, int], str] = field(default_factory=dict)
    """By row and column: signs after a number, which leave the digits in line."""
    exact: bool = False
    """The user chose its name, and its file has just that."""

    @classmethod
    def of(
        cls,
        name: str,
        caption: str,
        columns: Sequence[tuple[str, str]],
        groups: Sequence[Sequence[Sequence[str]]],
        notes: Sequence[str] = (),
        dataset: str | None = None,
    ) -> "Table":
        """From (header, alignment) pairs and groups of rows. A short row is padded; an empty column goes."""
        rows: list[list[str]] = []
        rules = set()
        for group in filter(None, groups):
            rules.add(len(rows))
            rows += [[*row, *[""] * (len(columns) - len(row))] for row in group]
        kept = [index for index in range(len(columns)) if any(row[index] for row in rows)]
        frame = pd.DataFrame([[row[i] for i in kept] for row in rows], columns=[columns[i][0] for i in kept])
        align = "".join(columns[i][1] for i in kept)
        return cls(name, caption, frame, align, list(notes), rules=rules - {0}, dataset=dataset)

    @property
    def header(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def rows(self) -> list[list[str]]:
        return self.frame.to_numpy().tolist()

    @property
    def flat_header(self) -> list[str]:
        """For a format with one line of headers."""
        above = [title for title, width in self.spans for _ in range(width)] or [""] * len(self.align)
        return [f"{title} {head}".strip() for title, head in zip(above, self.header, strict=True)]

    @cached_property
    def widest_marks(self) -> list[str]:
        """Per column. Every cell leaves room for it."""
        widest = [""] * len(self.align)
        for (_, x), mark in self.marks.items():
            widest[x] = max(widest[x], mark, key=len)
        return widest

    @property
    def spreads(self) -> list[str]:
        """Per column, one of its standard deviations or "". A bare mean leaves room for it, to line up."""
        return [
            next((text.partition(" ± ")[2] for text in column if " ± " in text), "") if letter == "r" else ""
            for letter, column in zip(self.align, zip(*self.rows, strict=True), strict=True)
        ]


@dataclass
class Figure:
    name: str
    caption: str
    plot: str
    """The module of `plots` that draws it."""
    data: dict[str, Any]
    """The arguments of its `plot`: plain data, so that its digest tells whether to draw again."""
    dataset: str | None = None
    """As for a table."""


@dataclass
class Bullets:
    items: list[str]


@dataclass
class Command:
    text: str


@dataclass
class Html:
    """Markup in which all text is escaped already. A section that has any is shown in HTML alone."""

    markup: str


@dataclass
class Folded:
    """Detail that a reader opens by its title."""

    title: str
    blocks: list["Block"]


@dataclass
class Links:
    """To the further pages of a report."""

    pages: list["Document"]


Block = str | Table | Figure | Bullets | Command | Html | Folded | Links
"""A string is a paragraph. Paragraphs, bullets, captions and notes may hold names from `wording.named`."""


@dataclass
class Section:
    title: str
    blocks: list[Block]


@dataclass
class Document:
    title: str
    summary: str
    notes: str
    sections: list[Section]
    style: str = ""
    name: str = ""
    """The stem of a further page's files. The first page has none."""

    def blocks(self) -> Iterator[Block]:
        """Those on this page, folded or not."""
        for section in self.sections:
            for block in section.blocks:
                yield from block.blocks if isinstance(block, Folded) else [block]

    @property
    def pages(self) -> list["Document"]:
        """This one, and those that it links to."""
        return [self, *(page for block in self.blocks() if isinstance(block, Links) for page in block.pages)]

    @property
    def tables(self) -> list[Table]:
        return [block for page in self.pages for block in page.blocks() if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [block for page in self.pages for block in page.blocks() if isinstance(block, Figure)]
