"""The Lightning loop that every trained model goes through."""

import importlib
import math
import pickle
import random
import time
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ablate.engine import checkpoints
from ablate.engine.checkpoints import Replay, Saver
from ablate.errors import RunError
from ablate.store.files import FORMAT, check_format, digest
from ablate.store.results import REVISION, Epoch, Job, Metric, Progress, Training
from ablate.store.run_folder import RunFolder
from ablate.study.task import Task


def set_up(job: Job) -> None:
    """Put this process in the same state for a job, whatever it ran before."""
    torch.set_num_threads(job.threads)
    # Late in training many gradients are denormal, and a CPU is many times slower on those.
    torch.set_flush_denormal(True)
    _seed(job.seed, "start")


def _seed(*parts: object) -> None:
    seed = int(digest(parts)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def check_restored(task: Task, training: Training, job: Job, metric: Metric) -> None:
    """Add a warning to `training` unless the model that was scored on dev is the one that was chosen."""
    if gap := task.restoring_gap(training, job, metric):
        training.warnings.append(
            f"The restored model is not the one that was chosen: {gap}. Either its checkpoint lacks some of "
            "its state (keep that in a buffer, or save it in on_save_checkpoint), or validation draws random "
            "numbers that cannot be replayed."
        )


class LightningLoop:
    """Implements `study.task.Loop`. `on_epoch` gets the curve after each saved epoch, and may raise.

    `unresumable` is `Task.unresumable`, which is asked about the checkpoint of an earlier revision.
    """

    def __init__(
        self,
        job: Job,
        folder: RunFolder,
        metric: Metric,
        device: str,
        on_epoch: Callable[[list[Epoch]], None],
        warn: Callable[[str], None] = warnings.warn,
        unresumable: Callable[[Job], str | None] = lambda job: None,
    ) -> None:
        self.job, self.folder, self.metric, self.device, self.on_epoch = job, folder, metric, device, on_epoch
        self.started = time.monotonic()
        self.earlier_seconds = 0.0
        self.warn, self.unresumable = warn, unresumable

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.started

    def fit(
        self,
        module: Any,
        data: Any,
        *,
        monitor: str,
        max_epochs: int,
        patience: int | None,
        arguments: dict[str, Any] | None = None,
        **trainer: Any,
    ) -> Training:
        lightning = _lightning_of(module)
        # The two Lightning packages have the same classes under different names, and accept only their own.
        callback: CheckpointCallback = type(
            "CheckpointCallback", (CheckpointCallback, lightning.callbacks.Checkpoint), {}
        )(self, monitor, max_epochs, patience, whole=arguments is not None)
        callback.restore(self._saved_state())
        resumed_from = len(callback.curve)
        io, environments = (
            importlib.import_module(f"{lightning.__name__}.plugins.{part}") for part in ("io", "environments")
        )
        accelerator, _, index = self.device.partition(":")
        lightning.Trainer(
            accelerator=accelerator,
            devices=[int(index)] if index else 1,
            plugins=[
                # A run is one process, whatever SLURM's variables say.
                environments.LightningEnvironment(),
                type("Saver", (Saver, io.TorchCheckpointIO), {})(callback.complete),
            ],
            callbacks=[*trainer.pop("callbacks", []), callback],
            # A run that was killed after its last epoch trains no more, but its module is still set up.
            max_epochs=resumed_from if callback.finished() else max_epochs,
            default_root_dir=self.folder.path,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            **trainer,
        ).fit(module, datamodule=data, ckpt_path=self.folder.checkpoint if resumed_from else None)
        if arguments is None:
            module.load_state_dict(callback.best_weights)
        else:
            best = checkpoints.standalone(callback.best_rest, callback.best_weights, arguments)
            Saver().save_checkpoint(best, self.folder.weights)
            self._replay = type("Replay", (Replay, lightning.Callback), {})(callback.best_draws, self.device)
        return Training(
            dev=None,
            curve=callback.curve,
            epochs=len(callback.curve),
            best_epoch=callback.best_epoch,
            parameters=sum(weight.numel() for weight in module.parameters() if weight.requires_grad),
            resumed_from_epoch=resumed_from,
        )

    def replay(self) -> Any:
        return self._replay

    def _saved_state(self) -> dict[str, Any] | None:
        path = self.folder.checkpoint
        if not path.exists():
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():
                    raise ValueError("a checksum is wrong")
            saved = Saver().load_checkpoint(path)
            state = saved["ablate"]
            check_format(state["format"], path)
        except pickle.UnpicklingError:
            problem = "holds more than tensors and plain data, and is not loaded"
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError, RuntimeError, OSError):
            problem = "was damaged"
        else:
            if state.get("revision", 0) >= REVISION or not (fault := self.unresumable(self.job)):
                # Where only the best weights were kept, the last epoch gives the rest of their checkpoint.
                return {"best_rest": checkpoints.rest(saved) | {"epoch": state["best_epoch"] - 1}, **state}
            problem = f"is from an earlier release, in which {fault}"
        self.warn(f"The checkpoint of run {self.job.id} {problem}, so it trained from the start.")
        path.unlink()
        return None


class CheckpointCallback:
    """A Lightning callback: seeds each epoch, keeps the best epoch, saves, and stops early.

    Lightning's own callbacks restore neither random state nor, in a moved folder, the best score.
    """

    def __init__(
        self, loop: LightningLoop, monitor: str, max_epochs: int, patience: int | None, *, whole: bool
    ) -> None:
        """`whole` keeps all that Lightning needs to restore the best epoch, and not only its weights."""
        self.loop, self.monitor, self.max_epochs, self.patience = loop, monitor, max_epochs, patience
        self.curve: list[Epoch] = []
        self.best_epoch = 0
        self.best_weights: dict[str, Any] = {}
        self.whole = whole
        self.best_rest: dict[str, Any] = {}
        self.best_draws: dict[str, Any] = {}
        self.draws: dict[str, Any] = {}
        """The random state at the points of this epoch's validation that `Replay` knows."""
        self.losses: list[torch.Tensor] = []
        self.plateaus: dict[str, float] = {}
        """The values that the schedulers which watch a metric had yet to see when the run was saved."""

    def restore(self, state: dict[str, Any] | None) -> None:
        if state:
            self.curve = [Epoch(**epoch) for epoch in state["curve"]]
            self.best_epoch, self.best_weights = state["best_epoch"], state["best_weights"]
            if self.whole:
                self.best_rest, self.best_draws = state["best_rest"], state.get("best_draws", {})
            self.loop.earlier_seconds = state["seconds"]
            self.plateaus = state.get("plateaus", {})
        self._publish()

    def finished(self) -> bool:
        stalled = self.patience is not None and len(self.curve) - self.best_epoch >= self.patience
        return stalled or len(self.curve) >= self.max_epochs

    def on_train_start(self, trainer: Any, module: Any) -> None:
        for config in _plateaus(trainer):
            if config.monitor in self.plateaus and len(self.curve) % config.frequency == 0:
                module.lr_scheduler_step(config.scheduler, self.plateaus[config.monitor])

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        _seed(self.loop.job.seed, len(self.curve))
        # Starting a DataLoader draws numbers. After a resume Lightning has started it before this hook, and
        # starts it again, as in any other epoch, only once it has forgotten the resume.
        if self.curve:
            trainer.fit_loop.on_iteration_done()
        self.losses = []

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        # Kept as tensors: reading one would make a GPU wait at every step.
        if (loss := outputs.get("loss") if isinstance(outputs, dict) else outputs) is not None:
            self.losses.append(loss.detach())
        if self.whole and trainer.is_last_batch:
            self.draws["loader"] = checkpoints.random_state(self.loop.device)

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        if self.whole:
            self.draws["steps"] = checkpoints.random_state(self.loop.device)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        number = len(self.curve) + 1
        loss = float(torch.stack(self.losses).float().mean()) if self.losses else None
        if self.monitor not in trainer.callback_metrics:
            logged = ", ".join(trainer.callback_metrics) or "nothing"
            raise RunError(f"The module did not log '{self.monitor}' in validation. It logged {logged}.")
        dev = float(trainer.callback_metrics[self.monitor])
        for name, value in ("The loss", loss), (f"'{self.monitor}'", dev):
            if value is not None and not math.isfinite(value):
                raise RunError(
                    f"{name} is not finite ({value}) in epoch {number}. Try a lower learning rate."
                )
        self.curve.append(Epoch(epoch=number, loss=loss, dev=dev))
        if number == 1 or self.loop.metric.improves(dev, self.curve[self.best_epoch - 1].dev):
            self.best_epoch = number
        self.plateaus = {
            config.monitor: float(trainer.callback_metrics[config.monitor])
            for config in _plateaus(trainer)
            if config.monitor in trainer.callback_metrics
        }
        trainer.save_checkpoint(self.loop.folder.checkpoint, weights_only=False)
        self._publish()
        trainer.should_stop = trainer.should_stop or self.finished()

    def complete(self, checkpoint: dict[str, Any], path: Path) -> None:
        """Add the loop's state. A hook would be too soon: later hooks may replace the weights."""
        if path != self.loop.folder.checkpoint:
            return
        checkpoints.drop_pickled_hyperparameters(checkpoint)
        if self.best_epoch == len(self.curve):
            self.best_weights = checkpoints.copied(checkpoint["state_dict"])
            if self.whole:
                self.best_rest = checkpoints.copied(checkpoints.rest(checkpoint))
                self.best_draws = dict(self.draws)
        checkpoint["ablate"] = {
            "format": FORMAT,
            "revision": REVISION,
            "curve": [epoch.model_dump() for epoch in self.curve],
            "best_epoch": self.best_epoch,
            "best_weights": self.best_weights,
            "best_rest": self.best_rest,
            "best_draws": self.best_draws,
            "seconds": self.loop.seconds,
            "plateaus": self.plateaus,
        }

    def _publish(self) -> None:
        self.loop.folder.advance(
            Progress(curve=self.curve, max_epochs=self.max_epochs, seconds=self.loop.seconds)
        )
        self.loop.on_epoch(self.curve)


def _plateaus(trainer: Any) -> list[Any]:
    """The schedulers that Lightning steps after an epoch's checkpoint is saved."""
    configs = trainer.lr_scheduler_configs if trainer.lightning_module.automatic_optimization else []
    return [config for config in configs if config.reduce_on_plateau and config.interval == "epoch"]


def _lightning_of(module: Any) -> Any:
    packages = {base.__module__.partition(".")[0] for base in type(module).__mro__}
    return importlib.import_module("lightning.pytorch" if "lightning" in packages else "pytorch_lightning")
