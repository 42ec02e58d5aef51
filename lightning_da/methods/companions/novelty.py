from types import SimpleNamespace

from torch import nn

from lightning_da.data.training_data import TrainingData
from lightning_da.methods.heads.unknown import LARGE_GROUP as LARGE_GROUP
from lightning_da.methods.heads.unknown import UnknownScore

Novelty = nn.Module


def novelty_of(data: TrainingData) -> SimpleNamespace:
    return SimpleNamespace(misfits=UnknownScore.of(data).misfit_share.item())
