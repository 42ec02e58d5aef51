"""A matrix's inverse square root from a few inverses, which on a CPU cost about half as much as its eigenvectors."""

import math

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.special import ellipj, ellipk

_TOLERANCE = 5e-5
"""The relative error in any eigenvalue of the result: about what float32 inverses lose to rounding."""


def _poles(highest: float) -> list[tuple[float, float]]:
    """Pairs for ``x ** -0.5 = sum(weight / (x + shift))`` from 1 to ``highest``.

    This is Zolotarev's best rational approximation, in the form that Hale, Higham and Trefethen (2008) give it.
    """
    count = math.ceil(math.log(4 / _TOLERANCE) * math.log(16 * highest) / (2 * math.pi**2))
    parameter = 1 - 1 / highest
    step = ellipk(parameter) / count
    sn, cn, dn, _ = ellipj((np.arange(count) + 0.5) * step, parameter)
    return list(zip((2 * step / math.pi * dn / cn**2).tolist(), ((sn / cn) ** 2).tolist(), strict=True))


def inverse_root(rows: np.ndarray) -> np.ndarray:
    """``(I + rows' rows) ** -0.5``."""
    scatter = np.asfortranarray((rows.T @ rows).T)
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (scatter,))
    upper, diagonal = np.zeros_like(scatter), np.diag_indices_from(scatter)
    for weight, shift in _poles(1 + float(np.linalg.norm(scatter))):  # no eigenvalue exceeds the norm
        shifted = scatter * (1 / weight)
        shifted[diagonal] += (1 + shift) / weight
        upper += invert(factorise(shifted, overwrite_a=True)[0], overwrite_c=True)[0]
    upper[diagonal] /= 2
    return upper + upper.T
