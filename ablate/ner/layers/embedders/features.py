"""Learned vectors for a token's part of speech and its role in an abbreviation."""

import torch
from torch import Tensor, nn

from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.features import PARTS_OF_SPEECH, Role
from ablate.ner.settings import Features


class TokenFeatures(nn.Module):
    def __init__(self, settings: Features) -> None:
        super().__init__()
        sizes = {"pos": 1 + len(PARTS_OF_SPEECH), "abbreviations": len(Role)}
        self.tables = nn.ModuleDict(
            {
                name: nn.Embedding(size, settings.dim)
                for name, size in sizes.items()
                if getattr(settings, name)
            }
        )
        self.width = len(self.tables) * settings.dim

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat([table(getattr(batch, name)) for name, table in self.tables.items()], dim=1)
