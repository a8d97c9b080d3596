"""The main effects and interactions of a factorial design, as weights on its cells."""

from collections.abc import Mapping
from itertools import combinations
from math import prod


def effect_weights(cells: Mapping[str, Mapping[str, bool]], order: int = 2) -> dict[str, dict[str, float]]:
    """effect -> variant -> weight, from variant -> component -> whether it is on.

    `crf` is the score with that component minus the score without it. `crf:gated` is the effect of `crf` with
    `gated` minus its effect without. Each is a mean over all settings of the other components. An interaction
    has at most `order` components.
    """
    components = list(next(iter(cells.values()), ()))
    settings = {frozenset(cell.items()) for cell in cells.values() if set(cell) == set(components)}
    if not len(settings) == len(cells) == 2 ** len(components):
        raise ValueError("A factorial design has exactly one variant for each combination of components.")
    return {
        ":".join(names): {
            variant: prod(1 if cell[name] else -1 for name in names) / 2 ** (len(components) - size)
            for variant, cell in cells.items()
        }
        for size in range(1, order + 1)
        for names in combinations(components, size)
    }
