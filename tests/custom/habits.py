"""Ordinary Lightning habits. Test is dev here, so a run's best epoch, dev score and test score must agree."""

import os
import random
import signal
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, TensorDataset

RANDOM = np.random.default_rng(0)
TABLE = np.random.default_rng(0).normal(size=3)


class Data(pl.LightningDataModule):
    shift = 3.0

    def rows(self):
        x = torch.randn(32, 4, generator=torch.Generator().manual_seed(0))
        return TensorDataset(x, x.sum(1, keepdim=True) + self.shift)

    def train_dataloader(self):
        return DataLoader(self.rows(), 16, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.rows(), 32)

    test_dataloader = val_dataloader


class StatefulData(Data):
    def train_dataloader(self):
        self.shift = 1.0
        return super().train_dataloader()

    def state_dict(self):
        return {"shift": self.shift}

    def load_state_dict(self, state):
        self.shift = state["shift"]


class Plain(pl.LightningModule):
    def __init__(self, width: int = 2, augment: dict | None = None):
        super().__init__()
        self.width, self.offset = width, float(TABLE[0])
        self.build()

    def build(self):
        self.net = torch.nn.Linear(4, self.width)

    def error(self, batch):
        return ((self.net(batch[0]) + self.offset - batch[1]) ** 2).mean()

    def training_step(self, batch, index):
        if os.environ.get("STOP_AT") == str(self.current_epoch):
            signal.raise_signal(signal.SIGINT)
        # The last of three epochs does harm, so the best one is not the one that the module ends with.
        return self.error(batch) * (-3 if self.current_epoch == 2 else 1)

    def validation_step(self, batch, index):
        self.log("val_mse", self.error(batch))

    def test_step(self, batch, index):
        self.log("test_mse", self.error(batch))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class BuiltInSetup(Plain):
    def setup(self, stage):
        self.build()


class BuiltForFit(Plain):
    def build(self):
        pass

    def setup(self, stage):
        if stage == "fit":
            super().build()


class Configured(Plain):
    def configure_model(self):
        self.build()


class Averaged(Plain):
    def configure_callbacks(self):
        return [pl.callbacks.EMAWeightAveraging(decay=0.5)]


class AveragedLate(Plain):
    def configure_callbacks(self):
        return [pl.callbacks.StochasticWeightAveraging(0.1, swa_epoch_start=1)]


class Watched(Plain):
    def configure_callbacks(self):
        return [pl.callbacks.ModelCheckpoint(monitor="val_mse"), pl.callbacks.EarlyStopping("val_mse")]


class Forgetful(Plain):
    def on_train_epoch_start(self):
        self.offset = 1.0 + self.current_epoch


class Hooked(Forgetful):
    def on_save_checkpoint(self, checkpoint):
        checkpoint["offset"] = self.offset

    def on_load_checkpoint(self, checkpoint):
        self.offset = float(checkpoint["offset"])


class Pickled(Hooked):
    def on_save_checkpoint(self, checkpoint):
        checkpoint["offset"] = np.float64(self.offset)


class ExtraState(Forgetful):
    def __init__(self, folder=Path()):
        super().__init__()
        self.save_hyperparameters()
        self.state = {}

    def get_extra_state(self):
        self.state["offset"] = self.offset
        return self.state

    def set_extra_state(self, state):
        self.offset = state["offset"]


class Noisy(Plain):
    def validation_step(self, batch, index):
        self.log("val_mse", self.error(batch) + (torch.rand(()) + np.random.rand() + random.random()) / 9)


class NoisyAndForgetful(Noisy, Forgetful):
    pass


class NeedsFit(Plain):
    def on_fit_start(self):
        self.seen = []

    def on_validation_end(self):
        self.seen.append(self.current_epoch)


class GlobalGenerator(Plain):
    def build(self):
        super().build()
        self.net.bias.data += float(RANDOM.normal())
