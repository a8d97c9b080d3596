"""Test sentences that one variant gets right and another wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ablate.errors import RunError
from ablate.ner.corpus.sentence import Span
from ablate.ner.corpus.tags import decode
from ablate.ner.data.splits import read_split
from ablate.ner.parses.parses import Parse, read_parses
from ablate.ner.report.drawing import Example, lay_out
from ablate.report import wording
from ablate.report.document import Html
from ablate.report.formats.html import templates
from ablate.report.records import Records
from ablate.store.manifest import Dataset, RunRef
from ablate.store.store import Store

EXAMPLES = 4
"""How many sentences are shown each way, for each comparison."""
LEGEND = (
    "Sentences that most seeds of one variant tag correctly, and most seeds of the other do not. The "
    "clearest cases come first, then the shortest. For the wrong variant, its most common mistake is "
    "shown. A dashed mention is a false positive; an arc points from head to dependent."
)

Spans = tuple[Span, ...]


class Tagged(NamedTuple):
    """One test sentence under one variant."""

    tokens: tuple[str, ...]
    gold: Spans
    usual: Spans
    """Gold where most of its seeds are right, and else their commonest mistake."""
    share: float
    """Of its seeds that get the whole sentence right."""
    parse: Parse | None


def examples(records: Records, store: Store, dataset: Dataset) -> Iterator[Html]:
    """A block each way for each `against` pair."""
    samples, template = records.scored(dataset), templates(__package__).get_template("examples.html")
    pairs = [
        (name, other) for name in samples for other in records.variants[name].against if other in samples
    ]
    for pair in pairs:
        sentences = {name: _tagged(store, [run.ref for run in samples[name].runs]) for name in pair}
        for winner, loser in (pair, pair[::-1]):
            right, wrong = records.labels[winner], records.labels[loser]
            found, shown = _wins(sentences[winner], sentences[loser]), []
            for ours, theirs in found[:EXAMPLES]:
                rows = [("gold", ours.gold), (right, ours.usual), (wrong, theirs.usual)]
                shown.append(Example(ours.tokens, rows, ours.parse or theirs.parse))
            number = wording.count(len(found), "sentence")
            title = f"{dataset.name}: {right} is right and {wrong} wrong in {number}"
            yield Html(template.render(title=title, examples=shown, lay_out=lay_out))


def _tagged(store: Store, uses: Sequence[RunRef]) -> list[Tagged]:
    """The test sentences of all folds in order, from one variant's finished final runs on one dataset."""
    sentences = []
    for fold in sorted({ref.fold or 0 for ref in uses}):
        own = [ref for ref in uses if (ref.fold or 0) == fold]
        inputs = store.run(own[0].id).result(own[0].test).test_inputs
        gold = read_split(store, inputs["test"])
        parses = read_parses(store, inputs["test_parses"]) if "test_parses" in inputs else None
        seeds = [_predictions(store, ref, len(gold)) for ref in own]
        for index, sentence in enumerate(gold):
            votes = Counter(seed[index] for seed in seeds)
            share = votes.pop(sentence.spans, 0) / len(seeds)
            usual = sentence.spans if share > 0.5 else votes.most_common(1)[0][0]
            sentences.append(
                Tagged(sentence.tokens, sentence.spans, usual, share, parses[index] if parses else None)
            )
    return sentences


def _wins(winner: Sequence[Tagged], loser: Sequence[Tagged]) -> list[tuple[Tagged, Tagged]]:
    """The sentences that most seeds of one get right and most of the other wrong, the clearest first."""
    pairs = [
        (ours, theirs) for ours, theirs in zip(winner, loser, strict=True) if ours.share > 0.5 > theirs.share
    ]
    return sorted(pairs, key=lambda pair: (pair[1].share - pair[0].share, len(pair[0].tokens)))


def _predictions(store: Store, ref: RunRef, expected: int) -> list[Spans]:
    path = store.run(ref.id).step(ref.test) / "test.predictions.tsv"
    text = path.read_bytes().decode(errors="replace") if path.exists() else ""
    blocks = [block.split("\n") for block in text.split("\n\n")[:-1]]
    if len(blocks) != expected:
        raise RunError(
            f"{path} is missing or damaged. Delete its folder and run the study again to restore it."
        )
    return [decode([line.rpartition("\t")[2] for line in lines]) for lines in blocks]
