"""Each token's weighted sum of its neighbours' vectors, for graph attention."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def weighted_sums(vectors: Tensor, weights: Tensor, edges: Tensor, tokens: int) -> Tensor:
    """[tokens, heads, units], from `vectors` [rows, heads, units] and `weights` [E, heads].

    Along each of `edges`, [2, E], the token in row 0 gathers the vector in row 1.
    """
    if vectors.is_cpu:
        return _Bags.apply(vectors.contiguous(), weights, edges.numpy(), tokens)
    messages = vectors.index_select(0, edges[1]) * weights[:, :, None]
    return messages.new_zeros(tokens, *vectors.shape[1:]).index_add_(0, edges[0], messages)


class _Bags(torch.autograd.Function):
    """On the kernel of embedding bags, which stores no vector for each edge. Its own gradient is slow."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, weights: Tensor, edges: np.ndarray, tokens: int) -> Tensor:
        ctx.save_for_backward(vectors, weights)
        ctx.edges = edges
        return _sums(vectors, weights, edges[0], edges[1], tokens)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (vectors, weights), gradient = ctx.saved_tensors, gradient.contiguous()
        heads = weights.shape[1]
        to, origin = torch.from_numpy(ctx.edges[:, :, None] * heads + np.arange(heads)).flatten(1)
        # The dot product of each edge's vector with the gradient at its token. The 0 is the mode `sum`.
        products = torch.ops.aten._embedding_bag_per_sample_weights_backward(
            gradient.flatten(0, 1), vectors.flatten(0, 1), origin, origin[:1], to, 0
        )
        back = _sums(gradient, weights, ctx.edges[1], ctx.edges[0], len(vectors))
        return back, products.view_as(weights), None, None


def _sums(vectors: Tensor, weights: Tensor, to: np.ndarray, origin: np.ndarray, rows: int) -> Tensor:
    """A bag for each head and row, in that order, so that one sort of the edges serves all heads."""
    order, heads = np.argsort(to, kind="stable"), np.arange(weights.shape[1])[:, None]
    sizes = np.bincount(to, minlength=rows)
    sums = functional.embedding_bag(
        torch.from_numpy(origin[order] * len(heads) + heads).flatten(),
        vectors.detach().flatten(0, 1),
        torch.from_numpy(np.cumsum(sizes) - sizes + heads * len(to)).flatten(),
        mode="sum",
        per_sample_weights=weights.detach().index_select(0, torch.from_numpy(order)).T.flatten(),
    )
    return sums.view(len(heads), rows, -1).transpose(0, 1).contiguous()
