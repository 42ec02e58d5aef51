"""Small pictures and a small network, so that most image tests need neither the vision extra nor a download."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from lightning_da.backbones import network
from lightning_da.backbones.libraries import LIBRARIES, Blueprint, Library
from lightning_da.data.media_domains import MediaDomains
from lightning_da.inputs.media.medium import IMAGES
from lightning_da.inputs.media.reading import list_files, medium_of

MEAN, DEVIATION = np.array([0.5, 0.4, 0.3]), np.array([0.2, 0.25, 0.3])
COLOURS = {"blue": (40, 60, 200), "green": (40, 190, 60), "red": (200, 50, 40)}
TINY = {"library": "timm", "name": "tiny", "device": "cpu", "batch_size": 4}


class TinyNet(nn.Module):
    """Has what makes real backbones awkward: batch norm, dropout, an unused weight, and no empty batches."""

    def __init__(self, seed=0):
        super().__init__()
        torch.default_generator.manual_seed(seed)
        self.layers = nn.Sequential(nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.Tanh(), nn.Dropout(0.3))
        self.layers[1].running_mean.normal_(0, 0.1)
        self.unused = nn.Parameter(torch.ones(3))

    def forward(self, pixels):
        SEEN.append(len(pixels))
        return nn.functional.adaptive_avg_pool2d(self.layers(pixels), 2).reshape(len(pixels), -1)


SEEN = []
"""The size of each batch that a TinyNet has been given."""
SEEDS = {"tiny": 1, "other": 2, "resnet50.tv_in1k": 3}


def _load(part):
    size = part.image_size or 16
    blueprint = Blueprint("timm", {}, size, (1 / DEVIATION).tolist(), (-MEAN / DEVIATION).tolist(), [0, 1, 2])
    return TinyNet(SEEDS[part.name]), blueprint


@contextmanager
def tiny_networks():
    """Serves the names in ``SEEDS`` in timm's place."""
    real, LIBRARIES["timm"] = LIBRARIES["timm"], Library(_load, lambda architecture: TinyNet(99))
    network._load.cache_clear()
    try:
        yield
    finally:
        LIBRARIES["timm"] = real
        network._load.cache_clear()


def is_image_input(path):
    return medium_of(path, TINY) == IMAGES


def list_images(path, need_labels, root=None):
    return list_files(path, IMAGES, need_labels, root)


def read_images(path, backbone, name, need_labels):
    return MediaDomains({name: path}, [name] if need_labels else [], IMAGES, backbone, None).read(name)


def expected_features(paths, name="tiny", size=16):
    """Computed without the package."""
    images = [Image.open(path).convert("RGB").resize((size, size), Image.Resampling.BILINEAR) for path in paths]
    pixels = (np.stack(images) / 255 - MEAN) / DEVIATION
    with torch.no_grad():
        rows = TinyNet(SEEDS[name]).eval()(torch.tensor(pixels).float().permute(0, 3, 1, 2)).numpy()
    SEEN.pop()
    return rows


def picture(colour="red", seed=0, size=(30, 22), brightness=1.0):
    noise = np.random.default_rng([seed, *COLOURS[colour]]).normal(0, 25, (size[1], size[0], 3))
    return Image.fromarray((np.array(COLOURS[colour]) * brightness + noise).clip(0, 255).astype(np.uint8))


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def class_folders(folder, per_class=3, seed=0, brightness=1.0):
    """``folder/<colour>/<number>.png``; returns the paths in sorted order."""
    return [
        save(picture(colour, seed * 1000 + number, brightness=brightness), folder / colour / f"{number:02}.png")
        for colour in COLOURS
        for number in range(per_class)
    ]


def require_weights(repository):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(repository, "model.safetensors")
    except Exception as error:
        pytest.skip(f"needs the weights of {repository} ({type(error).__name__})")
