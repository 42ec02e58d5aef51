"""Confidence-aware pseudo-label selection (Wang et al. 2019)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.core.errors import check_integer, check_number
from lightning_da.core.linalg import check_varies, principal_axes
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.methods.nearest_neighbour import NearestNeighbour
from lightning_da.methods.pseudo_labels import class_projection, class_sums, most_confident, prototype_scores
from lightning_da.methods.subspace.projection import whole_domains


class CAPLS(Method):
    """Learns a projection that draws each class together, from the source and ever more pseudo-labelled target rows.

    A row gets the class of the nearest source class mean. Several sources are pooled.

    Args:
        n_components: The projection's width, or fewer if the data has fewer directions.
        pca_components: The principal components of both domains to keep first. ``None`` skips this step.
        rounds: After a fit on the source alone, round ``t`` adds the most confident ``t / rounds`` of each
            predicted class and fits again.
        ridge: The projection's regularisation.
    """

    mean: Tensor
    projection: Tensor
    basis: Tensor
    centre: Tensor
    prototypes: Tensor

    def __init__(
        self, n_components: int = 128, pca_components: int | None = 512, rounds: int = 10, ridge: float = 1.0
    ) -> None:
        super().__init__()
        check_integer("n_components", n_components)
        if pca_components is not None:
            check_integer("pca_components", pca_components)
        check_integer("rounds", rounds, at_least=0)
        check_number("ridge", ridge, above=0)
        self.n_components, self.pca_components, self.rounds, self.ridge = n_components, pca_components, rounds, ridge

    def build(self) -> None:
        for name in ("mean", "basis", "projection", "centre", "prototypes"):
            self.register_buffer(name, torch.zeros(0))

    def solve(self, data: TrainingData) -> None:
        labels, n_classes = torch.cat(data.source_labels).to(self.device), self.schema.n_classes
        rows = torch.cat(whole_domains(data, self.device))
        unit, reduces = normalize(rows), self.pca_components is not None
        check_varies(unit, "Once scaled to unit length, the rows")
        # Without PCA this is only a change of basis, to the space that the rows span.
        self.basis = principal_axes(unit, self.pca_components, centre=reduces).directions
        self.mean = unit.mean(0) if reduces else torch.zeros_like(unit[0])
        rows = self._reduce(rows)

        source, target = rows[: len(labels)], rows[len(labels) :]
        known, known_labels = source, labels
        for done in range(self.rounds + 1):
            self.projection = class_projection(known, known_labels, n_classes, self.n_components, self.ridge)
            self.centre = rows.mean(0) @ self.projection
            features = self._project(target)
            class_means = normalize(class_sums(self._project(source), labels, n_classes))
            self.prototypes = self.find_prototypes(class_means, features)
            if done < self.rounds:
                scores = prototype_scores(features, self.prototypes)
                selected = most_confident(scores, (done + 1) / self.rounds)
                known = torch.cat([source, target[selected]])
                known_labels = torch.cat([labels, scores.argmax(1)[selected]])
        self.to(self.dtype)

    def find_prototypes(self, class_means: Tensor, target: Tensor) -> Tensor:
        """The sets of class prototypes that rows are scored against, of shape (sets, classes, k)."""
        return class_means[None]

    def _reduce(self, rows: Tensor) -> Tensor:
        return normalize((normalize(rows) - self.mean) @ self.basis)

    def _project(self, reduced: Tensor) -> Tensor:
        return normalize(reduced @ self.projection - self.centre)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return self._project(self._reduce(rows.flatten(1)))

    def classify(self, features: Tensor) -> Tensor:
        return prototype_scores(features, self.prototypes).log()

    def baseline(self) -> NearestNeighbour:
        return self.sibling(NearestNeighbour)()
