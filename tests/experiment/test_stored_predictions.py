"""``data=predictions``: a model's stored predictions in its place."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import lightning_da as da
from tests.clinics import clinic, numbers


@pytest.fixture(scope="module")
def tables():
    """The source and the target, each with an id, and with the model's class and its probability of ``well``."""
    lab, field = clinic(150, seed=0), clinic(150, seed=1, offset=2)
    model = LogisticRegression().fit(lab[["dose"]], lab["outcome"])
    return [
        each.assign(id=[f"{name}{row}" for row in range(150)], said=model.predict(each[["dose"]])).assign(
            score=model.predict_proba(each[["dose"]])[:, 1]
        )
        for name, each in (("s", lab), ("t", field))
    ]


def test_the_command_assesses_takes_answers_and_corrects_later_rows(cli, tables):
    lab, field = tables
    lab.to_csv("lab.csv", index=False)
    field.drop(columns="outcome").to_csv("field.csv", index=False)
    job = ["data=predictions", "data.source=lab.csv", "data.target=field.csv", "data.label=outcome"]
    job.append("data.predictions=[said,score]")
    first = cli(*job)
    result = da.load_result(first.folder)
    assert result.predictions["prediction"].tolist() == field["said"].tolist()
    assert result.shifted_columns.set_index("column")["matters"].to_dict() == {"dose": True, "noise": False}
    assert "training rows" in first.out
    assert "model=assessed" in first.out

    asked = result.to_label
    asked.assign(label=field["outcome"][asked.index]).to_csv("answers.csv", index=False)
    second = cli(*job, "data.answers=answers.csv", folder="second")
    changed = (da.load_result(second.folder).predictions["prediction"] != field["said"]).drop(asked.index).mean()
    assert f"they changed {changed:.0%} of the other predictions" in second.out
    assert "of the weight on your model as it is" in second.out.partition("data=predictions")[0]
    assert "baseline has learned" not in second.out
    later = da.predict_file(second.folder, "field.csv")
    assert np.mean(later["prediction"] == field["outcome"]) > np.mean(field["said"] == field["outcome"]) + 0.15
    assert result.answer("answers.csv").model.predict(field).labels.tolist() == later["prediction"].tolist()
    field.drop(columns="score").to_csv("bare.csv", index=False)
    with pytest.raises(da.InputError, match='has no column "score" with the model\'s predictions'):
        da.predict_file(second.folder, "bare.csv")
    assert "Leave model= out" in cli(*job, "model=dwmd", folder="third", check=False).err


def read(source, target, **options):
    return da.PredictedFiles(source, target, label="outcome", **options).domain("target").outside


@pytest.mark.parametrize(
    "columns",
    [
        lambda well: {"score": well},
        lambda well: {"P(ill)": 1 - well},
        lambda well: {"p_well": well, "p_ill": 1 - well},
        lambda well: {"first": 1 - well, "second": well},
        lambda well: {"percent": 100 * well},
        lambda well: {"logit": np.log(well / (1 - well))},
        lambda well: {"confidence": np.maximum(well, 1 - well), "prediction": np.where(well > 0.5, "Well", "ILL")},
        lambda well: {"encoded": (well > 0.5).astype(int), "score": well},
    ],
)
@pytest.mark.parametrize("form", ["columns", "shuffled.csv", "german.csv", "shuffled.parquet"])
def test_every_form_of_stored_probabilities_gives_the_same(tables, columns, form):
    lab, field = (each[["id", "dose", "outcome"]] for each in tables)
    stored = pd.DataFrame(columns(tables[1]["score"]))
    if form == "columns":
        found = read(lab, field.join(stored), predictions=list(stored))
    else:
        stored = stored.assign(id=field["id"]).sample(frac=1, random_state=0)
        dialect = {"sep": ";", "decimal": ",", "encoding": "utf-16"} if form == "german.csv" else {}
        getattr(stored, f"to_{form.partition('.')[2]}")(form, index=False, **dialect)
        found = read(lab, field, target_predictions=form)
    assert found.outputs.predicted.tolist() == tables[1]["said"].tolist()
    assert np.allclose(found.outputs.probabilities[:, found.classes.index("well")], tables[1]["score"])


def test_the_two_files_may_order_their_columns_differently(tables):
    for name, each, columns in zip(("s.csv", "t.csv"), tables, (["ill", "well"], ["well", "ill"]), strict=True):
        each.assign(well=each["score"], ill=1 - each["score"])[["id", *columns]].to_csv(name, index=False)
    lab, field = (each[["id", "dose", "outcome"]] for each in tables)
    found = read(lab, field, source_predictions="s.csv", target_predictions="t.csv")
    assert found.outputs.predicted.tolist() == tables[1]["said"].tolist()


@pytest.mark.parametrize("name", ["plain.csv", "indexed.csv", "headless.csv", "array.npy"])
def test_a_file_without_ids_is_in_the_rows_order(name):
    rows, classes = numbers(60, 3)
    stored = pd.DataFrame(LogisticRegression().fit(rows, classes).predict_proba(rows[30:]))
    np.save("array.npy", stored)
    stored.add_prefix("p").to_csv("plain.csv", index=False)
    stored.add_prefix("class_")[::-1].to_csv("indexed.csv")
    stored.to_csv("headless.csv", index=False, header=False)
    files = da.PredictedFiles(rows[:30], rows[30:], label=classes[:30], target_predictions=name)
    assert np.allclose(files.domain("target").outside.outputs.probabilities, stored)


@pytest.mark.filterwarnings("ignore:.*gives away")
def test_values_and_the_packages_own_predictions_file(tables):
    lab, field = (each.assign(outcome=each["score"] * 10)[["id", "dose", "outcome"]] for each in tables)
    own = da.assess(None, lab, field.assign(guess=field["dose"] / 3), label="outcome", predictions="guess")
    own.save("run", plots=False)
    assert read(lab, field, predictions="run/source-target/predictions.csv").outputs.predicted == pytest.approx(
        field["dose"] / 3
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda stored: stored[1:], 'has no prediction for the ids "t0"'),
        (lambda stored: pd.concat([stored, stored[:1]]), 'the id "t0" occurs twice'),
        (lambda stored: stored[["said"]][1:], "has 149 predictions for the 150 rows"),
        (lambda stored: stored.assign(said=stored["said"].mask(stored.index == 4)), 'row 6, column "said".*missing'),
        (
            lambda stored: stored.assign(p_well=[0.5] * 149 + ["oops"]),
            'row 151, column "p_well": "oops" is not a number',
        ),
        (lambda stored: stored.assign(by="me"), "Name those that hold them with predictions"),
    ],
)
def test_a_faulty_file_is_refused_by_its_cause(tables, spoil, message):
    spoil(tables[1][["id", "said"]]).to_csv("stored.csv", index=False)
    with pytest.raises(da.InputError, match=message):
        read(*(each[["id", "dose", "outcome"]] for each in tables), target_predictions="stored.csv")
