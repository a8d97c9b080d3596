"""Self-attention over the whole sentence."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablate.ner.fast.linear import Linear
from ablate.ner.inputs.batch import Batch
from ablate.ner.settings import Attention


class SelfAttention(nn.Module):
    """Scaled dot products. What the heads gather is joined to the input."""

    def __init__(self, width: int, settings: Attention) -> None:
        super().__init__()
        self.width, self.heads = width + settings.heads * settings.units, settings.heads
        self.linear = Linear(width, 3 * settings.heads * settings.units, bias=False)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        # Float32: a CPU's bfloat16 attention sets up a new kernel for each length.
        grid = batch.pad(self.linear(x).float()).unflatten(2, (3, self.heads, -1))
        query, key, value = grid.permute(2, 1, 3, 0, 4)
        with torch.autocast(x.device.type, enabled=False):
            gathered = functional.scaled_dot_product_attention(query, key, value, batch.mask.T[:, None, None])
        return torch.cat([x, batch.unpad(gathered.permute(2, 0, 1, 3).flatten(2)).tanh().to(x.dtype)], dim=1)
