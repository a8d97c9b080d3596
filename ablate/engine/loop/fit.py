"""The Lightning loop that every trained model goes through."""

import importlib
import pickle
import time
import warnings
import zipfile
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ablate.engine.loop import checkpoints, logger
from ablate.engine.loop.callback import CheckpointCallback, seed_all
from ablate.engine.loop.checkpoints import Replay, Saver
from ablate.errors import RunError
from ablate.store.files import check_format
from ablate.store.results import REVISION, Epoch, Job, Metric, Scores, Training
from ablate.store.run_folder import RunFolder
from ablate.study.task import Task

_QUIET = {
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    # Lightning refuses to log a module and a data module that have an argument of the same name.
    "enable_autolog_hparams": False,
}


def set_up(job: Job) -> None:
    """Put this process in the same state for a job, whatever it ran before."""
    torch.set_num_threads(job.threads)
    # Late in training many gradients are denormal, and a CPU is many times slower on those.
    torch.set_flush_denormal(True)
    seed_all(job.seed, "start")


def check_restored(task: Task, training: Training, job: Job, metric: Metric) -> None:
    """Add a warning to `training` unless the model that was scored on dev is the one that was chosen."""
    if gap := task.restoring_gap(training, job, metric):
        training.warnings.append(
            f"The restored model does not match the best checkpoint: {gap}. Either its checkpoint lacks "
            "some of its state (keep that in a buffer, or save it in on_save_checkpoint), or validation "
            "uses random numbers that cannot be reproduced."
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
        self.on_log: Callable[[dict[str, float], int, int], None] = lambda values, step, epoch: None
        """Gets every number that is logged, as `RunLog.log` does."""
        self.on_media: Callable[[Mapping[str, Any]], None] = lambda values: None
        self.place: Callable[[], tuple[int, int]] | None = lambda: (0, 1)
        """The step and the epoch. None after training: scoring the best epoch again adds to no curve."""

    def log(self, values: Mapping[str, Any]) -> None:
        if self.place:
            scalars, others = logger.split(values)
            scalars.pop("epoch", None)  # Lightning's, which counts from 0.
            if others:
                self.on_media(others)
            if scalars:
                self.on_log(scalars, *self.place())

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.started

    def fit(
        self,
        module: Any,
        data: Any,
        *,
        monitor: str | None,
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
        callback.restore(self._saved_state(trainer))
        resumed_from = callback.epochs
        io, environments = (
            importlib.import_module(f"{lightning.__name__}.plugins.{part}") for part in ("io", "environments")
        )
        accelerator, _, index = self.device.partition(":")
        ours = logger.logger_for(lightning, self.folder.path, self.log)
        fitting = lightning.Trainer(
            accelerator=accelerator,
            devices=[int(index)] if index else 1,
            plugins=[
                # A run is one process, whatever SLURM's variables say.
                environments.LightningEnvironment(),
                type("Saver", (Saver, io.TorchCheckpointIO), {})(callback.complete),
            ],
            callbacks=[*trainer.pop("callbacks", []), callback],
            logger=[theirs or ours for theirs in trainer.pop("logger", [None])],
            # A run that was killed after its last epoch trains no more, but its module is still set up.
            max_epochs=resumed_from if callback.stopped else max_epochs,
            default_root_dir=self.folder.path,
            **(_QUIET | trainer),
        )
        # With `max_steps`, Lightning would resume as if from the middle of an epoch, and end that one twice.
        fitting.fit_loop._iteration_based_training = lambda: False
        self.place = lambda: (fitting.global_step, callback.current)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of training batches")
            fitting.fit(module, datamodule=data, ckpt_path=self.folder.checkpoint if resumed_from else None)
        self.place = None
        if not callback.best_epoch:
            raise RunError(
                "Training ended before any epoch was scored. Does the training loader have batches?"
            )
        if arguments is None:
            module.load_state_dict(callback.best_weights)
        else:
            best = checkpoints.standalone(callback.best_rest, callback.best_weights, arguments)
            Saver().save_checkpoint(best, self.folder.weights)
            self._replay = type("Replay", (Replay, lightning.Callback), {})(callback.best_draws, self.device)
        return Training(
            dev=Scores(values=callback.logged) if callback.logged else None,
            curve=callback.curve,
            epochs=callback.epochs,
            best_epoch=0 if callback.logged else callback.best_epoch,  # With no validation, none is chosen.
            parameters=sum(weight.numel() for weight in module.parameters() if weight.requires_grad),
            resumed_from_epoch=resumed_from,
        )

    def replay(self) -> Any:
        return self._replay

    def _saved_state(self, trainer: dict[str, Any]) -> dict[str, Any] | None:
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
            problem = "holds objects other than tensors and plain data, and is unsafe to load"
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError, RuntimeError, OSError):
            problem = "was damaged"
        else:
            if trainer.get("reload_dataloaders_every_n_epochs"):
                problem = "cannot restore reloaded data loaders"
            elif state.get("revision", 0) >= REVISION or not (fault := self.unresumable(self.job)):
                # Where only the best weights were kept, the last epoch gives the rest of their checkpoint.
                return {"best_rest": checkpoints.rest(saved) | {"epoch": state["best_epoch"] - 1}, **state}
            else:
                problem = f"is from an earlier release, in which {fault}"
        self.warn(f"The checkpoint of run {self.job.id} {problem}, so it trained from the start.")
        path.unlink()
        return None


def _lightning_of(module: Any) -> Any:
    packages = {base.__module__.partition(".")[0] for base in type(module).__mro__}
    return importlib.import_module("lightning.pytorch" if "lightning" in packages else "pytorch_lightning")
