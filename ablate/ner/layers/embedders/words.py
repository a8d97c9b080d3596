"""The word table."""

from ablate.ner.layers.layer import Layer


@Layer("words", "table", "words", {"words"}, {"twin": "twin", "sentence": "sentence vector"})
def words() -> type:
    import torch
    from torch import Tensor, nn

    from ablate.ner.inputs.batch import Batch
    from ablate.ner.inputs.lexicon import UNKNOWN_WORD
    from ablate.ner.layers.stack import Stack

    class WordVectors(nn.Module):
        """A training word has its own row. Any other has its frozen source vector, or the unknown row."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            settings, table = stack.settings.words, stack.table
            self.width = settings.dim * (1 + settings.twin + settings.sentence)
            self.rare, self.dropout, self.sentence = settings.rare, settings.dropout, settings.sentence
            self.table = nn.Embedding.from_pretrained(table.clone(), freeze=not settings.tune)
            # Apart from the table, so that it is trained even where the table is not.
            self.unknown = nn.Parameter(torch.zeros(settings.dim))
            self.twin = nn.Embedding.from_pretrained(table.clone(), freeze=True) if settings.twin else None

        def forward(self, batch: Batch) -> Tensor:
            unknown = batch.words == UNKNOWN_WORD
            if self.training:
                unknown |= batch.rare & (torch.rand(unknown.shape, device=unknown.device) < self.rare)
                if self.dropout:
                    unknown |= torch.rand(unknown.shape, device=unknown.device) < self.dropout
            parts = [torch.where(unknown[:, None], self.unknown, self.table(batch.words))]
            if self.twin:
                parts.append(self.twin(batch.words.masked_fill(unknown, UNKNOWN_WORD)))
            if len(batch.unseen):
                parts = [vectors.index_copy(0, batch.unseen, batch.unseen_vectors) for vectors in parts]
            if self.sentence:
                means = batch.pad(parts[-1]).sum(0) / batch.lengths[:, None]
                parts.append(means.index_select(0, batch.cells % len(means)))
            return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]

    return WordVectors
