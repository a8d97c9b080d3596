"""A search's trials in order, a panel per search."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ablate.report.plots.kit import BLUE, GREY, INK, ORANGE, legend, panel_axes


def plot(panels: list[list[Any]], axis: str, direction: str) -> Figure:
    figure, grid = panel_axes(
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
    legend(figure, shown | {"best so far": {"color": INK, "ls": "-", "lw": 0.9}})
    return figure
