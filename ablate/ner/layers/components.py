"""Which settings bear on a model, so that the others never split one run into two, and what it is made of."""

from typing import Any

from ablate.errors import SettingError
from ablate.ner.settings import Replaceable, Settings

_NAMES = {
    "cnn": "char CNN",
    "lstm": "char LSTM",
    "gcn": "GCN",
    "gat": "GAT",
    "crf": "CRF",
    "semi-crf": "semi-CRF",
}
_OFF = {"none", "softmax"}


def of(settings: Settings, family: str) -> tuple[dict[str, Any], list[str]]:
    """The settings that this family of models uses, nested, and the components for a table's ticks."""
    used, components = {"neural": _neural, "crfsuite": _crfsuite, "dictionary": _dictionary}[family](settings)
    if used.get("features", {}).get("pos") and settings.parser.lower() == "gold":
        raise SettingError(
            ("parser",),
            "gold trees carry no parts of speech. Name a spaCy pipeline, or turn features.pos off.",
        )
    return used, [name for name, present in components if present]


def _dictionary(settings: Settings) -> tuple[dict[str, Any], list[tuple[str, bool]]]:
    return {"model": settings.model}, [("dictionary", True)]


def _crfsuite(settings: Settings) -> tuple[dict[str, Any], list[tuple[str, bool]]]:
    wanted: dict[str, Any] = {"model": True, "crfsuite": True, "features": {"pos"}, "decoder": {"scheme"}}
    if settings.features.pos:
        wanted["parser"] = True
    if clusters := bool(settings.crfsuite.clusters):
        if settings.words.vectors.lower() == "random":
            raise SettingError(
                ("words", "vectors"), "random vectors form no clusters. Try `fit` or glove.6B."
            )
        wanted["words"] = {"vectors", "dim"}
    return settings.model_dump(include=wanted), [
        ("designed features", True),
        ("clusters", clusters),
        ("POS", settings.features.pos),
        ("CRF", True),
        ("BIOES", settings.decoder.scheme == "bioes"),
    ]


def _neural(s: Settings) -> tuple[dict[str, Any], list[tuple[str, bool]]]:
    words, graph, contextual = s.words.layer != "none", s.graph.layer != "none", s.transformer.name != "none"
    embedders = [
        ("words", words),
        ("twin", words and s.words.twin),
        ("sentence vector", words and s.words.sentence),
        _tick(s.chars.layer),
        ("POS", s.features.pos),
        ("abbreviations", s.features.abbreviations),
        ("tuned transformer" if s.transformer.tune else "transformer", contextual),
        _tick(s.embedder.layer),
    ]
    if not any(present for _, present in embedders):
        raise SettingError(
            ("words", "layer"), "the model would read nothing. Keep words, chars or a transformer."
        )
    used = s.model_dump(exclude=_unused(s))
    return used, [
        *embedders,
        ("BiLSTM", True) if s.encoder.layer == "bilstm" else _tick(s.encoder.layer),
        ("self-attention", s.attention.heads > 0),
        _tick(s.graph.layer),
        ("parse", s.parsed),
        ("skip", graph and s.graph.skip),
        ("arc labels", used["graph"].get("labels", False)),
        _tick(s.decoder.layer),
        ("BIOES", used["decoder"].get("scheme") == "bioes"),
        ("helper corpora", bool(s.multitask.helpers)),
    ]


def _tick(layer: str) -> tuple[str, bool]:
    return _NAMES.get(layer, layer.rpartition(":")[2]), layer not in _OFF


def _unused(s: Settings) -> dict[str, Any]:
    def all_but(name: str, *kept: str) -> set[str]:
        return set(type(getattr(s, name)).model_fields) - set(kept)

    graph = s.graph
    rules: list[tuple[bool, str, set[str]]] = [
        (s.words.layer == "none", "words", all_but("words", "layer")),
        (s.chars.layer == "none", "chars", all_but("chars", "layer")),
        (s.chars.layer == "lstm", "chars", {"width"}),
        (not (s.features.pos or s.features.abbreviations), "features", {"dim"}),
        (s.transformer.name == "none", "transformer", all_but("transformer", "name")),
        (not s.transformer.tune, "transformer", {"lr"}),
        (s.encoder.layer != "bilstm", "lstm", all_but("lstm", "dropout")),
        (not s.attention.heads, "attention", {"units"}),
        (graph.layer == "none", "graph", all_but("graph", "layer")),
        (graph.layer == "gcn", "graph", {"heads", "units_per"}),
        (graph.layer == "gat", "graph", {"norm"}),
        (
            graph.own,
            "graph",
            all_but("graph", "layer", "options", "layers", "source", "gather", "skip", "labels"),
        ),
        (graph.source == "self", "graph", {"gather", "norm"}),
        (not s.parsed, "graph", {"labels"}),
        (s.decoder.layer == "semi-crf", "decoder", {"scheme"}),
        (not s.multitask.helpers, "multitask", {"share"}),
        *((not part.own, name, {"options"}) for name, part in s if isinstance(part, Replaceable)),
    ]
    unused: dict[str, Any] = {"crfsuite": True}
    for applies, name, fields in rules:
        if applies:
            unused[name] = unused.get(name, set()) | fields
    if not (s.parsed or s.features.pos):
        unused["parser"] = True
    return unused
