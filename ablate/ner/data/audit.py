"""Counts of a corpus, and what in its splits would make a score mislead."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from ablate.ner.corpus import Sentence
from ablate.ner.data.splitting import Splits
from ablate.ner.scoring import units

FEW_MENTIONS = 500

_Unit = TypeVar("_Unit")


def sizes(sentences: Sequence[Sentence]) -> dict[str, int]:
    documents = {sentence.doc for sentence in sentences} - {None}
    return ({"documents": len(documents)} if documents else {}) | {
        "sentences": len(sentences),
        "tokens": sum(len(sentence.tokens) for sentence in sentences),
        "mentions": _mentions(sentences),
    }


def types(sentences: Iterable[Sentence]) -> Counter[str]:
    return Counter(span.type for sentence in sentences for span in sentence.spans)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in sorted(counts.items()))


def problems(folds: Sequence[Splits]) -> list[str]:
    """Overlap between splits, types that training lacks, and splits without mentions, summed over folds."""
    found = []
    for split, other in (("test", "train"), ("dev", "train"), ("test", "dev")):
        if split in folds[0] and other in folds[0]:
            found += _overlap([(fold[split], fold[other]) for fold in folds], split, other)
    for split, name in (("all", "The corpus"), ("train", "The training split")):
        if split in folds[0] and not _mentions(folds[0][split]):
            found.append(no_mentions(name))
    for split in ("dev", "test"):
        if split not in folds[0]:
            continue
        lacking: Counter[str] = Counter()
        for fold in folds:
            known = types(fold["train"])
            lacking.update({name: count for name, count in types(fold[split]).items() if name not in known})
        if lacking:
            found.append(f"No model can learn these {split} types, which training lacks: {tally(lacking)}.")
        if bare := [str(number) for number, fold in enumerate(folds, 1) if not _mentions(fold[split])]:
            where = f" in fold {', '.join(bare)}" if len(folds) > 1 else ""
            effect = "no epoch or setting can be chosen on it" if split == "dev" else "its F1 is always 0"
            found.append(f"The {split} split has no mentions{where}, so {effect}.")
    return found


def no_mentions(name: object) -> str:
    return f"{name} has no mentions. If it should have, check its `format`, `columns` and `labels`."


def advice(folds: Sequence[Splits]) -> list[str]:
    if len(folds) > 1 or "test" not in folds[0] or (count := _mentions(folds[0]["test"])) >= FEW_MENTIONS:
        return []
    limit = f"has only {count:,} mentions, so only large differences can show"
    unit, parts = units(folds[0]["test"])
    if len(parts) == 1:
        limit = f"is at most one {unit}, so no difference can be tested for significance"
    return [
        f"The test split {limit}. With the corpus as `all` and `folds: 5`, every document is tested once."
    ]


def repeated(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> tuple[int, str]:
    """How many of our sentences are among theirs, however tokenised, and their mentions in words, if any."""
    found = _among(ours, theirs)
    return len(found), _share(count, _mentions(ours)) if (count := _mentions(found)) else ""


def _among(ours: Sequence[Sentence], theirs: Sequence[Sentence]) -> list[Sentence]:
    return _common(ours, theirs, lambda sentence: "".join(sentence.tokens))


def _common(ours: Sequence[_Unit], theirs: Sequence[_Unit], text: Callable[[_Unit], str]) -> list[_Unit]:
    """Only our texts are held, as theirs are the training split's."""
    texts = list(map(text, ours))
    seen = set(texts).intersection(map(text, theirs))
    return [unit for unit, own in zip(ours, texts, strict=True) if own in seen]


def _overlap(pairs: list[tuple[list[Sentence], list[Sentence]]], split: str, other: str) -> list[str]:
    sentences: list[Sentence] = []
    documents: list[list[Sentence]] = []
    for ours, theirs in pairs:
        sentences += _among(ours, theirs)
        documents += _common(_documents(ours), _documents(theirs), _text)
    whole = [sentence for ours, _ in pairs for sentence in ours]
    mentions = _mentions(whole)
    other = "training" if other == "train" else other
    found = []
    # Repeats without a mention, such as "Abstract" or a lone full stop, cannot raise recall.
    if any(map(_mentions, documents)):
        found.append(
            f"{len(documents):,} of the {split} split's documents {_are(len(documents))} also in {other}, "
            f"with {_share(sum(map(_mentions, documents)), mentions)}."
        )
    if _mentions(sentences) > sum(map(_mentions, documents)):
        found.append(
            f"{len(sentences):,} of the {split} split's {len(whole):,} sentences {_are(len(sentences))} "
            f"also in {other}, with {_share(_mentions(sentences), mentions)}."
        )
    return found


def _share(count: int, mentions: int) -> str:
    return f"{count:,} of its {mentions:,} mentions ({count / max(1, mentions):.1%})"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _documents(sentences: list[Sentence]) -> list[list[Sentence]]:
    return [list(run) for doc, run in groupby(sentences, lambda sentence: sentence.doc) if doc is not None]


def _text(document: list[Sentence]) -> str:
    """Its characters, however they were cut into sentences and tokens."""
    return "".join("".join(sentence.tokens) for sentence in document)


def _mentions(sentences: Iterable[Sentence]) -> int:
    return sum(len(sentence.spans) for sentence in sentences)
