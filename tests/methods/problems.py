"""Small shifts, each of which one of auto's candidates suits."""

import numpy as np

from lightning_da import AutoModule, PairedDataModule


def clusters(n_source=160, n_target=160, classes=4, width=24, drift=0.0, target_classes=None, seed=0):
    """Tight classes. In the target each has drifted toward the next by this share of the way, and aside."""
    random = np.random.default_rng(seed)
    axes = 5 * np.linalg.qr(random.normal(size=(width, width)))[0]
    centres = axes[:classes]
    moved = centres + drift * (np.roll(centres, 1, axis=0) - centres + 2 * axes[classes : 2 * classes])
    labels, truth = np.arange(n_source) % classes, np.arange(n_target) % (target_classes or classes)
    source = centres[labels] + random.normal(0, 0.6, (n_source, width))
    return source, labels, moved[truth] + random.normal(0, 0.6, (n_target, width)), truth


def solved(source, labels, target, **settings):
    return AutoModule(**settings).fit(PairedDataModule(source, labels, target))


def score(model, rows, truth, domain="target"):
    return 100 * np.mean(model.predict(rows, domain).labels == truth)
