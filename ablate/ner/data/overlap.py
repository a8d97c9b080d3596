"""Which of a study's datasets are scored on the same sentences, and so are not independent."""

from collections.abc import Sequence
from functools import cache, partial

from ablate.ner.data.splits import read_split
from ablate.store.cache import recall, remember
from ablate.store.manifest import Dataset
from ablate.store.store import Store


def note_overlaps(datasets: Sequence[Dataset], store: Store) -> None:
    """Fill in each one's `overlaps`."""
    for split in ("dev", "test") if len(datasets) > 1 else ():
        scored = [dataset for dataset in datasets if split in dataset.folds[0]]
        keys = [[fold[split] for fold in dataset.folds] for dataset in scored]
        if (shares := recall(store, "overlap", ["datasets", keys])) is None:
            texts = cache(partial(_texts, store))  # The fractions of a dataset have the same splits.
            shares = _shares([texts(*own) for own in keys])
            remember(store, "overlap", ["datasets", keys], shares)
        for dataset, row in zip(scored, shares, strict=True):
            others = {
                o.name: share for o, share in zip(scored, row, strict=True) if share and o is not dataset
            }
            if others:
                dataset.overlaps[split] = others


def _texts(store: Store, *keys: str) -> set[str]:
    """The sentences' characters, however they were cut into tokens."""
    return {"".join(sentence.tokens) for key in keys for sentence in read_split(store, key)}


def _shares(texts: list[set[str]]) -> list[list[float]]:
    """By characters, so that a heading or a lone full stop in common counts for next to nothing."""
    totals = [max(1, sum(map(len, ours))) for ours in texts]
    return [
        [round(sum(map(len, ours & theirs)) / total, 4) for theirs in texts]
        for ours, total in zip(texts, totals, strict=True)
    ]
