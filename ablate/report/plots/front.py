"""Finished trials by two objectives, with the Pareto front marked. A panel per search."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ablate.report.plots.kit import BLUE, GREY, ORANGE, legend, panel_axes

_LOOKS: dict[str, dict[str, Any]] = {
    "dominated": {"marker": "o", "color": GREY, "mfc": "white", "ms": 3.8},
    "on the front": {"marker": "o", "color": BLUE, "ms": 4.5},
    "final runs": {"marker": "*", "color": ORANGE, "ms": 10},
}


def plot(panels: list[list[Any]], x: str, y: str) -> Figure:
    """A panel is a title and its points, each an x, a y and a key of `_LOOKS`."""
    figure, grid = panel_axes([title for title, _ in panels], x, y, extra=0.25, sharey=True)
    for axes, (_, points) in zip(grid, panels, strict=True):
        for role, look in _LOOKS.items():
            own = [point for point in points if point[2] == role]
            axes.plot([point[0] for point in own], [point[1] for point in own], ls="", **look)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.margins(0.08)
    roles = {point[2] for _, points in panels for point in points}
    legend(figure, {role: look for role, look in _LOOKS.items() if role in roles})
    return figure
