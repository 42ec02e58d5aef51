"""The public Lightning classes for ``import lightning as L``, whose Trainer rejects those of ``pytorch_lightning``.

Checkpoints load in either. Everything else, such as ``Domain`` and the metrics, comes from ``lightning_da`` itself.
"""

from pathlib import Path
from typing import cast

import torch

from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.dsf.dsf import DSF
from lightning_da.methods.gsmax import GSMAX
from lightning_da.methods.nearest_neighbour import NearestNeighbour
from lightning_da.methods.outside.assessed import Assessed
from lightning_da.methods.subspace.capls import CAPLS
from lightning_da.methods.subspace.gfk import GFK
from lightning_da.methods.subspace.jda import JDA
from lightning_da.methods.subspace.spl import SPL
from lightning_da.methods.subspace.tca import TCA
from lightning_da.storage.loading import load_method
from lightning_da.training.datamodule import PairedData
from lightning_da.training.layer_matching import MatchesLayer
from lightning_da.training.shell import Shell, SolvingShell, SteppingShell

try:
    from lightning.pytorch import Callback, LightningDataModule, LightningModule
except ModuleNotFoundError as error:
    error.add_note("lightning_da.unified needs the lightning package. In your clone: pip install '.[unified]'")
    raise

from lightning_da.data import files
from lightning_da.data.benchmarks import benchmark, digits, xor
from lightning_da.methods.network.network import Network
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.methods.network.presets import DANN, RTN, FineTuning
from lightning_da.methods.subspace.coral import CORAL

__all__ = [
    "XOR",
    "AssessedModule",
    "AutoModule",
    "Benchmark",
    "CAPLSModule",
    "CORALModule",
    "DANNModule",
    "DSFModule",
    "Digits",
    "Files",
    "FineTuningModule",
    "GFKModule",
    "GSMAXModule",
    "HiddenMatchingModule",
    "JDAModule",
    "LayerMatching",
    "NearestNeighbourModule",
    "PairedDataModule",
    "RTNModule",
    "SPLModule",
    "TCAModule",
    "load_model",
]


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
    """
    return cast(Shell, load_method(path, device, globals().__getitem__, encoder))


class _UnifiedTasks:
    def _datamodule_class(self) -> type[PairedDataModule]:
        return PairedDataModule


class Files(_UnifiedTasks, files.Files):
    __doc__ = files.Files.__doc__


class Benchmark(_UnifiedTasks, benchmark.Benchmark):
    __doc__ = benchmark.Benchmark.__doc__


class Digits(_UnifiedTasks, digits.Digits):
    __doc__ = digits.Digits.__doc__


class XOR(_UnifiedTasks, xor.XOR):
    __doc__ = xor.XOR.__doc__
