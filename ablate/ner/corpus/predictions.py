"""Prediction files from any tool, lined up with the gold sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Unpack

from ablate.ner.corpus import formats
from ablate.ner.corpus.formats import conllu
from ablate.ner.corpus.formats.objects import jsonl
from ablate.ner.corpus.formats.tables import columns
from ablate.ner.corpus.formats.tables.layout import is_stored
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.reading import name_unmarked, read
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.source import Options, Source, shown
from ablate.ner.corpus.tagged import UNTYPED, Block, find_spans, is_tag

_SAME = "Predict on the gold file's own tokens and sentences, in their order."


def read_gold(path: Path, repairs: Counter[str] | None = None, **options: Unpack[Options]) -> list[Sentence]:
    """The sentences of any corpus. Of two tag columns, as in a stored prediction file, gold is the first.

    What reading had to mend or drop is added to `repairs`.
    """
    repairs = Counter() if repairs is None else repairs
    files = find_files(path)
    source = Source(files[0], repairs=repairs, **options)
    if len(files) == 1 and (name := formats.detect(source)) in formats.TABLES:
        blocks = list(formats.TABLES[name](source, "gold"))
        find_spans(blocks, source, predicted=is_stored(source))
        if blocks:
            return name_unmarked([block.sentence() for block in blocks])
    corpus = read(path, **options)
    repairs += corpus.repairs
    return corpus.sentences


def read_predictions(
    path: Path, gold: Sequence[Sentence], repairs: Counter[str] | None = None, **options: Unpack[Options]
) -> list[Sentence]:
    """The gold sentences, with the file's spans in place of their own.

    The file has tags in its last column, with or without tokens in its first; or it is JSONL with
    tokens, or CoNLL-U. Spans with illegal tags are kept and are `loose`. The first line that differs from
    gold is refused.
    """
    source = Source(
        path, columns_flag="--predicted-columns", repairs=Counter() if repairs is None else repairs, **options
    )
    blocks = _blocks(source)
    tags_only = all(block.tokens == block.tags or all(map(is_tag, block.tokens)) for block in blocks)
    _line_up(blocks, gold, source, tags_only)
    find_spans(blocks, source, predicted=True)
    names = _gold_names(blocks, gold, source)
    return [
        replace(
            sentence,
            spans=tuple(span._replace(type=names[span.type]) for span in block.spans),
            loose=block.loose,
        )
        for block, sentence in zip(blocks, gold, strict=True)
    ]


def _blocks(source: Source) -> list[Block]:
    name = formats.detect(source)
    if name in ("columns", "text", "csv"):  # Tags with no tokens pass for plain text.
        return list(formats.TABLES.get(name, columns.blocks)(source, "predicted"))
    formats.check_options(source, name)
    if name == "conllu":
        return list(conllu.blocks(source))
    if name == "jsonl" and (blocks := jsonl.predicted_blocks(source)) is not None:
        return blocks
    # A text is cut into tokens to fit its own mentions, so it would seldom line up with gold.
    raise source.fault(
        None,
        "predictions need gold's tokens: write them as columns, or as JSONL with `tokens`. "
        "`ablate data convert` writes gold's tokens in either.",
    )


def _line_up(blocks: list[Block], gold: Sequence[Sentence], source: Source, tags_only: bool) -> None:
    line_each = formats.detect(source) == "jsonl"
    for number, (block, sentence) in enumerate(zip(blocks, gold, strict=False), 1):
        for at, (found, expected) in enumerate(zip_longest(block.tokens, sentence.tokens)):
            if found is None:
                line = block.lines[-1] + (not line_each)
                problem = f"sentence {number} ends, but in gold it goes on with {shown(expected)}"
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


def _gold_names(blocks: list[Block], gold: Sequence[Sentence], source: Source) -> dict[str, str]:
    """Gold's name for each predicted type. A mere difference of spelling would score zero without a word."""
    known = {span.type for sentence in gold for span in sentence.spans}
    by_case = {kind.casefold(): kind for kind in sorted(known)}
    lines = {
        span.type: block.lines[span.start] for block in reversed(blocks) for span in reversed(block.spans)
    }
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
