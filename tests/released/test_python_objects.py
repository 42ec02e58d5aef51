"""Pickles, bare weights, and Lightning's own checkpoints."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

import lightning_da as da
from lightning_da import metrics
from tests.backbones import parts
from tests.released.frozen import FROZEN, stored
from tests.support import quiet_trainer, shifted_blobs
from tests.training.user_modules import Supervised

FOLDER, EXPECTED = FROZEN / "python", stored("python/expected")
TABLE = pd.read_csv(FROZEN / "whole.csv")
SOURCE, LABELS, TARGET = TABLE.iloc[:36, :4], TABLE["tree"][:36], TABLE.iloc[36:, :4]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_as_then(probabilities, name):
    np.testing.assert_allclose(probabilities, EXPECTED[name], atol=1e-4)


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.pickle")))
def test_a_pickled_estimator_predicts_saves_and_fits_again(name):
    estimator = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    assert_as_then(estimator.predict_proba(TARGET[:4]), name)
    assert_as_then(pickle.loads(pickle.dumps(estimator)).predict_proba(TARGET[:4]), name)
    if name != "pipeline":
        estimator.model_.save("model.ckpt")
        assert_as_then(da.load_model("model.ckpt").predict(TARGET[:4]).probabilities, name)
    if name in ("auto", "pipeline"):  # a new fit gets today's learner, which is calibrated and has trees
        assert (
            clone(estimator).fit(SOURCE, LABELS, X_target=TARGET).predict(TARGET[:4]) == estimator.predict(TARGET[:4])
        ).all()
    elif name != "own_metric":  # 80 iterations of L-BFGS amplify the rounding of another processor
        refitted = clone(estimator).fit(SOURCE, LABELS, X_target=TARGET)
        np.testing.assert_allclose(
            refitted.predict_proba(TARGET[:4]), EXPECTED[name], atol=0.02 if name in ("dsf", "masf") else 1e-3
        )


def test_a_bare_state_dict_and_a_checkpoint_with_a_users_metric():
    model = da.RTNModule([4])
    model.load_state_dict(torch.load(FOLDER / "rtn_state.pt"))
    assert_as_then(model.predict(TARGET[:4]).probabilities, "rtn")
    path = FOLDER / "own_metric.ckpt"
    for model in (da.load_model(path), da.DSFModule.load_from_checkpoint(path, metric=metrics.cmd)):
        assert_as_then(model.predict(TARGET[:4]).probabilities, "own_metric")


def test_a_model_with_two_tuned_backbones(frozen, monkeypatch):
    for name in ("tests.vision", "tests.vision.parts"):  # where the pickle has the tests' own small network
        monkeypatch.setitem(sys.modules, name, parts)
    images = da.Files("studio", "field", backbone={"library": "timm", "name": "tiny", "finetune": True}).domain("field")
    for model in (da.load_model(FOLDER / "joined.ckpt"), pickle.loads((FOLDER / "joined_model.pkl").read_bytes())):
        assert_as_then(model.predict(images).probabilities, "joined")


@pytest.mark.filterwarnings("ignore:You're resuming from a checkpoint that ended before")
def test_a_users_fit_under_layer_matching_resumes():
    model, data = Supervised(), da.PairedDataModule(*shifted_blobs()[:3], batch_size=16, steps_per_epoch=5)
    quiet_trainer(max_steps=5, callbacks=da.LayerMatching("body")).fit(
        model, data, ckpt_path=FOLDER / "layer_matching.ckpt"
    )
    assert_as_then(model.body[0].weight.detach(), "layer_matching")
