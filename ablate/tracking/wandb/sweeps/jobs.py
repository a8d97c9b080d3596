"""One job of a sweep: one run, on dev alone, whether an agent or `ablate sweep run` asked for it."""

from collections.abc import Mapping
from typing import Any

from ablate.errors import SettingError, suggest
from ablate.search.searcher import FIRST_SEED, dev_seeds
from ablate.store.manifest import Manifest
from ablate.study import paths
from ablate.study.plan import Cell, Plan, Planned

CHOOSERS = ("variant", "dataset", "fold", "seed")
"""The parameters that say which run a job is. All others are settings."""


def choose(plan: Plan, values: Mapping[str, Any]) -> tuple[Cell, int]:
    """A job's cell and seed. Raises SettingError."""
    design = plan.design
    trained = [name for name, resolved in design.untuned.items() if not resolved.external]
    variant = _one("variant", values, trained, list(design.spaces) or trained)
    datasets = {dataset.name: dataset for dataset in plan.datasets}
    dataset = datasets[_one("dataset", values, list(datasets), list(datasets))]
    cell = Cell(dataset, _one("fold", values, dataset.fold_numbers, dataset.fold_numbers), variant)
    seed = values.get("seed")
    if seed is None:
        return cell, dev_seeds(design, [variant], 1)[0]
    if type(seed) is not int or not FIRST_SEED <= seed < 2**32 or seed in design.seeds(variant):
        raise SettingError(
            ("seed",),
            f"found {seed!r}, but a sweep's seeds must be {FIRST_SEED} or more, and not used by any "
            "final run.",
        )
    return cell, seed


def plan_job(plan: Plan, sweep: str, values: Mapping[str, Any]) -> Planned:
    """`values` are the sweep's parameters, nested or dotted. Raises SettingError, or another InputError."""
    cell, seed = choose(plan, values)
    point = paths.flatten({key: value for key, value in values.items() if key not in CHOOSERS})
    resolved = plan.design.resolve(cell.variant, point)
    # In a sweep over several variants, one that has no attention heads has one job for all their numbers.
    used = {path: value for path, value in sorted(point.items()) if plan.task.uses(resolved, path)}
    if plan.design.resolve(cell.variant, used) != resolved:  # A value such as `none` takes its own part away.
        used = point
    (run,) = plan.runs(cell, "sweep", used, [seed])
    return Planned(run.ref.model_copy(update={"sweep": sweep}), run.job, None)


def stored_manifest(plan: Plan) -> Manifest:
    """The manifest that the jobs go with. One that is stored may hold searches, and is left as it is."""
    store, manifest = plan.task.store, plan.manifest()
    for stored in store.manifests(manifest.name, manifest.key):
        if stored.inputs == manifest.inputs:
            store.claim(manifest)
            return stored.model_copy(update=manifest.model_dump(include={"command", "source", "ignored"}))
    store.save(manifest)
    return manifest


def _one(key: str, values: Mapping[str, Any], known: list[Any], defaults: list[Any]) -> Any:
    value = values.get(key)
    if value is None and len(defaults) == 1:
        return defaults[0]
    if value is None:
        raise SettingError(
            (key,),
            f"the study has several. Add this parameter, with one or more of: {', '.join(map(str, known))}.",
        )
    by_name = {str(item): item for item in known if item is not None}
    if str(value) not in by_name:
        raise SettingError((key,), f"the study trains no {key} '{value}'. {suggest(value, by_name)}")
    return by_name[str(value)]
