"""The sentence encoder."""

from ablate.ner.layers.layer import Layer


@Layer("encoder", "bilstm", "BiLSTM", {"lstm"})
def bilstm() -> type:
    import torch
    from torch import Tensor, nn

    from ablate.ner.fast.precision import lowered, states_of
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class BiLSTM(nn.Module):
        """Two one-way LSTMs, one of them on each sentence reversed.

        Padding follows the tokens in both, so it reaches none of them. A packed sequence does the same, but
        on a CPU it misses the fused kernel.
        """

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            lstm, width = stack.settings.lstm, stack.width
            hidden = lstm.hidden if lstm.hidden_per == "direction" else lstm.hidden // 2
            self.width = 2 * hidden
            self.forwards, self.backwards = nn.LSTM(width, hidden), nn.LSTM(width, hidden)

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            x = lowered(x)
            forwards = states_of(self.forwards, batch.pad(x))
            backwards = states_of(self.backwards, batch.pad(x, reverse=True))
            return torch.cat([batch.unpad(forwards), batch.unpad(backwards, reverse=True)], dim=1)

    return BiLSTM
