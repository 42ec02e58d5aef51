"""What raises an alarm, in the monitor and in predict's warning, and what does not."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact, norm, rankdata

from lightning_da import InputError, assess, fit, monitor, predict_file
from lightning_da.inputs.drift_tests import beyond_chance, exchange_statistics, normal_scores
from tests.monitoring.plant import LOG, readings, run

MARCH = LOG["date"] >= "2024-03"
FAULTS = {
    "unit": ({"heat": LOG["heat"] * 1.8 + 32}, {"heat": "its median is 1"}),
    "stuck": ({"load": 1.7}, {"load": "stuck at 1.7"}),
    "empty": ({"heat": np.nan}, {"heat": "empty in 100% of the rows, against 0% before"}),
    "renamed": ({"shift": "B"}, {"shift": "distributed differently"}),
    "swapped": ({"heat": LOG["load"], "load": LOG["heat"]}, {"heat": 'swapped with "load"', "load": 'with "heat"'}),
}


def broken(**columns):
    return pd.concat([LOG[~MARCH], LOG.assign(**columns)[MARCH]])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("label", ["state", "wear"])
def test_a_fault_is_named_in_its_first_period(label, fault):
    columns, notes = FAULTS[fault]
    history = monitor(run(label), broken(**columns).drop(columns=label), time="date")
    assert history.alarms == ["2024-03"]
    found = {each["column"]: each["note"] for each in history.periods[2]["shifted_columns"] if each["matters"]}
    assert found.keys() == notes.keys()
    assert all(note in found[name] for name, note in notes.items())


@pytest.mark.parametrize(("label", "worse"), [("state", "low"), ("wear", "high")])
def test_the_range_holds_the_score_before_and_after_a_change_of_unit(label, worse):
    table = monitor(run(label), broken(heat=LOG["heat"] + 15), time="date").table
    measured = table["accuracy" if label == "state" else "rmse"]
    assert measured.between(table["low"], table["high"]).all()
    assert not table["low"].iloc[0] < measured.iloc[2] < table["high"].iloc[0]
    assert abs(table[worse].iloc[2] / table[worse].iloc[0] - 1) > 0.2


def test_rows_like_the_targets_raise_no_alarm_though_the_target_was_small():
    small = fit(readings(80, 1).drop(columns=["date", "wear"]), readings(40, 2), "state", model="nn")
    for result, per_day in ((small, 300), (run(), 25)):
        log = readings(40 * per_day, 5, per_day=per_day).drop(columns="state")
        assert monitor(result, log, time="date", every="day").alarms == []


def test_a_column_that_the_model_does_not_use_is_listed_without_an_alarm_or_a_warning():
    log = broken(noise=LOG["noise"] + 1.5)
    history = monitor(run(), log, time="date")
    assert history.alarms == []
    assert [(each["column"], each["matters"]) for each in history.periods[2]["shifted_columns"]] == [("noise", False)]
    for rows, named in ((log, []), (log.assign(heat=log["heat"] + 15), ['"heat"'])):
        rows[MARCH].to_csv("march.csv", index=False)
        warning = "".join(note for note in predict_file(run().model, "march.csv").attrs["notes"] if "moved" in note)
        assert [name for name in ('"heat"', '"noise"') if name in warning] == named


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d"])
def test_a_date_that_the_model_uses_advances_without_an_alarm(form):
    def dated(table):
        return table.drop(columns="wear").assign(date=pd.to_datetime(table["date"]).dt.strftime(form))

    for name, table in {
        "lab": readings(300, 1, "2023-01-01"),
        "field": readings(300, 2, "2023-06-01"),
        "log": LOG,
    }.items():
        dated(table).to_csv(f"{name}.csv", index=False)
    result = fit("lab.csv", "field.csv", "state", model="nn")
    assert "date" in result.model.schema.columns
    periods = monitor(result, "log.csv", time="date").periods
    assert [entry["shifted_columns"] for entry in periods] == [[], [], []]


def test_columns_with_one_distribution_are_found_swapped_by_their_correlations():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 4)), columns=[*"abcd"])
    rows["c"] = 0.8 * rows["a"] + 0.6 * rows["c"]
    result = fit(rows[:200], rows[200:600], (rows["a"] > rows["b"])[:200], model="nn")
    swapped = rows[800:].rename(columns={"a": "b", "b": "a"})
    same, other = monitor(result, [rows[600:800], swapped]).periods
    assert (same["shifted_columns"], other["alarm"]) == ([], True)
    assert {each["column"] for each in other["shifted_columns"]} == {"a", "b"}


def test_a_column_that_sways_the_model_matters_though_the_labels_do_not_follow_it():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(900, 2)), columns=["a", "b"])

    def model(rows):
        share = 0.7 + 0.05 * np.tanh(rows["a"]) + 0.1 * np.tanh(rows["b"])  # so that no class ever changes
        return np.column_stack([1 - share, share])

    result = assess(
        model, rows[:300].assign(label=(random.random(300) < 0.7).astype(int)), rows[300:600], label="label"
    )
    assert monitor(result, rows[600:].assign(b=rows["b"] + 2)).table["moved"].item() == ["b"]


def test_columns_that_matter_only_together_raise_an_alarm():
    rows = np.random.default_rng(0).normal(size=(500, 200))
    rows += 0.3 * (labels := np.arange(500) % 2)[:, None]
    result = fit(rows[:200], rows[200:400], labels[:200], model_params={"adapt": False})
    assert monitor(result, [rows[400:], rows[400:] + 1]).alarms == ["The log 2"]


@pytest.mark.parametrize("label", ["state", "wear"])
def test_labels_raise_an_alarm_when_only_the_rule_has_changed(label):
    history = monitor(run(label), broken(**{label: LOG[label].to_numpy()[::-1]}), time="date")
    assert history.alarms == ["2024-03"]
    assert history.periods[2]["shifted_columns"] == []


def test_a_column_can_be_ignored_afterwards():
    log = broken(load=1.7).drop(columns="state")
    assert monitor(run(), log, "watch", time="date").alarms == ["2024-03"]
    assert monitor(run(), log[:5], "watch", time="date", ignore="Load").alarms == []
    with pytest.raises(InputError, match="Did you mean load"):
        monitor(run(), log, time="date", ignore=["lod"])


def test_no_share_is_called_significant_that_fishers_exact_test_would_not():
    random, called = np.random.default_rng(0), 0
    for _ in range(300):
        sizes, level = random.choice([20, 100, 1000], 2), 10 ** random.uniform(-6, -2)
        counts = random.binomial(sizes, random.beta(0.4, 0.8, 2))
        exact = 2 * min(fisher_exact([counts, sizes - counts], side)[1] for side in ("less", "greater"))
        before, now = counts[:, None] / sizes[:, None]
        is_called = beyond_chance(before, sizes[0], now, sizes[1], level)[0]
        assert exact < level or not is_called
        assert is_called or exact > level / 1.5 or abs(before - now) < 0.1
        called += is_called
    assert 50 < called < 250


def test_the_exchange_statistic_is_that_of_the_mahalanobis_distances():
    rows = np.random.default_rng(0).gamma(2, size=(50, 3)).round(1)
    expected = norm.ppf((rankdata(rows, axis=0) - 0.5) / 50)
    scores, correlations = normal_scores(rows), np.array([[1, 0.1, 0.7], [0.1, 1, 0.2], [0.7, 0.2, 1]])
    np.testing.assert_allclose(scores, (expected - expected.mean(0)) / expected.std(0))
    precision = np.linalg.inv(correlations + 0.05 * np.eye(3))
    own, exchanged = (np.sum(each @ precision * each, 1) for each in (scores, scores[:, [1, 0, 2]]))
    error = np.sqrt(np.mean((own - exchanged) ** 2) * (1 / 50 + 1 / 200))
    assert exchange_statistics(scores, correlations, 200)[0, 1] == pytest.approx(np.mean(own - exchanged) / error)
