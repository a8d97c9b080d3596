"""The settings of a named-entity model. The defaults are the paper's, and ours where it is silent.

A default is part of every stored run's id: to change one, raise the family's version.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ablate.study.schema import AnyCase, Schema

Off = BeforeValidator(lambda value: "none" if value is None or value is False else value)
Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=8192)]


class Words(Schema):
    vectors: str = "glove.6B"
    """`glove.6B`, a file, `spacy:NAME`, `fit` (learned from the training text) or `random`."""
    dim: Width = 200
    """A wider source is reduced by PCA, and a narrower one is refused."""
    tune: bool = True
    """Train the rows of the training words."""
    lowercase: bool = True
    """Words that differ only in case share a row. The characters still see the case."""
    scale: float = Field(0.5, gt=0)
    """The standard deviation that the training words' vectors are scaled to."""
    rare: Share = 0.5
    """How often a word that occurs once in training is read as unknown, which trains the unknown-word row."""
    dropout: Share = 0.0
    """How often any word is read as unknown in training."""


class Chars(Schema):
    layer: Annotated[Literal["cnn", "none"], AnyCase, Off] = "cnn"
    """What reads a word's characters."""
    dim: Width = 30
    """The width of a character's vector, and of the word vector made from them."""
    max_length: int = Field(52, ge=1, le=1000)
    """Characters past this many in a word are not read."""
    width: int = Field(3, ge=1, le=25)
    """How many characters a filter covers."""


class Lstm(Schema):
    hidden: Width = 200
    """Hidden units."""
    hidden_per: Annotated[Literal["direction", "layer"], AnyCase] = "direction"
    """Whether `hidden` counts each direction's units, or both together."""
    dropout: Share = 0.5
    """Applied before and after the BiLSTM."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.hidden_per == "layer" and self.hidden % 2:
            raise ValueError(f"{self.hidden} units cannot be shared by two directions. Make `hidden` even.")
        return self


class Graph(Schema):
    layer: Annotated[Literal["gcn", "gat", "none"], AnyCase, Off] = "none"
    """The layer over the graph. The models `gcn` and `gat` set it."""
    layers: int = Field(2, ge=1, le=64)
    """How many are stacked."""
    units: Width = 50
    """The width of a GCN layer, or of a GAT head."""
    heads: int = Field(6, ge=1, le=256)
    """Attention heads, whose outputs are joined. GAT only."""
    units_per: Annotated[Literal["head", "layer"], AnyCase] = "head"
    """With `layer`, the heads share `units` between them, so that their number leaves the width alone."""
    source: Annotated[Literal["parse", "self", "chain", "random"], AnyCase] = "parse"
    """The parse, or a control: self-loops alone, each word headed by the one before, or a fixed random tree."""
    gather: Annotated[Literal["children", "head", "both"], AnyCase] = "children"
    """Whom a word gathers from, besides itself."""
    norm: Annotated[Literal["row", "symmetric"], AnyCase] = "row"
    """`row` is D^-1 A, and `symmetric` is D^-1/2 A D^-1/2. GCN only."""
    activation: Annotated[Literal["relu", "elu", "tanh"] | None, AnyCase] = None
    """By default ReLU for GCN, and ELU for GAT."""
    skip: bool = False
    """Join the BiLSTM's output to the graph layers' output."""
    labels: bool = False
    """Each dependency label, in each direction, adds a learned vector to what is gathered. Parse only."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.layer == "gat" and self.units_per == "layer" and self.units % self.heads:
            raise ValueError(
                f"{self.units} units cannot be shared by {self.heads} heads. Change one of them."
            )
        return self


class Decoder(Schema):
    layer: Annotated[Literal["softmax", "crf"], AnyCase] = "softmax"
    """`softmax` tags each token alone, and `crf` finds the best legal sequence of tags."""
    scheme: Annotated[Literal["iob2", "bioes"], AnyCase] = "iob2"
    """The tags that the model learns. `bioes` also marks a mention's end. Predictions are written as IOB2."""


class Train(Schema):
    optimizer: Annotated[Literal["nadam", "adam", "adamw"], AnyCase] = "nadam"
    """With PyTorch's defaults but for the rate."""
    lr: float = Field(5e-4, gt=0)
    """The learning rate."""
    batch_size: int = Field(32, ge=1)
    """Sentences per step."""
    max_epochs: int = Field(100, ge=1)
    """The best of them on dev is kept."""
    patience: int = Field(25, ge=1)
    """Stop after this many epochs with no gain on dev."""
    precision: Annotated[Literal["float32", "bfloat16"], AnyCase] = "float32"
    """`bfloat16` runs matrix products in it, which is faster only where the processor has it."""
    average: Share = 0.0
    """The decay per step of a moving average of the weights, which is what is scored and kept. 0 is off."""
    clip: float = Field(0.0, ge=0)
    """The gradient is scaled down to at most this norm. 0 is off."""
    schedule: Annotated[Literal["constant", "linear", "cosine"], AnyCase] = "constant"
    """`linear` and `cosine` rise to `lr` over the first 5% of `max_epochs`, and fall to 0 at its end."""


class Settings(Schema):
    model: Annotated[str, AnyCase]
    """A preset of the other settings. By default, the variant's name."""
    words: Words = Words()
    chars: Chars = Chars()
    lstm: Lstm = Lstm()
    graph: Graph = Graph()
    decoder: Decoder = Decoder()
    train: Train = Train()
    parser: str = "en_core_web_sm"
    """A spaCy pipeline, by name or path, or `gold` for the trees of a CoNLL-U corpus."""

    @property
    def parsed(self) -> bool:
        return self.graph.layer != "none" and self.graph.source == "parse"

    @property
    def components(self) -> list[str]:
        parts = {
            "words": True,
            "char CNN": self.chars.layer == "cnn",
            self.graph.layer.upper(): self.graph.layer != "none",
            "parse": self.parsed,
            "skip": self.graph.layer != "none" and self.graph.skip,
            "arc labels": self.parsed and self.graph.labels,
            "CRF": self.decoder.layer == "crf",
            "BIOES": self.decoder.scheme == "bioes",
        }
        return [part for part, present in parts.items() if present]

    def used(self) -> dict[str, Any]:
        """The settings that bear on this model, so that the others never split one run into two."""
        unused: dict[str, Any] = {}
        for name, part in ("chars", self.chars), ("graph", self.graph):
            if part.layer == "none":
                unused[name] = set(type(part).model_fields) - {"layer"}
        if self.graph.layer != "none":
            unused["graph"] = {"norm"} if self.graph.layer == "gat" else {"heads", "units_per"}
            if self.graph.source == "self":
                unused["graph"] |= {"gather", "norm"}
            if not self.parsed:
                unused["graph"] |= {"labels"}
        if not self.parsed:
            unused["parser"] = True
        return self.model_dump(exclude=unused)
