"""Differences with their intervals and verdicts."""

from typing import Any

from matplotlib.figure import Figure

from ablate.report.plots.kit import BLUE, GREY, INK, ORANGE, legend, row_axes

_VERDICTS: dict[str, dict[str, Any]] = {
    "better": {"marker": "^", "color": BLUE},
    "worse": {"marker": "v", "color": ORANGE},
    "equivalent": {"marker": "s", "color": INK},
    "no-gain": {"marker": "<", "color": INK},
    "no-loss": {"marker": ">", "color": INK},
    "inconclusive": {"marker": "o", "color": GREY, "mfc": "white"},
    "not tested": {"marker": "x", "color": GREY},
}


def plot(rows: list[list[Any]], axis: str) -> Figure:
    figure, axes = row_axes([f"{ours} vs {theirs}" for ours, theirs, *_ in rows], axis, extra=0.25)
    axes.axvline(0, color=INK, lw=0.8)
    for y, (_, _, delta, low, high, verdict) in enumerate(rows):
        if low is not None:
            axes.plot([low, high], [y, y], color=_VERDICTS[verdict]["color"], lw=1.3, marker="|", ms=5)
        axes.plot(delta, y, ms=6, ls="", **_VERDICTS[verdict])
    legend(figure, {name: look for name, look in _VERDICTS.items() if any(row[-1] == name for row in rows)})
    return figure
