"""What the loop keeps of Lightning's checkpoints, and how it writes them."""

import io
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ablate.store.files import FORMAT, committing

_FOR_TRAINING = ("ablate", "optimizer_states", "lr_schedulers")
IN_MEMORY = Path("in-memory.ckpt")
"""A checkpoint that is saved under this path is only shown to the loop."""
_UNAVERAGED = ("current_model_state", "averaging_state")
"""What Lightning's weight averaging needs to train on. It puts the average in `state_dict`."""


class Saver:
    """Lightning's own goes through the system's temporary folder, and hides a PermissionError."""

    def __init__(self, complete: Callable[[dict[str, Any], Path], None] = lambda *_: None) -> None:
        self.complete = complete

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Path, storage_options: Any = None) -> None:
        self.complete(checkpoint, Path(path))
        if path != IN_MEMORY:
            with committing(Path(path)) as draft, draft.open("wb") as stream:
                torch.save(checkpoint, stream)

    def load_checkpoint(self, path: Path, *_: Any, **__: Any) -> dict[str, Any]:
        return dict(torch.load(path, map_location="cpu", weights_only=True))


def rest(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """All but the weights that restoring a model needs: the state of hooks, callbacks and the data module."""
    averaged = all(key in checkpoint for key in _UNAVERAGED)
    dropped = ("state_dict", *_FOR_TRAINING, *(_UNAVERAGED if averaged else ()))
    return {key: value for key, value in checkpoint.items() if key not in dropped}


def standalone(rest: dict[str, Any], weights: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint from which `load_from_checkpoint` builds the module with `arguments`."""
    checkpoint = rest | {"format": FORMAT, "state_dict": weights}
    # Under any other name, the hyperparameters are the contents of one argument.
    named = checkpoint.pop("hparams_name", None) in (None, "kwargs")
    return checkpoint | {"hyper_parameters": (rest.get("hyper_parameters", {}) if named else {}) | arguments}


def copied(value: dict[str, Any]) -> dict[str, Any]:
    """A deep copy, on the CPU, of whatever a checkpoint may hold. Tied weights stay tied."""
    torch.save(value, buffer := io.BytesIO())
    buffer.seek(0)
    copy: dict[str, Any] = torch.load(buffer, map_location="cpu", weights_only=False)
    return copy


def drop_pickled_hyperparameters(checkpoint: dict[str, Any]) -> None:
    """Drop those that only a pickle could load. The job rebuilds the module without them."""
    for prefix in "", "datamodule_":
        checkpoint.pop(f"{prefix}hparams_type", None)
        if (key := f"{prefix}hyper_parameters") in checkpoint:
            checkpoint[key] = {name: value for name, value in checkpoint[key].items() if _plain(value)}


def _plain(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_plain, value.items() if isinstance(value, dict) else value))
    return value is None or type(value) in (bool, int, float, str)


def random_state(device: str) -> dict[str, Any]:
    """That of the global generators, as tensors and plain data."""
    name, keys, *others = np.random.get_state()
    state = {
        "python": random.getstate(),
        "numpy": (name, np.asarray(keys).tolist(), *others),
        "cpu": torch.get_rng_state(),
    }
    if (kind := torch.device(device).type) != "cpu":
        state[kind] = getattr(torch, kind).get_rng_state(device)
    return state


class Replay:
    """A Lightning callback that gives a validation the random numbers that an earlier one had."""

    def __init__(self, draws: dict[str, Any], device: str) -> None:
        self.draws, self.device = draws, device

    def on_load_checkpoint(self, *_: Any) -> None:
        # The last hook before Lightning starts the loader, which seeds its workers.
        self._restore("loader")

    def on_validation_start(self, *_: Any) -> None:
        self._restore("steps")

    def _restore(self, point: str) -> None:
        if state := self.draws.get(point):
            random.setstate(state["python"])
            np.random.set_state(state["numpy"])
            torch.set_rng_state(state["cpu"])
            if (kind := torch.device(self.device).type) != "cpu" and kind in state:
                getattr(torch, kind).set_rng_state(state[kind], self.device)
