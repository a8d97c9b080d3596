"""Learned vectors for a token's part of speech and its role in an abbreviation."""

from ablate.ner.layers.layer import Layer


@Layer("features", "tables", None, {"features"}, {"pos": "POS", "abbreviations": "abbreviations"})
def features() -> type:
    import torch
    from torch import Tensor, nn

    from ablate.ner.inputs.batch import Batch
    from ablate.ner.inputs.features import PARTS_OF_SPEECH, Role
    from ablate.ner.layers.stack import Stack

    class TokenFeatures(nn.Module):
        def __init__(self, stack: Stack) -> None:
            super().__init__()
            settings = stack.settings.features
            sizes = {"pos": 1 + len(PARTS_OF_SPEECH), "abbreviations": len(Role)}
            chosen = [name for name in sizes if getattr(settings, name)]
            self.tables = nn.ModuleDict({name: nn.Embedding(sizes[name], settings.dim) for name in chosen})
            self.width = len(self.tables) * settings.dim

        def forward(self, batch: Batch) -> Tensor:
            return torch.cat([table(getattr(batch, name)) for name, table in self.tables.items()], dim=1)

    return TokenFeatures
