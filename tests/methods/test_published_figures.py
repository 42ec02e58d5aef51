"""The closed-form methods, with their defaults, against published accuracies."""

import pytest
import torch

from lightning_da import Benchmark, CAPLSModule, CORALModule, GFKModule, JDAModule, SPLModule, TCAModule
from tests.methods.support import solved


def accuracy(model, benchmark, source, target):
    source, target = benchmark.domain(source), benchmark.domain(target)
    solved(model, source, None, target.rows, torch.float32, preprocess=benchmark.preprocess)
    return 100 * (model.predict(target).labels == target.labels).mean()


@pytest.mark.parametrize(("kind", "published"), [(TCAModule, 46.2), (GFKModule, 43.1), (JDAModule, 46.8)])
def test_the_surf_mean(kind, published, real_data):
    real_data("office_caltech10/surf")
    surf = Benchmark("office_caltech10", "surf", preprocess=["row_sum", "zscore"])
    assert sum(accuracy(kind(), surf, *task.sources, task.target) for task in surf.tasks()) / 12 >= published - 1.5


@pytest.mark.parametrize(
    ("kind", "published"), [(JDAModule, 98.98), (CORALModule, 99.3), (CAPLSModule, 98.66), (SPLModule, 100)]
)
def test_decaf6_between_dslr_and_webcam(kind, published, real_data):
    real_data("office_caltech10/decaf6")
    decaf6 = Benchmark("office_caltech10", "decaf6")
    assert accuracy(kind(), decaf6, "dslr", "webcam") == pytest.approx(published, abs=1.5)
    assert accuracy(kind(), decaf6, "webcam", "dslr") == pytest.approx(100, abs=1.5)
