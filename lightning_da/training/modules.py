"""The public Lightning classes, built on ``pytorch_lightning``. Each module is a method in its shell."""

from pathlib import Path
from typing import cast

import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule

from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.dsf.dsf import DSF
from lightning_da.methods.gsmax import GSMAX
from lightning_da.methods.nearest_neighbour import NearestNeighbour
from lightning_da.methods.network.network import Network
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.methods.network.presets import DANN, RTN, FineTuning
from lightning_da.methods.outside.assessed import Assessed
from lightning_da.methods.subspace.capls import CAPLS
from lightning_da.methods.subspace.coral import CORAL
from lightning_da.methods.subspace.gfk import GFK
from lightning_da.methods.subspace.jda import JDA
from lightning_da.methods.subspace.spl import SPL
from lightning_da.methods.subspace.tca import TCA
from lightning_da.storage.loading import load_method
from lightning_da.training.datamodule import PairedData
from lightning_da.training.layer_matching import MatchesLayer
from lightning_da.training.shell import Shell, SolvingShell, SteppingShell


class PairedDataModule(PairedData, LightningDataModule):
    __doc__ = PairedData.__doc__


class LayerMatching(MatchesLayer, Callback):
    __doc__ = MatchesLayer.__doc__


class HiddenMatchingModule(SteppingShell, Network, LightningModule): ...


class DANNModule(HiddenMatchingModule, DANN): ...


class RTNModule(HiddenMatchingModule, RTN): ...


class FineTuningModule(HiddenMatchingModule, FineTuning): ...


class DSFModule(SteppingShell, DSF, LightningModule): ...


class AutoModule(SolvingShell, Auto, LightningModule): ...


class AssessedModule(SolvingShell, Assessed, LightningModule): ...


class NearestNeighbourModule(SolvingShell, NearestNeighbour, LightningModule): ...


class CORALModule(SolvingShell, CORAL, LightningModule): ...


class GFKModule(SolvingShell, GFK, LightningModule): ...


class GSMAXModule(SolvingShell, GSMAX, LightningModule): ...


class TCAModule(SolvingShell, TCA, LightningModule): ...


class JDAModule(TCAModule, JDA): ...


class CAPLSModule(SolvingShell, CAPLS, LightningModule): ...


class SPLModule(CAPLSModule, SPL): ...


def load_model(path: str | Path, device: str | torch.device = "cpu", *, encoder: EncoderLike | None = None) -> Shell:
    """Any of the package's models, ready to predict. Nothing is unpickled, and no outside class is imported.

    Args:
        path: The checkpoint.
        device: Where to put the model.
        encoder: For a model with an encoder of your own: its class, or an instance, which is copied.

    Examples:
        >>> from lightning_da import NearestNeighbourModule, PairedDataModule, load_model
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> NearestNeighbourModule().fit(PairedDataModule(X[::2], y[::2], X[1::2])).save("model.ckpt")
        >>> load_model("model.ckpt").predict(X[[1, 145]]).labels.tolist()
        [0, 2]
    """
    return cast(Shell, load_method(path, device, globals().__getitem__, encoder))
