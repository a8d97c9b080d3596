"""A tiny BERT, from random weights, learns whether token 1 occurs in a sequence. Nothing is downloaded."""

import random

from transformers import (
    BertConfig,
    BertForSequenceClassification,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()

source = random.Random(0)  # The same data for every seed.
sequences = [[0] + [source.randrange(1, 12) for _ in range(7)] for _ in range(600)]
examples = [{"input_ids": tokens, "labels": int(1 in tokens)} for tokens in sequences]


def accuracy(found):
    return {"accuracy": 100 * float((found.predictions.argmax(-1) == found.label_ids).mean())}


set_seed(args.seed)
config = BertConfig(
    vocab_size=12, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
)
trainer = Trainer(
    model=BertForSequenceClassification(config),
    args=args,
    train_dataset=examples[:300],
    eval_dataset=examples[300:450],
    compute_metrics=accuracy,
)
trainer.train()
trainer.save_metrics("eval", trainer.evaluate())
trainer.save_metrics("test", trainer.predict(examples[450:]).metrics)
