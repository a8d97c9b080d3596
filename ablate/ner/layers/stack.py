"""From settings to modules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ablate.errors import RunError
from ablate.ner.inputs.graphs import label_count
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.models import own_layers
from ablate.ner.settings import Settings

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "tanh": nn.Tanh}


@dataclass(frozen=True)
class Outside:
    """What the settings name outside this package."""

    classes: Mapping[str, type] = field(default_factory=dict)
    """A user's own layers, by part."""
    transformer: Path = Path()


@dataclass
class Stack:
    """Makes a tagger's layers from the bottom up. `width` is that of the next one's input."""

    settings: Settings
    lexicon: Lexicon
    table: Tensor
    outside: Outside
    width: int = 0

    @property
    def labels(self) -> int:
        """How many arc labels a graph layer gets."""
        return label_count(self.lexicon.relations) if self.settings.graph.labels else 0

    def activation(self) -> nn.Module:
        return ACTIVATIONS[str(self.settings.graph.activation)]()

    def make(self, part: str) -> Any:
        if not (own := self.settings.own_layers.get(part)):
            return self.settings.layers[part].module(self)
        cls, offered = self.outside.classes[part], vars(self) | {"tags": self.lexicon.tags}
        given = {name: offered[name] for name in own_layers.GIVEN[part]}
        labels = own_layers.given_labels(cls, own, self.labels) if part == "graph" else {}
        layer = cls(**given, **labels, **own.options)
        if part != "decoder" and not isinstance(getattr(layer, "width", None), int):
            raise RunError(f"{cls.__name__}.__init__ must set self.width, the width of its output.")
        return layer

    def push(self, part: str) -> Any:
        """Make the part's layer, if the model has one, for the next to read."""
        if part not in self.settings.layers:
            return None
        layer = self.make(part)
        self.width = layer.width
        return layer
