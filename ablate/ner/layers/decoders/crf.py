"""A linear-chain conditional random field, over the tag sequences that spell whole mentions."""

from ablate.ner.layers.layer import Layer

NEVER = -1e9
"""The score of what is not allowed. Minus infinity would give gradients that are not numbers."""


@Layer("decoder", "crf", "CRF", {"decoder.scheme"})
def crf() -> type:
    import torch
    from torch import Tensor, nn

    from ablate.ner.fast import forward_backward
    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class CRF(nn.Module):
        forbidden: Tensor

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            tags = stack.lexicon.tags
            self.linear = Linear(stack.width, len(tags))
            self.transitions = nn.Parameter(torch.zeros(len(tags) + 1, len(tags) + 1))
            """From the row's tag to the column's. The last row opens a sentence; the last column ends it."""
            closed = any(tag.startswith("E-") for tag in tags)
            states = [*tags, "O"]
            forbidden = [[not _legal(before, after, closed) for after in states] for before in states]
            self.register_buffer("forbidden", torch.tensor(forbidden), persistent=False)

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            """[tokens, tags]"""
            return self.linear(x).float()

        def loss(self, scores: Tensor, batch: Batch) -> Tensor:
            """The negative log-likelihood of the gold tags, summed over the batch."""
            table, tags, count = self._table(), batch.tags, len(batch.sentences)
            before = tags.roll(1).masked_fill(batch.cells < count, len(table) - 1)
            gold = (
                scores.gather(1, tags[:, None]).sum()
                + table.flatten().index_select(0, before * len(table) + tags).sum()
                + (table[:, -1].index_select(0, tags) * (batch.reversed_cells < count)).sum()
            )
            if forward_backward.applies(scores, self.transitions):
                return forward_backward.LogPartition.apply(scores, table, batch) - gold
            opening, moves, ending = _parts(table)
            first, *rest = batch.pad(scores).unbind()
            # Padding follows the tokens, so this needs no mask: each sentence is read off at its end.
            totals = [first + opening]
            for column in rest:
                totals.append((totals[-1].unsqueeze(2) + moves).logsumexp(1) + column)
            return (batch.at_end(torch.stack(totals)) + ending).logsumexp(1).sum() - gold

        def decode(self, scores: Tensor, batch: Batch) -> Tensor:
            """[tokens]: the tags of each sentence's best sequence, by Viterbi's algorithm."""
            opening, moves, ending = _parts(self._table())
            first, *rest = batch.pad(scores).unbind()
            bests, origins = [first + opening], []
            for column in rest:
                best, origin = (bests[-1].unsqueeze(2) + moves).max(1)
                bests.append(best + column)
                origins.append(origin)
            last = (batch.at_end(torch.stack(bests)) + ending).argmax(1)
            path = [last]
            for origin, inside in zip(origins[::-1], batch.mask.unbind()[:0:-1], strict=True):
                path.append(torch.where(inside, origin.gather(1, path[-1][:, None])[:, 0], last))
            return batch.unpad(torch.stack(path[::-1]))

        def _table(self) -> Tensor:
            return self.transitions.masked_fill(self.forbidden, NEVER)

    def _parts(table: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scores of a sentence's first tag, of each move, and of its last tag."""
        return table[-1, :-1], table[:-1, :-1], table[:-1, -1]

    return CRF


def _legal(before: str, after: str, closed: bool) -> bool:
    """`closed`: a mention ends only with `E-` or `S-`."""
    if after[0] in "IE":
        return before[0] in "BI" and before[2:] == after[2:]
    return not (closed and before[0] in "BI")
