"""Core-seconds to a good tagger on NCBI-disease: the preset `fast`, against `features-crf` and spaCy.

    python benchmarks/time_to_score.py [--json] [--seeds 3 | --seeds '[10, 11, 12]'] [--vectors FILE]

vs_released       Mean core-seconds of a whole `features-crf` run, over those of `fast`. It counts only if
                  `within_tolerance` is true: the mean dev F1 of `fast` is at most 0.5 lower. `features-crf`
                  has the README's settings, but runs today's code. That is somewhat faster than the
                  release's, which can only lower the ratio.
vs_spacy          Core-seconds of `spacy train` up to the evaluation with its best dev F1, over the mean of
                  those of `fast` up to the first epoch that reaches that F1. Null if a seed never does.
tagging_vs_spacy  Tokens tagged per core-second by the first seed of `fast`, over those of spaCy's best model.
                  They tag the tokenised dev sentences in turns. A first round is not counted.

Core-seconds are CPU time, on one thread. On every side they include reading the prepared corpus, building
the model, training, each evaluation on dev and each checkpoint. A whole run also includes saving the model,
loading it and scoring it on dev. Our runs log to W&B offline, whose own process is not counted.

What a study pays only once is left out on every side, and listed under `one_off_seconds`: imports, and
preparation (reading the corpus, indexing the vectors and, for `features-crf`, parsing). `with_one_off` has
the two ratios with all of that added to a single run.

spaCy runs once, with its default seed and stopping rule, on our tokens and sentences. Its config is that of
`spacy init config --lang en --pipeline ner`, with static vectors switched on. `--optimize accuracy` would
switch them on too, but with an encoder of 14 times the weights, a slower rival. On both sides a cased token
falls back on its lower-case vector, so `vector_coverage` should be equal. Our scorer scores both.
"""

import argparse
import json
import logging
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, redirect_stdout
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import spacy_contestant
from threadpoolctl import threadpool_limits

from ablate.api.designs import design_of
from ablate.engine import machine, worker
from ablate.engine.messages import RunRequest, request_for
from ablate.ner import scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.data.splits import read_split
from ablate.ner.predict.predictor import Passage, Predictor
from ablate.ner.vectors import index, vectors
from ablate.store.store import Store
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from ablate.tracking.trackers import trackers_of

RELEASED = "features-crf"
README = {"lr": 2e-3, "max_epochs": 40, "patience": 8}
PRECISION = "float32" if machine.lacks_bfloat16("cpu") else "bfloat16"
TOLERANCE = 0.5
TAGGING_ROUNDS = 7
IMPORTS = (
    "import ablate.engine.worker, ablate.engine.loop.fit, ablate.ner.models.neural, seqeval.metrics, wandb"
)
Figures = dict[str, Any]


def cpu_time() -> float:
    """Of this process, and of its children that have ended."""
    return time.process_time() + sum(os.times()[2:4])


def rounded(figures: Any) -> Any:
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2))


def logged(title: str, figures: Figures) -> Figures:
    print(f"{title}: {json.dumps(rounded(figures))}", file=sys.stderr, flush=True)
    return figures


class Stopwatch:
    """A tracker that notes the CPU time at the end of each epoch."""

    def __init__(self) -> None:
        self.started, self.epochs = cpu_time(), {}

    def start(self, request: RunRequest) -> "Stopwatch":
        return self

    def log_curve(self, curve: list[Any]) -> None:
        self.epochs[len(curve)] = cpu_time() - self.started

    def finish(self, *_: Any) -> list[str]:
        return []

    log = log_media = finish


def planned(home: Path, study: Figures, variant: Figures) -> tuple[list[RunRequest], float]:
    """A request for each seed, in a new store, and the core-seconds of preparing their inputs."""
    home.mkdir()
    Store().downloads.mkdir(parents=True, exist_ok=True)
    Store(home).downloads.symlink_to(Store().downloads)
    started = cpu_time()
    design = design_of(load({**study, "variants": {variant["model"]: variant}}, home=home), home=home)
    requests = [request_for(run, design, "cpu") for run in Plan(design).fixed()]
    seconds = cpu_time() - started
    return [request.model_copy(update={"trackers": trackers_of(design)}) for request in requests], seconds


def ours(request: RunRequest) -> Figures:
    watch = Stopwatch()
    outcome = worker.execute(
        request.model_copy(update={"trackers": [*request.trackers, watch]}), supervised=False
    )
    seconds = cpu_time() - watch.started
    if outcome.state != "done":
        sys.exit(f"{request.title}: {outcome.reason}")
    result = Store(request.home).run(request.job.id).result()
    figures = {
        "seed": request.ref.seed,
        "seconds": seconds,
        "dev_f1": result.dev.values["f1"],
        "best_epoch": result.best_epoch,
        "curve": [{"seconds": watch.epochs[point.epoch], "f1": point.dev} for point in result.curve],
    }
    return logged(request.title, figures)


def stored_vectors(request: RunRequest) -> Iterator[index.Row]:
    table = Store(request.home).input("vectors", request.job.inputs["vectors"]) / index.TABLE
    with closing(sqlite3.connect(table)) as database:
        for word, vector in database.execute("SELECT word, vector FROM vectors"):
            yield word.decode(), np.frombuffer(vector, "<f4")


def f1(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> float:
    return scoring.f1(*scoring.count(gold, predicted))


def tagging(taggers: dict[str, Callable[..., list[Sentence]]], dev: list[Sentence]) -> Figures:
    text = [Sentence(sentence.tokens) for sentence in dev]
    tokens = sum(len(sentence.tokens) for sentence in text)
    scores = {name: f1(dev, tag(text)) for name, tag in taggers.items()}

    def speed(tag: Callable[..., list[Sentence]]) -> float:
        started = time.process_time()
        tag(text)
        return tokens / (time.process_time() - started)

    turns = [{name: speed(tag) for name, tag in taggers.items()} for _ in range(TAGGING_ROUNDS)]
    ratios = [turn["fast"] / turn["spacy"] for turn in turns]
    return {
        "ratio": median(ratios),
        "spread": [min(ratios), max(ratios)],
        "tokens_per_second": {name: round(median(turn[name] for turn in turns)) for name in taggers},
        "dev_f1": scores,
    }


def against_spacy(folder: Path, request: RunRequest, max_steps: int | None) -> tuple[Figures, Figures]:
    """The figures of spaCy's training, and those of tagging."""
    store, job = Store(request.home), request.job
    splits = {name: read_split(store, job.inputs[name]) for name in ("train", "dev")}
    folder.mkdir()
    preparation = spacy_contestant.prepare(folder, splits, stored_vectors(request))
    found = spacy_contestant.train(folder, max_steps)
    best, theirs = max(found["curve"], key=lambda point: point["f1"]), spacy_contestant.Tagger(folder)
    training = {
        "seconds_to_best": best["seconds"],
        "best_step": best["step"],
        "dev_f1": f1(splits["dev"], theirs(splits["dev"])),
        "dev_f1_by_its_scorer": best["f1"],
        "seconds": found["curve"][-1]["seconds"],
        "vector_coverage": theirs.coverage(splits["train"]),
        # The command that indexes the vectors pays for the imports too.
        "one_off_seconds": {"imports": found["imports"], "preparation": preparation - found["imports"]},
        "curve": found["curve"],
    }
    logged("spaCy", training)
    predictor = Predictor(job, store, job.settings.get("parser"), "cpu")

    def tag(sentences: list[Sentence]) -> list[Sentence]:
        return [passage.sentence for passage in predictor.tag(Passage(s, None) for s in sentences)]

    return training, logged("Tagging", tagging({"fast": tag, "spacy": theirs}, splits["dev"]))


def ratios(runs: dict[str, list[Figures]], rival: Figures, one_off: dict[str, Figures]) -> Figures:
    seconds, scores = (
        {side: mean(run[key] for run in runs[side]) for side in runs} for key in ("seconds", "dev_f1")
    )
    reached = {
        run["seed"]: next(
            (point["seconds"] for point in run["curve"] if point["f1"] >= rival["dev_f1"]), None
        )
        for run in runs["fast"]
    }
    never = [seed for seed, spent in reached.items() if spent is None]
    extra = {side: sum(parts.values()) for side, parts in one_off.items()}

    def pair(added: dict[str, float]) -> Figures:
        theirs = rival["seconds_to_best"] + added["spacy"]
        return {
            "vs_released": (seconds["released"] + added["released"]) / (seconds["fast"] + added["fast"]),
            "vs_spacy": None if never else theirs / (mean(reached.values()) + added["fast"]),
        }

    return {
        **pair(dict.fromkeys(extra, 0.0)),
        "with_one_off": pair(extra),
        "mean_seconds": seconds,
        "mean_dev_f1": scores,
        "dev_f1_gap": scores["fast"] - scores["released"],
        "within_tolerance": scores["fast"] >= scores["released"] - TOLERANCE,
        "seconds_to_spacys_f1": reached,
        "seeds_that_never_reach_it": never,
    }


def measure(folder: Path, model: str, source: str, seeds: int | list[int], limit: int | None) -> Figures:
    def requests_of(name: str, seeds: int | list[int], limit: int | None, variant: Figures) -> Any:
        study = {
            "datasets": [{"corpus": "ncbi-disease", "limit": limit}],
            "seeds": seeds,
            "evaluate": "dev",
            "base": {"words": {"vectors": source, "dim": 50}, "train": {"precision": PRECISION}},
        }
        return planned(folder / name, study, variant)

    started = cpu_time()
    subprocess.run([sys.executable, "-c", IMPORTS], check=True)
    imports, requests, one_off = cpu_time() - started, {}, {}
    for side, variant in {"fast": {"model": model}, "released": {"model": RELEASED, "train": README}}.items():
        # A tiny run first, which does the imports and any download.
        print(f"Warming up {variant['model']}.", file=sys.stderr)
        ours(requests_of(f"{side}-warm-up", 1, 20, {**variant, "train": {"max_epochs": 1}})[0][0])
        requests[side], preparation = requests_of(side, seeds, limit, variant)
        one_off[side] = logged(f"One-off, {side}", {"imports": imports, "preparation": preparation})
    runs: dict[str, list[Figures]] = {side: [] for side in requests}
    for turn in zip(*requests.values(), strict=True):
        for side, request in zip(requests, turn, strict=True):
            runs[side].append(ours(request))
    first = requests["fast"][0]
    rival, tagged = against_spacy(folder / "spacy", first, 100 if limit else None)
    one_off["spacy"] = rival.pop("one_off_seconds")
    found, inputs = ratios(runs, rival, one_off), first.job.inputs
    return {
        **{key: found.pop(key) for key in ("vs_released", "vs_spacy")},
        "tagging_vs_spacy": tagged.pop("ratio"),
        **found,
        "one_off_seconds": one_off,
        "tagging": tagged,
        "runs": runs,
        "spacy": rival,
        "model": model,
        "vectors": vectors.shown(source),
        "vector_coverage": vectors.coverage(Store(first.home), inputs["vectors"], inputs["train"]),
        "precision": PRECISION,
        "limit": limit,
        "hardware": machine.hardware("cpu"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--vectors", default="glove.6B", help="word vectors of 50 dimensions")
    parser.add_argument("--seeds", type=json.loads, default=3, help="a count, or a list such as [10,11,12]")
    parser.add_argument("--model", default="fast", help="another preset to time in place of `fast`")
    parser.add_argument("--limit", type=int, help="a smoke test: this many sentences, and 100 steps of spaCy")
    arguments = parser.parse_args()
    os.environ.update(machine.ONE_THREAD)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        threadpool_limits(1),
        redirect_stdout(sys.stderr),
    ):
        found = rounded(
            measure(Path(folder), arguments.model, arguments.vectors, arguments.seeds, arguments.limit)
        )
    print(
        json.dumps(found) if arguments.json else "\n".join(f"{key}: {value}" for key, value in found.items())
    )


if __name__ == "__main__":
    main()
