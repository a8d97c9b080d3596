"""Give a study its task."""

from pathlib import Path

from ablate import tasks
from ablate.errors import SettingError
from ablate.store.store import Store
from ablate.study import factorial, paths
from ablate.study.design import Design
from ablate.study.loading import Study
from ablate.study.task import Task
from ablate.study.variants import FULL, Generated


def design_of(study: Study, home: str | Path | None = None) -> Design:
    task = tasks.class_for(study)(Store(home), study.folder, study.spec)
    with study.locating():
        task.check_written(study.data)
    _check_components(study, task)
    design = Design(study, task)
    if design.cells:
        factorial.check(design)
    else:
        _refuse_idle_components(design)
    with study.locating("metrics"):
        task.check_metrics([metric.name for metric in study.spec.metrics])
    return design


def _check_components(study: Study, task: Task) -> None:
    """Show a fault in a component's settings on its own line, since no line holds a generated variant."""
    if not study.spec.components:
        return
    try:
        task.resolve(FULL, study.spec.base, study.variants[FULL].settings)
    except SettingError as error:
        path = ".".join(map(str, error.place)) + "."
        for name, settings in reversed(study.spec.components.items()):
            if any(f"{leaf}.".startswith(path) for leaf in paths.flatten(settings)):
                raise study.fault(("components", name, *error.place), error.problem) from None
        raise study.fault(("base", *error.place), error.problem) from None


def _refuse_idle_components(design: Design) -> None:
    variants = {name: v for name, v in design.study.variants.items() if isinstance(v, Generated)}
    for name, variant in variants.items():
        for other in variant.against:
            if design.untuned[name].changed == design.untuned[other].changed:
                (idle,) = set(variant.components) ^ set(variants[other].components)
                raise design.study.fault(
                    ("components", idle),
                    f"it changes nothing: '{name}' and '{other}' are the same model. "
                    "`base` must have it switched off, and it must follow the components that it needs.",
                )
