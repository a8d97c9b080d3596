"""Prediction files from any tool, lined up with the gold sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Unpack

from ablate.errors import InputError
from ablate.ner.corpus import formats
from ablate.ner.corpus.formats import conllu
from ablate.ner.corpus.formats.objects import arrow, jsonl
from ablate.ner.corpus.formats.tables import columns
from ablate.ner.corpus.formats.tables.layout import is_stored
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.predictions import characters, tag_lines
from ablate.ner.corpus.reading import name_unmarked, whole
from ablate.ner.corpus.sentence import Given, Sentence
from ablate.ner.corpus.source import Options, Source, shown
from ablate.ner.corpus.tagged import UNTYPED, Block, find_spans, is_tag

_SAME = "Predict on the gold file's own text, whole and in its order."


@dataclass
class Gold:
    sentences: list[Sentence]
    repairs: Counter[str] = field(default_factory=Counter)
    texts: dict[str, str] = field(default_factory=dict)
    """By document id, where the file has texts."""


@dataclass
class Matched:
    """Gold and predictions on the same tokens: gold's, split where a prediction starts or ends inside one."""

    gold: list[Sentence]
    predicted: list[Sentence]
    unmended: list[Sentence]
    """The predictions on their own tokens, for `characters.as_given`."""
    repairs: Counter[str]


def load_gold(path: Path, **options: Unpack[Options]) -> Gold:
    """Any corpus. Of two tag columns, as in a stored prediction file, gold is the first."""
    files = find_files(path)
    source = Source(files[0], **options)
    if len(files) == 1 and (name := formats.detect(source)) in formats.TABLES:
        blocks = list(formats.TABLES[name](source, "gold"))
        find_spans(blocks, source, predicted=is_stored(source))
        if blocks:
            return Gold(name_unmarked([block.sentence() for block in blocks]), +source.repairs)
    texts: dict[str, str] = {}
    corpus = whole(Source(path, **options), texts=texts)
    return Gold(corpus.sentences, corpus.repairs, texts)


def read_gold(path: Path, **options: Unpack[Options]) -> list[Sentence]:
    return load_gold(path, **options).sentences


def read_predictions(
    path: Path, gold: Sequence[Sentence], repairs: Counter[str] | None = None, **options: Unpack[Options]
) -> list[Sentence]:
    """The gold sentences, with the file's spans in place of their own. `repairs` gets what was mended."""
    found = match(path, Gold(list(gold)), **options)
    for ours, theirs in zip(gold, found.gold, strict=True):
        if ours.tokens != theirs.tokens:
            raise InputError(
                f"{path}: a prediction cuts a token of {shown(' '.join(ours.tokens))}, or runs past that "
                "sentence. A study needs predictions that fit gold's tokens; `ablate score` takes any."
            )
    if repairs is not None:
        repairs += found.repairs
    return found.predicted


def match(path: Path, gold: Gold, **options: Unpack[Options]) -> Matched:
    """Predictions in any format, on gold's text. Spans with illegal tags are kept and are `loose`.

    The first place where the text differs from gold's is refused.
    """
    source = Source(path, predicted=True, texts=gold.texts, **options)
    if (blocks := _blocks(source, gold.sentences)) is None:
        corpus = whole(source)
        source.repairs, predicted, lines = corpus.repairs, corpus.sentences, {}
    else:
        if all(block.tokens == block.tags or all(map(is_tag, block.tokens)) for block in blocks):
            _line_up(blocks, gold.sentences, source, tags_only=True)
            for block, sentence in zip(blocks, gold.sentences, strict=True):
                block.tokens = list(sentence.tokens)
        find_spans(blocks, source, predicted=True)
        predicted = [block.sentence() for block in blocks]
        lines = {s.type: block.lines[s.start] for block in reversed(blocks) for s in reversed(block.spans)}
    same = [_words(sentence) for sentence in predicted] == [_words(sentence) for sentence in gold.sentences]
    if not same:
        predicted = _on_golds_text(predicted, blocks, gold.sentences, source)
    predicted = _renamed(predicted, _gold_names(predicted, lines, gold.sentences, source))
    if not same:
        return Matched(*characters.matched(gold.sentences, predicted), predicted, +source.repairs)
    pairs = zip(gold.sentences, predicted, strict=True)
    found = [replace(ours, spans=theirs.spans, loose=theirs.loose, given=None) for ours, theirs in pairs]
    return Matched(gold.sentences, found, predicted, +source.repairs)


def _words(sentence: Sentence) -> list[str]:
    return [token.strip() for token in sentence.tokens]


def _blocks(source: Source, gold: Sequence[Sentence]) -> list[Block] | None:
    """None unless this is one file of tokens or tags."""
    files = find_files(source.path)
    name = formats.detect(source := replace(source, path=files[0]))
    if len(files) > 1:
        return None
    if name in ("columns", "text", "csv"):  # Tags with no tokens pass for plain text.
        if not source.columns and (found := tag_lines.blocks(source, gold)):
            return found
        return list(formats.TABLES.get(name, columns.blocks)(source, "predicted"))
    formats.check_options(source, name)
    if name == "conllu":
        return list(conllu.blocks(source))
    if name in ("jsonl", "arrow"):
        own = replace(source, repairs=Counter())
        records = (arrow if name == "arrow" else jsonl).records(own)
        if (first := next(records, None)) is None or jsonl.has_tokens(first):
            found = list(jsonl.blocks(chain([first] if first else [], records), own))
            source.repairs.update(own.repairs)
            return found
    return None


def _on_golds_text(
    predicted: list[Sentence], blocks: list[Block] | None, gold: Sequence[Sentence], source: Source
) -> list[Sentence]:
    wanted, found = characters.text_of(gold), characters.text_of(predicted)
    if found == wanted:
        return predicted
    if characters.text_of(ordered := characters.in_order(predicted, gold)) == wanted:
        return ordered
    if blocks is not None and _follows_tokens(predicted, gold, _shared(found, wanted)):
        _line_up(blocks, gold, source, tags_only=False)
    found = characters.text_of(ordered)
    at, end, where = _shared(found, wanted), 0, "at gold's end"
    for number, sentence in enumerate(gold, 1):
        if (end := end + len(characters.text_of([sentence]))) > at:
            where = f"in gold's sentence {number}" + (f", of document {sentence.doc}" if sentence.doc else "")
            break
    raise source.fault(
        None,
        f"the texts differ {where}: ignoring spaces, this continues with {shown(found[at : at + 30])}, and "
        f"gold with {shown(wanted[at : at + 30])}. {_SAME}",
    )


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of their common start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _follows_tokens(predicted: list[Sentence], gold: Sequence[Sentence], length: int) -> bool:
    """Whether the tokens are gold's up to this position, so that the first token to differ is the fault."""
    ours, theirs = ([word for sentence in side for word in _words(sentence)] for side in (gold, predicted))
    at = _shared(ours, theirs)
    return (
        len("".join(ours[: at + 1])) > length or len("".join(theirs[: at + 1])) > length or at == len(theirs)
    )


def _renamed(predicted: list[Sentence], names: dict[str, str]) -> list[Sentence]:
    return [
        replace(
            sentence,
            spans=tuple(span._replace(type=names[span.type]) for span in sentence.spans),
            given=sentence.given and tuple(Given(at, names.get(kind, kind)) for at, kind in sentence.given),
        )
        for sentence in predicted
    ]


def _line_up(blocks: list[Block], gold: Sequence[Sentence], source: Source, tags_only: bool) -> None:
    line_each = bool(blocks) and not blocks[0].in_table and len(set(blocks[0].lines)) == 1
    for number, (block, sentence) in enumerate(zip(blocks, gold, strict=False), 1):
        for at, (found, expected) in enumerate(zip_longest(block.tokens, sentence.tokens)):
            if found is None:
                line = block.lines[-1] + (not line_each)
                problem = f"sentence {number} ends, but in gold it continues with {shown(expected)}"
            elif expected is None:
                line, problem = (
                    block.lines[at],
                    f"found {shown(found)}, but gold's sentence {number} has ended",
                )
            elif not tags_only and found.strip() != expected.strip():
                line = block.lines[at]
                problem = f"found {shown(found)}, but gold's sentence {number} has {shown(expected)}"
            else:
                continue
            refuse = source.layout_fault if block.in_table and (number, at) == (1, 0) else source.fault
            raise refuse(line, f"{problem}. {_SAME}")
    if len(blocks) > len(gold):
        raise source.fault(
            blocks[len(gold)].lines[0], f"gold has ended, after {len(gold):,} sentences. {_SAME}"
        )
    if len(blocks) < len(gold):
        raise source.fault(
            blocks[-1].lines[-1] if blocks else 1,
            f"the file ends after {len(blocks):,} sentences, but gold has {len(gold):,}. {_SAME}",
        )


def _gold_names(
    predicted: list[Sentence], first_lines: dict[str, int], gold: Sequence[Sentence], source: Source
) -> dict[str, str]:
    """Gold's name for each predicted type. A mere difference of spelling would score zero without a word."""
    known = {span.type for sentence in gold for span in sentence.spans}
    by_case = {kind.casefold(): kind for kind in sorted(known)}
    lines = {span.type: first_lines.get(span.type) for sentence in predicted for span in sentence.spans}
    if set(lines) == {UNTYPED} and known and UNTYPED not in known:
        if len(known) > 1:
            problem = f"the tags have no types, but gold has {len(known)}. Add them, as in B-{min(known)}."
            raise source.fault(lines[UNTYPED], problem)
        return {UNTYPED: min(known)}
    if known == {UNTYPED} and len(lines) == 1:
        return dict.fromkeys(lines, UNTYPED)
    for kind, line in lines.items():
        if kind not in known and (other := by_case.get(kind.casefold())):
            raise source.fault(
                line, f"found the type {shown(kind)}, but gold has {shown(other)}. Spell them alike."
            )
    return {kind: kind for kind in lines}
