"""The decoder that tags each token on its own."""

from ablate.ner.layers.layer import Layer


@Layer("decoder", "softmax", None, {"decoder.scheme"})
def softmax() -> type:
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class Softmax(nn.Module):
        def __init__(self, stack: Stack) -> None:
            super().__init__()
            self.linear = Linear(stack.width, len(stack.lexicon.tags))

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            """[tokens, tags]"""
            return self.linear(x).float()

        def loss(self, scores: Tensor, batch: Batch) -> Tensor:
            """Summed over the batch."""
            return functional.cross_entropy(scores, batch.tags, reduction="sum")

        def decode(self, scores: Tensor, batch: Batch) -> Tensor:
            """[tokens]: the numbers of the predicted tags."""
            return scores.argmax(1)

    return Softmax
