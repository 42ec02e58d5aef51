"""Prediction heads, and the bounds that the outcome puts on values."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import lightning_da as da
from lightning_da.methods.heads.registry import HEADS
from lightning_da.storage.onnx import export_onnx
from tests.methods.user_head import DistanceToSource
from tests.support import instantiate, shifted_blobs

SOURCE, LABELS, TARGET, _ = shifted_blobs(width=4)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(HEADS, "distance", DistanceToSource)


def distances(model, source, target):
    return np.linalg.norm(model.transform(target) - model.transform(source, "source").mean(0), axis=1)


def run_graph(model, rows):
    session = onnxruntime.InferenceSession(export_onnx(model, "model.onnx"))
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"rows": rows.astype("float32")}), strict=True))


@pytest.mark.parametrize(
    ("overrides", "labels", "outputs"),
    [
        ("model=dwmd", LABELS, "label probabilities features distance"),
        ("model=nn model.unknown=true", LABELS, "label probabilities features unknown_score distance"),
        ("model=auto +model.learner=ridge", SOURCE[:, 0] + 0.5, "prediction lower upper features distance"),
    ],
)
def test_a_new_head_adds_its_column_to_predictions_checkpoints_and_onnx(registered, overrides, labels, outputs):
    data = da.PairedDataModule(SOURCE, labels, TARGET, task="auto" if labels is LABELS else "regression")
    model = instantiate("model", *overrides.split()).fit(data, 3)
    expected = distances(model, SOURCE, TARGET)
    model.save("model.ckpt")
    for each in (model, da.load_model("model.ckpt"), pickle.loads(pickle.dumps(model))):
        predictions = each.predict(TARGET)
        assert (len(predictions), list(predictions.extra)) == (3 + model.unknown, ["distance"])
        np.testing.assert_allclose(predictions.extra["distance"], expected, atol=1e-4)
    found = run_graph("model.ckpt", TARGET)
    assert list(found) == outputs.split()
    np.testing.assert_allclose(found["distance"], expected, atol=1e-4)


def test_a_new_heads_column_is_in_the_files_that_the_commands_write(registered, cli, job, frames):
    folder = cli(*job, "model=coral").folder
    expected = distances(da.load_model(folder / "lab-field" / "model.ckpt"), *frames)
    da.predict_file(folder, "field.csv", "again.csv")
    for path in (folder / "lab-field" / "predictions.csv", "again.csv"):
        np.testing.assert_allclose(pd.read_csv(path)["distance"], expected, atol=1e-4)


def test_a_checkpoint_keeps_the_heads_that_it_was_saved_with(monkeypatch):
    data = da.PairedDataModule(SOURCE, LABELS, TARGET)
    da.NearestNeighbourModule().fit(data).save("without.ckpt")
    with monkeypatch.context() as patch:
        patch.setitem(HEADS, "distance", DistanceToSource)
        assert da.load_model("without.ckpt").predict(TARGET).extra == {}
        da.NearestNeighbourModule().fit(data).save("with.ckpt")
    with pytest.raises(da.InputError, match='the head "distance", which this version'):
        da.load_model("with.ckpt")


@pytest.mark.parametrize("least", [0, -0.1])
def test_values_and_bounds_stay_at_or_above_zero_only_if_every_source_label_does(least):
    rain = np.maximum(least, SOURCE[:, 0] - np.median(SOURCE[:, 0]))
    rows = np.vstack([SOURCE, SOURCE - [5, 0, 0, 0]])
    model = da.AutoModule(learner="ridge", adapt=False).fit(
        da.PairedDataModule(SOURCE, rain, TARGET, task="regression")
    )
    model.save("model.ckpt")
    free = model(torch.tensor(rows))[:, 0].numpy() * rain.std() + rain.mean()
    assert free.min() < -0.1
    values, lower, upper = da.load_model("model.ckpt").predict(rows)
    np.testing.assert_allclose(values, np.maximum(free, 0) if least == 0 else free, atol=1e-5)
    assert (lower.min() == 0) == (least == 0)
    assert ((lower <= values) & (values <= upper)).all()
    found = run_graph(model, rows)
    np.testing.assert_allclose(
        [found[name] for name in ("prediction", "lower", "upper")], [values, lower, upper], atol=1e-4
    )


def test_a_subclasss_own_forward_decides_its_predictions():
    class Flat(da.HiddenMatchingModule):
        def forward(self, rows, domain="target"):
            return torch.full_like(super().forward(rows, domain), 1 / 3)

    model = Flat(4).fit(da.PairedDataModule(SOURCE, LABELS, TARGET), 1)
    np.testing.assert_allclose(model.predict(TARGET).probabilities, 1 / 3)
