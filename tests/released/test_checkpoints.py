"""A checkpoint of every class of model, and a results file, in format 1."""

import csv
from pathlib import Path

import pandas as pd
import pytest

from lightning_da import load_model, predict_file
from lightning_da.cli.report import main as report
from tests.inputs.support import read_output
from tests.support import feature_models, instantiate

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.ckpt")), ids=lambda path: path.stem)
def test_a_checkpoint_still_predicts_as_it_did(path):
    result = predict_file(path, FORMAT_1 / "new.csv", probabilities=True)
    pd.testing.assert_frame_equal(result, read_output(path.with_suffix(".csv")), check_dtype=False, atol=1e-4)


def test_every_class_of_model_has_a_stored_checkpoint():
    stored = {type(load_model(path)) for path in FORMAT_1.parent.glob("*/*.ckpt")}
    assert {type(instantiate("model", f"model={preset}")) for preset in feature_models()} <= stored


def test_results_are_still_reported(capfd):
    assert report([str(FORMAT_1), "--format", "csv"]) == 0
    last = list(csv.DictReader(capfd.readouterr().out.splitlines()))[-1]
    assert (last["task"], float(last["accuracy"]), float(last["baseline_accuracy"])) == ("mean", 100, 100)
