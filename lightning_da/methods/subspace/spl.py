"""Selective pseudo-labelling with structured prediction (Wang and Breckon 2020)."""

import torch
from torch import Tensor

from lightning_da.methods.pseudo_labels import cluster_centres
from lightning_da.methods.subspace.capls import CAPLS


class SPL(CAPLS):
    """:class:`CAPLSModule`, with the target's own clusters as a second set of prototypes.

    In each round k-means runs on the target from the source's class means. A row's score for a class is the
    larger of its two softmax scores. The arguments are those of CAPLS.
    """

    def find_prototypes(self, class_means: Tensor, target: Tensor) -> Tensor:
        return torch.stack([class_means, cluster_centres(target, class_means)])
