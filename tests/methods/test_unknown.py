"""Rows of classes that the source never had."""

import numpy as np
import pandas as pd
import pytest

from lightning_da import AutoModule, DomainAdaptationClassifier, PairedDataModule, export_onnx, load_model
from tests.methods.problems import clusters

SOURCE, LABELS, TARGET, TRUTH = clusters(320, 240, classes=8, width=70, drift=0.1)
SOURCE, LABELS = SOURCE[LABELS < 4], LABELS[LABELS < 4]
FILES = ("data=files", "data.source=lab.npz", "data.target=field.npz")


@pytest.fixture(autouse=True)
def _files():
    np.savez("lab.npz", X=SOURCE, y=LABELS)
    np.savez("field.npz", X=TARGET, y=TRUTH)


@pytest.mark.parametrize("model", ["auto", "dsf", "dwmd"])
def test_they_are_flagged_scored_and_kept_out_of_the_fit(cli, model):
    steps = ["trainer.max_steps=60"] * (model == "dwmd")
    outcome = cli(*FILES, f"model={model}", "model.unknown=true", *steps)
    (run,) = outcome.results["runs"]
    table = pd.read_csv(outcome.folder / run["predictions"], dtype={"prediction": str})
    assert ((table["prediction"] == "unknown") == (table["unknown_score"] > 0.5)).all()
    known = np.mean([(table["prediction"][label == TRUTH] == str(label)).mean() for label in range(4)])
    unknown = (table["prediction"][TRUTH >= 4] == "unknown").mean()
    assert run["scores"]["hos"] == pytest.approx(200 * known * unknown / (known + unknown))
    assert run["scores"]["hos"] > 90
    loaded = load_model(outcome.folder / run["checkpoint"])
    assert loaded.predict(TARGET).labels.tolist() == table["prediction"].tolist()
    data = PairedDataModule(SOURCE, LABELS, TARGET)
    loaded.attach(data)
    assert len(loaded.known_part(data.training).target) == 240 - run["unknown_rows"]


def test_onnx_and_the_estimator_agree_and_a_new_kind_of_row_is_unknown_too():
    fitted = DomainAdaptationClassifier(model_params={"unknown": True}).fit(SOURCE, LABELS, TARGET)
    rows = np.vstack([TARGET, -3 * SOURCE.mean(0)]).astype(np.float32)
    session = pytest.importorskip("onnxruntime").InferenceSession(export_onnx(fitted.model_, "model.onnx"))
    labels, scores = session.run(["label", "unknown_score"], {"rows": rows})
    assert labels.tolist() == list(map(str, fitted.predict(rows)))
    np.testing.assert_allclose(scores, fitted.model_.predict(rows).unknown_score, atol=1e-3)
    assert labels[-1] == "unknown"


def test_a_target_without_them_is_not_rejected():
    model = AutoModule(unknown=True).fit(PairedDataModule(SOURCE, LABELS, TARGET[TRUTH < 4]))
    assert np.mean(model.predict(TARGET[TRUTH < 4]).labels == "unknown") <= 0.05
