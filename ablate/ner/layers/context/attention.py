"""Self-attention over the whole sentence."""

from ablate.ner.layers.layer import Layer


@Layer("attention", "scaled", "self-attention", {"attention"})
def attention() -> type:
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class SelfAttention(nn.Module):
        """Scaled dot products. What the heads gather is joined to the input."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            settings, width = stack.settings.attention, stack.width
            self.width, self.heads = width + settings.heads * settings.units, settings.heads
            self.linear = Linear(width, 3 * settings.heads * settings.units, bias=False)

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            # Float32: a CPU's bfloat16 attention sets up a new kernel for each length.
            grid = batch.pad(self.linear(x).float()).unflatten(2, (3, self.heads, -1))
            query, key, value = grid.permute(2, 1, 3, 0, 4)
            mask = batch.mask.T[:, None, None]
            with torch.autocast(x.device.type, enabled=False):
                gathered = functional.scaled_dot_product_attention(query, key, value, mask)
            gathered = batch.unpad(gathered.permute(2, 0, 1, 3).flatten(2))
            return torch.cat([x, gathered.tanh().to(x.dtype)], dim=1)

    return SelfAttention
