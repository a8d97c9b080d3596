"""A LightningCLI project: `python main.py fit --config config.yaml`."""

import torch
from pytorch_lightning import LightningDataModule, LightningModule
from pytorch_lightning.cli import LightningCLI, OptimizerCallable
from sklearn.datasets import load_wine
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class MLP(nn.Sequential):
    def __init__(self, hidden: int, activation: nn.Module, dropout: float = 0.0):
        super().__init__(nn.Linear(13, hidden), activation, nn.Dropout(dropout), nn.Linear(hidden, 3))


class Classifier(LightningModule):
    def __init__(self, net: nn.Module, optimizer: OptimizerCallable = torch.optim.Adam):
        super().__init__()
        self.net, self.optimizer = net, optimizer

    def forward(self, features):
        return self.net(features)

    def step(self, batch, split):
        features, labels = batch
        logits = self(features)
        loss = nn.functional.cross_entropy(logits, labels)
        accuracy = 100 * (logits.argmax(1) == labels).float().mean()
        self.log_dict({f"{split}/loss": loss, f"{split}/accuracy": accuracy})
        return loss

    def training_step(self, batch, index):
        return self.step(batch, "train")

    def validation_step(self, batch, index):
        self.step(batch, "val")

    def test_step(self, batch, index):
        self.step(batch, "test")

    def configure_optimizers(self):
        return self.optimizer(self.parameters())


class Wine(LightningDataModule):
    def __init__(self, batch_size: int = 32):
        super().__init__()
        self.batch_size = batch_size

    def setup(self, stage):
        features, labels = (torch.tensor(array) for array in load_wine(return_X_y=True))
        parts = random_split(range(len(labels)), [98, 40, 40], torch.Generator().manual_seed(0))
        train = features[parts[0].indices]
        features = ((features - train.mean(0)) / train.std(0)).float()
        self.train, self.val, self.test = (
            TensorDataset(features[p.indices], labels[p.indices]) for p in parts
        )

    def train_dataloader(self):
        return DataLoader(self.train, self.batch_size, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.val, 40)

    def test_dataloader(self):
        return DataLoader(self.test, 40)


if __name__ == "__main__":
    LightningCLI(Classifier, Wine)
