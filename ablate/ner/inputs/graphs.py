"""The graph that a sentence gives to the graph layers: a tree as heads, and then as edges."""

import random
import zlib
from collections.abc import Sequence

import numpy as np

from ablate.ner.parses.parses import Parse


def heads_of(tokens: Sequence[str], parse: Parse | None, source: str) -> Sequence[int]:
    """Each token's head. A token without one points at itself."""
    heads = list(range(len(tokens)))
    if source == "parse" and parse:
        return parse.heads
    if source == "chain":
        return [0, *heads[:-1]]
    if source == "random":
        # Seeded by the text: the same tree in every epoch, run and prediction. Only `random()` is promised
        # to give the same numbers in every Python.
        draw = random.Random(zlib.crc32("\0".join(tokens).encode(errors="replace"))).random
        order = sorted(heads, key=lambda _: draw())
        for placed, token in enumerate(order[1:], 1):
            heads[token] = order[int(draw() * placed)]
    return heads


def edges_of(heads: np.ndarray, gather: str) -> np.ndarray:
    """[2, edges]: each token in row 0 gathers from the token in row 1. Self-loops come first, in order."""
    tokens = np.arange(len(heads))
    children = tokens[heads != tokens]
    arcs = np.stack([heads[children], children])
    chosen = {"children": [arcs], "head": [arcs[::-1]], "both": [arcs, arcs[::-1]]}[gather]
    return np.concatenate([np.stack([tokens, tokens]), *chosen], axis=1)


def labels_of(heads: np.ndarray, relations: np.ndarray, gather: str) -> np.ndarray:
    """[edges], in the order of `edges_of`: 0 for a self-loop, then two numbers a relation, one each way."""
    up = 1 + 2 * relations[heads != np.arange(len(heads))]
    chosen = {"children": [up], "head": [up + 1], "both": [up, up + 1]}[gather]
    return np.concatenate([np.zeros_like(heads), *chosen])


def label_count(relations: Sequence[str]) -> int:
    """How many numbers `labels_of` can give, where relation 0 is any that training lacks."""
    return 1 + 2 * (1 + len(relations))
