"""A forest plot: differences with their plain and corrected intervals, the margin, and the verdicts."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from ablate.report.plots.kit import BLUE, GREY, INK, ORANGE, WIDTH, wrapped

Row = dict[str, Any]
SIZE, LINE, PAD = 8, 0.135, 0.07
"""The text's size in points; its line, and the gap between rows, in inches."""
BAND = "#e3e8e0"
_COLOURS = {"better": BLUE, "worse": ORANGE, "inconclusive": GREY, "not tested": GREY}
_LINES: dict[str, dict[str, Any]] = {
    "corrected": {"lw": 0.8},
    "plain": {"lw": 2.8},
    "new": {"lw": 1.1, "ls": (0, (1.5, 1.2))},
}
_KEYS = {"plain": "95% interval", "corrected": "corrected interval", "new": "95% prediction"}
_DOT: dict[str, Any] = {"marker": "|", "ms": 6, "mew": 0.6, "color": "#9a9a9a", "ls": ""}


def plot(rows: list[Row], axis: str, margin: list[Any] | None = None) -> Figure:
    """A row is `{"head": text}`, `{"note": text}`, or has a `label` and any of these:

    `under`, a second line of the label; `delta`; the intervals `plain`, `corrected` and `new`; `dots`, each
    dataset's difference; `pooled`; `outcome`; and the texts `value` and `verdict`. `margin` is (size, text).
    """
    labels = [wrapped(row.get("label", ""), 30) for row in rows]
    unders = [wrapped(row.get("under", ""), 32) for row in rows]
    wide = [wrapped(row.get("head") or row.get("note", ""), 74 if "head" in row else 92) for row in rows]
    heights = [
        PAD + LINE * sum(len(text.splitlines()) for text in texts) + 0.06 * ("head" in row and index > 0)
        for index, (row, *texts) in enumerate(zip(rows, labels, unders, wide, strict=True))
    ]
    indent = 0.1 * any("head" in row for row in rows)
    left = indent + _width([*labels, *unders]) + 0.16
    verdicts = WIDTH - _width([row.get("verdict", "") for row in rows]) - 0.05
    right = verdicts - _width([row.get("value", "") for row in rows]) - 0.2
    xlabel = wrapped(axis, 64)
    top, bottom, body = 0.3, 0.3 + LINE * len(xlabel.splitlines()), sum(heights) + PAD / 2
    height = top + body + bottom

    # A layout engine would measure every text several times over, which is most of the drawing.
    figure = Figure((WIDTH, height))
    figure.set_layout_engine("none")
    axes = figure.add_axes((left / WIDTH, bottom / height, (right - left) / WIDTH, body / height))
    axes.set(xlim=_limits(rows, margin[0] if margin else 0), ylim=(body, 0), yticks=[], xlabel=xlabel)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    if margin:
        axes.axvspan(-margin[0], margin[0], color=BAND, lw=0, zorder=0)
    axes.axvline(0, color=INK, lw=0.7, zorder=1)

    def write(x: float, y: float, text: str, size: float = SIZE, **look: Any) -> None:
        if text:
            figure.text(x / WIDTH, 1 - (top + y) / height, text, size=size, va="center_baseline", **look)

    end = 0.0
    for row, label, under, text, tall in zip(rows, labels, unders, wide, heights, strict=True):
        end += tall
        y = end - tall / 2
        if text:  # It may run across the axes.
            axes.axhspan(end - tall - 0.01, end, color="white", lw=0, zorder=1.5)
        if "head" in row:
            write(0.03, end - (PAD + LINE * len(text.splitlines())) / 2, text, weight="bold")
        elif "note" in row:
            write(0.03 + indent, y, text, SIZE - 1, color=GREY)
        else:
            write(0.03 + indent, y - LINE * len(under.splitlines()) / 2, label)
            write(0.03 + indent, y + LINE * len(label.splitlines()) / 2, under, SIZE - 1, color=GREY)
            colour = _COLOURS.get(row.get("outcome", ""), INK)
            write(verdicts - 0.09, y, row.get("value", ""), ha="right")
            write(verdicts, y, row.get("verdict", ""), color=colour)
            _marks(axes, row, y, colour)

    keys: list[Any] = [
        Line2D([], [], color=INK, label=name, solid_capstyle="butt", **_LINES[kind])
        for kind, name in _KEYS.items()
        if any(row.get(kind) for row in rows)
    ]
    keys += [Line2D([], [], label="one dataset", **_DOT)] if any(row.get("dots") for row in rows) else []
    keys += [Patch(color=BAND, label=f"margin, ±{margin[1]}")] if margin else []
    if keys:
        spacing = {"handlelength": 1.6, "handletextpad": 0.5, "columnspacing": 1.2, "borderaxespad": 0.2}
        figure.legend(handles=keys, loc="upper center", ncols=len(keys), fontsize=SIZE - 0.5, **spacing)
    return figure


def _marks(axes: Axes, row: Row, y: float, colour: str) -> None:
    low, high = axes.get_xlim()
    if dots := row.get("dots"):
        axes.plot(dots, [y] * len(dots), **_DOT)
    for kind, look in _LINES.items():
        if ends := row.get(kind):
            caps: dict[str, Any] = {"marker": "|", "ms": 5, "mew": 0.8} if kind != "plain" else {}
            axes.plot(ends, [y, y], color=colour, solid_capstyle="butt", **look, **caps)
    if ends := row.get("corrected"):
        for edge, arrow, beyond in (low, "<", ends[0] < low), (high, ">", ends[1] > high):
            if beyond:
                axes.plot(edge, y, marker=arrow, ms=3, color=colour, clip_on=False)
    if "delta" in row:
        shape = "D" if row.get("pooled") else "o"
        fill = "white" if colour == GREY else colour
        axes.plot(row["delta"], y, marker=shape, ms=5.5, color=colour, mfc=fill, zorder=3)


def _limits(rows: list[Row], margin: float) -> tuple[float, float]:
    """A corrected interval of two seeds can dwarf all else. It is cut, but not short of 0 or the margin."""
    seen = [-margin, margin, *(row["delta"] for row in rows if "delta" in row)]
    seen += [value for row in rows for kind in ("plain", "new", "dots") for value in row.get(kind) or ()]
    span = max(seen) - min(seen) or 1.0
    ends = [*seen, *(value for row in rows for value in row.get("corrected") or ())]
    low, high = max(min(ends), min(seen) - span / 2), min(max(ends), max(seen) + span / 2)
    return low - span / 20, high + span / 20


def _width(texts: list[str]) -> float:
    """Of the widest line, in inches."""
    font, measure = FontProperties(size=SIZE), text_to_path.get_text_width_height_descent
    lines = {line for text in texts for line in text.splitlines()}
    return float(max((measure(line, font, False)[0] for line in lines), default=0)) / 72
