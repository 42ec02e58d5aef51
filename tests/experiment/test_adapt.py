"""Next month's rows, without the source."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from lightning_da import AutoModule, PairedDataModule, load_model, predict_file
from lightning_da.cli.adapt import main
from lightning_da.cli.report import main as report
from tests.methods.problems import clusters, score
from tests.pages import blocks, quickly, run_line, run_page
from tests.released.frozen import FROZEN
from tests.storage.test_row_domains import batches

FILES = ("data=files", "data.source=lab.csv", "data.target=may.csv")


@pytest.fixture(autouse=True)
def _months():
    for name, drift in {"lab": 0, "may": 0.05, "june": 0.42, "july": 0.45}.items():
        *_, rows, labels = clusters(width=70, drift=drift, n_source=160 + len(name) + int(100 * drift))
        pd.DataFrame(rows).add_prefix("x").assign(label=labels).to_csv(f"{name}.csv", index=False)


@pytest.fixture
def adapt(capfd):
    def run(checkpoint, rows, folder, *more, status=0):
        given = [f"checkpoint={checkpoint}", f"input={rows}", f"output_dir={folder}", "logger.plots=false", *more]
        found, err = main([*given, "trainer.accelerator=cpu"]), capfd.readouterr().err
        assert found == status, err
        return err if status else json.loads(Path(folder, "results.json").read_text())["runs"][0]

    return run


@pytest.mark.parametrize("model", ["auto", "dsf", "dwmd"])
def test_a_model_follows_month_after_month(cli, adapt, model):
    cli(*FILES, f"model={model}", *["trainer.max_steps=80"] * (model == "dwmd"), folder="may")
    Path("lab.csv").unlink()
    before = Path("may/lab-may/model.ckpt").read_bytes()
    june = adapt("may", "june.csv", "june")
    frozen = predict_file("may", "june.csv")
    assert june["baseline_accuracy"] == pytest.approx(
        100 * np.mean(frozen["prediction"] == pd.read_csv("june.csv")["label"])
    )
    assert june["accuracy"] >= 97
    assert june["shifted_columns"][0]["column"].startswith("x")
    assert "has moved away" in frozen.attrs["notes"][-1]
    assert not any("has moved away" in note for note in predict_file("june", "july.csv").attrs["notes"])

    pd.read_csv("july.csv")[:8].rename_axis("id").to_csv("answers.csv")
    july = adapt("june", "july.csv", "july", "data.answers=answers.csv")
    assert (july["answers"], july["source"]) == (8, ["june"])
    assert july["accuracy"] >= july["baseline_accuracy"] - 1
    again = predict_file("july", "july.csv")["prediction"][8:]
    assert again.tolist() == pd.read_csv(Path("july", july["predictions"]))["prediction"][8:].tolist()
    assert Path("may/lab-may/model.ckpt").read_bytes() == before
    assert report(["july", "--format", "html"]) == 0
    assert "none can be drawn" not in Path("july/report.html").read_text()


def test_what_cannot_be_adapted_is_told_why(cli, adapt):
    cli(*FILES, "model=nn", folder="nn")
    assert "auto and dsf can" in adapt("nn", "june.csv", "out", status=1)
    released = next(FROZEN.rglob("own_metric.ckpt"))
    assert "holds no summary of its source" in adapt(released, "june.csv", "out", status=1)
    cli(*FILES, "model.adapt=false", folder="may")
    assert "This job reads" in adapt("may", "june.csv", "may", "overwrite=true", status=1)
    assert Path("may/lab-may/model.ckpt").exists()


def test_a_mixed_table_follows_what_the_user_says_has_moved_and_the_answers():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=900), "kind": random.choice(["x", "y"], 900)})
    labels, new = (table["a"] > 0).to_numpy(int), table[600:].assign(a=table["a"][600:] + 1)
    model = AutoModule().fit(PairedDataModule(table[:300], labels[:300], table[300:600]))
    kept = model.adapted(new, shift="population")
    np.testing.assert_allclose(kept.predict(new).probabilities, model.predict(new).probabilities)
    assert score(model, new, labels[600:]) < 75
    assert score(model.adapted(new, shift="measurement"), new, labels[600:]) > 92
    twice = model.adapted(new, dict(enumerate(labels[600:620])), "population").adapted(new, {20: 2, 21: labels[621]})
    twice.save("model.ckpt")
    assert score(loaded := load_model("model.ckpt"), new, labels[600:]) > 85
    assert loaded.predict(new).probabilities.shape == (300, 3)


@pytest.mark.parametrize("model", ["auto", "auto model.adapt=false +model.learner=blend", "dsf model.unknown=true"])
def test_a_checkpoint_can_do_without_source_rows(cli, model):
    arguments, source = (*FILES[:2], "data.target=june.csv", *f"model={model}".split()), pd.read_csv("lab.csv")
    for keeps in (True, False):
        (run,) = cli(*arguments, f"keep_source_rows={keeps}", folder=str(keeps)).results["runs"]
        loaded = load_model(Path(str(keeps), run["checkpoint"]))
        features = torch.from_numpy(loaded.transform(source, "source"))
        stored = [
            module.rows + (module.centre if hasattr(module, "class_sizes") else 0)
            for module in loaded.modules()
            if getattr(module, "rows", torch.zeros(0)).shape[1:] == features.shape[1:]
        ]
        assert (torch.cdist(features.double(), torch.cat(stored).double()).min() < 1e-3) == keeps
        assert score(loaded, source, source["label"].astype(type(loaded.predict(source).labels[0])), "source") > 90


def test_the_page():
    table = batches({"b1": 0, "b2": 0, "b3": 4})[0].assign(width=lambda own: own["length"][::-1].to_numpy())
    table["label"] = np.array(["ash", "birch"])[table["label"]]
    table.to_csv("batches.csv", index=False)
    lab, field = (table[table["batch"] == name].drop(columns="batch") for name in ("b1", "b2"))
    for name, rows in {"lab": lab, "field": field, "next_month": field.assign(mass=field["mass"] * 1000)}.items():
        rows.assign(price=rows["price"].mask((rows.index == 1) & (name == "next_month"), 1e9)).to_csv(
            f"{name}.csv", index=False
        )
    run_line("python -m lightning_da data=files data.source=lab.csv data.target=field.csv output_dir=run", quickly)

    def answering(module, arguments):
        if "data.answers=to_label.csv" in arguments:
            asked = pd.read_csv(next(Path("run2").glob("*/to_label.csv")))[:10]
            asked.assign(label=field["label"].to_numpy()[asked["id"]]).to_csv("to_label.csv", index=False)
        return [*arguments, *["logger.plots=false", "trainer.accelerator=cpu"] * (module != "predict")]

    made = run_page("next-batch.md", adjust=answering)
    results = Path("run2/results.json").read_text()
    (sentence,) = (code.strip() for language, code in blocks("next-batch.md") if language == "text")
    assert sentence == made["adapted"].reasons[0]
    assert json.dumps(sentence) in results
    assert 'are taken as gaps, in \\"price\\"' in results
    assert json.loads(Path("run3/results.json").read_text())["runs"][0]["answers"] == 10
    assert np.mean(made["by_column"].labels == table["label"]) > 0.95
    np.testing.assert_array_equal(made["by_column"].labels, made["by_names"].labels)
    np.testing.assert_allclose(pd.read_csv("corrected.csv")["mass"], made["corrected"]["mass"], rtol=1e-6)
