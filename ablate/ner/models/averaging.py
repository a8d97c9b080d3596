"""A moving average of the weights, which stands in for them whenever the model is not taking a step."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Average:
    decay: float
    aside: list[Tensor]
    """The average during training. At other times the module holds the average, and this the weights."""
    shown: bool = False

    @torch.no_grad()
    def update(self, weights: Sequence[Tensor], steps: int) -> None:
        # A short memory at first, or the random start would linger for many epochs.
        torch._foreach_lerp_(self.aside, list(weights), 1 - min(self.decay, (1 + steps) / (10 + steps)))

    @torch.no_grad()
    def show(self, weights: Sequence[Tensor], shown: bool) -> None:
        """Put the average into `weights`, or take it out again."""
        if shown != self.shown:
            for weight, other in zip(weights, self.aside, strict=True):
                held = weight.clone()
                weight.copy_(other)
                other.copy_(held)
            self.shown = shown
