"""Dev scores by epoch, a panel per variant."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ablate.report.plots.kit import BLUE, INK, panel_axes


def plot(panels: list[list[Any]], axis: str, direction: str) -> Figure:
    figure, grid = panel_axes([title for title, _ in panels], "Epoch", axis, sharex=True, sharey=True)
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
