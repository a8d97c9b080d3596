"""A word's vector from its characters, by an LSTM in each direction."""

from ablate.ner.layers.layer import Layer

ROWS, COLUMNS = 128, 4
"""The input's shape is rounded up to these, since a CPU sets up a new kernel for each shape that it meets."""


@Layer("chars", "lstm", "char LSTM", {"chars.dim", "chars.max_length"})
def char_lstm() -> type:
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.precision import states_of
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.inputs.lexicon import PADDING
    from ablate.ner.layers.stack import Stack

    class CharLSTM(nn.Module):
        """Each distinct spelling in the batch is read once. Each direction gives half of the width."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            dim = stack.settings.chars.dim
            hidden = (dim + 1) // 2
            self.width = 2 * hidden
            self.table = nn.Embedding(2 + len(stack.lexicon.chars), dim, padding_idx=PADDING)
            self.forwards, self.backwards = nn.LSTM(dim, hidden), nn.LSTM(dim, hidden)

        def forward(self, batch: Batch) -> Tensor:
            rows, columns = batch.chars.shape
            chars = functional.pad(batch.chars, (0, -columns % COLUMNS, 0, -rows % ROWS), value=PADDING).T
            last = ((chars != PADDING).sum(0) - 1).clamp(min=0)
            steps, spellings = (torch.arange(size, device=chars.device) for size in chars.shape)
            backwards = chars.gather(0, (last - steps[:, None]) % len(chars))
            ends = (last * len(last) + spellings).index_select(0, batch.spelling)
            states = map(states_of, (self.forwards, self.backwards), map(self.table, (chars, backwards)))
            return torch.cat([state.flatten(0, 1).index_select(0, ends) for state in states], dim=1)

    return CharLSTM
