"""How much of a parser's disagreement with GENIA's trees is a difference of convention.

    python benchmarks/conventions.py [PARSER]

GENIA's trees follow Universal Dependencies, where content words are heads. spaCy's English pipelines make a
preposition the head of its noun and a copula the head of its clause, and chain conjuncts. A token counts as
affected if its gold arc is one that these rules draw differently. Punctuation is left out.
"""

import argparse
from collections import Counter
from pathlib import Path

from ablate.ner.data import datasets
from ablate.ner.data.splits import read_split
from ablate.ner.parses.parses import Parse, gold_trees, prepare_parses, read_parses
from ablate.store.store import Store

CLAUSAL = {"nsubj", "csubj", "expl", "aux", "mark", "advcl", "advmod"}
"""Dependents of a predicate that spaCy gives to its copula."""


def construction(tree: Parse, token: int) -> str:
    labels = [label.partition(":")[0] for label in tree.relations]
    label, head = labels[token], tree.heads[token]

    def has(parent: int, wanted: str, before: int = len(labels)) -> bool:
        return any(tree.heads[at] == parent and labels[at] == wanted for at in range(before))

    if label == "case" or has(token, "case"):
        return "preposition"
    if label == "cop" or has(token, "cop") or (label in CLAUSAL and has(head, "cop")):
        return "copula"
    if label == "cc" or (label == "conj" and has(head, "conj", token)):
        return "coordination"
    return "unaffected"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parser", nargs="?", default="en_core_web_sm")
    name, store, here = parser.parse_args().parser, Store(), Path.cwd()
    (dataset,) = datasets.load([{"name": "jnlpba-gold-trees", "folds": 5}], here, store)
    tokens, attached = Counter[str](), Counter[str]()
    for fold in dataset.folds:
        parsed = read_parses(store, prepare_parses(store, fold["test"], name, here))
        for gold, found in zip(gold_trees(read_split(store, fold["test"])), parsed, strict=True):
            for token in (at for at, label in enumerate(gold.relations) if label != "punct"):
                for kind in construction(gold, token), "all":
                    tokens[kind] += 1
                    attached[kind] += gold.heads[token] == found.heads[token]
    for kind, count in tokens.most_common():
        print(
            f"{kind}: {count:,} tokens ({count / tokens['all']:.1%}), UAS {100 * attached[kind] / count:.1f}"
        )


if __name__ == "__main__":
    main()
