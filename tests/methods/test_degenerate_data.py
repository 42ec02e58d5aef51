"""Every closed-form method gives finite output or a clear message."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lightning_da import CAPLSModule, CORALModule, Domain, GFKModule, InputError, JDAModule, SPLModule, TCAModule
from tests.methods.support import solved
from tests.support import shifted_blobs

METHODS = {
    "tca": TCAModule,
    "jda": JDAModule,
    "gfk": GFKModule,
    "coral": CORALModule,
    "linear_ot": partial(CORALModule, transport="optimal"),
    "capls": CAPLSModule,
    "spl": SPLModule,
    "spl without pca": partial(SPLModule, pca_components=None),
    "tca unscaled": partial(TCAModule, normalize=False),
    "jda unscaled": partial(JDAModule, kernel="primal", normalize=False),
}
RBF = {"jda rbf": partial(JDAModule, kernel="rbf")}
every_method = pytest.mark.parametrize("make", [*(METHODS | RBF).values()], ids=[*(METHODS | RBF)])


def accuracy(model, target, truth):
    predictions = model.predict(target)
    assert np.isfinite(model.transform(target)).all()
    np.testing.assert_allclose(predictions.probabilities.sum(1), 1, atol=1e-5)
    return (predictions.labels == truth).mean()


@every_method
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_few_rows_with_repeated_and_constant_columns(make, scale):
    source, labels, target, truth = shifted_blobs(20, 20, width=200)
    source, target = (scale * np.c_[rows, rows, np.ones((20, 200)), np.zeros((20, 200))] for rows in (source, target))
    source[3], target[0] = source[0], 0
    assert accuracy(solved(make(), source, labels, target, torch.float32), target, truth) >= 0.9


@every_method
def test_more_components_than_the_data_has(make):
    source, labels, target, truth = shifted_blobs(width=3)
    model = solved(make(), source, labels, target, torch.float32)
    assert accuracy(model, target, truth) > 0.5


@every_method
def test_a_target_with_fewer_rows_than_classes(make):
    source, labels, target, truth = shifted_blobs(classes=6)
    accuracy(solved(make(), source, labels, target[:2], torch.float32), target, truth)


@every_method
def test_uneven_sources_of_which_one_lacks_a_class(make):
    source, labels, target, truth = shifted_blobs(245, width=30)
    parts = [np.arange(10), np.arange(10, 210), 210 + np.flatnonzero(labels[210:] != 2)]
    sources = [Domain(name, source[part], labels[part]) for name, part in zip("abc", parts, strict=True)]
    assert accuracy(solved(make(), sources, None, target, torch.float32), target, truth) > 0.9


@every_method
def test_constant_rows(make):
    problem = np.full((6, 4), 0.1), np.arange(6) % 2, np.full((5, 4), 0.1)
    if isinstance(make(), CORALModule):  # it needs no subspace
        accuracy(solved(make(), *problem), problem[2], 0)
    else:
        with pytest.raises(InputError, match="all alike"):
            solved(make(), *problem)


def test_work_that_cannot_fit_is_refused_with_a_way_out(monkeypatch):
    problem = shifted_blobs(300, 300)[:3]
    monkeypatch.setattr("lightning_da.core.memory.total_memory", lambda device: 2**20)
    with pytest.raises(InputError, match=r"rbf kernel of 600 rows .* model.kernel=linear"):
        solved(TCAModule(kernel="rbf"), *problem)
    solved(TCAModule(kernel="linear"), *problem)
    with pytest.raises(InputError, match=r"600 rows of 100 features .* data.batch_size"):
        solved(SPLModule(), *shifted_blobs(300, 300, width=100)[:3])


class _LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize(("n", "width"), [(600, 6), (9, 1200)], ids=["tall", "wide"])
def test_the_larger_square_matrix_is_never_formed(make, n, width):
    source, labels, target, _ = shifted_blobs(n, n, width, classes=6)
    with _LargestTensor() as largest:
        solved(make(), source, labels, target)
    assert 0 < largest.size < max(n, width) ** 2 / 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (partial(TCAModule, n_components=0), "n_components"),
        (partial(TCAModule, kernel="gauss"), "kernel must be one of"),
        (partial(TCAModule, bandwidth=2.0), "would do nothing"),
        (partial(JDAModule, rounds=0), "rounds"),
        (partial(GFKModule, normalize="yes"), "true or false"),
        (partial(CORALModule, ridge=0), "ridge"),
        (partial(SPLModule, pca_components=0.5), "pca_components"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
