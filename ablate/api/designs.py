"""Give a study its task."""

import os
import shlex
import sys
from pathlib import Path

from ablate import tasks
from ablate.errors import InputError, SettingError
from ablate.store.store import Store
from ablate.study import factorial, paths
from ablate.study.design import Design
from ablate.study.file.loading import Study
from ablate.study.task import Task
from ablate.study.variants import FULL, Generated


def design_of(study: Study, home: str | Path | None = None) -> Design:
    if study.stored:
        raise InputError(
            f"The file of the study '{study.spec.name}' is not known, and an earlier ablate did not record "
            f"its settings. Give the file, which ran as: {study.stored.command}"
        )
    added = [os.path.abspath(study.folder / entry) for entry in study.spec.python_path]
    sys.path[:] = added + [entry for entry in sys.path if entry not in added]
    task = tasks.class_for(study)(Store(home), study.folder, study.spec)
    _refuse_keys_of_datasets(study, task)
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


def _refuse_keys_of_datasets(study: Study, task: Task) -> None:
    """A bare `--set` goes to `base`, where a dataset's key would be taken for a misspelt setting."""
    bare = {place[1]: text for place, text in study.overrides.items() if place[0] == "base" and place[1:]}
    if bare and (schemas := task.schemas()):
        keys = {key for entry in schemas.datasets for key in entry.get("properties", {})}
        for key in sorted(bare.keys() & keys - schemas.settings.get("properties", {}).keys()):
            own = bare[key].strip().removeprefix("base.")
            first, every = (shlex.quote(f"datasets.{which}.{own}") for which in "0*")
            raise InputError(
                f"--set {bare[key]}: `{key}` is a key of a dataset. Write --set {first} for the first "
                f"dataset, or --set {every} for all."
            )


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
