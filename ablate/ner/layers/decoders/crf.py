"""A linear-chain conditional random field, over the tag sequences that spell whole mentions."""

from ablate.ner.layers.layer import Layer

NEVER = -1e9
"""The score of what is not allowed. Minus infinity would give gradients that are not numbers."""


@Layer("decoder", "crf", "CRF", {"decoder.scheme"})
def crf() -> type:
    import torch
    from torch import Tensor, nn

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
            opening, moves, ending = self._moves()
            first, *rest = batch.pad(scores).unbind()
            # Padding follows the tokens, so this needs no mask: each sentence is read off at its end.
            totals = [first + opening]
            for column in rest:
                totals.append((totals[-1].unsqueeze(2) + moves).logsumexp(1) + column)
            everything = (batch.at_end(torch.stack(totals)) + ending).logsumexp(1).sum()

            tags = batch.pad(batch.tags)
            steps = tags[:-1] * len(moves) + tags[1:]
            gold = (
                scores.gather(1, batch.tags[:, None]).sum()
                + opening.index_select(0, tags[0]).sum()
                + (moves.flatten().index_select(0, steps.flatten()).view_as(steps) * batch.mask[1:]).sum()
                + ending.index_select(0, batch.at_end(tags)).sum()
            )
            return everything - gold

        def decode(self, scores: Tensor, batch: Batch) -> Tensor:
            """[tokens]: the tags of each sentence's best sequence, by Viterbi's algorithm."""
            opening, moves, ending = self._moves()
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

        def _moves(self) -> tuple[Tensor, Tensor, Tensor]:
            table = self.transitions.masked_fill(self.forbidden, NEVER)
            return table[-1, :-1], table[:-1, :-1], table[:-1, -1]

    return CRF


def _legal(before: str, after: str, closed: bool) -> bool:
    """`closed`: a mention ends only with `E-` or `S-`."""
    if after[0] in "IE":
        return before[0] in "BI" and before[2:] == after[2:]
    return not (closed and before[0] in "BI")
