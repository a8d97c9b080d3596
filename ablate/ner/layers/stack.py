"""From settings to layers: the one place that says which class a setting stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ablate.errors import RunError
from ablate.ner.inputs.graphs import label_count
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.layers.context.attention import SelfAttention
from ablate.ner.layers.context.bilstm import BiLSTM
from ablate.ner.layers.decoders.crf import CRF
from ablate.ner.layers.decoders.semi_crf import SemiCRF
from ablate.ner.layers.decoders.softmax import Softmax
from ablate.ner.layers.embedders.char_cnn import CharCNN
from ablate.ner.layers.embedders.char_lstm import CharLSTM
from ablate.ner.layers.embedders.features import TokenFeatures
from ablate.ner.layers.embedders.words import WordVectors
from ablate.ner.layers.graph.gat import GAT
from ablate.ner.layers.graph.gcn import GCN
from ablate.ner.models import own_layers
from ablate.ner.pretrained.encoders import encoder_width
from ablate.ner.pretrained.word_encoder import FrozenTransformer, PretrainedEncoder
from ablate.ner.settings import Settings

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "tanh": nn.Tanh}
CHARACTERS = {"cnn": CharCNN, "lstm": CharLSTM}


@dataclass(frozen=True)
class Outside:
    """What the settings name outside this package."""

    classes: Mapping[str, type] = field(default_factory=dict)
    """A user's own layers, by part."""
    transformer: Path = Path()


class Parts:
    """Makes a tagger's layers from the bottom up. `width` is that of the last one made."""

    def __init__(self, settings: Settings, lexicon: Lexicon, outside: Outside) -> None:
        self.settings, self.lexicon, self.outside = settings, lexicon, outside
        self.width = 0

    def embedders(self, table: Tensor) -> list[nn.Module]:
        settings, folder = self.settings, self.outside.transformer
        made: list[Any] = []
        if settings.words.layer == "table":
            made.append(WordVectors(table, settings.words))
        if reader := CHARACTERS.get(settings.chars.layer):
            made.append(reader(2 + len(self.lexicon.chars), settings.chars))
        if settings.features.pos or settings.features.abbreviations:
            made.append(TokenFeatures(settings.features))
        if settings.transformer.tune:
            made.append(PretrainedEncoder(folder, settings.transformer))
        elif settings.transformer.name != "none":
            made.append(FrozenTransformer(encoder_width(folder)))
        if settings.embedder.own:
            made.append(self._own("embedder", lexicon=self.lexicon))
        self.width = sum(embedder.width for embedder in made)
        return made

    def encoder(self) -> nn.Module | None:
        lstm, encoder = self.settings.lstm, self.settings.encoder
        if encoder.own:
            return self._stacked(self._own("encoder", width=self.width))
        hidden = lstm.hidden if lstm.hidden_per == "direction" else lstm.hidden // 2
        return self._stacked(BiLSTM(self.width, hidden)) if encoder.layer == "bilstm" else None

    def attention(self) -> nn.Module | None:
        attention = self.settings.attention
        return self._stacked(SelfAttention(self.width, attention)) if attention.heads else None

    def graph(self) -> Iterator[nn.Module]:
        graph = self.settings.graph
        labels = label_count(self.lexicon.relations) if graph.labels else 0
        for _ in range(graph.layers if graph.layer != "none" else 0):
            if graph.own:
                given = own_layers.given_labels(self.outside.classes["graph"], graph, labels)
                yield self._stacked(self._own("graph", width=self.width, **given))
                continue
            activation = ACTIVATIONS[str(graph.activation)]()
            if graph.layer == "gcn":
                yield self._stacked(GCN(self.width, graph.units, graph.norm, activation, labels))
            else:
                units = graph.units if graph.units_per == "head" else graph.units // graph.heads
                yield self._stacked(GAT(self.width, units, graph.heads, activation, labels))

    def decoders(self, width: int) -> Iterator[Any]:
        """The dataset's own, and then one for each helper corpus."""
        for number in range(1 + len(self.lexicon.helper_types)):
            tags = self.lexicon.of_corpus(number).tags
            match self.settings.decoder.layer:
                case "softmax":
                    yield Softmax(width, tags)
                case "crf":
                    yield CRF(width, tags)
                case "semi-crf":
                    yield SemiCRF(width, tags, self.lexicon.longest)
                case _:
                    yield self._own("decoder", width=width, tags=tags)

    def _stacked(self, layer: Any) -> nn.Module:
        self.width = layer.width
        return layer

    def _own(self, part: str, **given: Any) -> Any:
        layer = self.outside.classes[part](**given, **getattr(self.settings, part).options)
        if part != "decoder" and not isinstance(getattr(layer, "width", None), int):
            raise RunError(f"{type(layer).__name__}.__init__ must set self.width, the width of its output.")
        return layer
