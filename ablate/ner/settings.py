"""The settings of a named-entity model. The defaults are the paper's, and ours where it is silent.

A default is part of every stored run's id: to change one, raise the family's version.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ablate.errors import suggest
from ablate.ner.layers.layer import LAYERS, Layer, named
from ablate.study.file.schema import AnyCase, Listed, Schema, Text

Off = BeforeValidator(lambda value: "none" if value is None or value is False else value)
NoItems = BeforeValidator(lambda value: [] if str(value).lower() in ("none", "false") else value)
Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=8192)]
OwnClass = Annotated[str, Field(pattern=":")]
SCHEMES = {"iob2": "iob2", "bioes": "iobes"}
"""What `corpus.tags` calls each value of `decoder.scheme`."""
EMBEDDERS = ("words", "chars", "features", "transformer", "pretrain", "embedder")
PARTS = (*EMBEDDERS, "encoder", "attention", "graph", "decoder")
"""From the bottom of a tagger to its top. The `layer` of each names one of `LAYERS`."""


def _one_of(*built_in: str) -> BeforeValidator:
    """A built-in layer, or a user's own as `module:Class`."""

    def check(value: Any) -> str:
        if isinstance(value, str) and ":" in value:
            return value
        if (name := str(value).lower()) not in built_in:
            fix = suggest(name, built_in)
            raise ValueError(f"there is no layer {value!r}. {fix} Name your own as module:Class.")
        return name

    return BeforeValidator(check, json_schema_input_type=Literal[built_in] | OwnClass)


class Replaceable(Schema):
    layer: str
    options: dict[str, Any] = Field(default_factory=dict)
    """The arguments of your own layer."""


class Words(Schema):
    layer: Annotated[Literal["table", "none"], AnyCase, Off] = "table"
    """`none` leaves word vectors out."""
    vectors: str = "glove.6B"
    """`glove.6B`, a file, `spacy:NAME`, `fit` (learned from the training text) or `random`."""
    dim: Width = 200
    """The word embedding size. Wider vectors are reduced by PCA, and narrower ones are refused."""
    tune: bool = True
    """Fine-tune the embeddings of the training words."""
    lowercase: bool = True
    """Words that differ only in case share an embedding. The character encoder still sees the case."""
    scale: float = Field(0.5, gt=0)
    """The standard deviation that the training words' vectors are scaled to."""
    rare: Share = 0.5
    """The probability of replacing a word that occurs once in training with the unknown word."""
    dropout: Share = 0.0
    """Word dropout: the probability of replacing any word with the unknown word in training."""
    twin: bool = False
    """Concatenate a frozen copy of each word's vector with the fine-tuned one."""
    sentence: bool = False
    """Concatenate the mean of the sentence's word vectors with each word's vector."""


class Chars(Schema):
    layer: Annotated[Literal[*LAYERS["chars"], "none"], AnyCase, Off] = "cnn"  # type: ignore[valid-type]
    """The character encoder."""
    dim: Width = 30
    """The size of the character embeddings, and of the character encoder's output."""
    max_length: int = Field(52, ge=1, le=1000)
    """Words are truncated to this many characters."""
    width: int = Field(3, ge=1, le=25)
    """The kernel size, in characters. CNN only."""


class Features(Schema):
    pos: bool = False
    """Each token's part of speech, from the parser."""
    abbreviations: bool = False
    """Whether a token looks like an abbreviation, or is part of the definition of one."""
    dim: Width = 16
    """The embedding size of each feature."""

    @property
    def layer(self) -> str:
        return "tables" if self.pos or self.abbreviations else "none"


class Transformer(Schema):
    name: Annotated[str, Off] = "none"
    """A Hugging Face encoder, by name or folder, whose output is concatenated with the other embeddings."""
    tune: bool = False
    """Fine-tune the transformer. A frozen one's output is cached, and shared by all runs."""
    lr: float = Field(3e-5, gt=0)
    """The transformer's learning rate, when it is fine-tuned."""
    layers: int = Field(4, ge=1)
    """A word's vector is the mean of this many last layers, at its first subword."""
    window: int = Field(512, ge=8)
    """Inputs with more subwords than this, or than the encoder takes, are split into overlapping windows."""

    @property
    def layer(self) -> str:
        return "none" if self.name == "none" else "tuned" if self.tune else "frozen"


class Pretrain(Schema):
    text: Annotated[list[Annotated[Text, Field(min_length=1)]], Listed, NoItems] = Field(default_factory=list)
    """Unlabelled text to fit frozen vectors to: files, globs, catalogue corpora, or `catalogue` for all."""
    dim: int = Field(100, ge=1, le=1000)
    """The size of those vectors, which are concatenated with the other embeddings."""
    subwords: bool = True
    """Also fit vectors to character n-grams, so that rare and unseen words get a vector."""
    scale: float = Field(0.5, gt=0)
    """The root mean square that each word's vector is scaled to."""

    @property
    def layer(self) -> str:
        return "frozen" if self.text else "none"


class Embedder(Replaceable):
    layer: Annotated[str, _one_of(*LAYERS["embedder"], "none"), Off] = "none"
    """Your own embedder, as `module:Class`. Its output is concatenated with the other embeddings."""


class Encoder(Replaceable):
    layer: Annotated[str, _one_of(*LAYERS["encoder"], "none"), Off] = "bilstm"
    """The sentence encoder: `bilstm`, `none`, or your own as `module:Class`."""


class Lstm(Schema):
    hidden: Width = 200
    """Hidden units."""
    hidden_per: Annotated[Literal["direction", "layer"], AnyCase] = "direction"
    """Whether `hidden` counts each direction's units, or both together."""
    dropout: Share = 0.5
    """The dropout rate before and after the encoder."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.hidden_per == "layer" and self.hidden % 2:
            raise ValueError(
                f"{self.hidden} units cannot be divided evenly between two directions. Make `hidden` even."
            )
        return self


class Attention(Schema):
    heads: int = Field(0, ge=0, le=256)
    """Self-attention heads, whose outputs are concatenated with the encoder's. 0 is off."""
    units: Width = 50
    """The width of a head."""

    @property
    def layer(self) -> str:
        return "scaled" if self.heads else "none"


class Graph(Replaceable):
    layer: Annotated[str, _one_of(*LAYERS["graph"], "none"), Off] = "none"
    """A graph layer, `none`, or your own as `module:Class`. The models `gcn` and `gat` set it."""
    layers: int = Field(2, ge=1, le=64)
    """The number of graph layers."""
    units: Width = 50
    """The width of a layer, or of each of its attention heads."""
    heads: int = Field(6, ge=1, le=256)
    """Attention heads, whose outputs are concatenated. Only for graph attention."""
    units_per: Annotated[Literal["head", "layer"], AnyCase] = "head"
    """With `layer`, `units` is divided among the heads, so the width does not depend on their number."""
    source: Annotated[Literal["parse", "self", "chain", "random"], AnyCase] = "parse"
    """The dependency parse or, as a control, only self-loops, a chain of words, or a random tree."""
    gather: Annotated[Literal["children", "head", "both"], AnyCase] = "children"
    """The neighbours that a word aggregates messages from, besides itself."""
    norm: Annotated[Literal["row", "symmetric"], AnyCase] = "row"
    """`row` is D^-1 A, and `symmetric` is D^-1/2 A D^-1/2. GCN only."""
    activation: Annotated[Literal["relu", "elu", "tanh"] | None, AnyCase] = None
    """By default ReLU for GCN, and ELU for graph attention."""
    skip: bool = False
    """A skip connection: concatenate the encoder's output with the graph layers' output."""
    labels: bool = False
    """Each dependency label, in each direction, adds a learned vector to the message. Parse only."""

    @property
    def head_units(self) -> int:
        return self.units if self.units_per == "head" else self.units // self.heads

    @model_validator(mode="after")
    def _suits_its_layer(self) -> Self:
        if self.layer != "none" and (check := named("graph", self.layer).check):
            check(self)
        return self


class Decoder(Replaceable):
    layer: Annotated[str, _one_of(*LAYERS["decoder"])] = "softmax"
    """`softmax` scores tokens, `crf` legal sequences, `semi-crf` whole spans; or `module:Class`."""
    scheme: Annotated[Literal["iob2", "bioes"], AnyCase] = "iob2"
    """The tags that the model learns. `bioes` also marks a mention's end. Predictions are written as IOB2."""


class Multitask(Schema):
    helpers: Annotated[list[Any], Listed] = Field(default_factory=list)
    """Corpora, as in `datasets`, for multi-task training. Each has its own output head."""
    share: float = Field(1.0, gt=0, le=100)
    """How many of the helpers' batches an epoch draws, for each batch of the dataset itself."""


class Crfsuite(Schema):
    l1: float = Field(0.1, ge=0)
    """The L1 regularization coefficient."""
    l2: float = Field(0.1, ge=0)
    """The L2 regularization coefficient."""
    iterations: int = Field(100, ge=1)
    """At most this many steps of L-BFGS."""
    window: int = Field(2, ge=0, le=10)
    """How many tokens on each side give features."""
    clusters: Annotated[list[Annotated[int, Field(ge=2, le=100_000)]], Listed] = Field(default_factory=list)
    """Numbers of clusters. The training words' vectors are clustered once for each, to give features."""


class Train(Schema):
    optimizer: Annotated[Literal["nadam", "adam", "adamw"], AnyCase] = "nadam"
    """The optimizer, with PyTorch's defaults except for the learning rate."""
    lr: float = Field(5e-4, gt=0)
    """The learning rate."""
    batch_size: int = Field(32, ge=1)
    """Sentences per step."""
    max_epochs: int = Field(100, ge=1)
    """The maximum number of epochs. The best epoch on dev is kept."""
    patience: int | None = Field(25, ge=1)
    """Early stopping: stop after this many epochs with no improvement on dev. `null` turns it off."""
    precision: Annotated[Literal["float32", "bfloat16"], AnyCase] = "float32"
    """`bfloat16` is mixed precision, which is faster only on hardware that supports it."""
    average: Share = 0.0
    """The per-step decay of an exponential moving average of the weights, scored in their place. 0 is off."""
    clip: float = Field(0.0, ge=0)
    """Gradient clipping: the maximum gradient norm. 0 is off."""
    schedule: Annotated[Literal["constant", "linear", "cosine"], AnyCase] = "constant"
    """The learning rate schedule. `linear` and `cosine` warm up for 5% of `max_epochs`, then decay to 0."""


class Settings(Schema):
    model: Annotated[str, AnyCase]
    """A preset of the other settings. By default, the variant's name."""
    words: Words = Words()
    chars: Chars = Chars()
    features: Features = Features()
    transformer: Transformer = Transformer()
    pretrain: Pretrain = Pretrain()
    embedder: Embedder = Embedder()
    encoder: Encoder = Encoder()
    lstm: Lstm = Lstm()
    attention: Attention = Attention()
    graph: Graph = Graph()
    decoder: Decoder = Decoder()
    multitask: Multitask = Multitask()
    crfsuite: Crfsuite = Crfsuite()
    train: Train = Train()
    parser: str = "en_core_web_sm"
    """A spaCy pipeline, by name or path, or `gold` for the trees of a CoNLL-U corpus."""

    @property
    def parsed(self) -> bool:
        return self.graph.layer != "none" and self.graph.source == "parse"

    @property
    def own_layers(self) -> dict[str, Replaceable]:
        return {name: part for name, part in self if isinstance(part, Replaceable) and ":" in part.layer}

    @property
    def layers(self) -> dict[str, Layer]:
        """By part, those that a neural model has."""
        chosen = {part: getattr(self, part).layer for part in PARTS}
        return {part: named(part, name) for part, name in chosen.items() if name != "none"}
