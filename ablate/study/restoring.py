"""Whether the model that a run scored is the one that its best epoch had."""

from statistics import fmean

from ablate.store.results import Job, Metric, Training

TOLERANCE = 1e-4
"""Relative. Sums in another order, or on a GPU, round differently."""


def gap(training: Training, job: Job, metric: Metric) -> str | None:
    """The two dev scores, as a clause, if they differ by more than rounding."""
    if not (training.dev and training.curve and training.best_epoch):
        return None
    restored, best = training.dev.values[metric.name], training.curve[training.best_epoch - 1].dev
    coarse = job.settings.get("train", {}).get("precision") == "bfloat16"
    if metric.formula == "mean" and training.dev.counts:
        # The score is the exact mean of the examples, and the curve has it in the precision it was logged in.
        slack = (1e-2 if coarse else TOLERANCE) * fmean(abs(row[0]) for row in training.dev.counts)
    else:
        slack = (1e-3 if coarse else TOLERANCE) * abs(best)
    if abs(restored - best) <= slack:
        return None
    return f"its dev {metric.name} is {restored:.6g}, but was {best:.6g} in its best epoch"
