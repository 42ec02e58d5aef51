"""The classifier that carries self-training's labels over to new rows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.auto.adapters.self_training import ClassMoments, discriminant, to_sphere, typical_height

_WIDTH = 512
_FEATURES = 64
_NEIGHBOURS = 10
_SAME_ROW = 1e-6
_LEAST_PROBABILITY = 1e-12


class Sphere(nn.Module):
    """Where self-training works: both domains' leading principal components, as unit rows."""

    mean: Tensor
    axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "axes"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, source: Tensor, target: Tensor, seed: int, width: int = _WIDTH) -> "Sphere":
        self.mean = source.mean(0)
        rows = torch.cat([source, target]) - self.mean
        axes = leading_axes(normalize(rows, eps=1e-30), width, seed)
        self.axes = axes / typical_height(rows @ axes)
        return self

    def forward(self, rows: Tensor) -> Tensor:
        return to_sphere((rows - self.mean) @ self.axes, 1.0)


class LabelledRows(nn.Module):
    """Interpolates the class probabilities of stored rows, in a projection that draws each class together.

    The weights are Shepard's inverse squared distances, cut off smoothly after the nearest few rows. So a stored
    row gets its own probabilities back, and any other row a vote of its neighbours.
    """

    centre: Tensor
    projection: Tensor
    rows: Tensor
    probabilities: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.sphere = Sphere()
        for name in ("centre", "projection", "rows", "probabilities"):
            self.register_buffer(name, torch.zeros(0))

    def fill(self, source: Tensor, labels: Tensor, target: Tensor, probabilities: Tensor, seed: int) -> None:
        """Store both domains' rows, as ``self.sphere`` gave them."""
        rows, n_classes = torch.cat([source, target]), probabilities.shape[1]
        known = torch.cat([labels, probabilities.argmax(1)])
        self.centre, projection = discriminant(ClassMoments.of(rows, known, n_classes), shrinkage=1.0, residual=0.4)
        projection = projection @ leading_axes((rows - self.centre) @ projection, n_classes + _FEATURES, seed)
        self.projection = projection / typical_height((rows - self.centre) @ projection)
        self.rows = self._project(rows)
        self.probabilities = torch.cat([one_hot(labels, n_classes).to(rows), probabilities])

    def _project(self, unit_rows: Tensor) -> Tensor:
        return to_sphere((unit_rows - self.centre) @ self.projection, 1.0)

    def embed(self, rows: Tensor) -> Tensor:
        return self._project(self.sphere(rows))

    def classify(self, features: Tensor) -> Tensor:
        nearest = (features @ self.rows.T).topk(min(_NEIGHBOURS + 1, len(self.rows))).indices
        # From differences, since inner products cannot tell a stored row from one close by.
        closeness = 1 / ((self.rows[nearest] - features[:, None]).square().sum(2) + _SAME_ROW)
        weights = closeness - 0.999 * closeness.amin(1, keepdim=True)
        votes = (weights[:, :, None] * self.probabilities[nearest]).sum(1) / weights.sum(1, keepdim=True)
        return votes.clamp(min=_LEAST_PROBABILITY).log()
