"""A task of the suite: domains in memory, or a user's two files. The target's labels stay here."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import hydra
import numpy as np
import pandas as pd
from omegaconf import DictConfig

from lightning_da import Domain, PairedDataModule, config_dir


def compose(overrides: Sequence[str]) -> DictConfig:
    with hydra.initialize_config_dir(str(config_dir()), version_base="1.3"):
        return hydra.compose("config", list(overrides))


class Task:
    name: str
    overrides: Sequence[str] = ()
    """What a job needs on its command line to be this task."""

    @property
    def digests(self) -> list[str]:
        """Of each domain's content, with the target last."""
        raise NotImplementedError

    @property
    def truth(self) -> np.ndarray:
        raise NotImplementedError

    def unlabelled(self, config: DictConfig) -> PairedDataModule:
        """What a method is given."""
        raise NotImplementedError

    def frames(self) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
        """What a reference is given: the source's cells, its labels, and the target's cells."""
        raise NotImplementedError

    def accuracy(self, predicted: np.ndarray) -> float:
        return float(100 * np.mean(predicted.astype(str) == self.truth.astype(str)))


@dataclass
class Shift(Task):
    sources: list[Domain]
    target: Domain
    preprocess: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name = f"{'+'.join(source.name for source in self.sources)} > {self.target.name}"

    @cached_property
    def digests(self) -> list[str]:
        steps = repr(self.preprocess).encode()
        return [_digest(steps, part.rows.tobytes(), part.labels.tobytes()) for part in (*self.sources, self.target)]

    @property
    def truth(self) -> np.ndarray:
        return self.target.labels

    def unlabelled(self, config: DictConfig) -> PairedDataModule:
        options = {"preprocess": self.preprocess, "seed": config.seed, "batch_size": config.data.batch_size}
        return PairedDataModule(self.sources, target=Domain(self.target.name, self.target.rows), **options)

    def frames(self) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
        data = self.unlabelled(compose([]))
        source = np.concatenate([part.all().numpy() for part in data.sources])
        labels = np.concatenate([part.labels for part in self.sources])
        return pd.DataFrame(source), labels, pd.DataFrame(data.target.all().numpy())


@dataclass
class FilePair(Task):
    """CSV files whose column to predict is called label, or .npz files of X and y."""

    source: Path
    target: Path

    def __post_init__(self) -> None:
        self.name = f"{self.source.parent.name}: {self.source.stem} > {self.target.stem}"
        self.overrides = ["data=files", f"data.source='{self.source}'", f"data.target='{self.target}'"]

    @cached_property
    def digests(self) -> list[str]:
        return [_digest(path.read_bytes()) for path in (self.source, self.target)]

    @cached_property
    def truth(self) -> np.ndarray:
        return _read(self.target)[1]

    def unlabelled(self, config: DictConfig) -> PairedDataModule:
        return hydra.utils.instantiate(config.data).datamodule(seed=config.seed).without_target_labels()

    def frames(self) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
        return *_read(self.source), _read(self.target)[0]


def _read(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return pd.DataFrame(arrays["X"]), arrays["y"]
    frame = pd.read_csv(path, dtype={"label": str})
    return frame.drop(columns="label"), frame["label"].to_numpy(str)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:10]
