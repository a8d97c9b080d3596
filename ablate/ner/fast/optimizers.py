"""The optimisers, all on PyTorch's fused Adam kernel."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.adam import adam
from torch.optim.optimizer import ParamsT

from ablate.ner.settings import Train

WARM_UP = 0.05


def rate_factor(schedule: str, step: int, steps: int) -> float:
    """What a falling schedule multiplies the rate by at `step`, counted from 0, of `steps` in all."""
    rising = math.ceil(WARM_UP * steps)
    if step < rising:
        return (step + 1) / rising
    spent = (step - rising) / (steps - rising)
    return 1 - spent if schedule == "linear" else (1 + math.cos(math.pi * spent)) / 2


def optimizer(weights: ParamsT, settings: Train) -> torch.optim.Optimizer:
    if settings.optimizer == "nadam":
        return FusedNAdam(weights, settings.lr)
    kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return kind(weights, settings.lr, fused=True)


class FusedNAdam(torch.optim.Optimizer):
    """`torch.optim.NAdam`'s update, which has no fused form, in a third of its time.

    NAdam steps along a blend of the gradient and the old momentum, and so does Adam. So Adam's kernel takes
    the step, with the `beta1` that gives NAdam's blend, and one more pass puts the momentum right.
    """

    BETA1, BETA2, EPS, DECAY = 0.9, 0.999, 1e-8, 4e-3

    def __init__(self, weights: ParamsT, lr: float) -> None:
        super().__init__(weights, {"lr": lr, "steps": 0, "mu_product": 1.0})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                self._step(group)
        return loss

    def _step(self, group: dict[str, Any]) -> None:
        group["steps"] = step = group["steps"] + 1
        mu, mu_next = (self.BETA1 * (1 - 0.5 * 0.96 ** (at * self.DECAY)) for at in (step, step + 1))
        group["mu_product"] *= mu
        of_gradient = (1 - mu) / (1 - group["mu_product"])
        of_momentum = mu_next / (1 - group["mu_product"] * mu_next)
        blend = self.BETA1 * of_momentum / (of_gradient + of_momentum)

        weights = [weight for weight in group["params"] if weight.grad is not None]
        if not weights:
            return
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        gradients = [weight.grad for weight in weights]
        momenta, squares = (
            [self.state[weight][name] for weight in weights] for name in ("exp_avg", "exp_avg_sq")
        )
        adam(
            weights,
            gradients,
            momenta,
            squares,
            [],
            list(torch.full([len(weights)], step - 1.0, device=weights[0].device).unbind()),
            fused=True,
            amsgrad=False,
            beta1=blend,
            beta2=self.BETA2,
            # The last factor undoes Adam's own correction of the momentum's bias.
            lr=group["lr"] * (of_gradient + of_momentum) * (1 - blend**step),
            weight_decay=0.0,
            eps=self.EPS,
            maximize=False,
        )
        torch._foreach_lerp_(momenta, gradients, 1 - self.BETA1 / blend)
