"""A study with its settings resolved by its task. Needs no corpus, and runs no user's code."""

import logging
from functools import cached_property
from typing import Any

from ablate.study import paths
from ablate.study.errors import InputError, SettingError
from ablate.study.files import digest
from ablate.study.loading import Study
from ablate.study.manifest import Manifest, Point
from ablate.study.spec import Range
from ablate.study.task import Resolved, Task

log = logging.getLogger(__name__)

Space = dict[str, list[Any] | Range]


class Design:
    def __init__(self, study: Study, task: Task) -> None:
        self.study, self.spec, self.task = study, study.spec, task
        self.untuned: dict[str, Resolved] = {}
        for name in study.variants:
            with study.locating_variant(name):
                self.untuned[name] = self.resolve(name, {})
        self.metric = task.metric(next(iter(self.untuned.values())).settings)
        for name, resolved in self.untuned.items():
            if task.metric(resolved.settings) != self.metric:
                raise study.fault(
                    ("variants", name), "its metric differs from the others'. State it in base."
                )
            if resolved.external:
                self._check_external(name)
        self.factors = {name: self._factor_points(name) for name in self.spec.factors}
        self.spaces = {name: space for name in study.variants if (space := self._space(name))}
        """For each variant that is searched, the settings that it searches."""
        if self.spec.search and not self.spaces:
            raise study.fault(
                ("search", "space"), "no variant searches anything: each states these settings, or uses none."
            )

    def resolve(self, variant: str, point: Point) -> Resolved:
        own = paths.merge(self.study.variants[variant].settings, point)
        return self.task.resolve(variant, self.spec.base, own)

    def seeds(self, variant: str) -> list[int]:
        return self.study.variants[variant].seeds or self.spec.seeds

    @cached_property
    def key(self) -> str:
        """Names the resolved settings. Words (`notes`, `label`), quoted figures and tracking stay out."""
        spec = self.spec.model_dump(
            include={"datasets", "evaluate", "threads", "factors", "factors_on", "search"},
            exclude_defaults=True,
        )
        variants = [
            [
                name,
                self.untuned[name].settings.get("model"),
                self.untuned[name].changed,
                self.seeds(name),
                variant.model_dump(include={"against", "space"}, exclude_defaults=True),
            ]
            for name, variant in self.study.variants.items()
        ]
        return digest([spec, variants])

    def stored_manifest(self) -> Manifest:
        """The latest manifest of these settings or, failing that, of this study's name."""
        name, store = self.spec.name, self.task.store
        if found := store.manifests(name, self.key):
            manifest = found[-1]
            log.info("Using the runs of '%s' with these settings (%s).", name, manifest.key[:8])
            manifest.notes = self.spec.notes
            for variant in manifest.variants:
                variant.label = self.study.variants[variant.name].label or variant.name
            return manifest
        if not (found := store.manifests(name)):
            raise InputError(
                f"{store.home} has no runs of '{name}'. Start them with `ablate run`, "
                "or set ABLATE_HOME to the folder that has them."
            )
        log.warning("'%s' has not run with these settings. Using its latest: %s", name, found[-1].command)
        return found[-1]

    def _factor_points(self, variant: str) -> list[Point]:
        points = []
        for path, values in self.spec.factors[variant].items():
            with self.study.locating("factors", variant):
                for value in values:
                    self.resolve(variant, {path: value})
                    points.append({path: value})
                if not self.task.uses(self.untuned[variant], path):
                    raise SettingError((path,), f"'{variant}' does not use this setting. Remove it.")
        return points

    def _space(self, variant: str) -> Space:
        own, search = self.study.variants[variant], self.spec.search
        place = ("variants", variant, "space")
        if own.space and not search:
            raise self.study.fault(place, "the study has no `search:`. Add one.")
        if not search or self.untuned[variant].external:
            return {}
        stated = paths.flatten(own.settings)
        shared = {path: values for path, values in search.space.items() if path not in stated}
        with self.study.locating("search", "space"):
            self._check_space(variant, shared, search.sampler)
            shared = {path: v for path, v in shared.items() if not self._preset(variant, path, v)}
        with self.study.locating(*place):
            self._check_space(variant, own.space, search.sampler)
        space = shared | own.space
        # One setting may bring another into use, as `graph.layer: gat` does the heads.
        reach = [self.resolve(variant, {path: v}) for path, values in space.items() for v in samples(values)]
        space = {path: v for path, v in space.items() if any(self.task.uses(found, path) for found in reach)}
        for path in own.space.keys() - space.keys():
            raise self.study.fault((*place, path), f"'{variant}' does not use this setting. Remove it.")
        return space

    def _check_space(self, variant: str, space: Space, sampler: str) -> None:
        for path, values in space.items():
            for value in samples(values):
                self.resolve(variant, {path: value})
            if sampler == "grid" and _continuous(values):
                raise SettingError((path,), "a grid needs choices, integers or a `step`.")
            if isinstance(values, list) and len(set(values)) < len(values):
                raise SettingError((path,), "two of these choices are equal. Remove one.")

    def _preset(self, variant: str, path: str, values: list[Any] | Range) -> bool:
        """Whether the variant's model states this setting, so that a value in `base` would not reach it."""
        own = self.study.variants[variant].settings
        return any(
            self.task.resolve(variant, paths.merge(self.spec.base, {path: value}), own).settings
            != self.resolve(variant, {path: value}).settings
            for value in samples(values)
        )

    def _check_external(self, name: str) -> None:
        own = self.study.variants[name]
        for place, given in (
            (("variants", name, "seeds"), own.seeds),
            (("variants", name, "space"), own.space),
            (("factors", name), self.spec.factors.get(name)),
        ):
            if given:
                raise self.study.fault(
                    place, f"'{name}' ran elsewhere, and has one run for each of its files. Remove this."
                )


def samples(values: list[Any] | Range) -> list[Any]:
    """The values that are checked before a search: all choices, or a range's ends and its first step."""
    if not isinstance(values, Range):
        return values
    step = [values.low + values.step] if values.step and values.low + values.step < values.high else []
    return [values.low, *step, values.high]


def _continuous(values: list[Any] | Range) -> bool:
    return isinstance(values, Range) and not values.step and float in (type(values.low), type(values.high))
