"""Scores by the value of one setting, a panel per dataset."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ablate.report.plots.kit import BLUE, INK, OPEN, fan, panel_axes, wrapped


def plot(panels: list[list[Any]], setting: str, axis: str, ordered: bool) -> Figure:
    """Values are evenly spaced. Numbers are sorted and joined by a line."""
    figure, grid = panel_axes([title for title, _ in panels], setting, axis, columns=2)
    small: dict[str, Any] = OPEN | {"ms": 3.8}
    for axes, (_, points) in zip(grid, panels, strict=True):
        points = sorted(points, key=lambda point: float(point[0])) if ordered else points
        means = [np.mean(values) if values else np.nan for _, values in points]
        spreads = [np.std(values, ddof=1) if len(values) > 1 else np.nan for _, values in points]
        for x, (_, values) in enumerate(points):
            axes.plot(x + 0.14 + fan(len(values), 0.03), values, color=BLUE, **small)
        line = "-" if ordered else ""
        axes.errorbar(
            range(len(points)), means, spreads, color=INK, marker="s", ms=4, lw=1, capsize=2.5, ls=line
        )
        labels = [wrapped(value, 14) for value, _ in points]
        crowded = sum(len(label) + 2 for label in labels) > (64 if len(panels) == 1 else 30)
        axes.set_xticks(range(len(points)), labels, rotation=90 if crowded else 0)
        axes.set_xlim(-0.4, len(points) - 0.5)
    return figure
