"""Score against the size of the training set, a line per variant."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ablate.report.plots.kit import BLUE, GREY, INK, ORANGE, WIDTH, wrapped


def plot(lines: list[list[Any]], size: str, axis: str) -> Figure:
    """Each line is a label and [size, its seeds' values] pairs. Sizes lie on a logarithmic axis."""
    figure = Figure((WIDTH, 2.8))
    axes = figure.subplots()
    drawn: list[Any] = []
    for index, (_, points) in enumerate(lines):
        means = [np.mean(values) for _, values in points]
        spreads = [np.std(values, ddof=1) if len(values) > 1 else np.nan for _, values in points]
        look: dict[str, Any] = {"marker": "osD^vP*X"[index % 8], "ls": ["-", "--", ":"][index % 3]}
        look |= {"color": [BLUE, ORANGE, INK, GREY][index % 4], "ms": 4, "lw": 1, "capsize": 2.5}
        drawn.append(axes.errorbar([x for x, _ in points], means, spreads, **look))
    axes.set(xscale="log", xlabel=wrapped(size, 50), ylabel=wrapped(axis, 30))
    sizes = sorted({x for _, points in lines for x, _ in points})
    ticks = sizes[-1:]
    for x in reversed(sizes):  # Labels that would touch are left out.
        ticks += [x] if math.log(ticks[-1] / x) > math.log(sizes[-1] / sizes[0]) / 9 else []
    axes.set_xticks(ticks, [f"{x:,}" for x in ticks])
    axes.minorticks_off()
    axes.grid(axis="y")
    figure.legend(drawn, [wrapped(label, 20) for label, _ in lines], loc="outside right upper")
    return figure
