"""From an entry's parts to its sentences: read, joined and matched with trees."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ablate.errors import SettingError, about
from ablate.ner.data import audit, entity_types, sources, treebank
from ablate.ner.data.catalogue import CORPORA
from ablate.ner.data.dataset_entry import CorpusEntry, Types
from ablate.ner.data.sources import Parts
from ablate.ner.data.splitting import Splits
from ablate.store.manifest import Dataset

_PART = {"train": "the training split", "dev": "the dev split", "test": "the test split", "all": "the corpus"}


def gather(entry: CorpusEntry, parts: Parts, dataset: Dataset) -> Splits:
    """The sentences of each key. `dataset` gets the credits, and the remarks on what was done."""
    labelled = {key: listed for key, listed in parts.items() if key != "trees"}
    listings = [CORPORA[name] for name in dict.fromkeys(_corpora(labelled))]
    dataset.credit = " ".join(listing.credit for listing in listings)
    for listing in listings:
        dataset.notes += listing.notes
        dataset.caveats += listing.caveats
    given: Splits = {}
    marks: dict[str, set[str]] = {}
    for key, listed in labelled.items():
        corpora = [sources.read_part(part, entry) for part in listed]
        for part, corpus in zip(listed, corpora, strict=True):
            if part.corpus:
                marks.setdefault(part.corpus, set()).update(audit.types(corpus.sentences))
        joined = sources.join(corpora)
        given[key] = joined.sentences
        note_repairs(dataset, key, joined.repairs)
    several = any(len(listed) > 1 for listed in labelled.values())
    if not entry.corpus and (several or (listings and len(labelled) > 1)):
        given = entity_types.respell(given, dataset.caveats)
        dataset.notes += [
            f"{_PART[key].capitalize()} is from {', '.join(dict.fromkeys(part.name for part in listed))}."
            for key, listed in labelled.items()
        ]
    if "trees" in parts:
        given = _match(given, parts["trees"], dataset)
    if not entry.corpus:
        dataset.warnings += _unmarked(marks, entry.types, given)
    return given


def note_repairs(dataset: Dataset, key: str, repairs: Counter[str]) -> None:
    """Repairs that reach the test split can flatter its scores, so they are caveats."""
    if repairs := +repairs:
        remarks = dataset.caveats if key in ("test", "all") else dataset.notes
        remarks.append(f"Repairs in reading {_PART[key]}: {audit.tally(repairs)}.")


def _corpora(parts: Parts) -> list[str]:
    return [part.corpus for listed in parts.values() for part in listed if part.corpus]


def _match(given: Splits, parts: list[sources.Part], dataset: Dataset) -> Splits:
    """Sentences without a tree go for every variant, so that gold trees and a parser meet the same ones."""
    trees: treebank.Trees = {}
    for part in parts:
        with about(*part.place):
            trees = treebank.read_trees(part.path) | trees
    matched = {key: treebank.with_trees(sentences, trees) for key, sentences in given.items()}
    near = sum(treebank.cut_otherwise(sentences, trees) for sentences in given.values())
    retokenised = f" {near:,} without one are in the treebank with other tokens." if near else ""
    if bare := [key for key, sentences in matched.items() if not sentences]:
        raise SettingError(
            ("trees",),
            f"no sentence of {_PART[bare[0]]} has the tokens of any of the {len(trees):,} trees."
            f"{retokenised} Give a treebank of the same text and tokens or, if it covers only some splits, "
            "give those as `all`.",
        )
    shares = "; ".join(
        f"{len(matched[key]):,} of the {len(whole):,} sentences of {_PART[key]} "
        f"({len(matched[key]) / len(whole):.1%})"
        for key, whole in given.items()
    )
    if lost := sum(len(given[key]) - len(matched[key]) for key in given):
        dataset.caveats.append(f"Sentences without a gold tree were left out for every variant: {lost:,}.")
    dataset.notes.append(
        f"The treebank matched {shares}.{retokenised} Only variants with `parser: gold` use its trees."
    )
    return matched


def _unmarked(marks: Mapping[str, set[str]], types: Types, given: Splits) -> Iterator[str]:
    """A corpus that does not mark a type still has such mentions, tagged as no entity."""
    found = audit.types(given.get("train") or given.get("all") or [])
    trained = {types.map.get(name, name) for name in types.keep or found if name not in types.drop}
    mapped = {old.casefold(): new for old, new in types.map.items()}
    for corpus, names in marks.items():
        own = {mapped.get(name.casefold(), name).casefold() for name in names}
        if lacking := sorted(name for name in trained if name.casefold() not in own):
            yield (
                f"{corpus} marks no {', '.join(lacking)}, which training has. Such mentions in its sentences "
                "are learned or scored as no entity. `types` can drop or map a type."
            )
