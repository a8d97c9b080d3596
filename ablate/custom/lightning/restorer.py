"""Hand a run's stored checkpoint to Lightning, which restores it."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from ablate.custom.lightning.checks import overrides
from ablate.errors import RunError
from ablate.store.files import check_format

_SAVING = "on_save_checkpoint", "configure_callbacks", "get_extra_state", "state_dict", "_save_to_state_dict"


class Restorer:
    """A CheckpointIO. Lightning calls it after `setup` and `configure_model`, before `on_load_checkpoint`."""

    def __init__(self, module: Any, callbacks: list[type]) -> None:
        self.module, self.callbacks = module, callbacks

    def load_checkpoint(self, path: str, *_: Any, **__: Any) -> dict[str, Any]:
        parts = *self.module.modules(), self.module.trainer.datamodule
        saved = read(Path(path), [*map(type, parts), *self.callbacks])
        lacking = saved["state_dict"].keys() - self.module.state_dict().keys()
        if lacking and overrides(type(self.module), "setup"):
            # It makes layers for "fit" alone, as it may where one object is trained and then tested.
            trainer = self.module.trainer
            for stage in type(trainer.state.fn)("fit"), trainer.state.fn:
                trainer.datamodule.setup(stage=stage)
                self.module.setup(stage=stage)
        return saved


def read(path: Path, classes: list[type]) -> dict[str, Any]:
    """Unless one of the user's `classes` adds to checkpoints, more than plain data is not their doing."""
    saved = None
    if zipfile.is_zipfile(path):
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            if any(overrides(cls, *_SAVING) for cls in classes):
                saved = torch.load(path, map_location="cpu", weights_only=False)
    if saved is None:
        raise RunError(f"{path} is missing or damaged. Delete the run's folder, and run its study again.")
    check_format(saved["format"], path)
    if "state_dict" not in saved:  # The first release stored the weights alone.
        return {"state_dict": saved["weights"], "pytorch-lightning_version": "2.6.0"}
    return dict(saved)
