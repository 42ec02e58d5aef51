"""Intervals at a level of the user's choice."""

import numpy as np
import pandas as pd
import pytest

import lightning_da as da
from lightning_da.cli import predict
from tests.released.frozen import RELEASES


def measured(size, seed):
    """The errors are uniform, so a normal distribution's quantiles would be wrong for them."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(size, 2)), columns=["a", "b"])
    return rows.assign(label=2 * rows["a"] + random.uniform(-1, 1, size))


def held(lower, upper, rows):
    return np.mean((lower <= rows["label"]) & (rows["label"] <= upper))


RIDGE, LATER = {"learner": "ridge"}, measured(2000, 2)


@pytest.fixture(scope="module")
def result():
    return da.fit(measured(1000, 0), measured(1000, 1), model_params=RIDGE, level=0.5, labels_to_ask=5)


def test_intervals_hold_the_share_that_is_asked_for(result):
    assert result.scores["coverage"] == pytest.approx(50, abs=6)
    assert result.baseline_scores["coverage"] == pytest.approx(50, abs=6)
    for level in (0.2, 0.8, 0.975):
        assert held(*result.model.predict(LATER, level=level)[1:], LATER) == pytest.approx(level, abs=0.05)
    assert held(*result.model.predict(LATER)[1:], LATER) == pytest.approx(0.5, abs=0.05)


def test_a_checkpoint_keeps_its_level_and_gives_any_other(result):
    result.save("run", plots=False)
    LATER.to_csv("later.csv", index=False)
    assert np.allclose(da.predict_file("run", "later.csv")["upper"], result.model.predict(LATER).upper)
    assert predict.main(["checkpoint=run", "input=later.csv", "level=0.95"]) == 0
    assert np.allclose(pd.read_csv("predictions.csv")["upper"], result.model.predict(LATER, level=0.95).upper)
    again = da.load_result("run", source=measured(1000, 0), target=measured(1000, 1))
    assert again.answer(measured(1000, 1)["label"][:5]).scores["coverage"] < 70


def test_the_command_and_the_estimator_agree(cli):
    source, target = measured(60, 0), measured(60, 1)
    source.to_csv("lab.csv", index=False)
    target.to_csv("field.csv", index=False)
    run = cli("data=files", "data.source=lab.csv", "data.target=field.csv", "+model.learner=ridge", "level=0.999")
    regressor = da.DomainAdaptationRegressor(model_params=RIDGE).fit(source[["a", "b"]], source["label"], target)
    ends = {level: regressor.predict_interval(target, level=level) for level in (None, 0.9, 0.99, 0.999)}
    assert np.allclose(da.load_result(run.folder).predictions[["lower", "upper"]], ends[0.999], atol=1e-4)
    assert np.array_equal(ends[None], ends[0.9])
    assert (ends[0.999][:, 1] > ends[0.99][:, 1]).all()  # although 60 rows cannot tell these levels apart


def test_an_earlier_releases_checkpoint_keeps_90_percent_and_says_so():
    run, rows = (RELEASES["eefdb7a"] / name for name in ("runs/values", "values/later.csv"))
    table = da.predict_file(run, rows, level=0.5)
    assert table["upper"].equals(da.predict_file(run, rows)["upper"])
    assert "The intervals stay at 90%" in table.attrs["notes"][0]


@pytest.mark.parametrize("level", [0, 1, 90, "high", True])
def test_a_level_is_a_share(result, level):
    with pytest.raises(da.InputError, match=r"level, a share such as 0\.8, must be"):
        result.model.predict(LATER, level=level)


def test_classes_have_no_level():
    rows = LATER.assign(label=LATER["label"] > 0)[:50]
    with pytest.raises(da.InputError, match="this model predicts classes"):
        da.fit(rows[:25], rows[25:], level=0.8)
