"""A word's vector from its characters, by convolution and max pooling."""

from ablate.ner.layers.layer import Layer


@Layer("chars", "cnn", "char CNN", {"chars"})
def char_cnn() -> type:
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.inputs.lexicon import PADDING
    from ablate.ner.layers.stack import Stack

    class CharCNN(nn.Module):
        """Each distinct spelling in the batch is read once."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            settings = stack.settings.chars
            self.width, self.window = settings.dim, settings.width
            self.table = nn.Embedding(2 + len(stack.lexicon.chars), settings.dim, padding_idx=PADDING)
            self.filters = Linear(settings.width * settings.dim, settings.dim)

        def forward(self, batch: Batch) -> Tensor:
            padded = functional.pad(batch.chars, ((self.window - 1) // 2, self.window // 2), value=PADDING)
            windows = self.table(padded.unfold(1, self.window, 1)).flatten(2)
            return self.filters(windows).max(1).values.index_select(0, batch.spelling)

    return CharCNN
