"""Random crops and flips that do not depend on how the batch is split over ranks."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from lightning_da.core.distributed import Group, row_span

_MAX_ASPECT = 4 / 3


def augment(images: Tensor, min_crop: float, flip: bool, key: tuple[int, ...], group: Group = None) -> Tensor:
    """Enlarge a random part of each image to its full size, and mirror half of them.

    Args:
        images: This rank's part of the batch, of shape (n, 3, height, width).
        min_crop: The smallest share of an image's area to keep; 1 keeps all of it.
        flip: Whether to mirror left and right.
        key: Decides the draws for the whole batch, such as the seed, the step and the side.
    """
    start, total = row_span(images, group)
    if len(images) == 0 or (min_crop == 1 and not flip):
        return images
    area, aspect, across, down, side = np.random.default_rng(key).random((total, 5))[start : start + len(images)].T
    area = min_crop + (1 - min_crop) * area
    stretch = np.exp((aspect - 0.5) * np.minimum(math.log(_MAX_ASPECT), -np.log(area)))
    width, height = np.sqrt(area) * stretch, np.sqrt(area) / stretch
    maps = np.zeros((len(images), 2, 3))
    maps[:, 0, 0], maps[:, 0, 2] = np.where(flip & (side < 0.5), -width, width), (1 - width) * (2 * across - 1)
    maps[:, 1, 1], maps[:, 1, 2] = height, (1 - height) * (2 * down - 1)
    with torch.autocast(images.device.type, enabled=False):  # half precision cannot address single pixels
        grid = affine_grid(torch.from_numpy(maps).to(images), list(images.shape), align_corners=False)
        return grid_sample(images, grid, padding_mode="border", align_corners=False)
