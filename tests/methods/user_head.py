"""A prediction head, whole in one file."""

import torch

from lightning_da.methods.heads.base import PredictionHead


class DistanceToSource(PredictionHead):
    """How far a row's features lie from the mean of the first source's."""

    names = ("distance",)

    def __init__(self):
        super().__init__()
        self.register_buffer("centre", torch.zeros(0))

    @classmethod
    def applies_to(cls, model):
        return True

    def fit(self, model, data):
        self.centre = model.infer(data.sources[0].all().to(model.device), domain=0).features.mean(0)

    def forward(self, inference):
        return (inference.features - self.centre).norm(dim=1, keepdim=True)
