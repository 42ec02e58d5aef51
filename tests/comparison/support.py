import numpy as np
import torch

from lightning_da import PairedDataModule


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
