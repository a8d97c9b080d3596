"""How well a parser agrees with a corpus's gold trees."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ablate.engine.machine import usable_cores
from ablate.ner.data.splits import read_split
from ablate.ner.parses.backlog import Unparsed
from ablate.ner.parses.parses import check_parser, gold_trees, read_parses
from ablate.store.store import Store


class Attachment(NamedTuple):
    parser: str
    """In words, such as `en_core_web_sm 3.8.0`."""
    tokens: int
    """Those that are scored: all but gold's punctuation."""
    uas: float
    """The percentage with gold's head."""
    las: float
    """The percentage with gold's head and label. Letter case and subtypes (`nmod:poss`) are ignored."""


def attachment_score(store: Store, splits: Sequence[str], parser: str, folder: Path) -> Attachment:
    """Over stored splits whose sentences all have trees. The parses are kept, and runs use them too."""
    with closing(Unparsed(store, folder)) as backlog:
        keys, cores = [backlog.add(split, parser) for split in splits], usable_cores()
        while backlog.pending:
            backlog.advance(cores)
    tokens = attached = labelled = 0
    for split, key in zip(splits, keys, strict=True):
        parsed = read_parses(store, key)
        for gold, found in zip(gold_trees(read_split(store, split)), parsed, strict=True):
            for index, label in enumerate(map(_plain, gold.relations)):
                if label != "punct":
                    tokens += 1
                    attached += (same := gold.heads[index] == found.heads[index])
                    labelled += same and label == _plain(found.relations[index])
    whole = max(1, tokens)
    return Attachment(check_parser(parser, folder), tokens, 100 * attached / whole, 100 * labelled / whole)


def _plain(label: str) -> str:
    return label.partition(":")[0].lower()
