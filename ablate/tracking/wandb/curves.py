"""A run's history as W&B's curves, and its result as W&B's summary."""

from typing import Any

from ablate.store.history import Row
from ablate.store.manifest import RunRef
from ablate.store.results import Result


class Curves:
    """Logs a history's rows in order. A name's x axis is the epoch if it first comes at an epoch's end."""

    def __init__(self, run: Any, metric: str, *, by_step: bool) -> None:
        """`by_step` prefers the step wherever there is one: a script may be scored often in an epoch."""
        self.run, self.dev, self.by_step = run, f"dev_{metric}", by_step
        self.sent = run.summary.get("_step", -1) + 1 if run.resumed else 0
        """How many rows the server has from earlier attempts. It takes none of them again."""
        self.rows = 0
        self.names = {"epoch", "step"}
        self.epoch_end: tuple[float | None, float] | None = None
        for name in sorted(self.names):
            run.define_metric(name, hidden=True)

    def log(self, row: Row) -> None:
        values, step, epoch = row
        if self.dev in values and not self.by_step:
            self.epoch_end = step, epoch
        for name in values.keys() - self.names:
            self.names.add(name)
            if "*" not in name:  # W&B would take it for a pattern.
                of_epoch = step is None or (step, epoch) == self.epoch_end
                self.run.define_metric(name, step_metric="epoch" if of_epoch else "step")
        if self.rows >= self.sent:
            # Numbered, so that W&B itself drops a repeated row if its summary lagged behind its history.
            place = {"epoch": epoch} | ({} if step is None else {"step": step})
            self.run.log(values | place, step=self.rows, commit=True)
        self.rows += 1


def config_of(ref: RunRef, study: str, settings: dict[str, Any]) -> dict[str, Any]:
    named = {"dataset", "fold", "variant", "seed", "kind", "trial", "sweep"}
    return settings | ref.model_dump(include=named, exclude_none=True) | {"study": study, "run_id": ref.id}


def summary_of(result: Result) -> dict[str, Any]:
    """The dev scores are the best epoch's, in place of the last that was logged."""
    summary = result.model_dump(include={"epochs", "best_epoch", "parameters", "seconds"}, exclude_none=True)
    for split, scores in ("dev", result.dev), ("test", result.test):
        summary.update(
            {f"{split}_{name}": value for name, value in (scores.values if scores else {}).items()}
        )
    return summary
