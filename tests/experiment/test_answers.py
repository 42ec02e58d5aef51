"""Ask, answer and use: to_label.csv on its way out and back."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from lightning_da import DomainAdaptationClassifier, Files, InputError, export_onnx, load_model, predict_file
from lightning_da.cli.report import main as report

FILES = ("data=files", "data.source=lab.csv", "data.target=field.csv")
NAMES = np.array(["birch", "maple"])


@pytest.fixture(autouse=True)
def target():
    """The boundary lies elsewhere in the target, which its rows cannot show."""
    random = np.random.default_rng(0)
    for name, boundary in (("lab", 0), ("field", 1)):
        table = pd.DataFrame(random.normal(size=(300, 2)).round(3), columns=["height", "girth"])
        table.insert(0, "id", [f"{number:04d}" for number in range(300)])
        table["soil"] = random.choice(["clay", "=sand"], 300)
        table["label"] = NAMES[(table["height"] > boundary).astype(int)]
        table.to_csv(f"{name}.csv", index=False)
    return table.set_index("id")


def read(path):
    return pd.read_csv(path, dtype={"id": str, "label": str})


def answer(path, target, to):
    table = read(path)
    table["label"] = table["label"].fillna(table["id"].map(target["label"]))
    table.to_csv(to, index=False)
    return table


def answers_in(path, **options):
    return Files("lab.csv", "field.csv", answers=path, **options).datamodule().training.answers


def test_two_rounds_gain_keep_their_answers_and_score_only_the_other_rows(cli, target):
    (first,) = cli(*FILES, "labels_to_ask=20", folder="one").results["runs"]
    asked = read(Path("one", first["to_label"]))
    assert list(asked) == ["id", "label", "height", "girth", "soil"]
    assert asked["id"].nunique() == 20 == asked["label"].isna().sum()
    assert asked["height"].tolist() == target.loc[asked["id"], "height"].tolist()
    assert set(asked["soil"]) == {"clay", "'=sand"}

    given = answer(Path("one", first["to_label"]), target, "answers.csv")
    given.loc[0, "label"] = wrong = NAMES[given.loc[0, "label"] != NAMES][0]
    given.to_csv("answers.csv", index=False)
    (second,) = cli(*FILES, "data.answers=answers.csv", "labels_to_ask=20", folder="two").results["runs"]
    assert second["answers"] == 20
    for side in ("", "baseline_"):
        predicted = read(Path("two", second[f"{side}predictions"])).set_index("id")["prediction"]
        assert predicted[given.loc[0, "id"]] == wrong
        others = target.drop(given["id"])
        assert second[f"{side}accuracy"] == pytest.approx(
            100 * accuracy_score(others["label"], predicted[others.index])
        )

    both = answer(Path("two", second["to_label"]), target, "more.csv")
    assert both["id"].nunique() == 40
    assert both["label"][20:].tolist() == given.sort_values("id")["label"].tolist()
    (third,) = cli(*FILES, "data.answers=more.csv", folder="three").results["runs"]
    assert min(third["accuracy"], third["baseline_accuracy"]) > 88 > 75 > first["accuracy"]
    assert third["estimate"]["low"] < third["accuracy"] < third["estimate"]["high"]
    assert report(["three", "--format", "html"]) == 0
    assert "40 answered rows are left out" in Path("three/report.html").read_text()

    expected = predict_file("three", "field.csv", probabilities=True)
    session = pytest.importorskip("onnxruntime").InferenceSession(export_onnx("three/lab-field/model.ckpt", "m.onnx"))
    feed = {name: target[name].to_numpy(object if name == "soil" else np.float32) for name in target if name != "label"}
    np.testing.assert_allclose(session.run(["probabilities"], feed)[0][:, 1], expected["probability_maple"], atol=1e-3)


def test_the_file_comes_back_as_people_save_it(target):
    clean = target.iloc[[3, 7, 20]].reset_index()
    clean.to_csv("clean.csv", index=False)
    messy = pd.concat([clean[::-1], target.iloc[[5]].reset_index().assign(label=None)])
    messy = messy.assign(id=messy["id"].astype(int), label=" " + messy["label"].str.upper(), note="seen", soil="'=sand")
    messy = messy.rename(columns={"id": "ID", "label": "Label "}).iloc[:, ::-1]
    messy.to_excel("messy.xlsx", index=False)
    messy.to_csv("messy.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    clean[:1].to_csv("first.csv", index=False)
    clean[1:].to_csv("second.csv", index=False)
    for path in ("clean.csv", "messy.xlsx", "messy.csv", ["first.csv", "second.csv"]):
        found = answers_in(path)
        assert (found.rows.tolist(), found.labels.tolist()) == ([3, 7, 20], clean["label"].tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n0003,birch\n9999,maple\n", 'row 3, column "id": in field, no row has the id "9999"'),
        ("id,label\n0003,brich\n", 'row 2, column "label": "brich" looks like a typo of "birch"'),
        ("id,label\n0003,birch\n0003,maple\n", "already has the answer"),
        ("id,label\n0003,\n", "the column label is empty"),
        ("id,tree\n0003,birch\n", 'needs the columns "id" and "label"'),
        ("id,label,height,girth\n" + "".join(f"000{i},birch,9.5,9.5\n" for i in range(4)), "shows other values"),
    ],
)
def test_a_fault_in_the_answers_is_named(text, message):
    Path("answers.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        answers_in("answers.csv")


def test_a_near_name_is_a_new_class_if_the_user_says_so():
    Path("answers.csv").write_text("id,label\n0003,birches\n")
    assert answers_in("answers.csv", classes=["birches"]).labels.tolist() == ["birches"]


@pytest.mark.parametrize("model", ["auto", "dsf", "dwmd", "spl"])
def test_answers_introduce_a_class(cli, target, model):
    target.loc[target.index[:90], "girth"] += 6
    target.loc[target.index[:90], "label"] = "alder"
    target.to_csv("field.csv")
    target[75:105].to_csv("answers.csv")
    steps = ["trainer.max_steps=150", "model.lr=0.01"] * (model == "dwmd")
    outcome = cli(*FILES, "data.answers=answers.csv", "data.wild=keep", f"model={model}", *steps)
    (run,) = outcome.results["runs"]
    assert "add classes that the source lacks" in outcome.out
    assert load_model(outcome.folder / run["checkpoint"]).classes == ["birch", "maple", "alder"]
    assert run["class_scores"][2]["recall"] > 80


def test_a_filled_file_is_never_replaced_and_other_answers_do_not_resume(cli, target):
    cli(*FILES, "model=nn")
    cli(*FILES, "model=nn", "overwrite=true")
    answer("out/lab-field/to_label.csv", target, "out/lab-field/to_label.csv")
    assert "may hold your answers" in cli(*FILES, "model=nn", "overwrite=true", check=False).err
    shutil.copy("out/lab-field/to_label.csv", "answers.csv")
    assert cli(*FILES, "model=nn", "data.answers=out", folder="next").results["runs"][0]["answers"] == 50
    read("answers.csv")[:9].to_csv("answers.csv", index=False)
    assert (
        "the answers for"
        in cli(*FILES, "model=nn", "data.answers=answers.csv", "resume=true", folder="next", check=False).err
    )


def test_the_estimator_takes_answers_with_gaps(target):
    source, known = read("lab.csv").drop(columns="id"), target["label"].where(np.arange(300) < 40)
    known.iloc[0] = "alder"
    rows = target.drop(columns="label")
    fitted = DomainAdaptationClassifier().fit(source.drop(columns="label"), source["label"], rows, y_target=known)
    assert fitted.classes_.tolist() == ["alder", "birch", "maple"]
    assert fitted.predict(rows)[:40].tolist() == known[:40].tolist()
    assert fitted.score(rows[40:], target["label"][40:]) > 0.85
