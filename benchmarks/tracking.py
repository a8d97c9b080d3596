"""What logging adds to a tagger's run, in CPU time: python benchmarks/tracking.py [EPOCHS [MODEL]]

Two whole runs differ by more than that from noise alone, so the logging is timed inside one run. The figure
is an upper bound: it takes in counting dev's F1, which a run needs anyway. A first run of one epoch pays
for the imports, and shows what starting W&B's service costs, which a worker does once.
"""

import json
import logging
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from functools import wraps
from pathlib import Path
from typing import Any

import wandb

from ablate.api.running import RunOptions, train
from ablate.engine.loop.fit import LightningLoop
from ablate.engine.recording import LoopRecorder
from ablate.ner.models.tagger import NeuralTagger
from ablate.study.file.loading import load
from ablate.tracking.wandb.tracker import WandbRun

TIMED = {
    "the tagger's values": (
        NeuralTagger,
        "on_before_optimizer_step on_train_batch_end on_validation_epoch_end",
    ),
    "the history, and handing it to W&B": (LoopRecorder, "on_epoch"),
    "starting and finishing W&B's run": (WandbRun, "__init__ finish"),
    "fit": (LightningLoop, "fit"),
}
spent: Counter[str] = Counter()


def timed(part: str, method: Any) -> Any:
    @wraps(method)
    def call(*arguments: Any, **named: Any) -> Any:
        began = time.process_time()
        try:
            return method(*arguments, **named)
        finally:
            spent[part] += time.process_time() - began  # type: ignore[assignment]

    return call


def main(epochs: int, model: str) -> None:
    logging.disable(logging.INFO)
    os.environ.pop("WANDB_MODE", None)
    for part, (owner, names) in TIMED.items():
        for name in names.split():
            setattr(owner, name, timed(part, getattr(owner, name)))
    with tempfile.TemporaryDirectory() as home:
        study = {"datasets": ["sample"], "seeds": 1, "base": {"words": {"vectors": "random"}}}
        (file := Path(home, "study.yaml")).write_text(
            json.dumps(study | {"variants": {"a": {"model": model}}})
        )
        service = []
        for length in 1, epochs:
            spent.clear()
            assert not train(load(file, [f"train.max_epochs={length}"]), RunOptions(0, home=home)).failures
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            wandb.teardown()
            service.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    spent["W&B's service, past its start"] = max(service[1] - service[0], 0)
    whole = spent.pop("fit")
    print(f"{epochs} epochs of {model} on sample: {whole:.1f} s of CPU. W&B is offline.")
    for part, seconds in [*spent.items(), ("in all", sum(spent.values()))]:
        print(f"{100 * seconds / whole:5.2f}%  {part}")
    print(f"Starting W&B's service: {service[0]:.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20, sys.argv[2] if len(sys.argv) > 2 else "char")
