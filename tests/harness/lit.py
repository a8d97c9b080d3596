"""A user's own modules, with all that makes resuming hard. A `$FAULT` of `SIGINT 2` strikes at epoch 2."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, TensorDataset


class Net(pl.LightningModule):
    def __init__(self, lr: float = 0.05):
        super().__init__()
        self.lr = lr

    def setup(self, stage):
        if not hasattr(self, "net"):
            self.net = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1))

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, factor=0.7, patience=1, threshold=0.99
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": plateau, "monitor": "val_error"}}

    def error(self, batch):
        return (self.net(batch[0])[:, 0] - batch[1]).square().mean()

    def training_step(self, batch, index):
        if index == 1:
            strike(self.current_epoch)
        return self.error(batch)

    def on_train_end(self):
        strike(self.current_epoch)

    def validation_step(self, batch, index):
        self.log("val_error", self.error(batch))

    def test_step(self, batch, index):
        self.log("test_error", self.error(batch))


class Data(pl.LightningDataModule):
    def __init__(self, loaders: int = 0):
        super().__init__()
        points = torch.randn(24, 4)
        self.points, self.loaders = TensorDataset(points, points.sum(1)), loaders

    def train_dataloader(self):
        return DataLoader(self.points, 8, shuffle=True, num_workers=self.loaders)

    def val_dataloader(self):
        return DataLoader(self.points, 24)

    test_dataloader = val_dataloader


def strike(epoch):
    fault, _, when = os.environ.get("FAULT", "").partition(" ")
    if when != str(epoch):
        return
    folder = Path(os.environ["FAULTS"])
    if fault == "hold":
        (folder / f"held-{os.getpid()}").write_text(str(os.getppid()))
        while (folder / "hold").exists():
            time.sleep(0.02)
    elif fault == "fill":
        with (
            suppress(OSError),
            open(Path(os.environ["ABLATE_HOME"], "ballast"), "ab", buffering=0) as ballast,
        ):
            for _ in range(4096):
                ballast.write(bytes(4096))
    else:
        signal.raise_signal(signal.Signals[fault])
