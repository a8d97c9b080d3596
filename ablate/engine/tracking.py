"""Mirror a run to W&B. The store is the record, so a fault here never stops training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ablate.engine.orders import Order, Outcome
from ablate.study.files import digest
from ablate.study.results import Epoch, Result


class Tracker:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.run: Any = None
        self.logged = 0
        self.warnings: list[str] = []
        if order.wandb.mode != "disabled":
            with self._guarded():
                self.run = self._start()

    def log_curve(self, curve: list[Epoch]) -> None:
        """Log the epochs that are new to this W&B run: after a resume, all of them."""
        if self.run:
            with self._guarded():
                for epoch in curve[self.logged :]:
                    dev = {f"dev_{self.order.metric.name}": epoch.dev}
                    self.run.log({"epoch": epoch.epoch, "train_loss": epoch.loss, **dev})
                self.logged = len(curve)

    def finish(self, outcome: Outcome, result: Result | None) -> None:
        if result:
            self.log_curve(result.curve)
        if self.run:
            with self._guarded():
                self.run.summary.update({"state": outcome.state, **(_summary(result) if result else {})})
                self.run.finish(exit_code=int(outcome.state == "failed"))

    def _start(self) -> Any:
        order, use, job = self.order, self.order.use, self.order.job
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        same_but_for_seed = digest(job.model_dump(exclude={"seed", "settings"}))[:8]
        run = wandb.init(
            dir=Path(order.home),
            mode=order.wandb.mode,
            project=order.wandb.project,
            entity=order.wandb.entity,
            name=order.title,
            group=f"{use.dataset}-{use.variant}-{same_but_for_seed}",
            job_type=use.kind,
            config={
                **job.settings,
                **use.model_dump(include={"dataset", "fold", "variant", "seed", "kind"}),
                "study": order.study,
                "run_id": job.id,
            },
            reinit="create_new",
            settings=wandb.Settings(
                silent=True, console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True
            ),
        )
        run.define_metric("*", step_metric="epoch")
        return run

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.run = None
            self.warnings.append(f"W&B failed, and training goes on without it: {error}")


def _summary(result: Result) -> dict[str, Any]:
    summary = result.model_dump(include={"epochs", "best_epoch", "parameters", "seconds"})
    for split, scores in ("dev", result.dev), ("test", result.test):
        summary.update(
            {f"{split}_{name}": value for name, value in (scores.values if scores else {}).items()}
        )
    return summary
