"""The neural tagger: embedders, an encoder, graph layers and a decoder, as the settings choose."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from ablate.ner import scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import tagged
from ablate.ner.fast import optimizers
from ablate.ner.fast.dropout import Dropout
from ablate.ner.fast.precision import computing_in
from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.data_module import NerData
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.layers.stack import Outside, Stack
from ablate.ner.models.averaging import Average
from ablate.ner.pretrained.word_encoder import PretrainedEncoder
from ablate.ner.settings import EMBEDDERS, SCHEMES, Settings

LOG_EVERY = 50
"""In batches. Reading a value makes a GPU wait."""


class NeuralTagger(LightningModule):
    def __init__(
        self, settings: Settings, lexicon: Lexicon, table: Tensor, outside: Outside | None = None
    ) -> None:
        """`table` holds the word table's starting rows."""
        super().__init__()
        self.settings, self.lexicon = settings, lexicon
        stack, layers = Stack(settings, lexicon, table, outside or Outside()), settings.layers
        embedders = [stack.make(part) for part in EMBEDDERS if part in layers]
        self.embedders, stack.width = nn.ModuleList(embedders), sum(layer.width for layer in embedders)
        self.dropout = Dropout(settings.lstm.dropout)
        self.encoder = stack.push("encoder")
        self.attention = stack.push("attention")
        encoded, depth = stack.width, settings.graph.layers if "graph" in layers else 0
        self.graph = nn.ModuleList(stack.push("graph") for _ in range(depth))
        self.skip = settings.graph.skip and depth > 0
        stack.width += self.skip * encoded
        corpora = map(lexicon.of_corpus, range(1 + len(lexicon.helper_types)))
        self.decoder, *others = (replace(stack, lexicon=corpus).make("decoder") for corpus in corpora)
        self.helper_decoders = nn.ModuleList(others)
        self.average: Average | None = None
        self.grad_norm: Tensor | None = None
        self.tokens, self.since = 0, 0.0
        """The tokens trained on since the values were last logged, and when that was."""

    def forward(self, batch: Batch) -> Tensor:
        """The decoder's scores, [tokens, ...]."""
        with computing_in(self.settings.train.precision, self.device):
            x = self.dropout(torch.cat([embedder(batch) for embedder in self.embedders], dim=1))
            if self.encoder is not None:
                x = self.dropout(self.encoder(x, batch))
            x = encoded = x if self.attention is None else self.attention(x, batch)
            for layer in self.graph:
                x = layer(x, batch)
            return self.decoder_of(batch)(torch.cat([encoded, x], dim=1) if self.skip else x, batch)

    def decoder_of(self, batch: Batch) -> Any:
        return self.helper_decoders[batch.corpus - 1] if batch.corpus else self.decoder

    def loss(self, batch: Batch) -> Tensor:
        """Summed over the batch."""
        return self.decoder_of(batch).loss(self(batch), batch)

    def tag(self, batch: Batch, sentences: Sequence[Sentence]) -> dict[int, Sentence]:
        """The batch's members of `sentences`, by number, with the predicted spans."""
        names = self.lexicon.tags
        numbers = iter(self.decoder.decode(self(batch), batch).tolist())
        scheme = SCHEMES[self.lexicon.scheme]
        return {
            at: tagged(sentences[at], [names[next(numbers)] for _ in sentences[at].tokens], scheme)
            for at in batch.sentences
        }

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
        if not batch_idx:
            self.tokens, self.since = 0, time.perf_counter()
        if self.average:
            self.average.show(self.trained, False)
        if train.schedule != "constant":
            steps = train.max_epochs * int(self.trainer.num_training_batches)
            factor = optimizers.rate_factor(train.schedule, self.global_step, steps)
            for group in self.trainer.optimizers[0].param_groups:
                group["lr"] = group.setdefault("peak", group["lr"]) * factor

    def training_step(self, batch: Batch) -> Tensor:
        # Not by this batch's own size, which would weigh the tokens of short sentences more.
        return self.loss(batch) / self.tokens_per_batch

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.settings.train.clip:
            self.grad_norm = nn.utils.clip_grad_norm_(self.trained, self.settings.train.clip)
        elif self._logs_now():
            self.grad_norm = nn.utils.get_total_norm([w.grad for w in self.trained if w.grad is not None])

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if self.average:
            self.average.update(self.trained, self.global_step)
        self.tokens += len(batch.words)
        if self.logger and self._logs_now():
            values = {
                "step_loss": float(outputs["loss"]),
                "lr": self.trainer.optimizers[0].param_groups[0]["lr"],
            }
            if self.grad_norm is not None:
                values["grad_norm"] = float(self.grad_norm)
            now = time.perf_counter()
            self.logger.log_metrics(values | {"tokens_per_second": self.tokens / (now - self.since)})
            self.tokens, self.since = 0, now

    def _logs_now(self) -> bool:
        return (self.trainer.fit_loop.epoch_loop.batch_idx + 1) % LOG_EVERY == 0 or self.trainer.is_last_batch

    def on_validation_epoch_start(self) -> None:
        # Until the next step, so that the average is also what the loop keeps as the epoch's weights.
        if self.average:
            self.average.show(self.trained, True)
        self.tagged: dict[int, Sentence] = {}

    def validation_step(self, batch: Batch) -> None:
        self.tagged.update(self.tag(batch, self.data.dev.sentences))

    def on_validation_epoch_end(self) -> None:
        gold = [self.data.dev.sentences[at] for at in self.tagged]
        counts = _counts_by_type(gold, list(self.tagged.values()))
        correct, predicted, wanted = (count.total() for count in counts)
        self.log("dev_f1", scoring.f1(correct, predicted, wanted))
        if self.logger:
            values = {f"type_f1/{name}": scoring.f1(*(c[name] for c in counts)) for name in sorted(counts[2])}
            values["dev_precision"] = 100 * correct / max(predicted, 1)
            values["dev_recall"] = 100 * correct / max(wanted, 1)
            self.logger.log_metrics(values)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.average:
            checkpoint["average"] = vars(self.average)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "average" in checkpoint:
            self.average = Average(**checkpoint["average"])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        pretrained = {
            w for part in self.embedders if isinstance(part, PretrainedEncoder) for w in part.parameters()
        }
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [{"params": [w for w in trained if w not in pretrained]}]
        if pretrained:
            groups.append(
                {"params": [w for w in trained if w in pretrained], "lr": self.settings.transformer.lr}
            )
        return optimizers.optimizer(groups, self.settings.train)


def _counts_by_type(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> list[Counter[str]]:
    """Correct, predicted and gold spans."""
    wanted, found = (
        {(at, span) for at, s in enumerate(side) for span in s.spans} for side in (gold, predicted)
    )
    return [Counter(span.type for _, span in spans) for spans in (wanted & found, found, wanted)]
