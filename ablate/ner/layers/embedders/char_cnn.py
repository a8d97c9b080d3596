"""A word's vector from its characters, by convolution and max pooling."""

from functools import reduce

from ablate.ner.layers.layer import Layer


@Layer("chars", "cnn", "char CNN", {"chars"})
def char_cnn() -> type:
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

    from ablate.ner.inputs.batch import Batch
    from ablate.ner.inputs.lexicon import PADDING
    from ablate.ner.layers.stack import Stack

    class CharCNN(nn.Module):
        """Each distinct spelling in the batch is read once."""

        def __init__(self, stack: Stack) -> None:
            super().__init__()
            settings = stack.settings.chars
            self.width, self.window = settings.dim, settings.width
            self.table = nn.Embedding(2 + len(stack.lexicon.chars), settings.dim, padding_idx=PADDING)
            self.filters = nn.Linear(settings.width * settings.dim, settings.dim)

        def forward(self, batch: Batch) -> Tensor:
            padded = functional.pad(batch.chars, ((self.window - 1) // 2, self.window // 2), value=PADDING)
            places, filters = (torch.arange(n, device=padded.device) for n in (self.window, self.width))
            # A row for each character at each place of a window: what it adds to each filter's output.
            vectors = self.table(torch.arange(self.table.num_embeddings, device=padded.device))
            weights = self.filters.weight.view(self.width, self.window, -1).transpose(0, 1).flatten(0, 1)
            shares = functional.linear(vectors, weights).float().view(-1, self.width)
            rows = padded.unfold(1, self.window, 1) * self.window + places
            outputs = reduce(
                Tensor.add_, (functional.embedding(at, shares.detach()) for at in rows.unbind(2))
            )
            images = outputs[:, :, None].permute(0, 3, 1, 2)
            pooled, best = functional.max_pool2d(images, images.shape[2:], return_indices=True)
            if shares.requires_grad:
                # Only a filter's best window has a gradient, so only that one is summed again for autograd.
                chosen = rows.gather(1, best.flatten(2).expand(-1, -1, self.window)) * self.width
                cells = chosen.permute(2, 0, 1) + filters
                pooled = shares.flatten().index_select(0, cells.flatten()).view_as(cells).sum(0)
            return (pooled.flatten(1) + self.filters.bias).index_select(0, batch.spelling)

    return CharCNN
