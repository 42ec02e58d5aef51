"""A LightningModule as a user would have it, written with no thought of adaptation."""

import torch
from pytorch_lightning import LightningModule
from torch import nn


class Classifier:
    def __init__(self, width=8):
        super().__init__()
        self.body, self.head = nn.Sequential(nn.Linear(width, 6), nn.Sigmoid()), nn.Linear(6, 3)

    def forward(self, rows):
        return self.head(self.body(rows))

    def training_step(self, batch):
        rows, labels = batch
        return nn.functional.cross_entropy(self(rows), labels)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class Supervised(Classifier, LightningModule): ...
