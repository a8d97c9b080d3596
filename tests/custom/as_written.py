"""Lightning as people write it. Test is dev here, and `$STOP_AT` interrupts a run in that epoch."""

import os
import signal
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Data(pl.LightningDataModule):
    def __init__(self, scale=abs, lr=None):
        super().__init__()
        self.save_hyperparameters("lr")
        x = torch.randn(32, 4)
        self.rows = TensorDataset(x, scale(x.sum(1, keepdim=True)))

    def train_dataloader(self):
        return DataLoader(self.rows, 8, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.rows, 32)

    test_dataloader = val_dataloader


class TwoLoaders(Data):
    def val_dataloader(self):
        return [DataLoader(self.rows, 32), DataLoader(TensorDataset(*self.rows[:5]), 2)]

    test_dataloader = val_dataloader


class Net(pl.LightningModule):
    """Its steps do harm from step `turn` on, so the best model is the last that was validated before."""

    def __init__(self, lr=0.02, turn=1000):
        super().__init__()
        self.save_hyperparameters("lr")
        self.turn, self.net = turn, nn.Linear(4, 1)
        self.register_buffer("steps", torch.zeros(()))

    def errors(self, batch):
        return (self.net(batch[0]) - batch[1]).square()[:, 0]

    def training_step(self, batch, index):
        if os.environ.get("STOP_AT") == str(self.current_epoch):
            signal.raise_signal(signal.SIGINT)
        self.steps += 1
        return self.errors(batch).mean() * (-5 if self.steps > self.turn else 1)

    def validation_step(self, batch, index, dataloader_idx=0, split="val"):
        errors = self.errors(batch) + 1e-3 * torch.rand(()) * (split == "val")
        self.log_dict({f"{split}_mse": errors.mean(), f"{split}/steps": self.steps}, batch_size=len(errors))
        return {"per_example": errors}

    def test_step(self, batch, index, dataloader_idx=0):
        return self.validation_step(batch, index, split="test")

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.hparams.lr, momentum=0.1)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)]


class Talkative(Net):
    def on_train_start(self):
        import wandb

        assert wandb.init(project="other", mode="online").id == wandb.run.id
        wandb.watch(self, log_freq=2)
        wandb.config.update({"mine": 1})
        Path(self.logger.log_dir, "note.txt").write_text(wandb.run.name)

    def on_train_epoch_end(self):
        import wandb

        wandb.log({"direct": self.current_epoch, "picture": wandb.Image(torch.zeros(4, 4).numpy())}, step=0)
        self.logger.log_metrics({"by_logger": torch.tensor(2.0)})
        self.logger.log_hyperparams({"a": 1})
        self.logger.log_image("images", [torch.rand(3, 4, 4)], caption=["one"])
        self.logger.log_text("texts", columns=["a"], data=[["b"]])
        board = self.logger.experiment
        board.add_scalars("board", {"a": 3}, self.global_step)
        board.add_image("image", torch.rand(1, 4, 4), self.global_step)
        board.add_histogram("weights", self.net.weight, self.global_step)
        board.add_text("text", "words")
        board.add_embedding(torch.zeros(2, 2))
        board.config.update({"b": 2})

    def on_test_end(self):
        import wandb

        self.logger.experiment.add_text("text", "words")
        wandb.log({"late": 1})
        wandb.finish()


class Gan(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.critic = nn.Linear(4, 4), nn.Linear(4, 1)

    def training_step(self, batch, index):
        for name, sign, optimizer in zip(("g_loss", "d_loss"), (-1, 1), self.optimizers(), strict=True):
            fake = self.generator(torch.randn(8, 4))
            loss = nn.functional.softplus(sign * (self.critic(fake) - self.critic(batch[0]))).mean()
            optimizer.zero_grad()
            self.manual_backward(loss)
            optimizer.step()
            self.log(name, loss, on_epoch=True)

    def configure_optimizers(self):
        return [torch.optim.SGD(part.parameters(), 0.1) for part in (self.generator, self.critic)]


@dataclass
class Sizes:
    hidden: int = 3


class Given(Net):
    def __init__(self, net, optimizer, sizes: Sizes | None = None):
        super().__init__()
        self.net, self.optimizer = net, optimizer
        assert sizes is None or sizes.hidden == 5

    def configure_optimizers(self):
        return self.optimizer(self.parameters())


def make(written):
    module, _, name = written["_target_"].rpartition(".")
    return getattr(import_module(module), name)(*written["_args_"])


class MakesItsOwn(Net):
    def __init__(self, net):
        super().__init__()
        self.net = make(net)


class Broken(Net):
    def __init__(self, lr=0.02, sound=False):
        super().__init__(lr)
        if not (sound or os.environ.get("MENDED")):
            raise KeyError("no such thing")
