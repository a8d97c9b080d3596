"""Graph convolution over edge lists."""

from ablate.ner.layers.layer import Layer


@Layer("graph", "gcn", "GCN", {"graph.units", "graph.norm", "graph.activation"}, activation="relu")
def gcn() -> type:
    import torch
    from torch import Tensor, nn

    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class GCN(nn.Module):
        """`h'_i = act(sum_j A_ij W h_j + b)`. With `labels`, each edge's own vector is added to `W h_j`."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            units, labels = stack.settings.graph.units, stack.labels
            self.width, self.norm, self.activation = units, stack.settings.graph.norm, stack.activation()
            self.linear = Linear(stack.width, units, bias=False)
            self.bias = nn.Parameter(torch.zeros(units))
            self.labels = nn.Parameter(torch.zeros(labels, units)) if labels else None
            nn.init.xavier_uniform_(self.linear.weight)

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            to, origin = batch.edges
            messages = self.linear(x).index_select(0, origin)
            if self.labels is not None:
                messages = messages + self.labels.index_select(0, batch.edge_labels)
            messages = messages * self.edge_weights(batch.edges, len(x))[:, None]
            gathered = messages.new_zeros(len(x), self.width).index_add_(0, to, messages)
            return self.activation(gathered + self.bias)

        def edge_weights(self, edges: Tensor, tokens: int) -> Tensor:
            """[E]: the entries of the normalised adjacency matrix. D holds the sums of its rows."""
            to, origin = edges
            ones = torch.ones(len(to), device=edges.device)
            degree = ones.new_zeros(tokens).index_add_(0, to, ones)
            return 1 / degree[to] if self.norm == "row" else (degree[to] * degree[origin]).rsqrt()

    return GCN
