"""A study's rows: the variants that it lists, and those that its shorthands stand for."""

from collections.abc import Iterator
from itertools import combinations

from ablate.errors import SettingError, suggest
from ablate.study import paths
from ablate.study.file.spec import Spec, VariantSpec

MAX_VARIANTS = 5_000
MAX_FACTORIAL = 10
"""How many components a factorial design may have."""
BARE, FULL = "base", "full"


class Generated(VariantSpec):
    components: list[str]
    """The names of the study's components that it has."""


def all_variants(spec: Spec) -> dict[str, VariantSpec]:
    variants: dict[str, VariantSpec] = dict(_generated(spec))
    for name, listed in spec.variants.items():
        variants[name] = _amended(name, variants[name], listed) if name in variants else listed
    for name in spec.baselines:
        if name != "published":
            variants.setdefault(name, VariantSpec.model_validate({"model": name}))
    if not variants:
        raise SettingError(("variants",), "the study has none. Add one, as in `char: {model: char}`.")
    if len(variants) > MAX_VARIANTS:
        raise SettingError(
            ("variants",), f"there are {len(variants):,}, and the limit is {MAX_VARIANTS:,}. Split the study."
        )
    for name, variant in variants.items():
        for other in variant.against:
            if other == name or other not in variants:
                fix = suggest(other, [known for known in variants if known != name])
                raise SettingError(("variants", name, "against"), f"no other variant is '{other}'. {fix}")
        if variant.ensemble:
            _check_ensemble(name, variant.ensemble.of, variants, spec)
    for name in spec.factors:
        if name not in variants:
            raise SettingError(("factors", name), f"no variant has this name. {suggest(name, variants)}")
    return variants


def _amended(name: str, generated: VariantSpec, listed: VariantSpec) -> VariantSpec:
    """A generated variant, with the comparisons and label that `variants` lists under its name."""
    bare = VariantSpec(label=listed.label, against=listed.against)
    if listed.model_dump() != bare.model_dump() or not (listed.label or listed.against):
        raise SettingError(
            ("variants", name),
            "`generate` makes a variant of this name. Rename yours, or give it only `against` or `label`.",
        )
    against = list(dict.fromkeys([*generated.against, *listed.against]))
    return generated.model_copy(update={"label": listed.label or generated.label, "against": against})


def _check_ensemble(name: str, of: str, variants: dict[str, VariantSpec], spec: Spec) -> None:
    place = ("variants", name)
    if of == name:
        raise SettingError(
            (*place, "ensemble", "of"), "an ensemble cannot be its own member. Name another variant."
        )
    if of not in variants:
        fix = suggest(of, [known for known in variants if known != name])
        raise SettingError((*place, "ensemble", "of"), f"no other variant is '{of}'. {fix}")
    if variants[of].ensemble:
        raise SettingError(
            (*place, "ensemble", "of"), f"'{of}' is an ensemble too. Name its variant, with a larger `size`."
        )
    for key in [*variants[name].settings, *["space"] * bool(variants[name].space)]:
        raise SettingError((*place, key), f"an ensemble has the settings of '{of}'. State this there.")
    if name in spec.factors:
        raise SettingError(("factors", name), f"an ensemble has no settings to vary. Name '{of}'.")


def _generated(spec: Spec) -> Iterator[tuple[str, Generated]]:
    """`base` has no component, and `full` has all. Later components are laid over earlier ones."""
    if spec.components and not spec.generate:
        raise SettingError(
            ("components",), "nothing uses them. Add `generate: leave-one-out`, cumulative or factorial."
        )
    if spec.generate and not spec.components:
        raise SettingError(("generate",), "it needs `components:`, as in `crf: {decoder.layer: crf}`.")
    for name, settings in spec.components.items():
        if not settings:
            raise SettingError(("components", name), "it has no settings. Give those that switch it on.")
        for key in settings.keys() & Generated.model_fields.keys():
            raise SettingError(("components", name, key), "a component holds only settings. Remove this.")

    if "factorial" in spec.generate:
        _check_factorial(list(spec.components))
    made: set[frozenset[str]] = set()

    def variant(label: str, having: list[str], against: list[str]) -> Generated:
        made.add(frozenset(having))
        settings = paths.merge(*(spec.components[name] for name in having))
        return Generated.model_validate(
            {**settings, "label": label, "against": against, "components": having}
        )

    names, before = list(spec.components), []

    def other_cells(sizes: range) -> Iterator[tuple[str, Generated]]:
        for having in (list(parts) for size in sizes for parts in combinations(names, size)):
            if frozenset(having) in made:
                continue
            if len(having) == 1:
                yield f"only-{having[0]}", variant(f"{having[0]} only", having, [])
            else:
                yield "+".join(having) or BARE, variant(" + ".join(having) or BARE, having, [])

    if spec.generate == ["factorial"]:
        # The effects answer for each component, so one pair is enough: all of them against none.
        yield from other_cells(range(len(names)))
        yield FULL, variant(FULL, names, [BARE])
        return
    if "cumulative" in spec.generate:
        yield BARE, variant(BARE, [], [])
        before = [BARE]
        for count, name in enumerate(names[:-1], 1):
            yield f"with-{name}", variant(f"+ {name}", names[:count], before)
            before = [f"with-{name}"]
    if names:
        yield FULL, variant(f"+ {names[-1]} ({FULL})" if before else FULL, names, before)
    if "leave-one-out" in spec.generate:
        # With both, leaving out the last component is the cumulative step before `full`, and is tested there.
        for name in names[:-1] if before else names:
            yield f"without-{name}", variant(f"without {name}", [n for n in names if n != name], [FULL])
    if "factorial" in spec.generate:
        yield from other_cells(range(len(names)))


def _check_factorial(names: list[str]) -> None:
    if len(names) > MAX_FACTORIAL:
        raise SettingError(
            ("generate",),
            f"a factorial design of {len(names)} components has {2 ** len(names):,} variants, and the limit "
            f"is {MAX_FACTORIAL} components. Use `generate: leave-one-out` ({len(names) + 1} variants) to "
            "find those that matter, and move the rest to `base`.",
        )
    for name in names:
        if ":" in name or "+" in name:
            raise SettingError(
                ("components", name), "':' and '+' join the names of a factorial's components. Rename it."
            )
