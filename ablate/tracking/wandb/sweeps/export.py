"""A study's `search:` as a W&B sweep."""

import logging
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import yaml

from ablate.errors import InputError, suggest
from ablate.search.searcher import dev_seeds
from ablate.store.manifest import Dataset
from ablate.store.results import GOALS
from ablate.study.design import Design
from ablate.study.file.search_spec import FIRST_WARMUP, Range
from ablate.tracking.wandb.sweeps.file import JOB

log = logging.getLogger(__name__)

METHODS = {"tpe": "bayes", "random": "random", "grid": "grid"}
MAX_STEPS = 1000
_HERE = "`ablate search` runs this search as it is."
_EACH = "Make one for each, by `ablate sweep export` with"


def export(
    design: Design, datasets: Sequence[Dataset], variant: str | None, dataset: str | None, fold: int | None
) -> dict[str, Any]:
    """Of one variant, dataset and fold where those are given. Several become parameters of the sweep."""
    study, spec, search = design.study, design.spec, design.spec.search
    assert search and study.path
    variants = _narrowed("variant", variant, list(design.spaces))
    if design.objectives:
        raise study.fault(
            ("search", "objectives"), f"a W&B sweep can optimize only the study's metric. {_HERE}"
        )
    for name in variants:
        for path, when in design.conditions[name].items():
            raise study.fault(
                (*(("variants", name) if path in study.variants[name].space else ("search",)), "space", path),
                f"W&B draws every parameter for every job, and cannot let this one depend on "
                f"{' and '.join(when)}. Make a variant of each case and export them one by one. {_HERE}",
            )
    names = _narrowed("dataset", dataset, [found.name for found in datasets])
    numbers = {tuple(found.fold_numbers) for found in datasets if found.name in names}
    if len(numbers) > 1 or (len(names) > 1 and search.sampler == "tpe"):
        raise InputError(f"One sweep cannot compare these datasets. {_EACH} --dataset: {', '.join(names)}.")
    folds = _narrowed("fold", fold, list(filter(None, numbers.pop())))
    if len(folds) > 1 and search.sampler == "tpe":
        raise InputError(f"One sweep would favour the easiest fold. {_EACH} --fold, 1 to {len(folds)}.")
    seeds = dev_seeds(design, variants, search.seeds)
    # A study's only dataset goes unnamed, so that `--set datasets=...` moves the sweep to another.
    choosers = {"variant": variants, "dataset": names if datasets[1:] else [], "fold": folds, "seed": seeds}
    parameters: dict[str, Any] = {
        key: {"values": values} if values[1:] else {"value": values[0]}
        for key, values in choosers.items()
        if values
    }
    for path, values in _shared_space(design, variants).items():
        *groups, key = path.split(".")
        level = parameters
        for group in groups:
            level = level.setdefault(group, {"parameters": {}})["parameters"]
        level[key] = {"values": values} if isinstance(values, list) else _range(design, path, values)
    cells = len(variants) * len(names) * max(len(folds), 1)
    sweep = {
        "name": "-".join(str(word) for word in [spec.name, variant, dataset, fold] if word),
        "project": spec.wandb.project,
        **({"entity": spec.wandb.entity} if spec.wandb.entity else {}),
        "program": study.path.as_posix(),
        "command": ["${env}", *JOB, *(word for text in study.overrides.values() for word in ("--set", text))],
        "method": METHODS[search.sampler],
        "metric": {"name": f"dev_{design.metric.name}", "goal": GOALS[design.metric.direction]},
        "run_cap": search.trials * cells * len(seeds),
        "parameters": parameters,
    }
    if search.pruner == "median" and search.seeds == 1 and len(names) == 1 and len(folds) <= 1:
        warmup = FIRST_WARMUP if search.warmup == "auto" else search.warmup
        sweep["early_terminate"] = {"type": "hyperband", "min_iter": warmup}
        log.info("W&B has no median pruner. The sweep uses Hyperband instead, from epoch %d.", warmup)
    elif search.pruner == "median" and search.seeds == 1:
        log.info("The sweep stops no job early, as that would compare across datasets or folds.")
    if len(variants) > 1 and search.sampler != "grid":
        log.warning(
            "The variants share one budget, and not evenly. For a fair share, export each: --variant."
        )
    if search.seeds > 1:
        log.warning("W&B does not average over seeds: each seed is a separate job.")
    if search.minutes:
        log.warning("W&B has no limit on a sweep's time, so search.minutes is left out.")
    return sweep


def as_text(sweep: dict[str, Any]) -> str:
    """In YAML 1.1, which W&B reads: there, `1e-05` would be text."""
    return str(yaml.safe_dump(sweep, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110))


def _narrowed(key: str, wanted: Any, known: list[Any]) -> list[Any]:
    if wanted is not None and wanted not in known:
        raise InputError(
            f"--{key} {wanted}: the study searches no such {key}. {suggest(wanted, map(str, known))}"
        )
    return known if wanted is None else [wanted]


def _shared_space(design: Design, variants: list[str]) -> dict[str, list[Any] | Range]:
    space = {path: values for name in variants for path, values in design.spaces[name].items()}
    for name in variants:
        used = {
            path: values for path, values in space.items() if design.task.uses(design.untuned[name], path)
        }
        if used != design.spaces[name]:
            raise InputError(
                "The variants search different spaces, and a sweep has one. "
                f"{_EACH} --variant: {', '.join(variants)}."
            )
    return space


def _range(design: Design, path: str, values: Range) -> dict[str, Any]:
    low, high, step = values.low, values.high, values.step
    whole = all(isinstance(number, int) for number in (low, high, step or 1))
    if step and not (whole and step == 1):
        # Written out: W&B's q_uniform counts its steps from 0, and halves the chances of both ends.
        start, end, stride = (Decimal(str(number)) for number in (low, high, step))
        if (count := int((end - start) // stride) + 1) > MAX_STEPS:
            raise design.study.fault(
                ("search", "space", path), f"a sweep takes up to {MAX_STEPS:,} steps. Remove `step`."
            )
        return {"values": [(int if whole else float)(start + index * stride) for index in range(count)]}
    if whole and values.log:
        return {"distribution": "q_log_uniform_values", "min": low, "max": high, "q": 1}
    if whole:
        return {"distribution": "int_uniform", "min": low, "max": high}
    kind = "log_uniform_values" if values.log else "uniform"
    return {"distribution": kind, "min": float(low), "max": float(high)}
