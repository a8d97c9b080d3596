"""What a model is made of, and so which settings bear on it. The others never split one run into two."""

from ablate.errors import SettingError
from ablate.ner.settings import EMBEDDERS, Settings

Ticks = list[tuple[str | None, bool]]
ALWAYS = {"train", "lstm.dropout", "multitask.helpers"}
CHOICES = {
    "features.pos",
    "features.abbreviations",
    "transformer.name",
    "pretrain.text",
    "attention.heads",
} | {f"{part}.layer" for part in ("words", "chars", "embedder", "encoder", "graph", "decoder")}
"""The settings that choose the layers."""


def describe(settings: Settings, family: str) -> tuple[set[str], list[str]]:
    """The paths of the settings that the model uses, and its components as tables name them."""
    if family == "dictionary":
        return set(), ["dictionary"]
    used, components = _neural(settings) if family == "neural" else _crfsuite(settings)
    if settings.features.pos:
        if settings.parser.lower() == "gold":
            problem = "gold trees carry no parts of speech. Name a spaCy pipeline, or turn features.pos off."
            raise SettingError(("parser",), problem)
        used.add("parser")
    components.append(("BIOES", "decoder.scheme" in used and settings.decoder.scheme == "bioes"))
    components.append(("helper corpora", "multitask.share" in used))
    return used, [label for label, present in components if present and label is not None]


def _crfsuite(settings: Settings) -> tuple[set[str], Ticks]:
    used, pos = {"crfsuite", "features.pos", "decoder.scheme"}, settings.features.pos
    if clusters := bool(settings.crfsuite.clusters):
        if settings.words.vectors.lower() == "random":
            problem = "random vectors form no clusters. Try `fit` or glove.6B."
            raise SettingError(("words", "vectors"), problem)
        used |= {"words.vectors", "words.dim"}
    return used, [("designed features", True), ("clusters", clusters), ("POS", pos), ("CRF", True)]


def _neural(settings: Settings) -> tuple[set[str], Ticks]:
    layers, graph = settings.layers, settings.graph
    if layers.keys().isdisjoint(EMBEDDERS):
        raise SettingError(
            ("words", "layer"), "the model would have no input. Keep words, chars or a transformer."
        )
    used = ALWAYS.union(CHOICES, *(layer.uses for layer in layers.values()))
    if "graph" in layers:
        used |= {"graph.layers", "graph.source", "graph.gather", "graph.skip"}
    if graph.source == "self":
        used -= {"graph.gather", "graph.norm"}
    if settings.parsed:
        used |= {"parser", "graph.labels"}
    if settings.multitask.helpers:
        used.add("multitask.share")
    components: Ticks = []
    for part, layer in layers.items():
        components.append((layer.label, True))
        components += [(label, getattr(getattr(settings, part), on)) for on, label in layer.switches.items()]
        if part == "graph":
            labels = settings.parsed and graph.labels
            components += [("parse", settings.parsed), ("skip", graph.skip), ("arc labels", labels)]
    return used, components
