"""The one data module of all neural variants, and how it groups sentences into batches."""

from collections.abc import Callable, Iterator

import numpy as np
from pytorch_lightning import LightningDataModule

from ablate.ner.inputs.batch import Batch, Encoded

CELLS_PER_SENTENCE = 128
"""A padded batch has at most this many cells for each sentence asked for, unless one sentence is longer."""
JITTER = 3.0
"""Sentences whose lengths differ by less than this can swap places in the sorted order."""
EVALUATION_BATCH = 64


class NerData(LightningDataModule):
    def __init__(self, train: Encoded, dev: Encoded, batch_size: int, seed: int) -> None:
        super().__init__()
        self.train, self.dev, self.batch_size, self.seed = train, dev, batch_size, seed

    @property
    def tokens_per_batch(self) -> float:
        return float(self.train.lengths.mean()) * min(self.batch_size, len(self.train.lengths))

    def train_dataloader(self) -> "Shuffled":
        return Shuffled(
            self.train, self.batch_size, self.seed, lambda: self.trainer.current_epoch if self.trainer else 0
        )

    def val_dataloader(self) -> "InOrder":
        return InOrder(self.dev)


class Shuffled:
    """Batches of sentences of like length, which waste little on padding, and differ in every epoch."""

    def __init__(self, split: Encoded, batch_size: int, seed: int, epoch: Callable[[], int]) -> None:
        self.split, self.seed, self.epoch = split, seed, epoch
        self.cuts = _cuts(np.sort(split.lengths), batch_size)

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def __iter__(self) -> Iterator[Batch]:
        random = np.random.default_rng([self.seed, self.epoch()])
        lengths = self.split.lengths
        groups = np.split(
            np.argsort(lengths + JITTER * random.random(len(lengths)), kind="stable"), self.cuts
        )
        for index in random.permutation(len(groups)):
            yield self.split.batch(groups[index])


class InOrder:
    """The same batches each time, from the shortest sentences to the longest."""

    def __init__(self, split: Encoded) -> None:
        self.split = split
        order = np.argsort(split.lengths, kind="stable")
        self.groups = np.split(order, _cuts(split.lengths[order], EVALUATION_BATCH))

    def __len__(self) -> int:
        return len(self.groups)

    def __iter__(self) -> Iterator[Batch]:
        yield from map(self.split.batch, self.groups)


def _cuts(ascending: np.ndarray, batch_size: int) -> list[int]:
    cuts, size = [], 0
    for at, length in enumerate(ascending.tolist()):
        if size == batch_size or (size and (size + 1) * length > batch_size * CELLS_PER_SENTENCE):
            cuts.append(at)
            size = 0
        size += 1
    return cuts
