"""What candidates are compared by, on held-out source rows."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_da.methods.auto.labelled import Labelled

ACCURACY, BALANCED_ACCURACY, AUC = "accuracy", "balanced_accuracy", "auc"
CRITERIA = {ACCURACY: "accuracy", BALANCED_ACCURACY: "balanced accuracy", AUC: "AUC"}
SURE = 2.0
"""The standard errors beyond which a difference is not put down to chance."""


class Gap(NamedTuple):
    mean: float
    error: float
    """Its standard error."""

    @classmethod
    def of(cls, differences: Tensor) -> "Gap":
        return cls(differences.mean().item(), (differences.std() / len(differences) ** 0.5).nan_to_num().item())


def row_errors(probabilities: Tensor, labels: Tensor, criterion: str) -> Tensor:
    """A number for each row, whose mean is 1 less the criterion. AUC is the mean of each class against the rest."""
    if criterion == ACCURACY:
        return (probabilities.argmax(1) != labels).to(probabilities)
    sizes = labels.bincount()
    weights = len(labels) / (len(sizes) * sizes[labels]).to(probabilities)
    if criterion == BALANCED_ACCURACY:
        return weights * ((probabilities / sizes).argmax(1) != labels)
    errors = torch.empty_like(weights)
    for label in range(len(sizes)):
        own, others = probabilities[labels == label, label], probabilities[labels != label, label].sort().values
        below = torch.searchsorted(others, own) + torch.searchsorted(others, own, right=True)
        errors[labels == label] = 1 - below.to(errors) / (2 * len(others))
    return weights * errors


def brier(probabilities: Tensor, labels: Tensor, criterion: str) -> Tensor:
    """Each row's squared error, which is steadier than the criterion. Except for accuracy, classes count equally."""
    truth = one_hot(labels, probabilities.shape[-1])
    if criterion == ACCURACY:
        return (probabilities - truth).square().sum(-1)
    sizes = labels.bincount()
    evened = torch.nn.functional.normalize(probabilities / sizes, p=1, dim=-1)
    return (evened - truth).square().sum(-1) * len(labels) / (len(sizes) * sizes[labels])


def held_out_score(source: Labelled, held_out: Tensor, criterion: str, seed: int) -> float:
    """The criterion on two folds. A row is wrong if no other fold has its class, since only itself could teach that."""
    leaked = torch.stack([known & held for known, held in source.folds(2, seed)]).any(0)
    wrong = torch.full_like(held_out, 1 / held_out.shape[1]).masked_fill(one_hot(source.labels).bool(), 0)
    return 1 - source.mean(row_errors(torch.where(leaked[:, None], wrong, held_out), source.labels, criterion)).item()
