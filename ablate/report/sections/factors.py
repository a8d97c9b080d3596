"""One setting at a time: each value's dev score, and its difference from the variant's own value."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from pathlib import PurePath
from statistics import fmean
from typing import Any

from ablate.report import wording
from ablate.report.comparisons import difference_of
from ablate.report.document import Block, Figure, Section, Table
from ablate.report.records import Records, Sample
from ablate.report.sections.ablation import cost_cells, seeds_cell
from ablate.report.sections.results import MAX_PANELS, first
from ablate.report.wording import Scale
from ablate.store.manifest import RunRef
from ablate.study import paths


def factors(records: Records, scale: Scale) -> Section:
    grouped = _by_factor(records).items()
    return Section("Factors", [b for key, uses in grouped for b in _factor(records, *key, uses, scale)])


def spans(records: Records, scale: Scale) -> list[str]:
    """For each factor and dataset, a sentence on how far the mean moves."""
    found = []
    for (variant, path), uses in _by_factor(records).items():
        cells = _cells(uses, path)
        for dataset in records.manifest.datasets:
            means = [
                (fmean(seeds), wording.setting(own[0].point[path]))
                for own in cells[dataset.name].values()
                if (seeds := records.sample(dataset, own, "dev").values(records.metric.name))
            ]
            if len(means) > 1:
                means.sort(key=itemgetter(0))
                low, high = (f"{scale.plain(mean)} (at {value})" for mean, value in (means[0], means[-1]))
                found.append(
                    wording.opening(
                        dataset.name,
                        records.manifest,
                        f"over {len(means):,} values of {path}, the mean dev {scale.name} "
                        f"of {records.plain_labels[variant]} goes from {low} to {high}.",
                    )
                )
                if failed := records.sample(dataset, chain(*cells[dataset.name].values()), "dev").failed:
                    found[-1] += (
                        f" This uses only the seeds that finished: {wording.count(len(failed), 'run')} "
                        "failed."
                    )
    return found


def _by_factor(records: Records) -> dict[tuple[str, str], list[RunRef]]:
    grouped: dict[tuple[str, str], list[RunRef]] = defaultdict(list)
    for ref in records.manifest.uses:
        if ref.kind == "factor":
            grouped[ref.variant, next(iter(ref.point))].append(ref)
    return grouped


def _cells(uses: list[RunRef], path: str) -> dict[str, dict[str, list[RunRef]]]:
    """By dataset, then by the value's `repr`."""
    cells: dict[str, dict[str, list[RunRef]]] = defaultdict(lambda: defaultdict(list))
    for ref in uses:
        cells[ref.dataset][repr(ref.point[path])].append(ref)
    return cells


def _factor(records: Records, variant: str, path: str, uses: list[RunRef], scale: Scale) -> Iterator[Block]:
    manifest, metric = records.manifest, records.metric
    tested = manifest.factors_on == "test" and any(ref.test for ref in uses)
    values = {repr(ref.point[path]): ref.point[path] for ref in uses}
    untuned = _own_key(paths.flatten(records.variants[variant].settings).get(path), values)
    reference = untuned or next(iter(values))
    cells = _cells(uses, path)
    datasets = [dataset for dataset in manifest.datasets if dataset.name in cells]
    groups: list[list[list[str]]] = []
    panels, bold, failed = [], set(), False
    for dataset in datasets:
        rows: list[list[str]] = []
        points = []
        base = records.sample(dataset, cells[dataset.name].get(reference, []), "dev")
        for key, own in cells[dataset.name].items():
            value = wording.setting(values[key])
            dev, test = (records.sample(dataset, own, split) for split in ("dev", "test"))
            row = [dataset.name if len(datasets) > 1 and not rows else "", value + " *" * (key == untuned)]
            row += [scale.spread(dev.values(metric.name)), scale.spread(test.values(metric.name)) * tested]
            row += ["", ""] if key == reference else _difference_cells(records, variant, base, dev, scale)
            rows.append([*row, wording.flagged(seeds_cell(dev), dev.failed), *cost_cells(dev)])
            failed = failed or bool(dev.failed)
            points.append((value, dev.values(metric.name)))
        if means := {index: fmean(seeds) for index, (_, seeds) in enumerate(points) if seeds}:
            top = (max if metric.direction == "max" else min)(means, key=means.__getitem__)
            bold.add((sum(map(len, groups)) + top, 1 + (len(datasets) > 1)))
            panels.append([dataset.name, points])
        groups.append(rows)

    columns = [("Dataset", "l"), (path, "l"), (f"Dev {scale.name}", "r"), (f"Test {scale.name}", "r")]
    columns += [(f"Δ dev {scale.name}", "r"), ("95% interval", "r")]
    columns += [("Seeds", "r"), ("Params", "r"), ("Time", "r")]
    notes = ["Mean ± SD over seeds; the best dev mean is bold. All other settings have their untuned values."]
    notes += ["* The variant's own value."] if untuned else []
    notes += [wording.SURVIVORS_NOTE] if failed else []
    if len(values) > 1:
        notes.append(
            f"Δ is against {path} = {wording.setting(values[reference])}. The confidence intervals are not "
            "corrected for multiple tests, and give no verdict."
        )
    if tested:
        notes.append("The test scores are descriptive: do not use them to select hyperparameters.")
        notes += [f"{d.name}: {text}" if len(datasets) > 1 else text for d in datasets for text in d.caveats]
    name, label = f"factor {variant} {path}", records.plain_labels[variant]
    where = wording.on(datasets[0].name, records.manifest) if len(datasets) == 1 else ""
    table = Table.of(name, f"The effect of {path} on {label}{where}.", columns, groups, notes)
    table.bold = bold
    yield table
    if panels:
        caption = f"Dev {scale.name} of {label} by {path}: each seed (circles), and the mean ± SD."
        caption += " Some runs failed, and only the seeds that finished are shown." if failed else ""
        numeric = all(type(value) in (int, float) for value in values.values())
        data = {
            "panels": panels[:MAX_PANELS],
            "setting": path,
            "axis": f"Dev {scale.name}",
            "ordered": numeric,
        }
        yield Figure(name, caption + first(MAX_PANELS, len(panels), "datasets"), "factor", data)


def _own_key(own: Any, values: dict[str, Any]) -> str | None:
    """Which of a factor's values is the variant's own. Its settings name files by base name."""
    keys = [k for k, v in values.items() if own in (v, PurePath(v).name if isinstance(v, str) else v)]
    return keys[0] if len(keys) == 1 else None


def _difference_cells(records: Records, variant: str, base: Sample, other: Sample, scale: Scale) -> list[str]:
    if not (difference := difference_of(records, (variant, base), (variant, other))):
        return [wording.NOTHING] * 2
    delta = wording.flagged(scale.signed(difference.delta), base.failed | other.failed)
    return [delta, scale.interval(difference.low, difference.high)]
