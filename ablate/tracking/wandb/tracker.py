"""Mirror a run to W&B. The store is the record, so a fault here never stops training."""

from collections.abc import Callable
from typing import Any

from ablate.engine.messages import Outcome, RunRequest
from ablate.store.files import digest
from ablate.store.results import Epoch, Result
from ablate.store.store import Store
from ablate.study.wandb_spec import WandbSpec
from ablate.tracking.wandb import client


class Tracker:
    def __init__(self, request: RunRequest, on_stop: Callable[[], None] = lambda: None) -> None:
        """`on_stop` is called, in another thread, if W&B's server stops the run."""
        self.request, self.on_stop, self.store = request, on_stop, Store(request.home)
        self.run: Any = None
        self.curve: list[Epoch] = []
        self.warnings: list[str] = []
        self._start(client.fallback(self.store, request.command, request.wandb))
        if not self.run and self.spec.mode == "online":
            self._start(self.spec.model_copy(update={"mode": "offline"}))

    def log_curve(self, curve: list[Epoch]) -> None:
        """Log the epochs that are new to this W&B run: after a resume, all of them."""
        run, new = self.run, curve[len(self.curve) :]

        def log() -> None:
            for epoch in new:
                loss = {} if epoch.loss is None else {"train_loss": epoch.loss}
                run.log({"epoch": epoch.epoch, f"dev_{self.request.metric.name}": epoch.dev, **loss})

        if run and new:
            self.curve = list(curve)
            self._guarded(log)

    def finish(self, outcome: Outcome, result: Result | None) -> None:
        """Returns once an offline run is whole on disk, so its worker may end at any time after."""
        if result:
            self.log_curve(result.curve)

        # Not "state": a saved workspace would filter on W&B's own column of that name.
        summary = {"outcome": outcome.state, **(_summary(result) if result else {})}
        if self.curve and not result:
            # A sweep ranks a stopped job beside finished ones, which give their best epoch too.
            metric = self.request.metric
            best = max if metric.direction == "max" else min
            summary[f"dev_{metric.name}"] = best(epoch.dev for epoch in self.curve)

        def finish() -> None:
            run.summary.update(summary)
            client.finish_run(run, exit_code=int(outcome.state not in ("done", "pruned")))

        if run := self.run:
            self.run = None
            self._guarded(finish)

    def _start(self, spec: WandbSpec) -> None:
        request, ref, job = self.request, self.request.ref, self.request.job

        def start() -> Any:
            run = client.start_run(
                self.store,
                spec,
                job.id,
                self.on_stop,
                name=request.title[:128],
                group=group(request, client.store_tag(self.store)),
                job_type=ref.kind,
                config={
                    **job.settings,
                    **ref.model_dump(
                        include={"dataset", "fold", "variant", "seed", "kind", "trial", "sweep"},
                        exclude_none=True,
                    ),
                    "study": request.study,
                    "run_id": job.id,
                },
            )
            run.define_metric("epoch", hidden=True)
            for name in "train_loss", f"dev_{request.metric.name}":
                run.define_metric(name, step_metric="epoch")
            return run

        self.spec = spec
        if spec.mode != "disabled":
            self.run = self._guarded(start)

    def _guarded(self, call: Callable[[], Any]) -> Any:
        try:
            client.client(self.store)  # A slow import is no hang, so it has no time limit.
            return client.in_time(call)
        except Exception as error:
            self.run = None
            reason = client.describe(error)
            warning = client.note_failure(self.store, self.request.command, self.spec, reason)
            if warning and not self.warnings:
                self.warnings.append(warning)
            return None


def group(request: RunRequest, store_tag: str) -> str:
    """The same for the runs of one store and study that differ only in seed, and for no others."""
    ref = request.ref
    apart_from_seed = [
        request.study,
        request.job.model_dump(exclude={"seed", "settings", *(["inputs"] if request.external else [])}),
        ref.model_dump(exclude={"id", "seed", "trial", "pruned"}),
    ]
    words = [ref.dataset, *([f"fold{ref.fold}"] if ref.fold else []), ref.variant]
    if ref.kind != "final":
        words += [ref.kind, *(f"{path}={value}" for path, value in ref.point.items() if ref.kind == "factor")]
    return f"{'-'.join(words)[:100]}-{digest(apart_from_seed)[:6]}-{store_tag}"


def _summary(result: Result) -> dict[str, Any]:
    """The dev scores are the best epoch's, in place of the last that was logged."""
    summary = result.model_dump(include={"epochs", "best_epoch", "parameters", "seconds"}, exclude_none=True)
    for split, scores in ("dev", result.dev), ("test", result.test):
        summary.update(
            {f"{split}_{name}": value for name, value in (scores.values if scores else {}).items()}
        )
    return summary
