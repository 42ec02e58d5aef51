"""Sampled rows in a model's features, and two-dimensional maps of them before and after adaptation."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from lightning_da.data.prepared import PreparedRows
from lightning_da.data.subsets import read_rows, sample_indices
from lightning_da.data.training_data import TrainingData

_ROWS_PER_SIDE = 200
_PCA_WIDTH = 30


@runtime_checkable
class Embedder(Protocol):
    """A model with features of its own."""

    @property
    def device(self) -> torch.device: ...

    @property
    def dtype(self) -> torch.dtype: ...

    def embed(self, rows: Tensor, domain: int) -> Tensor: ...

    def untuned_encoder(self) -> nn.Module | None: ...


@dataclass(frozen=True)
class DomainMap:
    """t-SNE coordinates of one sample of rows."""

    domains: np.ndarray
    """Each row's domain name."""
    before: np.ndarray
    after: np.ndarray


@torch.no_grad()
def embed_rows(model: Embedder, rows: PreparedRows, chosen: np.ndarray) -> Tensor:
    """The adapted features of the chosen rows, on the CPU."""
    chunks = (chunk.to(model.device, model.dtype) for _, chunk in rows.chunks(chosen))
    return torch.cat([model.embed(chunk, rows.domain).cpu() for chunk in chunks])


def map_domains(model: Embedder, data: TrainingData) -> DomainMap:
    schema, names, before, after = data.schema, [], [], []
    for name, rows in zip([*schema.source_names, schema.target_name], [*data.sources, data.target], strict=True):
        wanted = _ROWS_PER_SIDE if rows is data.target else max(1, _ROWS_PER_SIDE // schema.n_sources)
        chosen = sample_indices(len(rows), wanted, seed=0)
        names += [name] * len(chosen)
        before.append(read_rows(rows, chosen))
        after.append(embed_rows(model, rows, chosen))
    return DomainMap(np.array(names), _tsne(torch.cat(before).numpy()), _tsne(torch.cat(after).numpy()))


def _tsne(rows: np.ndarray) -> np.ndarray:
    if not np.ptp(rows, axis=0).any():
        return np.zeros((len(rows), 2))
    rows = rows / np.abs(rows).max()
    with threadpool_limits(1):  # at this size more threads only wait for each other
        reduced = PCA(min(_PCA_WIDTH, *rows.shape), random_state=0).fit_transform(rows)
        init = "pca" if reduced.shape[1] > 1 else "random"
        perplexity = min(30, (len(rows) - 1) / 3)
        return TSNE(perplexity=perplexity, max_iter=400, init=init, angle=0.7, random_state=0).fit_transform(reduced)
