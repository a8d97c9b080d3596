"""A graph layer that lets each word choose how much of its neighbours to take in."""

import math

import torch
from torch import Tensor, nn


class Gated(nn.Module):
    """`gate` is the share of the neighbours that a word takes in at the start of training."""

    def __init__(self, width: int, gate: float = 0.5) -> None:
        super().__init__()
        self.width = width  # Of the output. ablate sizes the next layer by it.
        self.message = nn.Linear(width, width)
        self.gate = nn.Linear(2 * width, 1)
        nn.init.constant_(self.gate.bias, math.log(gate / (1 - gate)))

    def forward(self, x: Tensor, batch) -> Tensor:
        """`x` is [tokens, width], with the batch's sentences end to end."""
        to, origin = batch.edges
        messages = self.message(x).tanh().to(x.dtype)[origin]
        total = torch.zeros_like(x).index_add(0, to, messages)
        neighbours = total / torch.bincount(to)[:, None]
        gate = self.gate(torch.cat([x, neighbours], dim=1)).sigmoid()
        return gate * neighbours + (1 - gate) * x
