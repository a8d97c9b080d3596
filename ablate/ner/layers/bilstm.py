"""The sentence encoder."""

import torch
from torch import Tensor, nn

from ablate.ner.inputs.batch import Batch


class BiLSTM(nn.Module):
    """Two one-way LSTMs, one of them on each sentence reversed.

    Padding follows the tokens in both, so it reaches none of them. A packed sequence does the same, but on a
    CPU it misses the fused kernel.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.width = 2 * hidden
        self.forwards, self.backwards = nn.LSTM(width, hidden), nn.LSTM(width, hidden)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        forwards = self.forwards(batch.pad(x))[0]
        backwards = self.backwards(batch.pad(x, reverse=True))[0]
        return torch.cat([batch.unpad(forwards), batch.unpad(backwards, reverse=True)], dim=1)
