"""Keeping, dropping and renaming the types of mentions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ablate.errors import SettingError, suggest
from ablate.ner.corpus import Sentence
from ablate.ner.corpus.sentence import Pool
from ablate.ner.corpus.tagged import usual_spellings
from ablate.ner.data import audit
from ablate.ner.data.dataset_entry import Types
from ablate.ner.data.splitting import Splits


def retype(given: Splits, types: Types, caveats: list[str]) -> Splits:
    """As a dataset's `types` asks. What changes is added to `caveats`."""
    found = sum(map(audit.types, given.values()), Counter[str]())
    for key in ("keep", "drop", "map"):
        for name in getattr(types, key) or ():
            if name not in found:
                raise SettingError(
                    ("types", key), f"no mention has the type {name!r}. {suggest(name, found)}"
                )
    kept = {name for name in types.keep or found if name not in types.drop}
    if unused := sorted(types.map.keys() - kept):
        raise SettingError(
            ("types", "map"),
            f"{unused[0]!r} is dropped before it is mapped. List it under `keep`, not `drop`.",
        )
    if dropped := {name: count for name, count in found.items() if name not in kept}:
        caveats.append(f"Mentions of these types were dropped: {audit.tally(dropped)}.")
    if mapped := {f"{old} to {new}": found[old] for old, new in types.map.items() if old != new}:
        caveats.append(f"Types were mapped: {audit.tally(mapped)}.")
    if not dropped and not mapped:
        return given
    names = {name: types.map.get(name, name) for name in kept}
    return {key: renamed(sentences, names) for key, sentences in given.items()}


def respell(given: Splits, caveats: list[str]) -> Splits:
    """Types that differ in letter case alone take the spelling that is commonest in training."""
    counts = {key: audit.types(sentences) for key, sentences in given.items()}
    found = sum(counts.values(), Counter[str]())
    usual: dict[str, str] = {}
    for name in usual_spellings(counts.get("train", Counter())).values():
        usual[name.casefold()] = name
    names = {name: usual.get(name.casefold(), other) for name, other in usual_spellings(found).items()}
    if changed := {f"{old} to {new}": found[old] for old, new in names.items() if old != new}:
        caveats.append(f"Types that differ in letter case alone were merged: {audit.tally(changed)}.")
        return {key: renamed(sentences, names) for key, sentences in given.items()}
    return given


def renamed(sentences: Sequence[Sentence], names: Mapping[str, str]) -> list[Sentence]:
    """With the new name of each type. Mentions of a type that `names` lacks are dropped."""
    pool = Pool()

    def one(sentence: Sentence) -> Sentence:
        if all(names.get(span.type) == span.type for span in sentence.spans):
            return sentence
        spans = [span._replace(type=names[span.type]) for span in sentence.spans if span.type in names]
        loose = tuple(span.start for span in spans if span.start in sentence.loose)
        return replace(sentence, spans=pool.shared(spans), loose=loose)

    return list(map(one, sentences))
