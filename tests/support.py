"""Small problems and a quiet Trainer, for any test."""

import numpy as np
from pytorch_lightning import Trainer


def shifted_blobs(n_source=60, n_target=45, width=8, classes=3, seed=0):
    """Source rows and labels, and target rows and labels that lie some way off."""
    random = np.random.default_rng(seed)
    centres = random.uniform(0, 4, (classes, width))
    source_labels, target_labels = np.arange(n_source) % classes, random.permutation(n_target) % classes
    source = centres[source_labels] + random.normal(0, 0.4, (n_source, width))
    target = centres[target_labels] * 1.2 + 0.7 + random.normal(0, 0.4, (n_target, width))
    return source, source_labels, target, target_labels


def quiet_trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(**quiet | {"enable_model_summary": False, "accelerator": "cpu"} | options)


def fit(model, data, steps=None, **options):
    quiet_trainer(max_steps=steps or model.default_steps(data), **options).fit(model, data)
    return model
