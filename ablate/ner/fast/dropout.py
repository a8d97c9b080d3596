"""Dropout that draws 16 random bits a unit. On a CPU, PyTorch's own takes a tenth of a training step."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = min(round(rate * LEVELS), LEVELS - 1)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.dropped):
            return x
        if not x.is_cpu:
            return functional.dropout(x, self.dropped / LEVELS)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
        kept = draws.ge_(self.dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - self.dropped))
        return x * kept.to(x.dtype)
