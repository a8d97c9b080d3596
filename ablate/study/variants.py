"""A study's rows: the variants that it lists, and those that its shorthands stand for."""

from ablate.study.errors import SettingError, suggest
from ablate.study.spec import Spec, VariantSpec


def all_variants(spec: Spec) -> dict[str, VariantSpec]:
    variants = dict(spec.variants)
    for name in spec.baselines:
        if name != "published":
            variants.setdefault(name, VariantSpec.model_validate({"model": name}))
    if not variants:
        raise SettingError(("variants",), "the study has none. Add one, as in `char: {model: char}`.")
    for name, variant in variants.items():
        for other in variant.against:
            if other == name or other not in variants:
                fix = suggest(other, [known for known in variants if known != name])
                raise SettingError(("variants", name, "against"), f"no other variant is '{other}'. {fix}")
    for name in spec.factors:
        if name not in variants:
            raise SettingError(("factors", name), f"no variant has this name. {suggest(name, variants)}")
    return variants
