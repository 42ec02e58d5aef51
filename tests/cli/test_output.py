"""What the commands print and write stays whole."""

import io
import sys

import numpy as np
import pandas as pd

from lightning_da import load_model
from lightning_da.cli.main import main
from lightning_da.cli.predict import main as predict
from lightning_da.cli.report import main as report
from tests.samples import COLUMNS

FILES = ["data=files", "data.source=lab.csv", "data.target=field.csv"]


def test_the_commands_print_in_cp1252(job, frames, monkeypatch):
    for frame, name in zip(frames, ("lab", "畑"), strict=True):
        frame.rename(columns={"d": "温度"}).replace("oak", "樫").to_csv(f"{name}.csv", index=False)

    def printed(command, arguments):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
        assert command(arguments) == 0
        return sys.stdout.buffer.getvalue().decode("cp1252")

    out = printed(main, [*job, "data.target=畑.csv", "model=nn", "output_dir=out", "logger.plots=false"])
    assert "érable" in out
    assert r"\u6e29\u5ea6" in out
    header, _, *rows = printed(report, ["out"]).strip().splitlines()[2:]
    assert r"lab->\u7551" in header
    assert len(header) == len(rows[-1])
    assert r"\u7d50.csv" in printed(predict, ["checkpoint=out", "input=畑.csv", "output=結.csv"])


def test_large_values_are_written_in_full(cli):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    rows.assign(label=1.7e9 + 3 * rows["a"] + rows["b"]).to_csv("lab.csv", index=False)
    rows.to_csv("field.csv", index=False)
    folder = cli(*FILES, "model=dsf", "trainer.max_steps=2").folder
    assert predict([f"checkpoint={folder}", "input=field.csv"]) == 0
    expected = np.column_stack(load_model(folder / "lab-field/model.ckpt").predict(rows))
    for path in (folder / "lab-field/predictions.csv", "predictions.csv"):
        np.testing.assert_allclose(pd.read_csv(path).iloc[:, 1:], expected, rtol=0, atol=1e-4)


def test_each_baseline_in_a_table_says_how_it_differs(cli, one_task, capfd):
    def baselines(*folders):
        assert report([*folders, "--table", "scores"]) == 0
        lines = capfd.readouterr().out.splitlines()
        return [line.strip().split("  ")[0] for line in lines if "no adaptation" in line]

    cli(*one_task, folder="short")
    cli(*one_task, "model.lr=0.1", folder="fast")
    cli(*one_task, "model=coral", folder="coral")
    assert baselines("short") == ["no adaptation"]
    assert baselines("short", "fast") == ["no adaptation, model.lr=0.001", "no adaptation, model.lr=0.1"]
    assert baselines("short", "coral") == ["no adaptation: network", "no adaptation: 1-NN"]
    assert baselines("short", "fast", "coral")[1:] == ["no adaptation: network, model.lr=0.1", "no adaptation: 1-NN"]


def test_features_keep_their_columns_names_unless_they_mix_them(cli, job):
    for model, names in (("nn", COLUMNS), ("linear_ot", [f"feature_{index}" for index in range(4)])):
        cli(*job, f"model={model}", "data.preprocess=zscore", folder=model)
        assert predict([f"checkpoint={model}", "input=field.csv", "features=features.csv"]) == 0
        assert list(pd.read_csv("features.csv")) == ["id", *names]
