"""Small problems, configs and a quiet Trainer, for any test."""

import copy
import functools

import hydra
import numpy as np
from pytorch_lightning import Trainer

from lightning_da import config_dir


def shifted_blobs(n_source=60, n_target=45, width=8, classes=3, seed=0):
    """Source rows and labels, and target rows and labels that lie some way off."""
    random = np.random.default_rng(seed)
    centres = random.uniform(0, 4, (classes, width))
    source_labels, target_labels = np.arange(n_source) % classes, random.permutation(n_target) % classes
    source = centres[source_labels] + random.normal(0, 0.4, (n_source, width))
    target = centres[target_labels] * 1.2 + 0.7 + random.normal(0, 0.4, (n_target, width))
    return source, source_labels, target, target_labels


def quiet_trainer(kind=Trainer, **options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return kind(**quiet | {"enable_model_summary": False, "accelerator": "cpu"} | options)


def fit(model, data, steps=None, **options):
    quiet_trainer(max_steps=steps or model.default_steps(data), **options).fit(model, data)
    return model


def options(group):
    """The options of a config group, so that a new YAML file is tested without further ado."""
    return sorted(path.stem for path in (config_dir() / group).glob("[!_]*.yaml"))


@functools.cache
def _composed(overrides):
    with hydra.initialize_config_dir(str(config_dir()), version_base="1.3"):
        return hydra.compose("config", list(overrides))


def compose(*overrides):
    return copy.deepcopy(_composed(overrides))


def instantiate(group, *overrides):
    return hydra.utils.instantiate(compose(*overrides)[group])


def feature_models():
    """The presets that train on feature vectors; ``finetune`` needs images."""
    return [name for name in options("model") if name != "finetune"]


def network_presets():
    return [name for name in options("model") if "terms" in compose(f"model={name}").model]


def write_small_benchmark(root, width=8):
    """Three made-up domains in the place of Office-31's features. Returns the overrides that select them."""
    folder = root / "office31" / "resnet50"
    folder.mkdir(parents=True)
    rows, labels, _, _ = shifted_blobs(n_source=150, width=width)
    noise = np.random.default_rng(1).normal(0, 0.9, rows.shape)
    for shift, (name, part) in enumerate(
        {"amazon": slice(66), "dslr": slice(66, 99), "webcam": slice(99, 150)}.items()
    ):
        np.savez(folder / f"{name}.npz", X=(rows + noise)[part] + 0.5 * shift, y=labels[part])
    return ["+experiment=office31", f"data.root={root}"]
