"""``assess`` needs only a predictor, and its summary says what was done, how good it is, and what to do."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import lightning_da as da
from lightning_da.core.python_wording import in_python
from lightning_da.evaluation import wording
from lightning_da.evaluation.assessment import TaskData, assess
from lightning_da.evaluation.result import Adaptation
from lightning_da.evaluation.scores import Scores
from tests.support import shifted_blobs

X, Y, TARGET, TRUTH = shifted_blobs()


class Outside:
    """Has nothing but an outcome and ``predict``."""

    def __init__(self, outcome):
        self.outcome, self.fitted = outcome, LogisticRegression().fit(X, Y)

    def predict(self, rows):
        return self.outcome.decode(torch.from_numpy(self.fitted.predict_proba(np.asarray(rows.rows))))


@pytest.fixture(scope="module")
def result():
    data = da.PairedDataModule(X, Y, TARGET, TRUTH)
    predictor = Outside(data.schema.outcome)
    return assess(predictor, TaskData(data.training, data.source_domains, data.target_domain), labels_to_ask=7)


def test_a_bare_predictor_is_assessed(result):
    fitted = result.model.fitted
    assert result.scores["accuracy"] == pytest.approx(100 * fitted.score(TARGET, TRUTH))
    assert result.predictions["prediction"].tolist() == fitted.predict(TARGET).tolist()
    assert result.estimate.low <= result.scores["accuracy"] <= result.estimate.high
    assert result.to_label.index.nunique() == 7
    assert result.shifted_columns["matters"].is_monotonic_decreasing


def changed(result, wide=False, verdict="unclear", **changes):
    """Unlabelled, and with a baseline."""
    estimate = dataclasses.replace(result.estimate, value=80, low=41.5 if wide else 76.2, high=84.1, wide=wide)
    judgement = dataclasses.replace(result.judgement, estimate=estimate, verdict=verdict, warnings=[])
    return dataclasses.replace(
        result, **{"judgement": judgement, "scored": None, "baseline_kind": "separate"} | changes
    )


def test_the_summary(result):
    aligned = Adaptation(True, True, ["alignment", "self_training"], why="the instrument moved")
    assert changed(result, adaptation=aligned).summary == (
        "Adapted by alignment and self-training, as the instrument moved. Its accuracy on the target is about 80% "
        "(76% to 85%). If that is good enough, use the predictions; if not, answer the rows to label."
    )
    assert changed(result, wide=True, adaptation=Adaptation(False, True, why="little has moved")).summary == (
        "Left alone, as little has moved. Unlabelled rows cannot tell how good it is: its accuracy may lie anywhere "
        "from 41% to 85%. Answers will tell: answer the rows to label before you rely on the predictions."
    )
    answered = Adaptation(True, True, ["alignment", "answers"], why="9 rows are answered")
    assert changed(result, adaptation=answered).summary.startswith("Adapted by alignment and the answers. ")
    assert "use the baseline until you have" in changed(result, verdict="may_have_harmed").summary
    worse = changed(result, scored=Scores({"accuracy": 70}), baseline_scored=Scores({"accuracy": 90}))
    assert worse.summary.endswith("70.0%, against 90.0% without adaptation. Use the baseline, which is better here.")


def test_a_column_that_the_model_dropped_is_not_called_one_hot(result):
    columns = [{"column": name, "kind": "category", "treatment": "one-hot"} for name in ("site", "shade")]
    dropping = changed(result, adaptation=Adaptation(True, True, dropped_columns=["site"]))
    found = pd.DataFrame(wording.treatments(columns, [dropping]))["treatment"]
    assert found.tolist() == ["dropped by the model", "one-hot"]
    assert wording.treatments(columns, [dropping, result])[0]["treatment"].endswith("in 1 of 2 tasks")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Set data.shift=measurement.", 'Set shift="measurement".'),
        ("Set data.batch_size=null, or model.lr=0.1.", 'Set batch_size=None, or model_params={"lr": 0.1}.'),
        ("model.unknown=true may flag them", 'model_params={"unknown": True} may flag them'),
        ("Leave it out with data.exclude.", "Leave it out with exclude=..."),
        ("data.task must be one of", "task must be one of"),
        ("Use model=dsf backbone=minilm", 'Use model="dsf" backbone="minilm"'),
        ("data.source=lab.csv data.label=-1", 'source="lab.csv" label=-1'),
        ('data.csv, row 3, column "data.shift": "model=x"', None),
        ("my.data.text, /in/data.dates and data.h5 hold no data. Call model.predict(rows).", None),
        ("Pass model=\"dsf\", model='dsf' or overwrite=True.", None),
    ],
)
def test_messages_are_reworded_for_python_and_the_users_text_is_not(message, expected):
    assert in_python(message) == (expected or message)
    assert in_python(in_python(message)) == in_python(message)
