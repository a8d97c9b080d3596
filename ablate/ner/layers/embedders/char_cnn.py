"""A word's vector from its characters, by convolution and max pooling."""

from torch import Tensor, nn
from torch.nn import functional

from ablate.ner.fast.linear import Linear
from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.lexicon import PADDING
from ablate.ner.settings import Chars


class CharCNN(nn.Module):
    """Each distinct spelling in the batch is read once."""

    def __init__(self, alphabet: int, settings: Chars) -> None:
        super().__init__()
        self.width, self.window = settings.dim, settings.width
        self.table = nn.Embedding(alphabet, settings.dim, padding_idx=PADDING)
        self.filters = Linear(settings.width * settings.dim, settings.dim)

    def forward(self, batch: Batch) -> Tensor:
        padded = functional.pad(batch.chars, ((self.window - 1) // 2, self.window // 2), value=PADDING)
        windows = self.table(padded.unfold(1, self.window, 1)).flatten(2)
        return self.filters(windows).max(1).values.index_select(0, batch.spelling)
