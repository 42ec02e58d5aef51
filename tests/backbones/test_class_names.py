"""What needs no vision extra. The text tower itself is tested in test_libraries.py."""

import numpy as np
import pytest

from lightning_da import Benchmark
from lightning_da.backbones.class_names import embed_class_names


def test_a_benchmark_has_ready_siglip_features_and_names(tmp_path, monkeypatch):
    (folder := tmp_path / "office31/siglip-base").mkdir(parents=True)
    np.savez(folder / "dslr.npz", X=np.eye(2), y=[0, 1])
    np.savez(folder / "class_names.npz", X=[[3, 4], [0, 2]], classes=["back_pack", "mug"])
    monkeypatch.setenv("LIGHTNING_DA_DATA", str(tmp_path))
    benchmark = Benchmark("office31", "siglip_base")
    np.testing.assert_array_equal(benchmark.domain("dslr").rows, np.eye(2))
    embedded = embed_class_names(benchmark.origin()["backbone"], ["mug", "back_pack"])
    np.testing.assert_allclose(embedded, [[0, 1], [0.6, 0.8]], atol=1e-6)


@pytest.mark.parametrize(
    "backbone",
    [
        *(None, "surf", "resnet50", "dinov2_small"),
        {"parts": ["siglip_base", "resnet50"]},
        {"features": "siglip_base", "finetune": True},
    ],
)
def test_other_backbones_embed_no_names(backbone):
    assert embed_class_names(backbone, ["mug"]) is None
