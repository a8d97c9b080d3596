"""What a study states to no effect. It runs all the same, with a warning for each such place."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from ablate.errors import Place, SettingError
from ablate.store.manifest import Point
from ablate.study import paths
from ablate.study.design import Design
from ablate.study.file.search_spec import Range
from ablate.study.space import samples
from ablate.study.task import Resolved
from ablate.study.variants import Generated

MAX_COMBINATIONS = 256
"""Of a space's choices, among which a use for a setting is looked for."""

Found = Iterator[tuple[Place, str]]


def warnings(design: Design) -> list[str]:
    """Each names its line or its `--set`, and no folder: a report is passed around."""
    study = design.study
    shown = replace(
        study,
        path=study.path and Path(study.path.name),
        overrides={place: text.partition("=")[0] for place, text in study.overrides.items()},
    )
    checks = _base, _variants, _components, _baselines, _options
    return list(dict.fromkeys(str(shown.fault(*found)) for check in checks for found in check(design)))


def _base(design: Design) -> Found:
    trained = [name for name, resolved in design.untuned.items() if not resolved.external]
    for path, value in _stated(design.spec.base).items():
        users = []
        for name in trained:
            if _used(design, name, path):
                users.append(name)
                if _reaches(design, name, path, value) and not _replaced(design, name, path, value):
                    break
        else:
            if not users:
                problem = "no variant uses this setting. Remove it, or switch on the part that it belongs to."
            elif any(_reaches(design, name, path, value) for name in users):
                problem = _OUTSIDE
            else:
                problem = (
                    "it has no effect: each variant that uses this setting states its own value, or its "
                    f"model does. Set it in the variant, as variants.{users[0]}.{path}."
                )
            yield ("base", path), problem


_OUTSIDE = "no run has this value, since the search replaces it. Remove it, or put it in the search's space."


def _variants(design: Design) -> Found:
    for name, variant in design.study.variants.items():
        place, resolved = ("variants", name), design.untuned[name]
        yield from ((place, text) for text in resolved.warnings if not variant.ensemble)
        if variant.refit and not design.refits(name):
            yield (
                (*place, "refit"),
                "with `evaluate: dev` nothing is refitted, since no held-out split would be left to score. "
                "Its row shows runs on the training split alone.",
            )
        if resolved.external or isinstance(variant, Generated):
            continue
        for path, value in _stated(variant.settings).items():
            if not _used(design, name, path):
                model = f"its model, {resolved.settings['model']}," if "model" in resolved.settings else "it"
                fix = "Remove it, name another `model`, or switch on the part that it belongs to."
                yield (*place, path), f"{model} does not use this setting here. {fix}"
            elif _replaced(design, name, path, value):
                yield (*place, path), _OUTSIDE
        if variant.seeds and variant.seeds != [0] and all(r.deterministic for _, r in _forms(design, name)):
            yield (*place, "seeds"), "its model has no randomness, and runs once. Remove this."


def _components(design: Design) -> Found:
    variants = {name: v for name, v in design.study.variants.items() if isinstance(v, Generated)}
    for part, settings in design.spec.components.items():
        place, stated = ("components", part), _stated(settings)
        having = [name for name, variant in variants.items() if part in variant.components]
        for path in stated:
            if not any(_used(design, name, path) for name in having):
                yield (*place, path), "no variant with this component uses this setting. Remove it."
        if idle := [name for name in having if not any(_used(design, name, path) for path in stated)]:
            problem = f"it has no effect in {', '.join(idle)}, for lack of a part that it needs."
            yield place, f"{problem} To take out one part at a time, use `generate: cumulative`."
        for name in variants:
            if name not in having and (searched := stated.keys() & design.spaces.get(name, {}).keys()):
                problem = f"'{name}' searches this setting, and so may have the component after all."
                yield (*place, min(searched)), f"{problem} Take it out of the search's space."
                break


def _baselines(design: Design) -> Found:
    for index, name in enumerate(design.spec.baselines):
        if name == "published" or name not in design.spec.variants:
            continue
        with suppress(SettingError):
            if design.task.resolve(name, design.spec.base, {"model": name}).settings == (
                design.untuned[name].settings
            ):
                continue
        problem = f"this baseline is not run: the variant '{name}' has its name, and other settings."
        yield ("baselines", index), f"{problem} Rename the variant."


def _options(design: Design) -> Found:
    spec, search = design.spec, design.spec.search
    if spec.factors_on == "test" and not spec.factors:
        yield ("factors_on",), "the study has no `factors`. Add some, or remove this."
    elif spec.factors_on == "test" and spec.evaluate == "dev":
        yield ("factors_on",), "With `evaluate: dev` nothing is scored on test, whatever `factors_on` says."
    if design.looks and design.looks[0] < design.looks[1] and not any(map(design.grows, design.untuned)):
        problem = f"no comparison can use more seeds, so the study runs with {design.looks[0]}."
        yield ("seeds",), f"{problem} Add `against` to a variant that takes the study's seeds."
    if not search:
        return
    for path in search.space:
        if not any(path in space for space in design.spaces.values()):
            yield (
                ("search", "space", path),
                f"No variant searches {path}: each one fixes it, does not use it, or does not meet its "
                "`when`.",
            )
    if search.pruner == "none" or search.seeds > 1 or design.objectives:
        why = "`pruner: none`" if search.pruner == "none" else "several `seeds` for a trial"
        why = "`objectives`" if design.objectives else why
        idle = {"pruner": search.pruner != "none", "warmup": True, "startup": search.sampler != "tpe"}
        for key, is_idle in idle.items():
            if is_idle and key in search.model_fields_set:
                yield ("search", key), f"it has no effect, since nothing is pruned with {why}. Remove it."


def _stated(settings: dict[str, Any]) -> dict[str, Any]:
    return {path: value for path, value in paths.flatten(settings).items() if value != {}}


def _forms(design: Design, name: str) -> Iterator[tuple[Point, Resolved]]:
    """The variant untuned, and as its factors and its search may make it."""
    yield {}, design.untuned[name]
    space = {path: samples(values) for path, values in design.spaces.get(name, {}).items()}
    points = [{path: value} for path, values in space.items() for value in values]
    # Numbers rarely switch a part on, and would crowd out the combinations that do.
    switches = {path: values for path, values in space.items() if isinstance(values[0], str | bool | None)}
    for values in islice(product(*switches.values()), MAX_COMBINATIONS):
        points.append(dict(zip(switches, values, strict=True)))
    for point in filter(None, [*design.factors.get(name, []), *points]):
        with suppress(SettingError):
            yield point, design.resolve(name, point)


def _used(design: Design, name: str, path: str) -> bool:
    return any(design.bears(resolved, path) for _, resolved in _forms(design, name))


def _reaches(design: Design, name: str, path: str, value: Any) -> bool:
    """Whether the variant has this value of `base`, and not another of its own or of its model's."""
    for point, resolved in _forms(design, name):
        with suppress(SettingError):
            if path not in point and design.bears(resolved, path):
                return design.resolve(name, {**point, path: value}).settings == resolved.settings
    return False


def _replaced(design: Design, name: str, path: str, value: Any) -> bool:
    """Whether the variant searches the setting in a space that lacks this value. Factors run untuned."""
    values = design.spaces.get(name, {}).get(path)
    if values is None or design.factors.get(name):
        return False
    value = paths.flatten(design.untuned[name].settings).get(path, value)
    if isinstance(values, Range):
        return not (isinstance(value, int | float) and values.low <= value <= values.high)
    return value not in values and all(
        design.resolve(name, {path: choice}).settings != design.untuned[name].settings for choice in values
    )
