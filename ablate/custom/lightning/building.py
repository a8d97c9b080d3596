"""Build a job's module, data module and optimizers from the store, with the same draws in every run."""

import importlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from types import MethodType
from typing import Any

import numpy as np
import torch
from filelock import FileLock

from ablate.custom import datasets
from ablate.custom.lightning import checks, objects, trainer
from ablate.custom.settings import ModuleSettings
from ablate.store.results import Job
from ablate.store.store import Store
from ablate.usercode import habits, modules


class Parts:
    """Imports the user's classes, so make it and use it in one scope."""

    def __init__(self, job: Job, store: Store) -> None:
        self.job, self.store, self.settings = job, store, ModuleSettings.model_validate(job.settings)
        self.stored = datasets.read(store, job.inputs["data"])
        # An import may draw or seed random numbers, and a worker that is reused imports only once.
        with fixed_draws():
            self.module_class = modules.load(store, job.inputs["module"], self.settings.module)
            self.data_class = modules.load(store, self.stored.code, self.stored.module)
            package = checks.package_of(self.module_class, "LightningModule")
            self.builder = objects.Builder(self.module_class, package)
            self.habit = habits.instantiating(store, job.inputs["module"], self.settings.module)
            dry = objects.Builder(self.module_class, package, dry=True)
            self.unbuilt = dry.arguments(self.settings.options, self.habit)
            self.callback_classes = [
                dry.target(written) for written in trainer.listed(self.settings, "callbacks")
            ]

    def lightning(self, part: str = "") -> Any:
        return importlib.import_module(self.builder.lightning + part)

    def module(self) -> Any:
        module = self.module_class(**self.builder.arguments(self.settings.options, self.habit))
        if self.settings.optimizer:
            module.configure_optimizers = MethodType(lambda own: self._optimizers(own), module)
        return module

    def hyperparameters(self) -> dict[str, Any]:
        """The arguments by which `load_from_checkpoint` builds the module. It has no way to read Hydra's."""
        options = self.settings.options
        built = {name: value for name, value in options.items() if self.unbuilt[name] is not value}
        if any("_target_" in written for written in objects.within(built)):
            return {name: value for name, value in options.items() if name not in built}
        return options | (
            {"_instantiator": f"{self.builder.lightning}.cli.instantiate_module"} if built else {}
        )

    def data(self) -> Any:
        store, stored = self.store, self.stored
        with fixed_draws():
            habit = habits.instantiating(store, stored.code, stored.module)
            builder = objects.Builder(self.data_class, self.builder.lightning)
            data = self.data_class(**builder.arguments(stored.arguments(store) | self.settings.data, habit))
        prepare_data, setup = data.prepare_data, data.setup

        @wraps(prepare_data)
        def prepare_alone() -> None:
            store.cache.mkdir(parents=True, exist_ok=True)
            with FileLock(store.cache / f"{stored.code}.lock"), fixed_draws():
                prepare_data()

        @wraps(setup)
        def set_up_alike(stage: Any) -> None:
            with fixed_draws():
                # Many data modules make their dev split only for "fit".
                setup(stage=type(stage)("fit") if stage == "validate" else stage)

        data.prepare_data, data.setup = prepare_alone, set_up_alike
        return data

    def _optimizers(self, module: Any) -> Any:
        optimizer = trainer.factory(self.settings.optimizer, self.builder)(module.parameters())
        if not (written := self.settings.lr_scheduler):
            return optimizer
        scheduler = trainer.factory(written, self.builder)(optimizer)
        monitor = objects.arguments_of(written).get("monitor") or self.settings.metric.dev
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": monitor}}


@contextmanager
def fixed_draws() -> Iterator[None]:
    """The same draws whatever the seed: a random split is one split, in every run and at every stage."""
    state = random_state()
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
    try:
        yield
    finally:
        set_random_state(state)


def random_state() -> tuple[Any, ...]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()


def set_random_state(state: tuple[Any, ...]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    torch.set_rng_state(state[2])
