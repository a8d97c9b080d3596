"""Entity-level scores, kept as counts. A span is right if its boundaries and its type are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from ablate.ner.corpus.sentence import Sentence, Span
from ablate.ner.corpus.tags import iob2
from ablate.store.results import Counts, Scores

VERSION = 1
"""Raised by hand when a change alters test scores. Runs are then scored again, and not trained again."""
BLOCK = 10
LENGTHS = ("1 token", "2 tokens", "3 tokens", "4 or more tokens")
ERRORS = ("boundary", "type", "missed", "spurious")
LOOSE = ("overlap_f1", "left_f1", "right_f1", "untyped_f1")
FROM_PREDICTIONS = ("macro_f1", *LOOSE)
METRICS = ("precision", "recall", "f1", "strict_f1", *FROM_PREDICTIONS)
OF_TYPE, ALL_TYPES = "f1:", "f1:*"
"""One type's F1 is named as in `f1:Disease`."""


def f1(correct: float, predicted: float, gold: float) -> float:
    return 200 * correct / (predicted + gold) if correct else 0.0


def count(gold: Sequence[Sentence], predicted: Sequence[Sentence], *, strict: bool = False) -> Counts:
    """Correct, predicted and gold spans. `strict` passes over the spans whose tags were not legal."""
    counts = [0.0, 0.0, 0.0]
    for pair in zip(gold, predicted, strict=True):
        wanted, found = ({s for s in side.spans if not (strict and s.start in side.loose)} for side in pair)
        counts = [counts[0] + len(wanted & found), counts[1] + len(found), counts[2] + len(wanted)]
    return counts


def count_loosely(gold: Sequence[Sentence], predicted: Sequence[Sentence], metric: str) -> Counts:
    """As `count`, where a match needs the type and only a shared token, or the first, or the last.

    With `untyped_f1` it needs both boundaries, and not the type. `metric` is one of `LOOSE`. Spans are
    matched one to one.
    """
    counts = [0.0, 0.0, 0.0]
    for wanted, found in zip(gold, predicted, strict=True):
        if metric == "overlap_f1":
            kinds = {span.type for span in wanted.spans}
            correct = sum(_overlaps(wanted.spans, found.spans, kind) for kind in kinds)
        elif metric == "untyped_f1":
            correct = len({s[:2] for s in wanted.spans} & {s[:2] for s in found.spans})
        else:
            side = 0 if metric == "left_f1" else 1
            correct = len(
                {(s[side], s.type) for s in wanted.spans} & {(s[side], s.type) for s in found.spans}
            )
        counts = [counts[0] + correct, counts[1] + len(found.spans), counts[2] + len(wanted.spans)]
    return counts


def count_types(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, Counts]:
    """For each type that is in gold or was predicted."""
    return _breakdown(gold, predicted, lambda _, span: span.type)


def need_predictions(metrics: Iterable[str]) -> bool:
    return any(name in FROM_PREDICTIONS or name.startswith(OF_TYPE) for name in metrics)


def _overlaps(wanted: Sequence[Span], found: Sequence[Span], kind: str) -> int:
    """The most pairs that share a token. A side's spans never overlap, so left to right finds them."""
    ours, theirs = (sorted((s for s in side if s.type == kind), reverse=True) for side in (wanted, found))
    pairs = 0
    while ours and theirs:
        if ours[-1].end <= theirs[-1].start:
            ours.pop()
        elif theirs[-1].end <= ours[-1].start:
            theirs.pop()
        else:
            del ours[-1], theirs[-1]
            pairs += 1
    return pairs


def score(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], train: Sequence[Sentence] | None = None
) -> Scores:
    """The headline figures are seqeval's, in its default mode. `train` tells seen mentions from unseen."""
    from seqeval.metrics.sequence_labeling import precision_recall_fscore_support

    tags = [[iob2(sentence) for sentence in side] for side in (gold, predicted)]
    headline = precision_recall_fscore_support(*tags, average="micro", zero_division=0)[:3]
    values = {
        name: 100 * float(value) for name, value in zip(("precision", "recall", "f1"), headline, strict=True)
    }
    strict = count(gold, predicted, strict=True)
    unit, parts = units(gold)
    rows: dict[str, Callable[[Sentence, Span], str]] = {
        "type": lambda _, span: span.type,
        "length": lambda _, span: LENGTHS[min(span.end - span.start, len(LENGTHS)) - 1],
    }
    if train is not None:
        seen = {_text(sentence, span) for sentence in train for span in sentence.spans}
        rows["seen"] = lambda sentence, span: "seen" if _text(sentence, span) in seen else "unseen"
    return Scores(
        values={**values, "strict_f1": f1(*strict)},
        unit=unit,
        counts=[count(gold[part], predicted[part]) for part in parts],
        strict=strict,
        breakdowns={title: _breakdown(gold, predicted, row) for title, row in rows.items()},
        errors=_errors(gold, predicted),
    )


def units(sentences: Sequence[Sentence]) -> tuple[str, list[slice]]:
    """What the significance test draws: documents or, with fewer than two of them, blocks of sentences."""
    sizes = [len(list(members)) for _, members in groupby(sentences, lambda sentence: sentence.doc)]
    if len(sizes) < 2:
        return f"block of {BLOCK} sentences", [
            slice(at, at + BLOCK) for at in range(0, len(sentences), BLOCK)
        ]
    parts, start = [], 0
    for size in sizes:
        parts.append(slice(start, start := start + size))
    return "document", parts


def _text(sentence: Sentence, span: Span) -> str:
    return " ".join(sentence.tokens[span.start : span.end]).lower()


def _breakdown(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], row: Callable[[Sentence, Span], str]
) -> dict[str, Counts]:
    counts: defaultdict[str, Counts] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for wanted, found in zip(gold, predicted, strict=True):
        for column, spans in enumerate([set(wanted.spans) & set(found.spans), found.spans, wanted.spans]):
            for span in spans:
                counts[row(wanted, span)][column] += 1
    return dict(sorted(counts.items()))


def _errors(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, int]:
    """Each gold mention that was not found is one error, and so is each prediction that touches none."""
    errors: Counter[str] = Counter()
    for wanted, found in zip(gold, predicted, strict=True):
        exact = {span[:2]: span.type for span in found.spans}
        in_gold, in_found = (
            {at for s in side.spans for at in range(s.start, s.end)} for side in (wanted, found)
        )
        for span in wanted.spans:
            if span[:2] in exact:
                errors["type"] += exact[span[:2]] != span.type
            else:
                errors["missed" if in_found.isdisjoint(range(span.start, span.end)) else "boundary"] += 1
        errors["spurious"] += sum(in_gold.isdisjoint(range(span.start, span.end)) for span in found.spans)
    return {kind: errors[kind] for kind in ERRORS}
