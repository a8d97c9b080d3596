"""A line of tags for each sentence, as Hugging Face's `run_ner.py` writes its predictions."""

import re
from collections.abc import Sequence

from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.source import Source
from ablate.ner.corpus.tagged import INTEGER, Block, is_tag


def blocks(source: Source, gold: Sequence[Sentence]) -> list[Block] | None:
    """None for any other file, such as one with a token's gold and predicted tag on each line."""
    spaced = {span.type for sentence in gold for span in sentence.spans if " " in span.type}
    typed = [rf"\w-{re.escape(kind)}(?![^\s,;])" for kind in sorted(spaced, key=len, reverse=True)]
    cell = re.compile("|".join([*typed, r"[^\s,;]+"]))
    found = []
    for number, line in source.lines():
        tags = cell.findall(line)
        if not all(is_tag(tag) or (source.labels and INTEGER.fullmatch(tag)) for tag in tags):
            return None
        if tags:
            found.append(Block(None, [number] * len(tags), tags, tags))
    lengths, wanted = [len(block.tags) for block in found], [len(sentence.tokens) for sentence in gold]
    # A table has as many cells in every line.
    if lengths != wanted and len(set(lengths)) < 2:
        return None
    for number, (block, length) in enumerate(zip(found, wanted, strict=False), 1):
        if len(block.tags) != length:
            hint = " If the tool truncated it, raise its maximum length." if len(block.tags) < length else ""
            problem = f"found {len(block.tags)} tags, but gold's sentence {number} has {length} tokens.{hint}"
            raise source.fault(block.lines[0], problem)
    return found
