"""The neural tagger: embedders, a BiLSTM, graph layers and a decoder, as the settings choose."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from ablate.ner import optimizers, scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import decode
from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.data_module import NerData
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.layers.bilstm import BiLSTM
from ablate.ner.layers.char_cnn import CharCNN
from ablate.ner.layers.dropout import Dropout
from ablate.ner.layers.gat import GAT
from ablate.ner.layers.gcn import GCN
from ablate.ner.layers.softmax import Softmax
from ablate.ner.layers.words import WordVectors
from ablate.ner.settings import Graph, Settings

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "tanh": nn.Tanh}


class Tagger(LightningModule):
    def __init__(self, settings: Settings, lexicon: Lexicon, table: Tensor) -> None:
        """`table` holds the word table's starting rows."""
        super().__init__()
        self.settings, self.lexicon = settings, lexicon
        lstm = settings.lstm
        embedders: list[WordVectors | CharCNN] = [WordVectors(table, settings.words)]
        if settings.chars.layer == "cnn":
            embedders.append(CharCNN(2 + len(lexicon.chars), settings.chars))
        self.embedders = nn.ModuleList(embedders)
        self.dropout = Dropout(lstm.dropout)
        hidden = lstm.hidden if lstm.hidden_per == "direction" else lstm.hidden // 2
        self.encoder = BiLSTM(sum(embedder.width for embedder in embedders), hidden)
        width = self.encoder.width
        self.graph = nn.ModuleList()
        for _ in range(settings.graph.layers if settings.graph.layer != "none" else 0):
            self.graph.append(layer := _graph_layer(width, settings.graph))
            width = layer.width
        self.skip = settings.graph.skip and len(self.graph) > 0
        self.decoder = Softmax(width + self.skip * self.encoder.width, lexicon.tags)

    def forward(self, batch: Batch) -> Tensor:
        """The decoder's scores, [tokens, tags]."""
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=self.settings.train.precision == "bfloat16"
        ):
            x = torch.cat([embedder(batch) for embedder in self.embedders], dim=1)
            x = encoded = self.dropout(self.encoder(self.dropout(x), batch))
            for layer in self.graph:
                x = layer(x, batch)
            return self.decoder(torch.cat([encoded, x], dim=1) if self.skip else x, batch)

    def tag(self, batch: Batch, sentences: Sequence[Sentence]) -> dict[int, Sentence]:
        """The batch's members of `sentences`, by number, with the predicted spans."""
        names = self.lexicon.tags
        numbers = iter(self.decoder.decode(self(batch), batch).tolist())
        tagged = {}
        for at in batch.sentences:
            tags = [names[next(numbers)] for _ in sentences[at].tokens]
            spans = decode(tags)
            loose = tuple(span.start for span in spans if tags[span.start].startswith("I-"))
            tagged[at] = replace(sentences[at], spans=spans, loose=loose)
        return tagged

    @property
    def data(self) -> NerData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def on_fit_start(self) -> None:
        self.tokens_per_batch = self.data.tokens_per_batch

    def training_step(self, batch: Batch) -> Tensor:
        # Not by this batch's own size, which would weigh the tokens of short sentences more.
        return self.decoder.loss(self(batch), batch) / self.tokens_per_batch

    def on_validation_epoch_start(self) -> None:
        self.tagged: dict[int, Sentence] = {}

    def validation_step(self, batch: Batch) -> None:
        self.tagged.update(self.tag(batch, self.data.dev.sentences))

    def on_validation_epoch_end(self) -> None:
        gold = [self.data.dev.sentences[at] for at in self.tagged]
        self.log("dev_f1", scoring.f1(*scoring.count(gold, list(self.tagged.values()))))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return optimizers.optimizer([w for w in self.parameters() if w.requires_grad], self.settings.train)


def _graph_layer(width: int, graph: Graph) -> GCN | GAT:
    activation = ACTIVATIONS[str(graph.activation)]()
    if graph.layer == "gcn":
        return GCN(width, graph.units, graph.norm, activation)
    units = graph.units if graph.units_per == "head" else graph.units // graph.heads
    return GAT(width, units, graph.heads, activation)
