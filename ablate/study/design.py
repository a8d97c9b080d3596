"""A study with its settings resolved by its task. Needs no corpus, and runs no user's code."""

from functools import cached_property
from typing import Any

from ablate.errors import SettingError
from ablate.store.files import digest
from ablate.store.manifest import Manifest, Point
from ablate.study import paths
from ablate.study.file.loading import Study
from ablate.study.file.spec import SeedRange
from ablate.study.space import VariantSpace
from ablate.study.task import Resolved, Task
from ablate.study.variants import Generated


class Design:
    def __init__(self, study: Study, task: Task) -> None:
        self.study, self.spec, self.task = study, study.spec, task
        self.untuned: dict[str, Resolved] = {}
        for name in study.variants:
            with study.locating_variant(self.origin(name)):
                self.untuned[name] = self.resolve(name, {})
        self.metric = task.metric(next(iter(self.untuned.values())).settings)
        for name, resolved in self.untuned.items():
            if task.metric(resolved.settings) != self.metric:
                raise study.fault(
                    ("variants", name), "its metric differs from the others'. State it in base."
                )
            if resolved.external:
                self._check_external(name)
            self._check_derived(name)
        self.factors = {name: self._factor_points(name) for name in self.spec.factors}
        spaces = {name: VariantSpace(self, self.origin(name)) for name in study.variants}
        self.conditions = {name: space.conditions for name, space in spaces.items()}
        with study.locating("search"):
            self.objectives = self.spec.search.goals(self.metric) if self.spec.search else {}
        self.spaces = {name: space.values for name, space in spaces.items() if space.values}
        """For each variant that is searched, the settings that it searches."""
        if self.spec.search and not self.spaces:
            raise study.fault(
                ("search", "space"),
                "no variant has anything to search: each one fixes these settings, or does not use them.",
            )

    def origin(self, variant: str) -> str:
        """The variant that states its settings: itself, unless it is an ensemble."""
        ensemble = self.study.variants[variant].ensemble
        return ensemble.of if ensemble else variant

    def members(self, variant: str) -> int:
        ensemble = self.study.variants[variant].ensemble
        return ensemble.size if ensemble else 0

    def refits(self, variant: str) -> bool:
        """Never under `evaluate: dev`, where a refit would have no held-out split to be scored on."""
        stated = any(self.study.variants[name].refit for name in (variant, self.origin(variant)))
        return stated and self.spec.evaluate == "test"

    def resolve(self, variant: str, point: Point) -> Resolved:
        variant = self.origin(variant)
        own = paths.merge(self.study.variants[variant].settings, point)
        return self.task.resolve(variant, self.spec.base, own)

    def bears(self, resolved: Resolved, path: str) -> bool:
        """Whether a stated setting has an effect, even if it cannot be varied."""
        return self.task.uses(resolved, path) or path in paths.flatten(resolved.settings)

    def components(self, variant: str, point: Point) -> list[str]:
        """What the variant is made of at `point`, for a table's ticks.

        These are the study's own components, unless a listed variant would seem to have none.
        """
        variant = self.origin(variant)
        resolved, own = self.resolve(variant, point), self.study.variants[variant]
        if len(self._generated) < len(self.untuned):
            return resolved.components
        stated, found = paths.flatten(own.settings), []
        for name, settings in self.spec.components.items():
            used = {path: v for path, v in paths.flatten(settings).items() if self.bears(resolved, path)}
            if name in self._generated[variant].components:
                # Another component may have replaced its settings, or taken them out of use.
                present = any(stated.get(path) == value for path, value in used.items())
            else:
                present = bool(used.keys() & point.keys()) and self._has(variant, point, settings)
            found += [name] if present else []
        return found

    @cached_property
    def ignored(self) -> list[str]:
        """A warning for each thing that the study states to no effect."""
        from ablate.study import ignored

        return ignored.warnings(self)

    def seeds(self, variant: str) -> list[int]:
        """With `seeds: {min, max}`, those of the first look."""
        shared = self.spec.seeds
        return self.study.variants[variant].seeds or (
            list(range(shared.min)) if isinstance(shared, SeedRange) else shared
        )

    @property
    def looks(self) -> tuple[int, int] | None:
        seeds = self.spec.seeds
        return (seeds.min, seeds.max) if isinstance(seeds, SeedRange) else None

    def grows(self, variant: str) -> bool:
        """Whether a look may give it more seeds."""
        if not self.looks or variant not in self._questioned or self.study.variants[variant].seeds:
            return False
        return not (self.untuned[variant].deterministic or self.untuned[variant].external)

    @cached_property
    def cells(self) -> dict[str, dict[str, bool]]:
        """Of a factorial design: by variant and component, whether that is on."""
        made = self._generated if "factorial" in self.spec.generate else {}
        return {
            name: {part: part in v.components for part in self.spec.components} for name, v in made.items()
        }

    @cached_property
    def key(self) -> str:
        """Names the resolved settings. Words (`notes`, `label`), quoted figures and tracking stay out."""
        spec = self.spec.model_dump(
            include={"datasets", "evaluate", "threads", "factors", "factors_on", "search"},
            exclude_defaults=True,
        )
        if self.spec.search:
            spec["search"] = self.spec.search.keyed()
        variants = [
            [
                name,
                self.untuned[name].settings.get("model"),
                self.untuned[name].changed,
                self.seeds(name),
                variant.model_dump(include={"against", "space", "refit", "ensemble"}, exclude_defaults=True),
            ]
            for name, variant in self.study.variants.items()
        ]
        # With looks, the margin and the effects decide which runs there are.
        return digest([spec, variants, *([self.looks, self.spec.margin, self.cells] if self.looks else [])])

    def refresh(self, manifest: Manifest) -> None:
        """Give a stored manifest of this key what the key leaves out: words, ticks and warnings."""
        manifest.notes, manifest.ignored, manifest.cells = self.spec.notes, self.ignored, self.cells
        for variant in manifest.variants:
            variant.label = self.study.variants[variant.name].label or variant.name
            variant.components = self.components(variant.name, {})
        for search in manifest.searches:
            if search.ended and search.best is not None:
                search.components = self.components(search.variant, search.trials[search.best].point)

    @cached_property
    def _questioned(self) -> set[str]:
        pairs = ((name, *v.against) for name, v in self.study.variants.items() if v.against)
        return {name for pair in pairs for name in pair} | self.cells.keys()

    @cached_property
    def _generated(self) -> dict[str, Generated]:
        return {name: v for name, v in self.study.variants.items() if isinstance(v, Generated)}

    def _has(self, variant: str, point: Point, settings: dict[str, Any]) -> bool:
        try:
            laid_over = self.resolve(variant, paths.merge(point, settings))
        except SettingError:
            return False
        return laid_over.settings == self.resolve(variant, point).settings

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

    def _check_derived(self, name: str) -> None:
        own, resolved, origin = self.study.variants[name], self.untuned[name], self.origin(name)
        if not (key := "ensemble" if own.ensemble else "refit" if own.refit else None):
            return
        if not self.task.derives:
            problem = "only taggers have this. Remove it."
        elif resolved.external:
            problem = f"'{origin}' ran elsewhere, and cannot be trained here. Remove this."
        elif own.ensemble and resolved.deterministic:
            problem = f"'{origin}' has no randomness, so its members would all be the same. Remove this."
        else:
            return
        raise self.study.fault(("variants", name, key), problem)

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
