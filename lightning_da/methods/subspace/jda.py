"""Joint distribution adaptation (Long et al. 2013)."""

import torch
from torch import Tensor

from lightning_da.core.errors import check_integer
from lightning_da.methods.neighbours import NeighbourBank
from lightning_da.methods.subspace.mean_matching import TransferProblem, mean_contrasts
from lightning_da.methods.subspace.tca import TCA


class JDA(TCA):
    """:class:`TCAModule` that also closes the gap between each class's two means, using 1-NN's target labels.

    The gap between the domains weighs as much as all classes together. A class that no target row is given, or
    that a source lacks, is left out of that round.

    Args:
        rounds: The number of fits. The first is TCA's; each later one uses the labels that the last predicts.
            The other arguments are those of TCA.
    """

    solves_once = False

    def __init__(
        self,
        n_components: int = 100,
        ridge: float = 1.0,
        kernel: str = "linear",
        bandwidth: float | None = None,
        normalize: bool = True,
        rounds: int = 10,
    ) -> None:
        super().__init__(n_components, ridge, kernel, bandwidth, normalize)
        check_integer("rounds", rounds)
        self.rounds = rounds

    def find_projection(self, problem: TransferProblem, contrasts: Tensor, labels: list[Tensor]) -> Tensor:
        n_classes, source_labels, bank = self.schema.n_classes, torch.cat(labels), NeighbourBank()
        projection, previous = problem.solve(contrasts), None
        for _ in range(self.rounds - 1):
            features = self.scaled(problem.rows @ projection)
            bank.fill(features[: len(source_labels)], source_labels)
            predicted = bank(features[len(source_labels) :]).argmax(1)
            if previous is not None and torch.equal(predicted, previous):
                break  # every later round would repeat the last
            joint = torch.cat([n_classes**0.5 * contrasts, mean_contrasts(labels, predicted, n_classes)], dim=1)
            projection, previous = problem.solve(joint), predicted
        return projection
