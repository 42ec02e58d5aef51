"""Scores of a fitted model's predictions that need no target labels."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_mutual_info_score
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from lightning_da.core.linalg import leading_axes, nearest_rows
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.subsets import read_rows, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.rows import chunk_indices
from lightning_da.metrics._mmd import mmd

_ROWS = 2000
_MOST_ANSWERS = 500
_MMD_ROWS = 500
_VALUES = 2**24
_NEIGHBOURS = 5
_WIDTH = 128
_CLUSTER_WIDTH = 64


def nuclear_norm(probabilities: np.ndarray) -> float:
    """The batch nuclear norm (Cui et al. 2020) over its maximum: 1 for confident predictions spread evenly."""
    parts = (probabilities[indices].astype(np.float64) for indices in chunk_indices(probabilities))
    singular_values = np.sqrt(np.linalg.eigvalsh(np.asarray(sum(part.T @ part for part in parts))).clip(min=0))
    return float(singular_values.sum() / np.sqrt(len(probabilities) * min(probabilities.shape)))


def discrepancy(source: Tensor, target: Tensor) -> float:
    """The Gaussian MMD of a sample. Its bandwidths follow the rows' scale, so shrinking features does not lower it."""
    source, target = (rows[sample_indices(len(rows), _MMD_ROWS, 0)].double() for rows in (source, target))
    return mmd(source, target).item()


@torch.no_grad()
def _encoded(encoder: nn.Module, rows: PreparedRows, chosen: np.ndarray) -> Tensor:
    device = next(encoder.parameters()).device
    return torch.cat([encoder(chunk.to(device)).cpu() for _, chunk in rows.chunks(chosen)])


@dataclass
class Sample:
    """A bounded, seeded sample of the preprocessed rows, against which any model's predictions are checked.

    Scores are taken in the input space, which no model has shaped, so they can be compared between models.
    ``predicted`` always holds class numbers for the sampled target rows.
    """

    source_rows: list[np.ndarray]
    """The row numbers in each source."""
    target_rows: np.ndarray
    source: Tensor
    labels: Tensor
    target: Tensor
    n_classes: int
    seed: int

    @classmethod
    def of(cls, data: TrainingData, encoder: nn.Module | None = None) -> "Sample":
        """With an ``encoder``, its features stand for the rows: pixels say too little of the classes."""
        schema, read = data.schema, read_rows if encoder is None else partial(_encoded, encoder)
        size = max(10, min(_ROWS, _VALUES // math.prod(schema.row_shape))) if encoder is None else _ROWS
        chosen = source_indices(data.strata, size, schema.seed)
        target_rows = np.union1d(sample_indices(len(data.target), size, schema.seed), data.answers.rows[:_MOST_ANSWERS])
        source = torch.cat([read(*pair) for pair in zip(data.sources, chosen, strict=True)])
        labels = torch.cat([part[rows] for part, rows in zip(data.source_labels, chosen, strict=True)])
        target = read(data.target, target_rows)
        return cls(chosen, target_rows, source, labels, target, schema.n_classes, schema.seed)

    @cached_property
    def _unit_rows(self) -> tuple[Tensor, Tensor]:
        """Both domains' leading principal components as unit rows. One more column keeps each row's length."""
        centre = self.source.mean(0)
        rows = torch.cat([self.source, self.target]) - centre
        axes = leading_axes(normalize(rows, eps=1e-30), _WIDTH, self.seed)
        axes = axes / (rows @ axes).square().mean(1).median().sqrt().clamp(min=1e-12)
        source, target = (
            normalize(pad((part - centre) @ axes, (1, 0), value=1.0)) for part in (self.source, self.target)
        )
        return source, target

    @cached_property
    def _centred_rows(self) -> list[Tensor]:
        """Each domain about its own mean, so that a plain offset does not hide its structure."""
        return [normalize(rows - rows.mean(0)) for rows in self._unit_rows]

    @cached_property
    def _neighbours(self) -> Tensor:
        return nearest_rows(self._centred_rows[1], _NEIGHBOURS)

    @cached_property
    def _nearest_targets(self) -> Tensor:
        source, target = self._centred_rows
        return (source @ target.T).topk(min(_NEIGHBOURS, len(target))).indices

    def _k_means(self, rows: Tensor) -> np.ndarray:
        means = KMeans(min(self.n_classes, len(rows)), n_init=3, random_state=self.seed % 2**32)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return means.fit_predict(rows[:, :_CLUSTER_WIDTH].numpy())

    @cached_property
    def _clusters(self) -> np.ndarray:
        return self._k_means(self._centred_rows[1])

    def cluster_agreement(self, predicted: Tensor) -> float:
        """The adjusted mutual information with a k-means clustering of the target (Musgrave et al. 2022)."""
        return _mutual_information(self._clusters, predicted)

    @cached_property
    def source_cluster_agreement(self) -> float:
        """The same for the source and its true labels: how far the classes are clusters at all."""
        return _mutual_information(self._k_means(self._centred_rows[0]), self.labels)

    def neighbour_agreement(self, predicted: Tensor) -> float:
        """How often a target row's nearest rows share its class, beyond chance: Cohen's kappa."""
        agreement = (predicted[self._neighbours] == predicted[:, None]).double().mean()
        chance = (predicted.bincount() / len(predicted)).double().square().sum()
        return float((agreement - chance) / (1 - chance)) if chance < 1 else 0.0

    def reverse_accuracy(self, predicted: Tensor) -> float:
        """The percent of source rows that the target, labelled as predicted, classifies correctly.

        It is the mean for two classifiers: the nearest class mean, and a vote of the nearest rows.
        """
        source, target = self._centred_rows
        members = one_hot(predicted, self.n_classes).to(target)
        by_means = (source @ normalize(members.T @ target).T).masked_fill(members.sum(0) == 0, -2)
        by_rows = members[self._nearest_targets].sum(1)
        return 100 * (torch.stack([by_means, by_rows]).argmax(2) == self.labels).double().mean().item()


def _mutual_information(clusters: np.ndarray, classes: Tensor) -> float:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # on many classes in few rows
        return float(adjusted_mutual_info_score(clusters, classes.numpy()))
