"""The one data module of all neural variants, and how it groups sentences into batches."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from pytorch_lightning import LightningDataModule

from ablate.ner.inputs.batch import Batch, Encoded

CELLS_PER_SENTENCE = 128
"""A padded batch has at most this many cells for each sentence asked for, unless one sentence is longer."""
JITTER = 3.0
"""Sentences whose lengths differ by less than this can swap places in the sorted order."""
EVALUATION_BATCH = 64


class NerData(LightningDataModule):
    def __init__(self, train: Encoded, dev: Encoded, seed: int, helpers: Sequence[Encoded] = ()) -> None:
        super().__init__()
        self.train, self.dev, self.seed, self.helpers = train, dev, seed, helpers
        self.batch_size = train.settings.train.batch_size

    @property
    def tokens_per_batch(self) -> float:
        return float(self.train.lengths.mean()) * min(self.batch_size, len(self.train.lengths))

    def train_dataloader(self) -> "Shuffled":
        return Shuffled(self)

    def val_dataloader(self) -> "InOrder":
        return InOrder(self.dev)


class Shuffled:
    """Batches of sentences of like length, which waste little on padding, and differ in every epoch."""

    def __init__(self, data: NerData) -> None:
        self.data = data
        self.splits = [data.train, *data.helpers]
        self.cuts = [_cuts(np.sort(split.lengths), data.batch_size) for split in self.splits]
        own, *others = (len(cuts) + 1 for cuts in self.cuts)
        wanted = own * data.train.settings.multitask.share
        self.counts = [own, *(min(count, math.ceil(wanted / len(others))) for count in others)]
        """How many batches an epoch takes of each split."""

    def __len__(self) -> int:
        return sum(self.counts)

    def __iter__(self) -> Iterator[Batch]:
        trainer = self.data.trainer
        random = np.random.default_rng([self.data.seed, trainer.current_epoch if trainer else 0])
        batches = []
        for split, cuts, count in zip(self.splits, self.cuts, self.counts, strict=True):
            order = np.argsort(split.lengths + JITTER * random.random(len(split.lengths)), kind="stable")
            groups = np.split(order, cuts)
            batches += [(split, groups[index]) for index in random.permutation(len(groups))[:count]]
        if self.data.helpers:
            batches = [batches[index] for index in random.permutation(len(batches))]
        for split, group in batches:
            yield split.batch(group)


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
