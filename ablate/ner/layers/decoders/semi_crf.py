"""A semi-Markov conditional random field, which scores whole spans."""

from ablate.ner.layers.decoders.crf import NEVER
from ablate.ner.layers.layer import Layer

RANK = 8


@Layer("decoder", "semi-crf", "semi-CRF")
def semi_crf() -> type:
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.fast.linear import Linear
    from ablate.ner.inputs.batch import Batch
    from ablate.ner.layers.stack import Stack

    class SemiCRF(nn.Module):
        """A sentence is cut into mentions of up to `longest` tokens, and single tokens outside any.

        A mention's score for a type adds scores of its first token, its last, each of its tokens and its
        length, and a product of vectors of its two ends. Tags are IOB2, in the order O, B, I, B, I, ...
        """

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            self.types = len(stack.lexicon.tags) // 2
            self.linear = Linear(stack.width, 1 + self.types * (3 + 2 * RANK))
            self.lengths = nn.Parameter(torch.zeros(stack.lexicon.longest, self.types))

        def forward(self, x: Tensor, batch: Batch) -> Tensor:
            """[tokens, longest, 1 + types]: at [n, k], the k + 1 tokens that end at n. Type 0 is outside."""
            outside, typed = self.linear(x).float().tensor_split([1], dim=1)
            opening, closing = typed.unflatten(1, (self.types, -1)).tensor_split([2 + RANK], dim=2)
            back = torch.arange(len(self.lengths), device=x.device)
            starts = (torch.arange(len(x), device=x.device)[:, None] - back).clamp(min=0)
            opening = opening.index_select(0, starts.flatten()).unflatten(0, starts.shape)
            closing = closing[:, None]
            mentions = opening[..., 0] + opening[..., 1].cumsum(1) + closing[..., 0] + self.lengths
            mentions = mentions + (opening[..., 2:] * closing[..., 1:]).sum(3)
            outside = functional.pad(outside, (0, len(back) - 1), value=NEVER)
            scores = torch.cat([outside[:, :, None], mentions], 2)
            position = batch.cells // len(batch.sentences)
            return scores.masked_fill((back > position[:, None])[:, :, None], NEVER)

        def loss(self, scores: Tensor, batch: Batch) -> Tensor:
            """The negative log-likelihood of the gold spans, summed over the batch."""
            recent, totals = self._start(scores, batch), []
            for column in batch.pad(scores.logsumexp(2)).unbind():
                totals.append((recent + column).logsumexp(1))
                recent = torch.cat([totals[-1][:, None], recent[:, :-1]], 1)

            tokens = torch.arange(len(scores), device=scores.device)
            opens = (batch.tags == 0) | (batch.tags % 2 == 1)
            back = tokens - (tokens * opens).cummax(0).values
            cells = back * scores.shape[2] + (batch.tags + 1) // 2
            gold = scores.flatten(1).gather(1, cells[:, None])[:, 0]
            return batch.at_end(torch.stack(totals)).sum() - (gold * opens.roll(-1)).sum()

        def decode(self, scores: Tensor, batch: Batch) -> Tensor:
            """[tokens]: the tags of each sentence's best cutting."""
            spans, types = scores.max(2)
            recent, chosen = self._start(scores, batch), []
            for column in batch.pad(spans).unbind():
                best, back = (recent + column).max(1)
                recent = torch.cat([best[:, None], recent[:, :-1]], 1)
                chosen.append(back)
            back = batch.unpad(torch.stack(chosen))
            backs, kinds = back.tolist(), types.gather(1, back[:, None])[:, 0].tolist()
            # No span crosses a sentence's start, so one walk from the last token serves the whole batch.
            tags, end = [0] * len(scores), len(scores) - 1
            while end >= 0:
                start, kind = end - backs[end], kinds[end]
                if kind:
                    tags[start : end + 1] = [2 * kind - 1] + [2 * kind] * (end - start)
                end = start - 1
            return torch.tensor(tags, device=scores.device)

        def _start(self, scores: Tensor, batch: Batch) -> Tensor:
            """[B, longest]: the totals of the last few prefixes, the latest first."""
            empty = scores.new_zeros(len(batch.sentences), 1)
            return functional.pad(empty, (0, scores.shape[1] - 1), value=NEVER)

    return SemiCRF
