"""The word table."""

import torch
from torch import Tensor, nn

from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.lexicon import UNKNOWN_WORD
from ablate.ner.settings import Words


class WordVectors(nn.Module):
    """A training word has its own row. Any other has its frozen source vector, or else the unknown-word row."""

    def __init__(self, table: Tensor, settings: Words) -> None:
        super().__init__()
        self.width, self.rare, self.dropout = settings.dim, settings.rare, settings.dropout
        self.table = nn.Embedding.from_pretrained(table.clone(), freeze=not settings.tune)
        # Apart from the table, so that it is trained even where the table is not.
        self.unknown = nn.Parameter(torch.zeros(settings.dim))

    def forward(self, batch: Batch) -> Tensor:
        unknown = batch.words == UNKNOWN_WORD
        if self.training:
            unknown = unknown | (batch.rare & (torch.rand(unknown.shape, device=unknown.device) < self.rare))
            if self.dropout:
                unknown = unknown | (torch.rand(unknown.shape, device=unknown.device) < self.dropout)
        vectors = torch.where(unknown[:, None], self.unknown, self.table(batch.words))
        return vectors.index_copy(0, batch.unseen, batch.unseen_vectors) if len(batch.unseen) else vectors
