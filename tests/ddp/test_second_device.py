"""Every preset on a simulated second device, where mixing tensors of two devices fails as it does under CUDA."""

import numpy as np
import pandas as pd
import pytest
import torch

from lightning_da import PairedDataModule, load_model
from lightning_da.methods.heads.interval import Interval
from lightning_da.methods.neighbours import NeighbourBank
from lightning_da.methods.network.network import Network
from tests.ddp.second_device import DEVICE, DeviceMixUp, second_device
from tests.methods.problems import clusters
from tests.methods.user_encoders import Awkward
from tests.support import feature_models, instantiate, options

SOURCE, LABELS, TARGET, TRUTH = clusters(60, 60, classes=3, width=8, drift=0.42)
CASES = [f"classes model={name}" for name in feature_models()]
CASES += [f"classes model=dwmd metric={name} model.label_shift=true" for name in options("metric") if name != "none"]
CASES += [
    f"{kind} model={name}"
    for name in ("auto", "dsf", "dwmd")
    for kind in ("answers", "values", "values,answers", "weights", "classes model.unknown=true")
]
CASES += ["text model=auto", "mixed model=auto", "mixed model=dwmd"]
CASES += ["answers model=dwmd +encoder._target_=tests.methods.user_encoders.Awkward", "series,answers model=dwmd_plus"]
CASES += ["kernels,answers model=auto"]


def problem(kind):
    source, labels, target, truth = SOURCE, LABELS, TARGET, TRUTH
    if "values" in kind:
        labels, truth = source[:, 0] + 0.5, target[:, 0] + 0.5
    if kind in ("text", "mixed"):
        source, target = table(source, labels, kind), table(target, truth, kind)
    settings = {"answers": dict(enumerate(truth[:9]))} if "answers" in kind else {}
    if "series" in kind:
        source, target, settings["backbone"] = source.reshape(60, 2, 4), target.reshape(60, 2, 4), "cnn1d"
    if "kernels" in kind:
        source, target = source.reshape(60, 2, 4), 3 * target.reshape(60, 2, 4)
        settings["backbone"] = {"features": "series", "kernels": 84}
    task = "regression" if "values" in kind else "auto"
    settings |= {"weights": np.linspace(0.1, 2, 60)} if kind == "weights" else {}
    return PairedDataModule(
        source, labels, target, batch_size=16, task=task, missing="auto", **settings
    ).training, target


def table(rows, labels, kind):
    frame = pd.DataFrame(rows[:, :3], columns=["a", "b", "c"])
    if kind == "text":
        return frame.assign(note=[f"a long note on case {n} of the kind k{label}" for n, label in enumerate(labels)])
    return frame.assign(a=frame["a"].mask(frame.index % 7 == 0), site=np.array(["north", "south"])[labels % 2])


def fit_and_use(case, device):
    """Fits, saves, loads and adapts on ``device``. Returns the fitted and the loaded model's predictions."""
    kind, *overrides = case.split()
    data, target = problem(kind)
    model = instantiate("model", *overrides).to(device).fit(data, 2)
    assert model.device == device
    model.transform(target)
    model.save("model.ckpt")
    loaded = load_model("model.ckpt", device, encoder=Awkward if "+encoder" in case else None)
    found = [each.predict(target)[2] for each in (model, loaded)]
    if model.source_free:
        loaded.adapted(target, {0: data.answers.labels[0]} if "answers" in kind else None).predict(target)
    loaded.forget_source_rows().predict(target)
    return found


@pytest.fixture(autouse=True)
def _few_steps_without_the_source(monkeypatch):
    monkeypatch.setattr("lightning_da.methods.network.source_free._STEPS", 2)


@pytest.mark.parametrize("case", CASES)
def test_no_tensor_is_on_the_wrong_device(case):
    with second_device() as device:
        fitted, loaded = fit_and_use(case, DEVICE)
    assert device.operations > 100
    np.testing.assert_allclose(loaded, fitted, atol=1e-4)


def _mask_made_on_the_cpu(self, rows, layer, side):
    return rows * torch.ones(rows.shape)


def _array_without_cpu(self, features):
    return torch.from_numpy(features.numpy()[:, :3])


def _index_on_the_device(self, inference):
    return torch.ones(1, 1)[inference.outputs.argmax(1)]


@pytest.mark.parametrize(
    ("case", "owner", "name", "planted", "message"),
    [
        ("classes model=dwmd", Network, "drop", _mask_made_on_the_cpu, "both devices"),
        ("classes model=nn", NeighbourBank, "forward", _array_without_cpu, "without .cpu"),
        ("values model=dsf", Interval, "forward", _index_on_the_device, "indexed by"),
    ],
)
def test_a_planted_mix_up_passes_on_the_cpu_and_is_caught_on_the_device(
    monkeypatch, case, owner, name, planted, message
):
    monkeypatch.setattr(owner, name, planted)
    fit_and_use(case, torch.device("cpu"))
    with second_device(), pytest.raises(DeviceMixUp, match=message):
        fit_and_use(case, DEVICE)
