"""A CRF's log partition function by the forward-backward algorithm, whose marginals are its gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ablate.ner.inputs.batch import Batch

SPREAD = 200
"""Any tag is three legal moves from any other, so scores this close give odds that a float64 can hold."""


def applies(scores: Tensor, transitions: Tensor) -> bool:
    return scores.is_cpu and sum(np.ptp(x.detach().numpy()) for x in (scores, transitions)) < SPREAD


class LogPartition(torch.autograd.Function):
    """Summed over the batch. `table` is the CRF's transitions, with the illegal ones at a very low score.

    It works on probabilities and not on their logarithms, so that a step is one small matrix product for both
    directions. NumPy takes such a step in a fraction of the time that PyTorch needs to dispatch it.
    """

    @staticmethod
    def forward(ctx: Any, scores: Tensor, table: Tensor, batch: Batch) -> Tensor:
        count, tags = len(batch.sentences), scores.shape[1]
        cells = np.stack([batch.cells.numpy(), batch.reversed_cells.numpy()])
        (first, last), ways = cells < count, np.arange(2)[:, None]
        peaks, peak = scores.amax(1, keepdim=True), table.max()
        emitted, odds = (np.exp(x.numpy(), dtype=np.float64) for x in (scores - peaks, table - peak))
        moves = np.stack([odds[:-1, :-1], odds[:-1, :-1].T])

        # [T, direction, B, tags]. The second direction reads each sentence backwards.
        places = cells // count, ways, cells % count
        states = np.ones((batch.longest, 2, count, tags))
        states[places] = emitted
        arriving, sums = np.empty((batch.longest + 1, *states.shape[1:])), np.empty((*states.shape[:3], 1))
        arriving[0], ones = np.stack([odds[-1, :-1], odds[:-1, -1]])[:, None], np.ones((tags, 1))
        for at, state in enumerate(states):
            state *= arriving[at]
            state /= np.matmul(state, ones, out=sums[at])
            np.matmul(state, moves, out=arriving[at + 1])

        (from_left, from_right), (left, right) = arriving[places], states[places]
        marginals = from_left * right
        totals = marginals @ ones
        marginals /= totals
        counts = np.zeros_like(odds)
        counts[:-1, :-1] = left[~last].T @ (right / totals)[~first] * moves[0]
        counts[-1, :-1], counts[:-1, -1] = marginals[first].sum(0), marginals[last].sum(0)
        ctx.save_for_backward(*(torch.from_numpy(x.astype(np.float32)) for x in (marginals, counts)))
        scaled = np.log(sums[places][0]).sum() + np.log((left * from_right)[last].sum(1)).sum()
        return peaks.sum() + peak * (len(scores) + count) + float(scaled)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        marginals, counts = ctx.saved_tensors
        return marginals * gradient, counts * gradient, None
