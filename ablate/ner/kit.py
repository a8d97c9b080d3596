"""The checks that every neural model must pass, for ablate's own layers and for yours."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ablate.errors import InputError, SettingError
from ablate.ner import scoring
from ablate.ner.inputs.batch import Batch
from ablate.ner.inputs.data_module import NerData
from ablate.ner.models import neural
from ablate.ner.models.tagger import NeuralTagger
from ablate.ner.task import NerTask
from ablate.store.results import Job
from ablate.store.store import Store
from ablate.study import paths
from ablate.usercode import modules

SENTENCES = 8
STEPS = 400
SMALL = {
    "words": {"vectors": "random", "dim": 16, "rare": 0.0},
    "chars": {"dim": 8},
    "lstm": {"hidden": 24, "dropout": 0.0},
    "graph": {"units": 16, "heads": 4},
    "train": {"lr": 1e-2},
}


def check_model(settings: dict[str, Any], folder: str | Path = ".") -> None:
    """Raise AssertionError, saying what is amiss, unless the variant with these settings is sound.

    Gradients must reach all weights, a sentence must score the same alone and in a padded batch, a few
    sentences must be learnt by heart, and saving and loading must change nothing. The model is small unless
    `settings` say otherwise. Files and `module:Class` names are relative to `folder`.
    """
    with tempfile.TemporaryDirectory() as home, torch.random.fork_rng(devices=[]), modules.scope():
        store = Store(home)
        job = _job(NerTask(store, Path(folder)), settings)
        torch.manual_seed(0)
        tagger, data = neural.build(job, store)
        _gradients_reach_all_weights(tagger, data)
        _learns_by_heart(tagger, data)
        _same_alone_and_in_a_batch(tagger.eval(), data)
        _survives_saving(tagger, neural.build(job, store)[0].eval(), _whole(data))


def _job(task: NerTask, settings: dict[str, Any]) -> Job:
    try:
        resolved = task.resolve("char", SMALL, paths.merge(settings))
        task.check(resolved)
        (dataset,) = task.load([{"corpus": "sample", "limit": SENTENCES}])
        prepared = task.prepare(dataset, None, resolved, [0], test=False, dry=False)
    except SettingError as error:
        raise InputError(f"{'.'.join(map(str, error.place))}: {error.problem}") from None
    if not prepared or prepared.jobs[0].family != "neural":
        raise InputError("These checks are for neural models.")
    return prepared.jobs[0]


def _whole(data: NerData) -> Batch:
    return data.train.batch(list(range(len(data.train.sentences))))


def _steps(tagger: NeuralTagger, batches: list[Batch]) -> Iterator[None]:
    """Yields after each step, with its gradients still in place."""
    optimizer = tagger.configure_optimizers()
    while True:
        optimizer.zero_grad()
        loss = torch.stack([tagger.train().loss(batch) / len(batch.tags) for batch in batches]).sum()
        _expect(bool(loss.isfinite()), f"The loss is not finite: {float(loss.detach())}.")
        loss.backward()
        optimizer.step()
        yield


def _gradients_reach_all_weights(tagger: NeuralTagger, data: NerData) -> None:
    # With one unknown word, and over two steps, since a weight that starts at zero hides others at first.
    batches = [
        split.batch(list(range(min(SENTENCES, len(split.sentences)))))
        for split in (data.train, *data.helpers)
    ]
    batches[0].words[0] = 0
    steps = _steps(tagger, batches)
    next(steps), next(steps)
    idle = [
        name
        for name, weight in tagger.named_parameters()
        if weight.requires_grad and (weight.grad is None or not weight.grad.any())
    ]
    _expect(not idle, f"No gradient reaches these weights: {', '.join(idle)}.")


def _learns_by_heart(tagger: NeuralTagger, data: NerData) -> None:
    batch, gold, f1 = _whole(data), data.train.sentences, 0.0
    for step, _ in zip(range(1, STEPS + 1), _steps(tagger, [batch]), strict=False):
        if step % 10 == 0:
            with torch.no_grad():
                f1 = scoring.f1(*scoring.count(gold, list(tagger.eval().tag(batch, gold).values())))
            if f1 == 100:
                return
    _expect(False, f"After {STEPS} steps on {len(gold)} sentences, its F1 on them is {f1:.1f}, not 100.")


@torch.no_grad()
def _same_alone_and_in_a_batch(tagger: NeuralTagger, data: NerData) -> None:
    batch = _whole(data)
    tolerance = 1e-3 if tagger.settings.train.precision == "float32" else 0.2
    for number, together in enumerate(tagger(batch).split(batch.lengths.tolist())):
        alone = tagger(data.train.batch([number]))
        _expect(
            alone.shape == together.shape and torch.allclose(alone, together, tolerance, tolerance),
            "A sentence scores differently alone and in a batch: padding or other sentences leak into it, "
            "or a layer draws random numbers outside training.",
        )


@torch.no_grad()
def _survives_saving(tagger: NeuralTagger, fresh: NeuralTagger, batch: Batch) -> None:
    torch.save(tagger.state_dict(), saved := io.BytesIO())
    fresh.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    _expect(
        torch.equal(tagger(batch), fresh(batch)),
        "Saving and loading changes the scores. Keep every tensor in an nn.Parameter or a buffer.",
    )


def _expect(holds: bool, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)
