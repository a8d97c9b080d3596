"""The neural tagger: embedders, a BiLSTM, graph layers and a decoder, as the settings choose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from ablate.ner import optimizers, scoring
from ablate.ner.averaging import Average
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import decode
from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.data_module import NerData
from ablate.ner.inputs.graphs import label_count
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.layers.bilstm import BiLSTM
from ablate.ner.layers.char_cnn import CharCNN
from ablate.ner.layers.crf import CRF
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
            self.graph.append(layer := _graph_layer(width, settings.graph, lexicon))
            width = layer.width
        self.skip = settings.graph.skip and len(self.graph) > 0
        decoder = CRF if settings.decoder.layer == "crf" else Softmax
        self.decoder = decoder(width + self.skip * self.encoder.width, lexicon.tags)
        self.average: Average | None = None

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
            sentence = replace(sentences[at], spans=spans)
            legal = self.lexicon.tags_of(sentence)
            loose = tuple(start for start, end, _ in spans if tags[start:end] != legal[start:end])
            tagged[at] = replace(sentence, loose=loose)
        return tagged

    @property
    def data(self) -> NerData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def on_train_start(self) -> None:
        self.tokens_per_batch = self.data.tokens_per_batch
        self.trained = [weight for weight in self.parameters() if weight.requires_grad]
        if self.average:
            self.average.aside = [weight.to(self.device) for weight in self.average.aside]
        elif decay := self.settings.train.average:
            self.average = Average(decay, [weight.detach().clone() for weight in self.trained])

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        train = self.settings.train
        if self.average:
            self.average.show(self.trained, False)
        if train.schedule != "constant":
            steps = train.max_epochs * int(self.trainer.num_training_batches)
            factor = optimizers.rate_factor(train.schedule, self.global_step, steps)
            for group in self.trainer.optimizers[0].param_groups:
                group["lr"] = group.setdefault("peak", group["lr"]) * factor

    def training_step(self, batch: Batch) -> Tensor:
        # Not by this batch's own size, which would weigh the tokens of short sentences more.
        return self.decoder.loss(self(batch), batch) / self.tokens_per_batch

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.settings.train.clip:
            nn.utils.clip_grad_norm_(self.trained, self.settings.train.clip, foreach=True)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if self.average:
            self.average.update(self.trained, self.global_step)

    def on_validation_epoch_start(self) -> None:
        # Until the next step, so that the average is also what the loop keeps as the epoch's weights.
        if self.average:
            self.average.show(self.trained, True)
        self.tagged: dict[int, Sentence] = {}

    def validation_step(self, batch: Batch) -> None:
        self.tagged.update(self.tag(batch, self.data.dev.sentences))

    def on_validation_epoch_end(self) -> None:
        gold = [self.data.dev.sentences[at] for at in self.tagged]
        self.log("dev_f1", scoring.f1(*scoring.count(gold, list(self.tagged.values()))))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.average:
            checkpoint["average"] = vars(self.average)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "average" in checkpoint:
            self.average = Average(**checkpoint["average"])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return optimizers.optimizer([w for w in self.parameters() if w.requires_grad], self.settings.train)


def _graph_layer(width: int, graph: Graph, lexicon: Lexicon) -> GCN | GAT:
    labels = label_count(lexicon.relations) if graph.labels else 0
    activation = ACTIVATIONS[str(graph.activation)]()
    if graph.layer == "gcn":
        return GCN(width, graph.units, graph.norm, activation, labels)
    units = graph.units if graph.units_per == "head" else graph.units // graph.heads
    return GAT(width, units, graph.heads, activation, labels)
