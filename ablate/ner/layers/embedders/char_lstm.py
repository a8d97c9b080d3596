"""A word's vector from its characters, by an LSTM in each direction."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablate.ner.fast.precision import states_of
from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.lexicon import PADDING
from ablate.ner.settings import Chars

ROWS, COLUMNS = 128, 4
"""The input's shape is rounded up to these, since a CPU sets up a new kernel for each shape that it meets."""


class CharLSTM(nn.Module):
    """Each distinct spelling in the batch is read once. Each direction gives half of the width."""

    def __init__(self, alphabet: int, settings: Chars) -> None:
        super().__init__()
        hidden = (settings.dim + 1) // 2
        self.width = 2 * hidden
        self.table = nn.Embedding(alphabet, settings.dim, padding_idx=PADDING)
        self.forwards, self.backwards = nn.LSTM(settings.dim, hidden), nn.LSTM(settings.dim, hidden)

    def forward(self, batch: Batch) -> Tensor:
        rows, columns = batch.chars.shape
        chars = functional.pad(batch.chars, (0, -columns % COLUMNS, 0, -rows % ROWS), value=PADDING).T
        last = ((chars != PADDING).sum(0) - 1).clamp(min=0)
        backwards = chars.gather(
            0, (last - torch.arange(len(chars), device=chars.device)[:, None]) % len(chars)
        )
        ends = (last * len(last) + torch.arange(len(last), device=chars.device)).index_select(
            0, batch.spelling
        )
        states = [
            states_of(lstm, self.table(x))
            for lstm, x in ((self.forwards, chars), (self.backwards, backwards))
        ]
        return torch.cat([state.flatten(0, 1).index_select(0, ends) for state in states], dim=1)
