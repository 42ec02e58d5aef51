"""A checkpoint of every class of model, in the format that first had it, and a results file."""

import csv
from pathlib import Path

import pandas as pd
import pytest

from lightning_da import load_model, predict_file
from lightning_da.cli.report import main as report
from tests.inputs.support import read_output
from tests.support import feature_models, instantiate

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"
CHECKPOINTS = sorted(FORMAT_1.parent.glob("format*/*.ckpt"))


@pytest.mark.parametrize("path", CHECKPOINTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_checkpoint_still_predicts_as_it_did(path):
    result = predict_file(path, path.with_name("new.csv"), probabilities="values" not in path.stem)
    expected = read_output(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(result.astype({"id": str}), expected, check_dtype=False, atol=1e-4)


def test_every_class_of_model_has_a_stored_checkpoint():
    stored = {type(load_model(path)) for path in CHECKPOINTS}
    assert {type(instantiate("model", f"model={preset}")) for preset in feature_models()} <= stored


def test_results_are_still_reported(capfd):
    assert report([str(FORMAT_1), "--format", "csv"]) == 0
    last = list(csv.DictReader(capfd.readouterr().out.splitlines()))[-1]
    assert (last["task"], float(last["accuracy"]), float(last["baseline_accuracy"])) == ("mean", 100, 100)
