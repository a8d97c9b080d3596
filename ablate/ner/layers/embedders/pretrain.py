"""Frozen vectors that were fitted to unlabelled text."""

from ablate.ner.layers.layer import Layer


@Layer("pretrain", "frozen", "pre-training", {"pretrain"}, {"subwords": "subwords"})
def pretrain() -> type:
    from torch import Tensor, nn

    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class PretrainedVectors(nn.Module):
        """Its vectors come with the batch, at unit length."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            settings = stack.settings.pretrain
            self.width, self.factor = settings.dim, settings.scale * settings.dim**0.5

        def forward(self, batch: Batch) -> Tensor:
            return batch.pretrain * self.factor

    return PretrainedVectors
