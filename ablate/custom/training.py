"""Build a user's modules from a job, train them, and read their scores."""

import importlib
import math
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from ablate.custom import checks, datasets
from ablate.custom.restorer import Restorer
from ablate.custom.settings import ModuleSettings
from ablate.errors import RunError
from ablate.store.results import Job, Scores, Training
from ablate.store.store import Store
from ablate.study.task import Loop
from ablate.usercode import modules

PER_EXAMPLE = "per_example"
"""The key under which a validation or test step may return the metric of each example of its batch."""
_PRECISIONS = {"float32": "32-true", "bfloat16": "bf16-mixed"}


def train(job: Job, store: Store, loop: Loop) -> Training:
    settings = ModuleSettings.model_validate(job.settings)
    start = _random_state()
    module, data = _build(job, store)
    logged, limits = str(settings.metric.dev), settings.train
    training = loop.fit(
        module,
        data,
        monitor=logged,
        max_epochs=limits.max_epochs,
        patience=limits.patience,
        arguments=settings.options,
        # It listens from the first epoch, so that wrong per-example results cost no whole training.
        callbacks=[_scorer(module, logged)],
        precision=_PRECISIONS[limits.precision],
        gradient_clip_val=limits.clip,
        accumulate_grad_batches=limits.accumulate,
    )
    late = _lightning(module).callbacks.StochasticWeightAveraging
    if any(isinstance(callback, late) for callback in module.trainer.callbacks):
        training.warnings.append(
            "The scores are not those of averaged weights: StochasticWeightAveraging applies its average "
            "after the last validation, so no epoch can be chosen by it. Use Lightning's WeightAveraging."
        )
    # Imported and built afresh, from the same draws, as on test: what the checkpoint lacks shows on dev.
    _set_random_state(start)
    try:
        with modules.scope():
            new = _build(job, store)
            training.dev = _score(job, store, "validate", logged, *new, loop.device, loop.replay())
    except Exception as error:
        # Lightning lets validation rely on what `fit` left in the module.
        training.dev = _score(job, store, "validate", logged, module, data, loop.device, loop.replay())
        training.warnings.append(
            "The dev score is that of the module that trained, so nothing shows that its checkpoint is "
            f"whole. Validating a new one, restored as on test, raised {type(error).__name__}: {error}"
        )
    return training


def test(job: Job, store: Store, logged: str, device: str) -> Scores:
    return _score(job, store, "test", logged, *_build(job, store), device)


class Scorer:
    """A Lightning callback that reads the logged metric and, if the steps return them, each example's."""

    def __init__(self, logged: str) -> None:
        self.logged = logged
        self.batches: list[torch.Tensor] = []
        self.examples: list[float] = []
        self.value = math.nan

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        self.batches = []

    def on_validation_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any, **__: Any) -> None:
        if isinstance(outputs, Mapping) and PER_EXAMPLE in outputs:
            values = torch.as_tensor(outputs[PER_EXAMPLE]).detach()
            if values.dim() != 1:
                raise RunError(
                    f"'{PER_EXAMPLE}' has the shape {list(values.shape)}. Return one number for each example."
                )
            self.batches.append(values.cpu().double())

    on_test_batch_end = on_validation_batch_end

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        self._read(trainer, trainer.val_dataloaders, "dev")

    def on_test_end(self, trainer: Any, module: Any) -> None:
        self._read(trainer, trainer.test_dataloaders, "test")

    def _read(self, trainer: Any, loader: Any, split: str) -> None:
        if self.logged not in trainer.callback_metrics:
            raise RunError(
                f"The module did not log '{self.logged}' on {split}. It logged "
                f"{', '.join(trainer.callback_metrics) or 'nothing'}. Name the right one as metric.{split}."
            )
        self.value = float(trainer.callback_metrics[self.logged])
        if not self.batches or not math.isfinite(self.value):
            return
        if isinstance(getattr(loader, "sampler", None), _SHUFFLING):
            raise RunError(
                f"The {split} loader shuffles, so two runs' per-example results cannot be paired. "
                "Give it shuffle=False."
            )
        examples = torch.cat(self.batches)
        mean = float(examples.mean())
        # Lightning averages in the precision that the value was logged in.
        slack = (1e-4 if trainer.precision == "32-true" else 1e-2) * float(examples.abs().mean())
        if not abs(mean - self.value) <= slack:
            raise RunError(
                f"The mean of '{PER_EXAMPLE}' on {split} is {mean:.6g}, but '{self.logged}' is "
                f"{self.value:.6g}. Log that mean, with batch_size=, or return no '{PER_EXAMPLE}'."
            )
        self.examples, self.value = examples.tolist(), mean


_SHUFFLING = (
    torch.utils.data.RandomSampler,
    torch.utils.data.SubsetRandomSampler,
    torch.utils.data.WeightedRandomSampler,
)


def _scorer(module: Any, logged: str) -> Scorer:
    return type("Scorer", (Scorer, _lightning(module).Callback), {})(logged)


def _lightning(module: Any, part: str = "") -> Any:
    return importlib.import_module(checks.package_of(type(module), "LightningModule") + part)


def _build(job: Job, store: Store) -> tuple[Any, Any]:
    settings, stored = ModuleSettings.model_validate(job.settings), datasets.read(store, job.inputs["data"])
    # An import may draw or seed random numbers, and a worker that is reused imports only once.
    with _fixed_draws():
        module_class = modules.load(store, job.inputs["module"], settings.module)
        data_class = modules.load(store, stored.code, stored.module)
    with _fixed_draws():
        data = data_class(**stored.arguments(store), **settings.data)
    prepare_data, setup = data.prepare_data, data.setup

    @wraps(prepare_data)
    def prepare_alone() -> None:
        store.cache.mkdir(parents=True, exist_ok=True)
        with FileLock(store.cache / f"{stored.code}.lock"), _fixed_draws():
            prepare_data()

    @wraps(setup)
    def set_up_alike(stage: Any) -> None:
        with _fixed_draws():
            # Many data modules make their dev split only for "fit".
            setup(stage=type(stage)("fit") if stage == "validate" else stage)

    data.prepare_data, data.setup = prepare_alone, set_up_alike
    return module_class(**settings.options), data


@contextmanager
def _fixed_draws() -> Iterator[None]:
    """The same draws whatever the seed: a random split is one split, in every run and at every stage."""
    state = _random_state()
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
    try:
        yield
    finally:
        _set_random_state(state)


def _random_state() -> tuple[Any, ...]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()


def _set_random_state(state: tuple[Any, ...]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    torch.set_rng_state(state[2])


def _score(
    job: Job, store: Store, stage: str, logged: str, module: Any, data: Any, device: str, *callbacks: Any
) -> Scores:
    """Score the run's stored checkpoint, which Lightning restores into `module` and `data`."""
    settings, scorer = ModuleSettings.model_validate(job.settings), _scorer(module, logged)
    restorer = type("Restorer", (Restorer, _lightning(module, ".plugins.io").TorchCheckpointIO), {})(module)
    accelerator, _, index = device.partition(":")
    trainer = _lightning(module).Trainer(
        accelerator=accelerator,
        devices=[int(index)] if index else 1,
        plugins=[_lightning(module, ".plugins.environments").LightningEnvironment(), restorer],
        callbacks=[scorer, *callbacks],
        precision=_PRECISIONS[settings.train.precision],
        default_root_dir=store.run(job.id).path,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        inference_mode=False,
    )
    getattr(trainer, stage)(module, datamodule=data, ckpt_path=store.run(job.id).weights, verbose=False)
    if not math.isfinite(scorer.value):
        raise RunError(f"'{scorer.logged}' is not finite ({scorer.value}).")
    counts = [[value, 1.0] for value in scorer.examples]
    return Scores(values={settings.metric.name: scorer.value}, unit="example", counts=counts)
