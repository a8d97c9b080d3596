"""A small classifier, and scikit-learn's 8 x 8 digits. Plain Lightning: nothing here imports ablate."""

import pytorch_lightning as pl
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Classifier(pl.LightningModule):
    def __init__(self, hidden: int = 0, norm: bool = False, dropout: float = 0.0, lr: float = 1e-2):
        super().__init__()
        self.lr = lr
        layers = [nn.BatchNorm1d(64)] if norm else []
        layers += [nn.Linear(64, hidden), nn.ReLU()] if hidden else []
        self.net = nn.Sequential(*layers, nn.Dropout(dropout), nn.Linear(hidden or 64, 10))

    def training_step(self, batch, index):
        images, labels = batch
        return nn.functional.cross_entropy(self.net(images), labels)

    def validation_step(self, batch, index):
        return self.score(batch, "val_accuracy")

    def test_step(self, batch, index):
        return self.score(batch, "test_accuracy")

    def score(self, batch, name):
        images, labels = batch
        right = 100.0 * (self.net(images).argmax(1) == labels)
        self.log(name, right.mean(), batch_size=len(labels))
        return {"per_example": right}  # Optional: lets the test count examples as well as seeds.

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.lr)


class Digits(pl.LightningDataModule):
    def __init__(self, batch_size: int = 64):
        super().__init__()
        self.batch_size = batch_size

    def setup(self, stage):
        images, labels = load_digits(return_X_y=True)
        everything = TensorDataset(torch.tensor(images / 16).float(), torch.tensor(labels))
        self.train, self.dev, self.test = random_split(everything, [1000, 297, 500])

    def train_dataloader(self):
        return DataLoader(self.train, self.batch_size, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.dev, 500)

    def test_dataloader(self):
        return DataLoader(self.test, 500)
