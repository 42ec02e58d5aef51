import numpy as np
import torch
from scipy.io import savemat

from lightning_da import PairedDataModule
from lightning_da.data.benchmarks.catalogue import BENCHMARKS


def solved(model, source, labels, target, dtype=torch.float64, **options):
    """A closed-form model fitted without a Trainer, by default in float64."""
    data = PairedDataModule(source, labels, target, dtype=dtype, **options)
    model.to(dtype).attach(data)
    with torch.no_grad():
        model.solve(data)
    return model


def assert_same_columns(ours, theirs):
    """Equal but for each column's sign, which no eigensolver fixes."""
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(0)), theirs, atol=1e-6 * np.abs(theirs).max())


def write_published_files(root, benchmark, features, width=24, classes=3):
    """Small stand-ins for a benchmark's feature files, with the published names, variables and shapes."""
    entry, random = BENCHMARKS[benchmark], np.random.default_rng(0)
    folder, centres = root / entry.folder / features, random.uniform(0, 4, (classes, width))
    folder.mkdir(parents=True, exist_ok=True)
    for shift, domain in enumerate(entry.domains):
        labels = np.arange(6 * classes + shift) % classes
        rows = np.abs(centres[labels] + 0.1 * shift + random.normal(0, 0.2, (len(labels), width)))
        if features not in entry.files:
            np.savez(folder / f"{domain}.npz", X=rows, y=labels)
        elif features == "resnet50":
            arrays = {"resnet50_features": rows[:, :, None, None].astype(np.float32), "labels": labels[None]}
            savemat(folder / entry.files[features][domain].name, arrays)
        else:
            arrays = {"fts" if features == "surf" else "feas": rows, "labels": labels[:, None] + 1}
            savemat(folder / entry.files[features][domain].name, arrays)
