"""For a pack: which of a study's texts name the user's files, and what it gets from elsewhere."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ablate.ner.data.catalogue import CORPORA
from ablate.ner.data.dataset_entry import in_catalogue, parse_entries
from ablate.ner.vectors import unlabelled
from ablate.study import paths
from ablate.study.task import Resolved
from ablate.usercode.files import NamedPath

_CORPUS = re.compile(r"(^datasets|\.multitask\.helpers)(\.also_test)?\.(train|dev|test|all|trees|also_test)$")
_STANDOFF = ".txt", ".ann", ".a1", ".a2"
_NO_FILE = "random", "fit", "glove.6b", "gold", "none"


def named(place: str, text: str, folder: Path, strings: frozenset[str], home: Path) -> list[NamedPath]:
    """As `Task.named`."""
    if (_CORPUS.search(place) and not in_catalogue(text, folder)) or place.endswith(".predictions"):
        return [NamedPath.at(folder, text, "corpus", _STANDOFF if _CORPUS.search(place) else ())]
    if place.endswith(".pretrain.text") and text.lower() != "none" and not unlabelled.corpora(text, folder):
        return [NamedPath.at(folder, text, "corpus", _STANDOFF)]
    if re.search(r"\.(embedder|encoder|graph|decoder)\.layer$", place) and ":" in text:
        return [NamedPath.of_class(folder, text, strings, home)]
    if place.endswith((".words.vectors", ".parser", ".transformer.name")) and text.lower() not in _NO_FILE:
        path = re.sub(r"(?i)^spacy:\s*", "", text)
        if (folder / Path(path).expanduser()).exists():
            return [NamedPath.at(folder, path, "input")]
    return []


def needs(variants: Iterable[Resolved], entries: Sequence[Any], folder: Path) -> list[str]:
    """As `Task.needs`."""
    corpora = (name for entry in parse_entries(entries) for name in entry.corpora(folder))
    fetched, installed = [name for name in corpora if CORPORA[name].downloads], list[str]()
    for flat in (paths.flatten(variant.settings) for variant in variants):
        texts = (name for text in flat.get("pretrain.text", []) for name in unlabelled.corpora(text, folder))
        fetched += [name for name in texts if CORPORA[name].downloads]
        for key in "words.vectors", "parser", "transformer.name":
            name = re.sub(r"(?i)^spacy:\s*", "", text := flat.get(key, "none"))
            if (
                name.lower() not in {*_NO_FILE} - {"glove.6b"}
                and not (folder / Path(name).expanduser()).exists()
            ):
                (installed if key == "parser" or name != text else fetched).append(name)
    lists = {"Training downloads": fetched, "Training needs these spaCy pipelines installed:": installed}
    return [f"{words} {', '.join(dict.fromkeys(names))}." for words, names in lists.items() if names]
