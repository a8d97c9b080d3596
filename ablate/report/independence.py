"""Which of a study's datasets count as several, and which of those are not independent."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from ablate.report import wording
from ablate.store.manifest import Dataset, Manifest

MIN_OVERLAP = 0.01
"""Of a test set's text. Unrelated corpora share less, in headings and stock phrases."""


@dataclass(frozen=True)
class Independence:
    pooled: list[str]
    """The datasets that enter a mean over datasets: of each corpus, the cut with the most training data."""
    groups: list[list[str]]
    """Those of them that share test data or runs, as `stats.pool` takes them."""
    notes: list[str]
    """Sentences that must stand beside a pooled result."""


def independence(manifest: Manifest) -> Independence:
    cuts: dict[Hashable, list[Dataset]] = defaultdict(list)
    for dataset in manifest.datasets:
        cuts[_corpus(dataset)].append(dataset)
    chosen = [max(own, key=_training_size) for own in cuts.values()]
    notes = []
    for own, kept in zip(cuts.values(), chosen, strict=True):
        if len(own) > 1:
            fate = f"only {kept.name} is pooled" if len(chosen) > 1 else "they are not pooled"
            notes.append(f"{wording.listing(d.name for d in own)} come from the same corpus, so {fate}.")

    split, names = manifest.evaluate, {dataset.name for dataset in chosen}
    order = [dataset.name for dataset in manifest.datasets if dataset.name in names]
    sharing: dict[tuple[str, Hashable], set[str]] = defaultdict(set)
    for dataset in chosen:
        for fold in dataset.folds:
            if split in fold:
                sharing[f"{split} data", fold[split]].add(dataset.name)
        for other, share in dataset.overlaps.get(split, {}).items():
            if share >= MIN_OVERLAP and other in names:
                sharing[f"{split} data", (dataset.name, other)] = {dataset.name, other}
    for ref in manifest.uses:
        if ref.kind == "final" and ref.dataset in names:
            sharing["runs", ref.id].add(ref.dataset)
    merged: list[tuple[set[str], set[str]]] = []
    for (what, _), linked in sharing.items():
        if len(linked) > 1:
            joined = [group for group in merged if group[0] & linked]
            merged = [group for group in merged if group not in joined]
            merged.append((linked.union(*(g[0] for g in joined)), {what}.union(*(g[1] for g in joined))))
    groups = [[name for name in order if name in linked] for linked, _ in merged]
    notes += [
        f"{wording.listing(group)} share {wording.listing(sorted(what))}, so the pooled test adds their "
        "errors as if they were fully correlated."
        for group, (_, what) in zip(groups, merged, strict=True)
    ]
    return Independence(order, groups, notes)


def _corpus(dataset: Dataset) -> Hashable:
    """Older manifests have no `corpus`, and there the digests of the files tell."""
    if dataset.corpus:
        return dataset.corpus
    digests = {digest for fold in dataset.folds for digest in fold.values()}
    if len(digests) == 1:
        # Code makes the splits, and with other options it may make quite another dataset of the same files.
        return digests.pop()
    return frozenset(dataset.files.values()) or ("name", dataset.name)


def _training_size(dataset: Dataset) -> tuple[float, int]:
    return dataset.fraction, sum(sum(fold.get("train", {}).values()) for fold in dataset.sizes)
