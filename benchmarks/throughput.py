"""Training tokens per second on NCBI-disease at the paper's sizes, against a plain implementation and Flair.

    python benchmarks/throughput.py [--json] [--rounds 3] [--no-flair] [--best PATH=VALUE]

The contestants take turns on one thread. Ours trains a whole epoch a turn, through the product's loop with
its checkpoint and W&B; only dev scoring is left out, as the others do none. They train on random batches.
A first round, in which all compile their kernels, is not counted.
"""

import argparse
import itertools
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
import warnings
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import plain
import torch
from pytorch_lightning import Callback
from torch.utils.data import DataLoader

from ablate.api.designs import design_of
from ablate.engine import machine
from ablate.engine.loop.fit import LightningLoop, set_up
from ablate.engine.messages import Outcome, RunRequest, request_for
from ablate.ner.fast.linear import linear
from ablate.ner.models import neural
from ablate.ner.parses.parses import read_parses
from ablate.store.store import Store
from ablate.study.file.loading import load
from ablate.study.file.wandb_spec import WandbSpec
from ablate.study.plan import Plan
from ablate.tracking.wandb.tracker import WandbTracker

BEST = [] if machine.lacks_bfloat16("cpu") else ["train.precision=bfloat16"]
FLAIR = "flair==0.15.1"
BATCHES = {"plain": 40, "flair": 20}
RATIOS = {
    "gat_vs_plain_float32": ("gat float32", "plain"),
    "gat_vs_plain_best": ("gat best", "plain"),
    "char_vs_flair": ("char best", "flair"),
    "crf_time_vs_char": ("char best", "char-crf best"),
}
Contestant = Callable[[], float]


def planned(model: str, overrides: list[str]) -> RunRequest:
    # Random vectors cost as much to train as any others, and need no download.
    study = {"datasets": "ncbi-disease", "seeds": 1, "evaluate": "dev", "variants": {model: {}}}
    plan = Plan(design_of(load(study, ["words.vectors=random", *overrides])))
    return request_for(plan.fixed()[0], plan.design, "cpu")


class Stopwatch(Callback):
    seconds = 0.0

    def on_train_epoch_start(self, *_: Any) -> None:
        self.seconds -= time.perf_counter()

    def on_train_end(self, *_: Any) -> None:
        self.seconds += time.perf_counter()

    on_validation_start, on_validation_end = on_train_end, on_train_epoch_start


def ours(request: RunRequest) -> Contestant:
    def turn() -> float:
        set_up(request.job)
        tagger, data = neural.build(request.job, Store())
        with tempfile.TemporaryDirectory() as home:
            tracker = WandbTracker(home=home, spec=WandbSpec().in_effect())
            mirror, watch = tracker.start(request.model_copy(update={"home": home})), Stopwatch()
            loop = LightningLoop(
                request.job, Store(home).run("turn"), request.metric, "cpu", mirror.log_curve
            )
            loop.fit(tagger, data, monitor="dev_f1", max_epochs=1, patience=None, callbacks=[watch])
            mirror.finish(Outcome(state="done"), None)
        return int(data.train.lengths.sum()) / watch.seconds

    return turn


def first_draft(request: RunRequest) -> Contestant:
    tagger, data = neural.build(request.job, Store())
    settings, lexicon = tagger.settings, tagger.lexicon
    parses = read_parses(Store(), request.job.inputs["train_parses"])
    examples = [
        plain.example(sentence, parse.heads, lexicon, settings.chars.max_length)
        for sentence, parse in zip(data.train.sentences, parses, strict=True)
    ]
    model = plain.PlainTagger(settings, lexicon)
    optimizer = torch.optim.NAdam(model.parameters(), settings.train.lr)
    shuffler = torch.Generator().manual_seed(0)
    loader = DataLoader(
        examples, settings.train.batch_size, True, collate_fn=plain.collate, generator=shuffler
    )

    def turn() -> float:
        tokens, started = 0, time.perf_counter()
        for batch in itertools.islice(loader, BATCHES["plain"]):
            optimizer.zero_grad()
            model.loss(*batch).backward()
            optimizer.step()
            tokens += int(batch[3].sum())
        return tokens / (time.perf_counter() - started)

    return turn


def flair(request: RunRequest, stack: ExitStack) -> Contestant:
    home = Store().cache / "flair"
    if not (home / "installed").exists():
        print(f"Installing {FLAIR} into {home}.", file=sys.stderr)
        venv.create(home, with_pip=True, clear=True)
        same_torch = f"torch=={torch.__version__.partition('+')[0]}"
        subprocess.run([home / "bin/pip", "install", "-q", FLAIR, same_torch], check=True, stdout=sys.stderr)
        (home / "installed").touch()
    tagger, data = neural.build(request.job, Store())
    settings = tagger.settings
    given = {
        "sentences": [(sentence.tokens, sentence.spans) for sentence in data.train.sentences],
        "words": tagger.lexicon.words,
        "dim": settings.words.dim,
        "char_dim": settings.chars.dim,
        "hidden": settings.lstm.hidden,
        "batch_size": settings.train.batch_size,
    }
    (home / "given.json").write_text(json.dumps(given))
    command = [home / "bin/python", Path(__file__).with_name("flair_contestant.py"), home / "given.json"]
    process = stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, text=True))

    def turn() -> float:
        print(BATCHES["flair"], file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return turn


def matrix_speed(dtype: torch.dtype) -> float:
    """The core's best operations per second on a large matrix product, by the faster of two libraries."""
    matrix, times = torch.randn(768, 768, dtype=dtype), []
    for product in [torch.mm, linear] * 10:
        started = time.perf_counter()
        product(matrix, matrix)
        times.append(time.perf_counter() - started)
    return 2 * 768**3 / min(times)


def operations_per_token(request: RunRequest) -> int:
    """Of the BiLSTM's and the graph layers' matrix products: two a weight, once forward and twice back."""
    tagger, _ = neural.build(request.job, Store())
    return 6 * sum(
        w.numel() for part in (tagger.encoder, tagger.graph) for w in part.parameters() if w.dim() == 2
    )


def measure(rounds: int, best: list[str], with_flair: bool) -> dict[str, Any]:
    requests = {
        "gat float32": planned("gat", []),
        "gat best": planned("gat", best),
        "char best": planned("char", best),
        "char-crf best": planned("char", [*best, "decoder.layer=crf"]),
    }
    set_up(requests["gat float32"].job)
    precisions = {name: request.job.settings["train"]["precision"] for name, request in requests.items()}
    with ExitStack() as stack:
        contestants = {name: ours(request) for name, request in requests.items()}
        contestants["plain"] = first_draft(requests["gat float32"])
        if with_flair:
            contestants["flair"] = flair(requests["char best"], stack)
        for precision in set(precisions.values()):
            contestants[precision] = partial(matrix_speed, getattr(torch, precision))
        turns = [{name: turn() for name, turn in contestants.items()} for _ in range(1 + rounds)][1:]

    def median(name: str) -> float:
        return statistics.median(turn[name] for turn in turns)

    ratios = {
        key: [turn[a] / turn[b] for turn in turns] for key, (a, b) in RATIOS.items() if b in contestants
    }
    return {
        **{key: round(statistics.median(values), 2) for key, values in ratios.items()},
        "spread": {key: [round(min(values), 2), round(max(values), 2)] for key, values in ratios.items()},
        "best_settings": best,
        "tokens_per_second": {
            name: round(median(name)) for name in contestants if name not in precisions.values()
        },
        "ceiling_gflops": {precision: round(median(precision) / 1e9, 1) for precision in precisions.values()},
        "share_of_ceiling": {
            name: round(median(name) * operations_per_token(request) / median(precisions[name]), 2)
            for name, request in requests.items()
        },
        "rounds": rounds,
        "hardware": machine.hardware("cpu"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-flair", action="store_true")
    parser.add_argument(
        "--best", action="append", default=[], metavar="PATH=VALUE", help="a further fast setting"
    )
    arguments = parser.parse_args()
    # Or the contestants would push each other's kernels out of it, which befalls none of them alone.
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = "16384"
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with redirect_stdout(sys.stderr):
        found = measure(arguments.rounds, BEST + arguments.best, not arguments.no_flair)
    print(
        json.dumps(found) if arguments.json else "\n".join(f"{key}: {value}" for key, value in found.items())
    )


if __name__ == "__main__":
    main()
