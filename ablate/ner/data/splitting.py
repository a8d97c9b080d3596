"""Cutting a corpus into splits, folds and fractions, without parting a document.

Documents are shuffled by a hash of their text and a fixed seed. So a cut depends on no library's random
numbers, and neither on labels nor on the names of files.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ablate.errors import InputError
from ablate.ner.corpus.sentence import Sentence
from ablate.store.files import digest

SEED = 0
BLOCK = 10
DEV_SHARE = 0.1

Splits = dict[str, list[Sentence]]


@dataclass(frozen=True)
class Units:
    """A corpus as the runs of sentences that stay together."""

    runs: list[list[Sentence]]
    name: str
    """What one run is, in the plural: `documents`, or `blocks of 10 consecutive sentences`."""

    def shuffled(self, purpose: str) -> list[int]:
        keys = [digest([SEED, purpose, [s.tokens for s in run]]) for run in self.runs]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def take(self, chosen: Sequence[int]) -> list[Sentence]:
        """The sentences of the chosen runs, in the corpus's order."""
        return [sentence for index in sorted(chosen) for sentence in self.runs[index]]

    def need(self, count: int, purpose: str) -> None:
        if len(self.runs) < count:
            raise InputError(
                f"{purpose} takes at least {count} {self.name}, and there are {len(self.runs)}. Add more "
                "text, or give train, dev and test as files of their own."
            )


def units(sentences: Sequence[Sentence]) -> Units:
    """The documents or, where the corpus marks fewer than two, blocks of sentences."""
    documents: dict[str | None, list[Sentence]] = {}
    for sentence in sentences:
        documents.setdefault(sentence.doc, []).append(sentence)
    if len(documents) > 1:
        return Units(list(documents.values()), "documents")
    # Blocks shrink for a tiny corpus, so that there are still enough of them to share out.
    size = min(BLOCK, max(1, len(sentences) // 20))
    blocks = [list(sentences[start : start + size]) for start in range(0, len(sentences), size)]
    return Units(blocks, f"blocks of {size} consecutive sentences" if size > 1 else "sentences")


def cut(corpus: Units, dev: float, test: float) -> Splits:
    """Give dev and test their shares (of 1) of the units, at least one each, and train the rest."""
    corpus.need(
        3 if test else 2, "Splitting into train, dev and test" if test else "Holding out dev from train"
    )
    order = corpus.shuffled("split")
    tested = min(_share(len(order), test), len(order) - 2) if test else 0
    held = min(tested + _share(len(order), dev), len(order) - 1)
    splits = {"train": corpus.take(order[held:]), "dev": corpus.take(order[tested:held])}
    return {**splits, "test": corpus.take(order[:tested])} if test else splits


def folds(corpus: Units, count: int) -> list[Splits]:
    """Each unit is in one fold's test split. A fold's dev is cut from its training part."""
    corpus.need(count if count > 2 else 4, f"Splitting into {count} folds")
    order = corpus.shuffled("split")
    made = []
    for fold in range(count):
        start, end = fold * len(order) // count, (fold + 1) * len(order) // count
        rest = order[end:] + order[:start]
        held = _share(len(rest), DEV_SHARE)
        chosen = {"train": rest[held:], "dev": rest[:held], "test": order[start:end]}
        made.append({split: corpus.take(indices) for split, indices in chosen.items()})
    return made


def fraction(corpus: Units, share: float) -> list[Sentence]:
    """A share of the units. A smaller share gives a subset of a larger one."""
    order = corpus.shuffled("fraction")
    return corpus.take(order[: _share(len(order), share)])


def _share(total: int, share: float) -> int:
    return max(1, round(total * share))
