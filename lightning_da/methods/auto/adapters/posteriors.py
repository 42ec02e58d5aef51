"""A Gaussian process added to fixed outputs, given some answers (Rasmussen and Williams 2006, chapters 2 and 3).

Each function takes a batch of kernels of shape (kernels, answers, answers), and gives the dual coefficients of the
posterior's mode, of shape (kernels, answers, outputs), and each kernel's log evidence.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

_NEWTON_STEPS, _HALVINGS, _TOLERANCE = 20, 6, 0.01
_CELLS = 2**22


def for_values(kernels: Tensor, residuals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """``kernels`` include the noise. Also gives each answer's residual when it is left out."""
    lower = torch.linalg.cholesky(kernels)
    inverse = torch.cholesky_inverse(lower)
    duals = inverse @ residuals
    evidence = -duals @ residuals / 2 - lower.diagonal(dim1=1, dim2=2).log().sum(1)
    return duals[:, :, None], evidence, duals / inverse.diagonal(dim1=1, dim2=2)


def for_classes(kernels: Tensor, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Laplace's approximation for a softmax of ``logits`` plus one process for each class."""
    parts = [_laplace(part, logits, labels) for part in kernels.split(max(1, _CELLS // (logits.numel() * len(logits))))]
    duals, evidence = map(torch.cat, zip(*parts, strict=True))
    return duals, evidence


def _laplace(kernels: Tensor, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    truth, identity = one_hot(labels, logits.shape[1]).to(logits), torch.eye(len(labels)).to(logits)

    def objective(duals: Tensor) -> Tensor:
        latent = kernels @ duals
        return ((logits + latent).log_softmax(2) * truth - duals * latent / 2).sum((1, 2))

    duals, gain = logits.new_zeros(len(kernels), *logits.shape), torch.inf
    for _ in range(_NEWTON_STEPS):
        latent, before = kernels @ duals, objective(duals)
        shares = (logits + latent).softmax(2)
        roots = shares.sqrt().mT[..., None]
        scales = roots * roots.mT
        lower = torch.linalg.cholesky(identity + scales * kernels[:, None])
        blocks = scales * torch.cholesky_inverse(lower)
        joint = torch.linalg.cholesky(blocks.sum(1) + 1e-9 * identity)
        if gain < _TOLERANCE:
            break
        right = shares * (latent - (shares * latent).sum(2, keepdim=True)) + truth - shares
        pulled = blocks @ (kernels @ right).mT[..., None]
        step = right + (blocks @ torch.cholesky_solve(pulled.sum(1), joint)[:, None] - pulled)[..., 0].mT - duals
        for _ in range(_HALVINGS):
            step = torch.where((objective(duals + step) < before)[:, None, None], step / 2, step)
        duals = duals + step
        gain = (objective(duals) - before).abs().max().item()
    volume = lower.diagonal(dim1=2, dim2=3).log().sum((1, 2)) + joint.diagonal(dim1=1, dim2=2).log().sum(1)
    return duals, objective(duals) - volume
