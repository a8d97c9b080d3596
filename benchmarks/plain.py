"""The GAT tagger as a competent person first writes it: the yardstick of `throughput.py`.

Shuffled batches, a packed BiLSTM, the character CNN on every token padded to 52, dense masked attention and
PyTorch's NAdam. A test shows that it computes the same function as ablate's.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from ablate.ner.corpus import Sentence
from ablate.ner.corpus.tags import encode
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.settings import Settings

IGNORED = -100
Example = tuple[Tensor, Tensor, Tensor, Tensor]


def example(sentence: Sentence, heads: Sequence[int], lexicon: Lexicon, max_length: int) -> Example:
    """A sentence's words, characters, heads and tags. Made once, before training."""
    chars = [(lexicon.char_rows(token) + [0] * max_length)[:max_length] for token in sentence.tokens]
    tags = [lexicon.tags.index(tag) for tag in encode(sentence.spans, len(sentence.tokens))]
    words = [lexicon.word_row(token) for token in sentence.tokens]
    return torch.tensor(words), torch.tensor(chars), torch.tensor(heads), torch.tensor(tags)


def collate(examples: list[Example]) -> tuple[Tensor, ...]:
    words, chars, heads, tags = zip(*examples, strict=True)
    lengths = torch.tensor([len(row) for row in words])
    adjacency = torch.eye(int(lengths.max()), dtype=torch.bool).repeat(len(examples), 1, 1)
    for matrix, tree in zip(adjacency, heads, strict=True):
        matrix[tree, torch.arange(len(tree))] = True
    padded = [pad_sequence(list(part), batch_first=True) for part in (words, chars)]
    return *padded, adjacency, lengths, pad_sequence(list(tags), batch_first=True, padding_value=IGNORED)


class DenseGAT(nn.Module):
    def __init__(self, width: int, units: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = nn.Linear(width, heads * units, bias=False)
        self.attention = nn.Parameter(torch.randn(heads, units, 2) * 0.1)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        z = self.linear(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
        own, other = (z @ self.attention).unbind(3)
        logits = functional.leaky_relu(own[..., :, None] + other[..., None, :], 0.2)
        weights = logits.masked_fill(~adjacency[:, None], float("-inf")).softmax(3)
        return functional.elu((weights @ z).transpose(1, 2).flatten(2))


class PlainTagger(nn.Module):
    def __init__(self, settings: Settings, lexicon: Lexicon) -> None:
        super().__init__()
        words, chars, hidden, graph = settings.words, settings.chars, settings.lstm.hidden, settings.graph
        self.words = nn.Embedding(1 + len(lexicon.words), words.dim)
        self.chars = nn.Embedding(2 + len(lexicon.chars), chars.dim, padding_idx=0)
        self.cnn = nn.Conv1d(chars.dim, chars.dim, chars.width, padding=chars.width // 2)
        self.dropout = nn.Dropout(settings.lstm.dropout)
        self.lstm = nn.LSTM(words.dim + chars.dim, hidden, batch_first=True, bidirectional=True)
        widths = [2 * hidden] + [graph.units * graph.heads] * graph.layers
        self.graph = nn.ModuleList(DenseGAT(width, graph.units, graph.heads) for width in widths[:-1])
        self.output = nn.Linear(widths[-1], len(lexicon.tags))

    def forward(self, words: Tensor, chars: Tensor, adjacency: Tensor, lengths: Tensor) -> Tensor:
        spelled = self.cnn(self.chars(chars.flatten(0, 1)).transpose(1, 2)).max(2).values
        x = self.dropout(torch.cat([self.words(words), spelled.unflatten(0, words.shape)], dim=2))
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        x = self.dropout(pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0])
        for layer in self.graph:
            x = layer(x, adjacency)
        return self.output(x)

    def loss(self, *batch: Tensor) -> Tensor:
        *inputs, tags = batch
        return functional.cross_entropy(self(*inputs).flatten(0, 1), tags.flatten(), ignore_index=IGNORED)
