"""Read a module's scores from what it logs, and each example's from what its steps return."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch

from ablate.engine.loop.callback import LOADER, logged_as
from ablate.engine.loop.logger import split
from ablate.errors import RunError

PER_EXAMPLE = "per_example"
"""The key under which a validation or test step may return the metric of each example of its batch."""
_PREFIX = re.compile(r"(val|valid|validation|dev|test)[_/](?=.)")
_SHUFFLING = (
    torch.utils.data.RandomSampler,
    torch.utils.data.SubsetRandomSampler,
    torch.utils.data.WeightedRandomSampler,
)


def by_metric(logged: Mapping[str, Any]) -> dict[str, float]:
    """The finite numbers among what was logged, by their names without the split's prefix."""
    found, scalars = {}, split(logged)[0]
    # Of `loss` and `val_loss`, the one that names its split comes last, and stays.
    for key in sorted(scalars, key=lambda key: bool(_PREFIX.match(key))):
        name, several, _ = key.partition(LOADER)
        twin = re.sub("_(step|epoch)$", "", name)
        if math.isfinite(scalars[key]) and (twin == name or not logged_as(twin, scalars)):
            start = prefix.end() if (prefix := _PREFIX.match(key)) else 0
            found[key[start:]] = scalars[key]
            if several and logged_as(name, scalars) == key:
                found[name[start:]] = scalars[key]
    return found


class Scorer:
    """A Lightning callback that reads the logged metric and, if the steps return them, each example's."""

    def __init__(self, logged: str) -> None:
        self.logged = logged
        self.batches: dict[int, list[torch.Tensor]] = defaultdict(list)
        """By loader."""
        self.examples: list[float] = []
        self.value = math.nan
        self.others: dict[str, float] = {}

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        self.batches.clear()

    def on_validation_batch_end(
        self, trainer: Any, module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if isinstance(outputs, Mapping) and PER_EXAMPLE in outputs:
            values = torch.as_tensor(outputs[PER_EXAMPLE]).detach()
            if values.dim() != 1:
                raise RunError(
                    f"'{PER_EXAMPLE}' has the shape {list(values.shape)}. Return one number for each example."
                )
            self.batches[dataloader_idx].append(values.cpu().double())

    on_test_batch_end = on_validation_batch_end

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if not trainer.sanity_checking:
            self._read(trainer, trainer.val_dataloaders, "dev")

    def on_test_end(self, trainer: Any, module: Any) -> None:
        self._read(trainer, trainer.test_dataloaders, "test")

    def _read(self, trainer: Any, loaders: Any, split: str) -> None:
        if not (key := logged_as(self.logged, trainer.callback_metrics)):
            raise RunError(
                f"The module did not log '{self.logged}' on {split}. It logged "
                f"{', '.join(trainer.callback_metrics) or 'nothing'}. Name the right one as metric.{split}."
            )
        self.value, self.others = float(trainer.callback_metrics[key]), by_metric(trainer.callback_metrics)
        number = key.partition(LOADER)[2]
        own = [index for index in self.batches if number in ("", str(index))]
        if not own or not math.isfinite(self.value):
            return
        loaders = list(loaders.values()) if isinstance(loaders, Mapping) else loaders
        means = []
        # A name without a loader's number may be logged over all of them, or on one alone.
        for group in own, *([index] for index in own):
            examples = torch.cat([batch for index in group for batch in self.batches[index]])
            means.append(float(examples.mean()))
            # Lightning averages in the precision that the value was logged in.
            slack = (1e-4 if trainer.precision == "32-true" else 1e-2) * float(examples.abs().mean())
            if abs(means[-1] - self.value) <= slack:
                break
        else:
            raise RunError(
                f"The mean of '{PER_EXAMPLE}' on {split} is {means[0]:.6g}, but '{key}' is "
                f"{self.value:.6g}. Log that mean, with batch_size=, or return no '{PER_EXAMPLE}'."
            )
        used = [loaders[index] for index in group] if isinstance(loaders, list | tuple) else [loaders]
        if any(isinstance(getattr(loader, "sampler", None), _SHUFFLING) for loader in used):
            raise RunError(
                f"The {split} loader shuffles, so two runs' per-example results cannot be paired. "
                "Give it shuffle=False."
            )
        self.examples, self.value = examples.tolist(), means[-1]
