"""Train a user's module, and score the checkpoint that was kept."""

import math
from typing import Any

from ablate.custom.lightning import trainer
from ablate.custom.lightning.building import Parts, fixed_draws, random_state, set_random_state
from ablate.custom.lightning.restorer import Restorer
from ablate.custom.lightning.scorer import Scorer, by_metric
from ablate.engine.loop.logger import logger_for
from ablate.errors import RunError
from ablate.store.results import Job, Scores, Training
from ablate.store.store import Store
from ablate.study.task import Loop
from ablate.usercode import modules


def train(job: Job, store: Store, loop: Loop) -> Training:
    start, parts = random_state(), Parts(job, store)
    settings, data, module = parts.settings, parts.data(), parts.module()
    logged = str(settings.metric.dev)
    with fixed_draws():
        arguments = trainer.for_fitting(settings, parts.builder, store.run(job.id).path)
    # It listens from the first epoch, so that wrong per-example results cost no whole training.
    arguments["callbacks"].append(_scorer(parts, logged))
    training = loop.fit(
        module,
        data,
        monitor=logged,
        patience=settings.train.patience,
        arguments=parts.hyperparameters(),
        **arguments,
    )
    late = parts.lightning().callbacks.StochasticWeightAveraging
    if any(isinstance(callback, late) for callback in module.trainer.callbacks):
        training.warnings.append(
            "The scores are not those of averaged weights: StochasticWeightAveraging applies its average "
            "after the last validation, so no epoch can be chosen by it. Use Lightning's WeightAveraging."
        )
    if training.dev:  # It has no validation.
        last = {settings.metric.name: training.curve[-1].dev}
        training.dev = Scores(values=by_metric(training.dev.values) | last, unit="example")
        return training
    # Imported and built afresh, from the same draws, as on test: what the checkpoint lacks shows on dev.
    set_random_state(start)
    try:
        with modules.scope():
            new = Parts(job, store)
            training.dev = _score(
                new, "validate", logged, new.data(), new.module(), loop.device, loop.replay()
            )
    except Exception as error:
        # Lightning lets validation rely on what `fit` left in the module.
        training.dev = _score(parts, "validate", logged, data, module, loop.device, loop.replay())
        training.warnings.append(
            "The dev score comes from the module in memory, so its checkpoint could not be verified. "
            "Validating a new module restored from the checkpoint, as is done for test, raised "
            f"{type(error).__name__}: {error}"
        )
    return training


def test(job: Job, store: Store, logged: str, device: str) -> Scores:
    parts = Parts(job, store)
    return _score(parts, "test", logged, parts.data(), parts.module(), device)


def _scorer(parts: Parts, logged: str) -> Scorer:
    return type("Scorer", (Scorer, parts.lightning().Callback), {})(logged)


def _score(parts: Parts, stage: str, logged: str, data: Any, module: Any, device: str, *more: Any) -> Scores:
    """Score the run's stored checkpoint, which Lightning restores into `module` and `data`."""
    lightning, scorer, folder = parts.lightning(), _scorer(parts, logged), parts.store.run(parts.job.id)
    restorer = type("Restorer", (Restorer, parts.lightning(".plugins.io").TorchCheckpointIO), {})
    with fixed_draws():
        arguments = trainer.for_scoring(parts.settings, parts.builder, folder.path, stage)
    accelerator, _, index = device.partition(":")
    scoring = lightning.Trainer(
        accelerator=accelerator,
        devices=[int(index)] if index else 1,
        plugins=[
            parts.lightning(".plugins.environments").LightningEnvironment(),
            restorer(module, parts.callback_classes),
        ],
        callbacks=[*arguments.pop("callbacks"), scorer, *more],
        logger=[theirs or logger_for(lightning, folder.path) for theirs in arguments.pop("logger")],
        default_root_dir=folder.path,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_autolog_hparams=False,
        **arguments,
    )
    getattr(scoring, stage)(module, datamodule=data, ckpt_path=folder.weights, verbose=False)
    if not math.isfinite(scorer.value):
        raise RunError(f"'{scorer.logged}' is not finite ({scorer.value}).")
    name, counts = parts.settings.metric.name, [[value, 1.0] for value in scorer.examples]
    return Scores(values=scorer.others | {name: scorer.value}, unit="example", counts=counts)
