"""Graph convolution over edge lists."""

import torch
from torch import Tensor, nn

from ablate.ner.fast.linear import Linear
from ablate.ner.inputs.batch import Batch


def edge_weights(edges: Tensor, tokens: int, norm: str) -> Tensor:
    """[E]: the entries of the normalised adjacency matrix. D holds the sums of its rows."""
    to, origin = edges
    ones = torch.ones(len(to), device=edges.device)
    degree = ones.new_zeros(tokens).index_add_(0, to, ones)
    return 1 / degree[to] if norm == "row" else (degree[to] * degree[origin]).rsqrt()


class GCN(nn.Module):
    """`h'_i = act(sum_j A_ij W h_j + b)`. With `labels`, each edge's own vector is added to `W h_j`."""

    def __init__(self, width: int, units: int, norm: str, activation: nn.Module, labels: int = 0) -> None:
        super().__init__()
        self.width, self.norm, self.activation = units, norm, activation
        self.linear = Linear(width, units, bias=False)
        self.bias = nn.Parameter(torch.zeros(units))
        self.labels = nn.Parameter(torch.zeros(labels, units)) if labels else None
        nn.init.xavier_uniform_(self.linear.weight)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        to, origin = batch.edges
        messages = self.linear(x).index_select(0, origin)
        if self.labels is not None:
            messages = messages + self.labels.index_select(0, batch.edge_labels)
        messages = messages * edge_weights(batch.edges, len(x), self.norm)[:, None]
        return self.activation(messages.new_zeros(len(x), self.width).index_add_(0, to, messages) + self.bias)
