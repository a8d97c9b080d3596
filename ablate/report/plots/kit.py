"""What plots share. Shape and fill carry every distinction, for grey print and the colour-blind."""

import math
import textwrap
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

WIDTH = 5.5
"""Inches: the text width of a one-column paper."""
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#6b6b6b", "#1a1a1a"
STYLE = {
    "font.family": "DejaVu Sans",
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "figure.labelsize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # A `$` in a name is text.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
OPEN: dict[str, Any] = {"marker": "o", "mfc": "none", "mew": 0.9, "ms": 4.5, "ls": ""}


def row_axes(labels: list[str], axis: str) -> tuple[Figure, Axes]:
    texts = [wrapped(label, 36) for label in labels]
    step = 0.33 if any("\n" in text for text in texts) else 0.26
    figure = Figure((WIDTH, 0.65 + step * len(labels)))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), texts)
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=wrapped(axis, 50))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure, axes


def panel_axes(
    titles: list[str], x: str, y: str, columns: int = 3, extra: float = 0, **share: Any
) -> tuple[Figure, list[Axes]]:
    columns = 2 if len(titles) == 4 else min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((WIDTH, extra + (2.3 if rows == 1 else 0.4 + 1.5 * rows)))
    grid = list(figure.subplots(rows, columns, squeeze=False, **share).flat)
    for index, axes in enumerate(grid):
        if index >= len(titles):
            axes.remove()
            continue
        axes.set_title(wrapped(titles[index], 66 // columns))
        axes.grid(axis="y")
        if index + columns >= len(titles):
            axes.tick_params(labelbottom=True)
            axes.set_xlabel(wrapped(x, 66 // columns))
        if index % columns == 0:
            axes.set_ylabel(wrapped(y, 22))
    return figure, grid[: len(titles)]


def legend(figure: Figure, looks: dict[str, dict[str, Any]]) -> None:
    no_line: dict[str, Any] = {"ls": ""}
    handles = [Line2D([], [], label=name, **no_line | look) for name, look in looks.items()]
    figure.legend(
        handles=handles, loc="outside upper right", ncols=len(handles), handletextpad=0.3, borderpad=0
    )


def fan(points: int, reach: float) -> Any:
    """Offsets that keep equal scores from hiding each other."""
    return np.linspace(-reach, reach, points) if points > 1 else np.zeros(points)


def wrapped(text: str, width: int) -> str:
    """At most two lines. A character that the font lacks shows as its code point, not as a box."""
    known = "".join(c if ord(c) in _glyphs() else f"[U+{ord(c):04X}]" for c in " ".join(text.split()))
    lines = textwrap.wrap(known, width)
    return "\n".join(lines if len(lines) <= 2 else [lines[0], "…" + known[1 - width :]])


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())
