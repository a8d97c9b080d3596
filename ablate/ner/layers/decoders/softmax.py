"""The decoder that tags each token on its own."""

from torch import Tensor, nn
from torch.nn import functional

from ablate.ner.fast.linear import Linear
from ablate.ner.inputs.batch import Batch


class Softmax(nn.Module):
    def __init__(self, width: int, tags: list[str]) -> None:
        super().__init__()
        self.linear = Linear(width, len(tags))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """[tokens, tags]"""
        return self.linear(x).float()

    def loss(self, scores: Tensor, batch: Batch) -> Tensor:
        """Summed over the batch."""
        return functional.cross_entropy(scores, batch.tags, reduction="sum")

    def decode(self, scores: Tensor, batch: Batch) -> Tensor:
        """[tokens]: the numbers of the predicted tags."""
        return scores.argmax(1)
