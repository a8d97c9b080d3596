"""Graph attention over edge lists."""

from typing import Any

from ablate.ner.layers.layer import Layer

SLOPE = 0.2
USES = {"graph.units", "graph.heads", "graph.units_per", "graph.activation"}


def heads_divide_units(graph: Any) -> None:
    if graph.units_per == "layer" and graph.units % graph.heads:
        raise ValueError(
            f"{graph.units} units cannot be divided evenly among {graph.heads} heads. Change one of them."
        )


@Layer("graph", "gat", "GAT", USES, activation="elu", check=heads_divide_units)
def gat() -> type:
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.linear import Linear, linear
    from ablate.ner.fast.neighbours import weighted_sums
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class GAT(nn.Module):
        """Per head, `z = W h` and `h'_i = act(sum_j softmax_j(LeakyReLU(a . [z_i, z_j])) z_j)`.

        Heads are joined. With labels, an arc adds a vector to `z_j`, and a score to LeakyReLU's argument.
        """

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            heads, units, labels = stack.settings.graph.heads, stack.settings.graph.head_units, stack.labels
            self.width, self.heads, self.activation = heads * units, heads, stack.activation()
            self.linear = Linear(stack.width, heads * units, bias=False)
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
            weights = batch.edge_softmax(functional.leaky_relu(logits, SLOPE))
            z, edges = z.view(tokens, self.heads, -1), batch.edges
            if self.labels is not None:
                # A label's vector is gathered as one more neighbour, with its arc's weight.
                labelled = torch.stack([to, tokens + batch.edge_labels])[:, tokens:]
                z, edges = torch.cat([z, self.labels.to(z.dtype)]), torch.cat([edges, labelled], dim=1)
                weights = torch.cat([weights, weights[tokens:]])
            return self.activation(weighted_sums(z, weights.to(z.dtype), edges, tokens).flatten(1))

    return GAT
