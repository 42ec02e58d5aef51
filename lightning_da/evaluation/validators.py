"""Scores of a fitted model's predictions that need no target labels."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from lightning_da.core.linalg import leading_axes, nearest_rows
from lightning_da.data.subsets import sample_indices
from lightning_da.inputs.rows import chunk_indices
from lightning_da.metrics._mmd import mmd
from lightning_da.witness.sample import Sample

_MMD_ROWS = 500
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


@dataclass
class Agreements:
    """How well predicted classes agree with the rows' own structure.

    Scores are taken in the input space, which no model has shaped, so they can be compared between models.
    ``predicted`` always holds class numbers for the sampled target rows.
    """

    sample: Sample

    @cached_property
    def _unit_rows(self) -> tuple[Tensor, Tensor]:
        """Both domains' leading principal components as unit rows. One more column keeps each row's length."""
        centre = self.sample.source.mean(0)
        rows = torch.cat([self.sample.source, self.sample.target]) - centre
        axes = leading_axes(normalize(rows, eps=1e-30), _WIDTH, self.sample.seed)
        axes = axes / (rows @ axes).square().mean(1).median().sqrt().clamp(min=1e-12)
        source, target = (
            normalize(pad((part - centre) @ axes, (1, 0), value=1.0))
            for part in (self.sample.source, self.sample.target)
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

    def cluster_agreement(self, predicted: Tensor) -> float:
        """The adjusted mutual information with a k-means clustering of the target (Musgrave et al. 2022)."""
        rows = self._centred_rows[1][:, :_CLUSTER_WIDTH].numpy()
        means = KMeans(min(self.sample.n_classes, len(rows)), n_init=3, random_state=self.sample.seed % 2**32)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on few distinct rows, or many classes
            return float(adjusted_mutual_info_score(means.fit_predict(rows), predicted.numpy()))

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
        members = one_hot(predicted, self.sample.n_classes).to(target)
        by_means = (source @ normalize(members.T @ target).T).masked_fill(members.sum(0) == 0, -2)
        by_rows = members[self._nearest_targets].sum(1)
        return 100 * (torch.stack([by_means, by_rows]).argmax(2) == self.sample.labels).double().mean().item()
