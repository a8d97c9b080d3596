"""Each seed's score, a row per variant."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ablate.report.plots.kit import BLUE, INK, OPEN, fan, row_axes


def plot(rows: list[list[Any]], axis: str, most: int) -> Figure:
    figure, axes = row_axes([label for label, _ in rows], axis)
    for y, (_, values) in enumerate(rows):
        shown = values if len(values) <= most else np.quantile(values, np.linspace(0, 1, most))
        axes.plot(shown, y + fan(len(shown), 0.16), color=BLUE, **OPEN)
        axes.plot([np.mean(values)] * 2, [y - 0.33, y + 0.33], color=INK, lw=1.4)
    return figure
