"""A Hugging Face encoder as an embedder."""

from ablate.ner.layers.layer import Layer

USES = {"transformer.tune", "transformer.layers", "transformer.window"}


@Layer("transformer", "frozen", "transformer", USES)
def frozen() -> type:
    from torch import Tensor, nn

    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack
    from ablate.ner.pretrained.encoders import encoder_width

    class FrozenTransformer(nn.Module):
        """Its vectors come with the batch."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            self.width = encoder_width(stack.outside.transformer)

        def forward(self, batch: Batch) -> Tensor:
            return batch.contextual.float()

    return FrozenTransformer


@Layer("transformer", "tuned", "tuned transformer", {*USES, "transformer.lr"})
def tuned() -> type:
    from torch import Tensor

    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack
    from ablate.ner.pretrained.word_encoder import PretrainedEncoder

    class TunedTransformer(PretrainedEncoder):
        def __init__(self, stack: Stack) -> None:
            super().__init__(stack.outside.transformer, stack.settings.transformer)

        def forward(self, batch: Batch) -> Tensor:
            return self.read(batch.tokens)

    return TunedTransformer
