"""Further test sets for a dataset's runs. Each is scored on the types that it shares with training."""

from collections.abc import Sequence

from ablate.errors import InputError
from ablate.ner.data import audit, entity_types
from ablate.ner.data.dataset_entry import CorpusEntry
from ablate.ner.data.gathering import gather
from ablate.ner.data.sources import Parts
from ablate.ner.data.splits import write_split
from ablate.ner.data.splitting import Splits
from ablate.store.manifest import Dataset
from ablate.store.store import Store


def further_test(
    entry: CorpusEntry,
    parts: Parts,
    parent: CorpusEntry,
    folds: Sequence[Splits],
    known: set[str],
    store: Store,
) -> Dataset:
    """A dataset with a test split alone.

    `folds` are the parent's, and `known` the types of its training splits before any fraction is drawn,
    so that all fractions meet the same test set.
    """
    found = Dataset(name=str(entry.name), folds=[])
    test = entity_types.retype(gather(entry, parts, found), entry.types, found.caveats)["test"]
    if (limit := entry.limit or parent.limit) and len(test) > limit:
        test = test[:limit]
        found.caveats.append(f"Only the first {limit:,} sentences were used.")
    counts = audit.types(test)
    spelling = {name.casefold(): name for name in sorted(known)}
    names = {
        name: name if name in known else spelling[folded]
        for name in counts
        if (folded := (name if name in known else parent.types.map.get(name, name)).casefold()) in spelling
    }
    if not names:
        if not counts:
            raise InputError(audit.no_mentions(found.name))
        raise InputError(
            f"{found.name} marks {', '.join(sorted(counts))}, and training has {', '.join(sorted(known))}, "
            f"so every score would be 0. If two are one type, give it as {{{_source(entry)}, "
            f"types: {{map: {{{counts.most_common(1)[0][0]}: {min(known)}}}}}}}."
        )
    if dropped := {name: count for name, count in counts.items() if name not in names}:
        found.caveats.append(f"Mentions of types that training lacks are not scored: {audit.tally(dropped)}.")
    if mapped := {f"{old} as {new}": counts[old] for old, new in names.items() if old != new}:
        found.caveats.append(f"Types are scored under their names in training: {audit.tally(mapped)}.")
    if ignored := sorted(known - set(names.values())):
        found.caveats.append(f"It marks no {', '.join(ignored)}, so such predictions are not scored.")
    test = entity_types.renamed(test, names)
    for split, words in ("train", "training"), ("dev", "dev"):
        count, mentions = audit.repeated(test, [sentence for fold in folds for sentence in fold[split]])
        if mentions:
            found.warnings.append(f"{count:,} of its sentences are also in {words}, with {mentions}.")
    found.folds, found.sizes = [{"test": write_split(store, test)}], [{"test": audit.sizes(test)}]
    return found


def _source(entry: CorpusEntry) -> str:
    return f"corpus: {entry.corpus}" if entry.corpus else f"test: {(entry.test or [''])[0]}"
