"""Graph attention over edge lists."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablate.ner.fast.linear import Linear, linear
from ablate.ner.inputs.batch import Batch

SLOPE = 0.2


class GAT(nn.Module):
    """Per head, `z = W h` and `h'_i = act(sum_j softmax_j(LeakyReLU(a . [z_i, z_j])) z_j)`. Heads are joined.

    With `labels`, an arc's own vector is added to `z_j`, and its own score to the argument of LeakyReLU.
    """

    def __init__(self, width: int, units: int, heads: int, activation: nn.Module, labels: int = 0) -> None:
        super().__init__()
        self.width, self.heads, self.activation = heads * units, heads, activation
        self.linear = Linear(width, heads * units, bias=False)
        self.attention = nn.Parameter(torch.empty(heads, units, 2))
        """Per head, the halves of `a` that meet `z_i` and `z_j`."""
        self.labels = nn.Parameter(torch.zeros(labels, heads, units)) if labels else None
        self.label_scores = nn.Parameter(torch.zeros(labels, heads)) if labels else None
        nn.init.xavier_uniform_(self.linear.weight)
        bound = (6 / (2 * units + 1)) ** 0.5
        nn.init.uniform_(self.attention, -bound, bound)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        tokens = len(x)
        to, origin = batch.edges
        z = self.linear(x)
        halves = linear(z, torch.block_diag(*self.attention).T)
        own, other = halves.float().view(tokens, self.heads, 2).unbind(2)
        logits = own.index_select(0, to) + other.index_select(0, origin)
        if self.label_scores is not None:
            logits = logits + self.label_scores.index_select(0, batch.edge_labels)
        logits = functional.leaky_relu(logits, SLOPE)
        with torch.no_grad():
            peaks = logits[:tokens].scatter_reduce(0, to[:, None].expand_as(logits), logits, "amax")
        weights = (logits - peaks.index_select(0, to)).exp()
        weights = weights / torch.zeros_like(peaks).index_add_(0, to, weights).index_select(0, to)
        # Half of all edges are self-loops, which come first and need no gathering.
        on_self, on_arcs = weights.to(z.dtype)[:, :, None].split([tokens, len(to) - tokens])
        z = z.view(tokens, self.heads, -1)
        gathered = z.index_select(0, origin[tokens:])
        if self.labels is not None:
            gathered = gathered + self.labels.index_select(0, batch.edge_labels[tokens:]).to(z.dtype)
        messages = (gathered * on_arcs).flatten(1)
        return self.activation((z * on_self).flatten(1).index_add(0, to[tokens:], messages))
