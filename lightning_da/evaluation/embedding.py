"""Two-dimensional pictures of both domains, before and after adaptation."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from lightning_da.data.datamodule import PairedDataModule
from lightning_da.data.schema import TARGET
from lightning_da.models.base import AdaptationModule

_ROWS_PER_SIDE = 200
_PCA_WIDTH = 30


@dataclass(frozen=True)
class DomainMap:
    """t-SNE coordinates of one sample of rows."""

    domains: np.ndarray
    """Each row's domain name."""
    before: np.ndarray
    after: np.ndarray


@torch.no_grad()
def map_domains(model: AdaptationModule, data: PairedDataModule) -> DomainMap:
    schema, random = data.schema, np.random.default_rng(0)
    names, before, after = [], [], []
    for index, rows in [*enumerate(data.sources), (TARGET, data.target)]:
        wanted = _ROWS_PER_SIDE if index == TARGET else max(1, _ROWS_PER_SIDE // schema.n_sources)
        chosen = np.sort(random.choice(len(rows), min(wanted, len(rows)), replace=False))
        names += [schema.target_name if index == TARGET else schema.source_names[index]] * len(chosen)
        for indices in np.array_split(chosen, -(-len(chosen) // 50)):
            sample = rows.take(indices, seeds=indices)
            before.append(sample.flatten(1))
            after.append(model.embed(sample.to(model.device, model.dtype), index).cpu())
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
