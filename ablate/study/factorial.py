"""Refuse a factorial design whose effects would not mean what their names say."""

from itertools import combinations

from ablate.store.files import digest
from ablate.study import paths
from ablate.study.design import Design
from ablate.study.space import samples
from ablate.study.variants import FULL

_INSTEAD = "Put the part that it needs in `base`, or use `generate: cumulative`."


def check(design: Design) -> None:
    stated = {name: paths.flatten(settings) for name, settings in design.spec.components.items()}
    for first, second in combinations(stated, 2):
        for path in stated[second]:
            if any(_overlap(path, other) for other in stated[first]):
                raise design.study.fault(
                    ("components", second, path),
                    f"'{first}' sets this too, so a factorial design cannot tell their effects apart. Keep "
                    "it in one of them, or in `base`. List alternatives under `variants` or `factors`.",
                )
    _refuse_equal_cells(design)
    for part, settings in stated.items():
        for variant in design.cells:
            for path in design.spaces.get(variant, {}):
                if any(_overlap(path, own) for own in settings):
                    raise design.study.fault(
                        ("components", part),
                        f"'{variant}' searches {path}, and so may have this component after all. "
                        "Take that setting out of the search's space.",
                    )
    for path, values in design.spaces.get(FULL, {}).items():
        for value in samples(values):
            resolved = design.resolve(FULL, {path: value})
            for part, settings in stated.items():
                if not any(design.bears(resolved, own) for own in settings):
                    raise design.study.fault(
                        ("components", part),
                        f"it has no effect where the search chooses {path}={value}. Remove that choice.",
                    )


def _overlap(path: str, other: str) -> bool:
    return f"{path}.".startswith(f"{other}.") or f"{other}.".startswith(f"{path}.")


def _refuse_equal_cells(design: Design) -> None:
    """A component that is idle in some cells would have its effect averaged with zeros."""
    names = {frozenset(part for part in cell if cell[part]): name for name, cell in design.cells.items()}
    models = {having: digest(design.untuned[name].settings) for having, name in names.items()}
    for part in design.spec.components:
        without = sorted((having for having in names if part not in having), key=len)
        if not (idle := [having for having in without if models[having] == models[having | {part}]]):
            continue
        same = f"'{names[idle[0] | {part}]}' and '{names[idle[0]]}' are the same model"
        if len(idle) == len(without):
            problem = f"it changes nothing: {same}. `base` must have it switched off."
        else:
            problem = f"it depends on another component: {same}, which would dilute its effect. {_INSTEAD}"
        raise design.study.fault(("components", part), problem)
