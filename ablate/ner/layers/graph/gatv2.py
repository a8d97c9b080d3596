"""Dynamic graph attention: Brody, Alon and Yahav, "How Attentive are Graph Attention Networks?", 2022."""

from ablate.ner.layers.graph.gat import SLOPE, USES, heads_divide_units
from ablate.ner.layers.layer import Layer


@Layer("graph", "gatv2", "GATv2", USES, activation="elu", check=heads_divide_units)
def gatv2() -> type:
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class GATv2(nn.Module):
        """Per head, `z = W h` and `h'_i = act(sum_j softmax_j(a . LeakyReLU(U h_i + z_j)) z_j)`.

        Heads are joined. With labels, each edge's own vector is added to `z_j`.
        """

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            heads, units, labels = stack.settings.graph.heads, stack.settings.graph.head_units, stack.labels
            self.width, self.activation = heads * units, stack.activation()
            self.query = Linear(stack.width, self.width, bias=False)
            self.linear = Linear(stack.width, self.width, bias=False)
            self.attention = nn.Parameter(torch.empty(heads, units))
            self.labels = nn.Parameter(torch.zeros(labels, self.width)) if labels else None
            for weight in self.query.weight, self.linear.weight, self.attention:
                nn.init.xavier_uniform_(weight)

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            to, origin = batch.edges
            z = self.linear(x).float().index_select(0, origin)
            if self.labels is not None:
                z = z + self.labels.index_select(0, batch.edge_labels)
            pairs = functional.leaky_relu(self.query(x).index_select(0, to) + z, SLOPE)
            weights = batch.edge_softmax((pairs.unflatten(1, self.attention.shape) * self.attention).sum(2))
            messages = (z.unflatten(1, self.attention.shape) * weights[:, :, None]).flatten(1)
            return self.activation(messages.new_zeros(len(x), self.width).index_add_(0, to, messages))

    return GATv2
