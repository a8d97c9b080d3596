"""Graph attention over edge lists."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablate.ner.inputs.batch import Batch

SLOPE = 0.2


class GAT(nn.Module):
    """Per head, `z = W h` and `h'_i = act(sum_j softmax_j(LeakyReLU(a . [z_i, z_j])) z_j)`. Heads are joined."""

    def __init__(self, width: int, units: int, heads: int, activation: nn.Module) -> None:
        super().__init__()
        self.width, self.heads, self.activation = heads * units, heads, activation
        self.linear = nn.Linear(width, heads * units, bias=False)
        self.attention = nn.Parameter(torch.empty(heads, units, 2))
        """Per head, the halves of `a` that meet `z_i` and `z_j`."""
        nn.init.xavier_uniform_(self.linear.weight)
        bound = (6 / (2 * units + 1)) ** 0.5
        nn.init.uniform_(self.attention, -bound, bound)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        tokens = len(x)
        to, origin = batch.edges
        z = self.linear(x)
        own, other = (z @ torch.block_diag(*self.attention)).float().view(tokens, self.heads, 2).unbind(2)
        logits = functional.leaky_relu(own.index_select(0, to) + other.index_select(0, origin), SLOPE)
        with torch.no_grad():
            peaks = logits[:tokens].scatter_reduce(0, to[:, None].expand_as(logits), logits, "amax")
        weights = (logits - peaks.index_select(0, to)).exp()
        weights = weights / torch.zeros_like(peaks).index_add_(0, to, weights).index_select(0, to)
        # Half of all edges are self-loops, which come first and need no gathering.
        on_self, on_arcs = weights.to(z.dtype)[:, :, None].split([tokens, len(to) - tokens])
        z = z.view(tokens, self.heads, -1)
        messages = (z.index_select(0, origin[tokens:]) * on_arcs).flatten(1)
        return self.activation((z * on_self).flatten(1).index_add(0, to[tokens:], messages))
