"""A term for regression, which aligns subspaces and leaves the features' scale alone."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, pad

from lightning_da.core.distributed import Group, global_mean
from lightning_da.core.errors import check_number
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.step import Step


def inverse_gram_gap(source: Tensor, target: Tensor, kept: float, scale_weight: float, group: Group = None) -> Tensor:
    """DARE-GRAM (Nejjar et al. 2023): the angles between the columns of the two inverse Gram matrices.

    To that is added the gap between their leading eigenvalues, relative to the source's. The paper cuts the
    inverses off after those; ``G / (G^2 + cut^2)`` does so smoothly, with a gradient that stays finite.

    Args:
        source: Features of shape (n_source, d). ``target`` is likewise.
        kept: The share of the variance that counts as leading.
    """
    sides = [pad(rows.double(), (1, 0), value=1.0) for rows in (source, target)]
    grams = torch.stack([global_mean(rows.T @ rows, len(rows), group) for rows in sides])
    values = torch.linalg.eigvalsh(grams).flip(1)
    rest = values.detach()[:, 1:]  # the first is mostly the mean's
    count = min(2 + int((rest.cumsum(1) < kept * rest.sum(1, keepdim=True)).sum(1).max()), values.shape[1])
    cuts = values.detach()[:, count - 1].clamp(min=1e-3 * values.detach()[:, 0])
    inverses = torch.linalg.solve(grams @ grams + cuts[:, None, None] ** 2 * torch.eye(grams.shape[1]).to(grams), grams)
    angles = (1 - cosine_similarity(inverses[0], inverses[1], dim=0)).mean()
    scales = (values[0] - values[1])[:count].square().sum() / values.detach()[0, :count].square().sum()
    return (angles + scale_weight * scales).to(source.dtype)


class InverseGram(Term):
    """DARE-GRAM on the last hidden layer. Least squares depends on the inverse Gram matrix, so that is matched."""

    sharded, uses_shares = True, False

    def __init__(self, weight: float = 0.05, kept: float = 0.9, scale_weight: float = 1.0) -> None:
        super().__init__(weight)
        check_number("kept", kept, above=0, at_most=1)
        check_number("scale_weight", scale_weight, at_least=0)
        self.kept, self.scale_weight = kept, scale_weight

    def forward(self, step: Step) -> Tensor:
        return inverse_gram_gap(step.source.features, step.target.features, self.kept, self.scale_weight, step.group)
