"""The loop's Lightning callback: seeds each epoch, keeps the best model, saves, and stops early."""

import math
import random
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ablate.engine.loop import checkpoints, logger
from ablate.errors import RunError
from ablate.store.files import FORMAT, digest
from ablate.store.results import REVISION, Epoch, Progress

if TYPE_CHECKING:
    from ablate.engine.loop.fit import LightningLoop

LOADER = "/dataloader_idx_"
"""Lightning adds this and a number to what is logged on each of several loaders."""


def seed_all(*parts: object) -> None:
    seed = int(digest(parts)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def logged_as(name: str, logged: Mapping[str, Any]) -> str | None:
    """The key of a metric. Of several loaders, a name without a number means the first that logs it."""
    return name if name in logged else next((key for key in logged if key.startswith(name + LOADER)), None)


class CheckpointCallback:
    """Lightning's own callbacks restore neither random state nor, in a moved folder, the best score.

    The model is chosen among all validations. An epoch's point on the curve is the best of its own, and an
    epoch with none has no point. A run is saved, and so resumes, at the end of an epoch.
    """

    def __init__(
        self,
        loop: "LightningLoop",
        monitor: str | None,
        max_epochs: int,
        patience: int | None,
        *,
        whole: bool,
    ) -> None:
        """`whole` keeps all that Lightning needs to restore the best epoch, and not only its weights."""
        self.loop, self.monitor, self.max_epochs, self.patience = loop, monitor, max_epochs, patience
        self.curve: list[Epoch] = []
        self.epochs, self.current = 0, 1
        """How many are finished, and the one that logged values belong to."""
        self.stopping = self.stopped = False
        """Whether anything has asked to stop, and whether `min_epochs` and `min_steps` have allowed it."""
        self.scores: list[float] = []
        """Of this epoch's validations."""
        self.due = False
        """A validation has followed the epoch's last batch, and is judged once all hooks have run."""
        self.best, self.best_epoch, self.improved = math.nan, 0, False
        self.best_weights: dict[str, Any] = {}
        self.whole = whole
        self.best_rest: dict[str, Any] = {}
        self.best_draws: dict[str, Any] = {}
        self.draws: dict[str, Any] = {}
        """The random state at the points of the latest validation that `Replay` knows."""
        self.logged: dict[str, float] = {}
        """With no validation: all that was logged when the last epoch ended."""
        self.losses: list[torch.Tensor] = []
        self.plateaus: dict[str, float] = {}
        """The values that the schedulers which watch a metric had yet to see when the run was saved."""

    def restore(self, state: dict[str, Any] | None) -> None:
        if state:
            self.curve = [Epoch(**epoch) for epoch in state["curve"]]
            self.epochs = state.get("epochs", len(self.curve))
            self.best_epoch, self.best_weights = state["best_epoch"], state["best_weights"]
            self.best = next((point.dev for point in self.curve if point.epoch == self.best_epoch), math.nan)
            self.stopping, self.stopped = state.get("stopping", False), state.get("stopped", self._stalled())
            if self.whole:
                self.best_rest, self.best_draws = state["best_rest"], state.get("best_draws", {})
            self.loop.earlier_seconds = state["seconds"]
            self.plateaus, self.logged = state.get("plateaus", {}), state.get("logged", {})
        self.loop.started = time.monotonic()
        self._publish(self.max_epochs)

    def on_train_start(self, trainer: Any, module: Any) -> None:
        # Imports and preparing the data are no training, and only a worker's first run pays for most of them.
        self.loop.started = time.monotonic()
        trainer.should_stop = trainer.should_stop or self.stopping
        for config in _plateaus(trainer):
            if config.monitor in self.plateaus:
                # The next epoch may have no validation of its own.
                trainer.callback_metrics[config.monitor] = torch.tensor(self.plateaus[config.monitor])
                if self.epochs % config.frequency == 0:
                    module.lr_scheduler_step(config.scheduler, self.plateaus[config.monitor])

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        seed_all(self.loop.job.seed, self.epochs)
        # Starting a DataLoader draws numbers. After a resume Lightning has started it before this hook, and
        # starts it again, as in any other epoch, only once it has forgotten the resume.
        if self.epochs:
            trainer.fit_loop.on_iteration_done()
        self.current, self.losses, self.scores, self.due = self.epochs + 1, [], [], False

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        # Kept as tensors: reading one would make a GPU wait at every step.
        if (loss := outputs.get("loss") if isinstance(outputs, dict) else outputs) is not None:
            self.losses.append(loss.detach())
        if not self.whole:
            return
        last = trainer.is_last_batch and self.current == self.max_epochs
        if last or 0 <= trainer.max_steps <= trainer.global_step:
            # The last step is validated, whatever the schedule: a short run might otherwise have no score.
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1
        within = trainer.should_stop or trainer.val_check_batch != trainer.num_training_batches
        if trainer.is_last_batch or within:
            self.draws["loader"] = checkpoints.random_state(self.loop.device)

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        if self.whole:
            self.draws["steps"] = checkpoints.random_state(self.loop.device)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if trainer.sanity_checking:
            return
        self.due = trainer.is_last_batch
        if not self.due:
            self._judge(trainer)
            if self.improved:
                trainer.save_checkpoint(checkpoints.IN_MEMORY, weights_only=False)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        loss = float(torch.stack(self.losses).float().mean()) if self.losses else None
        if loss is not None:
            self._check_finite("The loss", loss)
        if self.due or not trainer.enable_validation:
            self._judge(trainer)
        self.epochs = self.current
        if self.scores:
            best = max if self.loop.metric.direction == "max" else min
            self.curve.append(Epoch(epoch=self.epochs, loss=loss, dev=best(self.scores)))
        self.plateaus = {
            config.monitor: float(trainer.callback_metrics[config.monitor])
            for config in _plateaus(trainer)
            if config.monitor in trainer.callback_metrics
        }
        allowed = self.epochs >= (trainer.min_epochs or 0) and trainer.global_step >= (trainer.min_steps or 0)
        stalled = bool(self.scores) and allowed and self._stalled()
        self.stopping = trainer.should_stop = trainer.should_stop or stalled
        self.stopped = self.stopping and allowed
        trainer.save_checkpoint(self.loop.folder.checkpoint, weights_only=False)
        limits = [self.max_epochs, math.ceil(self.epochs * trainer.max_steps / max(trainer.global_step, 1))]
        self._publish(min((limit for limit in limits if limit > 0), default=0))

    def complete(self, checkpoint: dict[str, Any], path: Path) -> None:
        """Add the loop's state. A hook would be too soon: later hooks may replace the weights."""
        if path not in (self.loop.folder.checkpoint, checkpoints.IN_MEMORY):
            return
        checkpoints.drop_pickled_hyperparameters(checkpoint)
        if self.improved:
            self.improved, self.best_weights = False, checkpoints.copied(checkpoint["state_dict"])
            if self.whole:
                self.best_rest = checkpoints.copied(checkpoints.rest(checkpoint))
                self.best_draws = dict(self.draws)
        checkpoint["ablate"] = {
            "format": FORMAT,
            "revision": REVISION,
            "curve": [epoch.model_dump() for epoch in self.curve],
            "epochs": self.epochs,
            "stopping": self.stopping,
            "stopped": self.stopped,
            "best_epoch": self.best_epoch,
            "best_weights": self.best_weights,
            "best_rest": self.best_rest,
            "best_draws": self.best_draws,
            "seconds": self.loop.seconds,
            "plateaus": self.plateaus,
            "logged": self.logged,
        }

    def _judge(self, trainer: Any) -> None:
        """With no validation the latest model is kept: a training metric is no ground for a choice."""
        if self.monitor is None:
            self.best_epoch, self.improved = self.current, True
            return
        logged, validates, name = trainer.callback_metrics, trainer.enable_validation, self.loop.metric.name
        names = [self.monitor]
        if not validates and self.monitor == f"val_{name}":
            names += [name, f"train_{name}", f"train/{name}"]
        if not (key := next(filter(None, (logged_as(name, logged) for name in names)), None)):
            missed = f"'{self.monitor}' in validation" if validates else f"'{names[len(names) > 1]}'"
            raise RunError(f"The module did not log {missed}. It logged {', '.join(logged) or 'nothing'}.")
        self._check_finite(f"'{key}'", dev := float(logged[key]))
        self.scores.append(dev)
        if not validates:
            self.logged = logger.split(logged)[0] | {name: dev}
        if not (self.best_epoch and validates) or self.loop.metric.improves(dev, self.best):
            self.best, self.best_epoch, self.improved = dev, self.current, True

    def _check_finite(self, name: str, value: float) -> None:
        if not math.isfinite(value):
            raise RunError(
                f"{name} is not finite ({value}) in epoch {self.current}. Try a lower learning rate."
            )

    def _stalled(self) -> bool:
        return self.patience is not None and self.epochs - self.best_epoch >= self.patience

    def _publish(self, max_epochs: int) -> None:
        self.loop.folder.advance(
            Progress(
                curve=self.curve, epochs=self.epochs, max_epochs=max(max_epochs, 0), seconds=self.loop.seconds
            )
        )
        self.loop.on_epoch(self.curve)


def _plateaus(trainer: Any) -> list[Any]:
    """The schedulers that Lightning steps after an epoch's checkpoint is saved."""
    configs = trainer.lr_scheduler_configs if trainer.lightning_module.automatic_optimization else []
    return [config for config in configs if config.reduce_on_plateau and config.interval == "epoch"]
