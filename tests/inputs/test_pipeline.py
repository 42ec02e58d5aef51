"""One pipeline serves the predict command, load_model, the estimator and ONNX."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import lightning_da
from lightning_da import DomainAdaptationClassifier, InputError, PairedDataModule, load_model
from lightning_da.cli.predict import main as predict
from tests import processes
from tests.inputs.support import read_output
from tests.samples import COLUMNS
from tests.support import shifted_blobs


@pytest.fixture
def frames(frames):
    frames[0].loc[[1, 5], "pH"] = frames[1].loc[2, "d"] = np.nan
    return frames


@pytest.fixture
def new(frames):
    """With gaps where training had none too, its columns reversed and respelled, and a column of remarks."""
    table = frames[1][COLUMNS[::-1]].assign(remark="seen, twice").rename(columns={"pH": "PH "})
    table.loc[[0, 7], "mass (mg)"] = table.loc[7, "PH "] = np.nan
    table.to_csv("new.csv", index=False)
    return table


@pytest.mark.parametrize("preset", ["auto", "dwmd", "dsf"])
def test_all_four_agree_on_gaps_reordered_columns_and_an_extra_one(cli, job, frames, new, preset):
    folder = cli(*job, f"model={preset}", "data.missing=median", "trainer.max_steps=3", "baseline=false").folder
    assert predict([f"checkpoint={folder}", "input=new.csv", "probabilities=true", "onnx=model.onnx"]) == 0
    command = read_output("predictions.csv").filter(like="probability_")

    model = load_model(folder / "lab-field/model.ckpt")
    estimator = DomainAdaptationClassifier(preset, max_steps=3, missing="median")
    estimator.fit(frames[0][COLUMNS], frames[0]["species"], X_target=frames[1])
    session = onnxruntime.InferenceSession("model.onnx")
    columns = json.loads(session.get_modelmeta().custom_metadata_map["columns"])
    named = new.rename(columns={"PH ": "pH"})[columns]
    graph = session.run(["probabilities"], {"rows": named.to_numpy("float32")})[0]
    by_hand = model.predict(named.fillna(frames[1][COLUMNS].median()).to_numpy()).probabilities
    for probabilities in (model.predict(new).probabilities, estimator.predict_proba(new), graph, by_hand):
        np.testing.assert_allclose(probabilities, command, atol=1e-4)


def test_a_dataframes_gaps_may_be_spelled_as_in_a_file(frames, new):
    model = (
        DomainAdaptationClassifier("nn", missing="mean").fit(frames[0][COLUMNS], frames[0]["species"], frames[1]).model_
    )
    worded = new.astype({"PH ": object, "d": "Float64", "länge": "category"}).fillna({"PH ": "n/a"})
    np.testing.assert_allclose(model.transform(worded), model.transform(new))
    with pytest.raises(InputError, match='The input, row 8, column "PH ": "low" is not a number'):
        model.predict(worded.replace("n/a", "low"))


def test_a_model_that_does_not_fill_refuses_a_gap_in_the_same_words_everywhere(frames, new, capsys):
    source, target = (frame.dropna() for frame in frames)
    estimator = DomainAdaptationClassifier("nn", missing="refuse").fit(source[COLUMNS], source["species"], target)
    estimator.model_.save("model.ckpt")
    for method in (estimator.predict, load_model("model.ckpt").predict):
        with pytest.raises(InputError, match=r'row 1, column "mass \(mg\)": the value is missing.*missing="median"'):
            method(new)
    assert predict(["checkpoint=model.ckpt", "input=new.csv"]) == 1
    assert "data.missing=median" in capsys.readouterr().err


def test_a_large_offset_survives_a_model_in_float32():
    source, labels, target, _ = shifted_blobs()
    for name in ("CORALModule", "AutoModule"):
        plain, offset = (
            getattr(lightning_da, name)()
            .fit(PairedDataModule(source + add, labels, target + add, preprocess="standardize"))
            .transform(target + add)
            for add in (0, 1.7e9)
        )
        np.testing.assert_allclose(np.abs(offset), np.abs(plain), atol=1e-3)


@pytest.mark.parametrize("preset", ["auto", "dann", "tca"])
def test_the_predict_command_imports_neither_lightning_nor_hydra(cli, job, new, preset):
    folder = cli(*job, f"model={preset}", "data.missing=median", "trainer.max_steps=1", "baseline=false").folder
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "lightning_da.predict",
        f"checkpoint={folder}",
        "input=new.csv",
    ]
    command += ["onnx=model.onnx"] * (preset == "dann")
    done = subprocess.run(command, env=processes.environment(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "torch" in imported
    assert imported.isdisjoint({"pytorch_lightning", "lightning", "lightning_fabric", "hydra", "omegaconf"})
    assert "scipy.signal" not in done.stderr  # Slow to import, and only sounds need it.
    assert len(read_output("predictions.csv")) == len(new)
