"""DSF as one more opinion of the target's classes."""

import dataclasses

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_da.data.domain import Domain
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.dsf.dsf import DSF


def dsf_votes(source: Tensor, labels: Tensor, target: Tensor, seed: int) -> Tensor:
    """One-hot classes of the target's rows, from DSF at its defaults."""
    domains = Domain("source", source.cpu().numpy(), labels.cpu().numpy()), Domain("target", target.cpu().numpy())
    data = dataclasses.replace(TrainingData.prepare(domains[:1], domains[1], seed=seed), batch_size=None)
    with torch.enable_grad():
        model = DSF().to(source.device).fit(data)
    return one_hot(model(target.float()).argmax(1), model.schema.n_classes).to(target)
