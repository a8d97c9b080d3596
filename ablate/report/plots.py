"""The figures. Shape and fill carry every distinction, so that they read in grey and to the colour-blind."""

import math
import textwrap
from collections.abc import Callable
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

WIDTH = 5.5
"""Inches: the text width of a one-column paper."""
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#6b6b6b", "#1a1a1a"
_STYLE = {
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
_OPEN: dict[str, Any] = {"marker": "o", "mfc": "none", "mew": 0.9, "ms": 4.5, "ls": ""}
_VERDICTS: dict[str, dict[str, Any]] = {
    "better": {"marker": "^", "color": BLUE},
    "worse": {"marker": "v", "color": ORANGE},
    "inconclusive": {"marker": "o", "color": GREY, "mfc": "white"},
    "not tested": {"marker": "x", "color": GREY},
}


def draw(plot: str, data: dict[str, Any]) -> dict[str, bytes]:
    """The figure's files by extension. They hold no date, and the user's matplotlibrc has no say."""
    with style.context(["default", _STYLE]):
        figure = _PLOTS[plot](**data)
        png, pdf = BytesIO(), BytesIO()
        figure.savefig(png, format="png", dpi=220, metadata={"Software": None})
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None, "Producer": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def differences(rows: list[list[Any]], axis: str) -> Figure:
    figure, axes = _rows([f"{ours} vs {theirs}" for ours, theirs, *_ in rows], axis, extra=0.25)
    axes.axvline(0, color=INK, lw=0.8)
    for y, (_, _, delta, low, high, verdict) in enumerate(rows):
        if low is not None:
            axes.plot([low, high], [y, y], color=_VERDICTS[verdict]["color"], lw=1.3, marker="|", ms=5)
        axes.plot(delta, y, ms=6, ls="", **_VERDICTS[verdict])
    _legend(figure, {name: look for name, look in _VERDICTS.items() if any(row[-1] == name for row in rows)})
    return figure


def seeds(rows: list[list[Any]], axis: str) -> Figure:
    figure, axes = _rows([label for label, _ in rows], axis)
    for y, (_, values) in enumerate(rows):
        axes.plot(values, y + _fan(len(values), 0.16), color=BLUE, **_OPEN)
        axes.plot([np.mean(values)] * 2, [y - 0.33, y + 0.33], color=INK, lw=1.4)
    return figure


def curves(panels: list[list[Any]], axis: str, direction: str) -> Figure:
    figure, grid = _panels([title for title, _ in panels], "Epoch", axis, sharex=True, sharey=True)
    sign = 1 if direction == "max" else -1
    late = []
    for axes, (_, lines) in zip(grid, panels, strict=True):
        for points, best in lines:
            epochs, values = np.array(points, float).T
            axes.plot(epochs, values, color=BLUE, lw=0.7, alpha=0.75)
            axes.plot(epochs[epochs == best], values[epochs == best], "o", color=INK, ms=2.8, zorder=3)
            late += [sign * value for value in values[len(values) // 5 :] if math.isfinite(value)]
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    # The first epochs are far from the rest, and would flatten them.
    if late and (span := max(late) - min(late)):
        worst = max(min(late) - 0.5 * span, min(sign * limit for limit in grid[0].get_ylim()))
        grid[0].set_ylim(*sorted([sign * worst, sign * (max(late) + 0.08 * span)]))
    return figure


def factor(panels: list[list[Any]], setting: str, axis: str, ordered: bool) -> Figure:
    """Values are evenly spaced. Numbers are sorted and joined by a line."""
    figure, grid = _panels([title for title, _ in panels], setting, axis, columns=2)
    small: dict[str, Any] = _OPEN | {"ms": 3.8}
    for axes, (_, points) in zip(grid, panels, strict=True):
        points = sorted(points, key=lambda point: float(point[0])) if ordered else points
        means = [np.mean(values) if values else np.nan for _, values in points]
        spreads = [np.std(values, ddof=1) if len(values) > 1 else np.nan for _, values in points]
        for x, (_, values) in enumerate(points):
            axes.plot(x + 0.14 + _fan(len(values), 0.03), values, color=BLUE, **small)
        line = "-" if ordered else ""
        axes.errorbar(
            range(len(points)), means, spreads, color=INK, marker="s", ms=4, lw=1, capsize=2.5, ls=line
        )
        labels = [_text(value, 14) for value, _ in points]
        crowded = sum(len(label) + 2 for label in labels) > (64 if len(panels) == 1 else 30)
        axes.set_xticks(range(len(points)), labels, rotation=90 if crowded else 0)
        axes.set_xlim(-0.4, len(points) - 0.5)
    return figure


def history(panels: list[list[Any]], axis: str, direction: str) -> Figure:
    figure, grid = _panels(
        [title for title, _ in panels], "Trial", axis, extra=0.25, sharex=True, sharey=True
    )
    looks: dict[str, dict[str, Any]] = {
        "done": {"marker": "o", "color": BLUE, "ms": 3.8},
        "pruned": {"marker": "o", "color": GREY, "mfc": "white", "ms": 3.8},
        "failed": {"marker": "x", "color": ORANGE, "ms": 4.5},
    }
    for axes, (_, trials) in zip(grid, panels, strict=True):
        for state, look in looks.items():
            # An empty line that is not clipped would reach to the figure's corner, and upset the layout.
            if not (own := [(number, value) for number, value, found in trials if found == state]):
                continue
            numbers = [number for number, _ in own]
            if state == "failed":  # They have no score, and lie on the axis.
                axes.plot(
                    numbers,
                    [0] * len(own),
                    transform=axes.get_xaxis_transform(),
                    clip_on=False,
                    ls="",
                    **look,
                )
                continue
            values = np.array([value for _, value in own], float)
            axes.plot(numbers, values, ls="", zorder=3, **look)
            if state == "done":
                best = (np.maximum if direction == "max" else np.minimum).accumulate(values)
                axes.step([*numbers, trials[-1][0]], [*best, best[-1]], where="post", color=INK, lw=0.9)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    last = max(trials[-1][0] for _, trials in panels)
    grid[0].set_xlim(-0.5 - last / 30, last + 0.5 + last / 30)
    states = {trial[2] for _, trials in panels for trial in trials}
    shown = {state: look for state, look in looks.items() if state in states}
    _legend(figure, shown | {"best so far": {"color": INK, "ls": "-", "lw": 0.9}})
    return figure


def _rows(labels: list[str], axis: str, extra: float = 0) -> tuple[Figure, Axes]:
    texts = [_text(label, 36) for label in labels]
    step = 0.33 if any("\n" in text for text in texts) else 0.26
    figure = Figure((WIDTH, 0.65 + extra + step * len(labels)))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), texts)
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=_text(axis, 50))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure, axes


def _panels(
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
        axes.set_title(_text(titles[index], 66 // columns))
        axes.grid(axis="y")
        if index + columns >= len(titles):
            axes.tick_params(labelbottom=True)
            axes.set_xlabel(_text(x, 66 // columns))
        if index % columns == 0:
            axes.set_ylabel(_text(y, 22))
    return figure, grid[: len(titles)]


def _legend(figure: Figure, looks: dict[str, dict[str, Any]]) -> None:
    no_line: dict[str, Any] = {"ls": ""}
    handles = [Line2D([], [], label=name, **no_line | look) for name, look in looks.items()]
    figure.legend(
        handles=handles, loc="outside upper right", ncols=len(handles), handletextpad=0.3, borderpad=0
    )


def _fan(points: int, reach: float) -> Any:
    """Offsets that keep equal scores from hiding each other."""
    return np.linspace(-reach, reach, points) if points > 1 else np.zeros(points)


def _text(text: str, width: int) -> str:
    """At most two lines. A character that the font lacks shows as its code point, not as a box."""
    known = "".join(c if ord(c) in _glyphs() else f"[U+{ord(c):04X}]" for c in " ".join(text.split()))
    lines = textwrap.wrap(known, width)
    return "\n".join(lines if len(lines) <= 2 else [lines[0], "…" + known[1 - width :]])


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


_PLOTS: dict[str, Callable[..., Figure]] = {
    plot.__name__: plot for plot in (differences, seeds, curves, factor, history)
}
