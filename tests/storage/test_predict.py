import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from lightning_da import (
    AutoModule,
    DomainAdaptationClassifier,
    Files,
    InputError,
    NearestNeighbourModule,
    PairedDataModule,
    export_onnx,
    load_model,
    predict_file,
)
from lightning_da.core.outcome import Classes
from lightning_da.predict import main
from tests import processes
from tests.inputs.support import PRESETS, read_output
from tests.samples import COLUMNS
from tests.support import fit, shifted_blobs


@pytest.mark.parametrize("preset", PRESETS)
def test_every_model_predicts_from_its_checkpoint_alone(cli, job, frames, preset):
    folder = cli(*job, f"model={preset}", "trainer.max_steps=2", "baseline=false").folder
    reported = read_output(folder / "lab-field/predictions.csv")
    shutil.move(folder / "lab-field/model.ckpt", "my model.ckpt")
    shutil.rmtree(folder)
    Path("lab.csv").unlink()
    new = frames[1].drop(columns="species").iloc[:, ::-1].rename(columns=str.upper)
    new.to_csv("new rows (1).csv", index=False)

    options = ["output=é/p.csv", "probabilities=true", "features=f.npy"]
    assert main(["checkpoint=my model.ckpt", "input=new rows (1).csv", *options]) == 0
    written = read_output("é/p.csv")
    pd.testing.assert_frame_equal(written[list(reported)], reported, atol=1e-5)
    probabilities = written[["probability_oak", "probability_pine tree", "probability_érable"]]
    assert probabilities.idxmax(axis=1).tolist() == ("probability_" + written["prediction"]).tolist()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(np.load("f.npy"), load_model("my model.ckpt").transform(frames[1][COLUMNS]), atol=1e-5)

    new[7:8].to_csv("one.csv", index=False)
    [alone] = predict_file("my model.ckpt", "one.csv").to_dict("records")
    assert alone == pytest.approx(reported.iloc[7].to_dict(), abs=1e-4)


@pytest.fixture
def model(job):
    files = Files("lab.csv", "field.csv", "species", "sample", missing="median", preprocess="zscore")
    model = fit(NearestNeighbourModule(), files.datamodule())
    model.save("model.ckpt")
    return model


@pytest.mark.parametrize(("domain", "side"), [("source", 0), ("target", 1)])
def test_gaps_are_filled_from_the_checkpoint(model, frames, domain, side):
    row, table = frames[1][:1], frames[side][COLUMNS]
    row.assign(pH=np.nan).to_csv("one.csv", index=False)
    result = predict_file("model.ckpt", "one.csv", domain=domain, features="f.csv")
    expected = (row[COLUMNS].assign(pH=table["pH"].median()) - table.mean()) / table.std(ddof=0)
    np.testing.assert_allclose(read_output("f.csv").drop(columns="id"), expected, rtol=1e-5)
    assert "missing values (1)" in result.attrs["notes"][0]


def test_new_rows_may_come_in_another_format(model, frames):
    expected = predict_file(model, "field.csv")["prediction"].tolist()
    frames[1].to_csv("bare.csv", index=False, header=False)
    frames[1].rename(columns={"sample": "tube"}).to_parquet("new.parquet")
    np.save("new.npy", frames[1][COLUMNS])
    np.save("one.npy", frames[1][COLUMNS].iloc[0])
    for name in ("bare.csv", "new.parquet", "new.npy", "one.npy"):
        assert predict_file(".", name)["prediction"].tolist() == expected[: 1 if name == "one.npy" else None]
    predict_file(model, "new.parquet", id="tube", features="f.npz")
    assert np.load("f.npz")["ids"].tolist() == frames[1]["sample"].tolist()


def test_a_model_fitted_in_python_reads_files_by_its_column_names(job, frames):
    source, target = frames
    fitted = DomainAdaptationClassifier("nn", missing="refuse").fit(source[COLUMNS], source["species"], target[COLUMNS])
    fitted.model_.save("model.ckpt")
    assert predict_file("model.ckpt", "field.csv")["prediction"].tolist() == fitted.predict(target).tolist()
    target.assign(d=np.nan).to_csv("gaps.csv", index=False)
    with pytest.raises(InputError, match=r'row 2, column "d".*train with data.missing=median'):
        predict_file("model.ckpt", "gaps.csv")


def test_mistakes_get_one_line_and_write_nothing(model, capsys):
    whole = Path("model.ckpt").read_bytes()
    Path("cut.ckpt").write_bytes(whole[: len(whole) // 2])
    torch.save({"state_dict": {}}, "foreign.ckpt")
    torch.save(torch.load("model.ckpt") | {"lightning_da": {"format": 99, "version": "9.0"}}, "newer.ckpt")
    Image.new("RGB", (4, 4)).save("photo.png")
    for argument, message in {
        "checkpoint=cut.ckpt": "cut off",
        "checkpoint=foreign.ckpt": "not written by lightning_da",
        "checkpoint=newer.ckpt": "Upgrade lightning_da to 9.0",
        "input=photo.png": "trained on features",
        "input=absent.csv": "no file or folder",
        "output=./field.csv": "would replace",
        "output=p.xlsx": "must name a .csv",
        "ouput=p.csv": "Did you mean output",
        "domain=other": "domain must be one of",
        "device=abacus": "device=abacus cannot be used",
        "probabilities=p.csv": "true or false",
        "id=tube": 'no column "tube"',
        "p.csv": "name=value",
    }.items():
        assert main(["checkpoint=model.ckpt", "input=field.csv", argument]) == 1
        assert message in (error := capsys.readouterr().err)
        assert error.count("\n") == 1
    assert not Path("predictions.csv").exists()


def run_onnx(path, rows):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    return session.run(["label", "probabilities", "features"], {"rows": np.asarray(rows, np.float32)}), metadata


def test_the_network_exports_with_its_imputation_and_scaling(cli, job, frames):
    pytest.importorskip("onnxscript")
    options = ["data.missing=median", "data.preprocess=[zscore,l2]", "trainer.max_steps=20", "baseline=false"]
    folder = cli(*job, "model=dwmd", *options).folder
    new = frames[1][COLUMNS].copy()
    new.loc[3, "pH"] = np.nan
    new.to_csv("new.csv", index=False)
    assert main([f"checkpoint={folder}", "input=new.csv", "probabilities=true", "features=f.npy", "onnx=m.onnx"]) == 0
    expected = read_output("predictions.csv")
    for count in (1, len(new)):
        (labels, probabilities, features), metadata = run_onnx("m.onnx", new[:count])
        assert labels.tolist() == expected["prediction"][:count].tolist()
        columns = [f"probability_{name}" for name in metadata["classes"]]
        np.testing.assert_allclose(probabilities, expected[columns][:count], atol=1e-5)
        np.testing.assert_allclose(features, np.load("f.npy")[:count], atol=1e-5)
    assert metadata["columns"] == COLUMNS


def test_dsf_exports_for_the_chosen_domain(frames):
    pytest.importorskip("onnxscript")
    source, target = (frame[COLUMNS].to_numpy() for frame in frames)
    estimator = DomainAdaptationClassifier("dsf", preprocess="zscore", max_steps=1)
    model = estimator.fit(source, np.array([-1, 5, 9] * 20), target).model_
    export_onnx(model, "m.onnx", domain="source")
    expected = model.predict(target, "source")
    assert not np.allclose(expected.probabilities, model.predict(target).probabilities, atol=1e-3)
    for count in (1, len(target)):
        (labels, probabilities, _), _ = run_onnx("m.onnx", target[:count])
        assert labels.tolist() == expected.labels[:count].tolist()
        np.testing.assert_allclose(probabilities, expected.probabilities[:count], atol=1e-4)


def test_many_rows_are_predicted_in_chunks_with_progress(monkeypatch, capsys):
    random, held = np.random.default_rng(0), []
    source, rows = random.normal(size=(30, 2)), random.normal(size=(20_000, 2))
    model = DomainAdaptationClassifier("nn").fit(source, np.arange(30) % 3, source).model_
    np.save("rows.npy", rows)
    expected, decode = model.predict(rows), Classes.decode
    monkeypatch.setattr(
        Classes, "decode", lambda self, part, *more: held.append(len(part)) or decode(self, part, *more)
    )
    monkeypatch.setattr("lightning_da.storage.predicting._QUIET_SECONDS", 0)
    table = predict_file(model, "rows.npy", probabilities=True)
    np.testing.assert_array_equal(table["prediction"], expected.labels)
    np.testing.assert_array_equal(table.filter(like="probability_"), expected.probabilities)
    assert max(held) == 8192
    assert "Predicted 16,384 of 20,000 rows" in capsys.readouterr().err
    rows[9000] = 3e38
    np.save("huge.npy", rows)
    with pytest.raises(InputError, match="row 9001 is not finite"):
        predict_file(
            DomainAdaptationClassifier("nn", missing="refuse").fit(source, np.arange(30) % 3, source).model_, "huge.npy"
        )


def test_a_long_table_is_predicted_in_pieces_to_the_same_result(monkeypatch):
    source, labels, target, _ = shifted_blobs(n_target=3000, width=3)
    frames = [pd.DataFrame(rows).add_prefix("x").assign(site="a") for rows in (source, target)]
    frames[1].loc[[5, 2900], "x1"] = np.nan
    frames[1].loc[2950, "site"] = "é"
    frames[1].to_csv("long.csv", index=False, encoding="cp1252")  # so that reading starts over near the end
    model = AutoModule(adapt=False).fit(PairedDataModule(frames[0], labels, frames[1]))
    whole = predict_file(model, "long.csv", "whole.csv", encoding="cp1252")
    monkeypatch.setattr("lightning_da.inputs.readers.splitting._BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr("lightning_da.inputs.tables.grid._PIECE_CELLS", 1000)
    pieces = predict_file(model, "long.csv", "pieces.csv", encoding="cp1252")
    for table in (pieces, pd.read_csv("pieces.csv")):
        pd.testing.assert_frame_equal(table, whole, check_dtype=False, atol=1e-5)
    assert [note[:24] for note in pieces.attrs["notes"] if "First seen" in note].count("long.csv: missing values") == 1


def test_the_predict_command_imports_no_training_library():
    folder = Path(__file__).parents[1] / "fixtures" / "eefdb7a"
    arguments = [f"checkpoint={folder}/runs/mixed", f"input={folder}/mixed/later.csv", "output=predictions.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "lightning_da.predict", *arguments]
    done = subprocess.run(command, env=processes.environment(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"torch", "pytorch_lightning", "lightning", "hydra", "sklearn"} == {"torch"}
