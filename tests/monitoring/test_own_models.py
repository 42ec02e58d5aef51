"""Monitoring what was assessed, a series, and the manual's page."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lightning_da import InputError, assess, fit, monitor
from lightning_da.cli.monitor import main
from tests.methods.user_encoders import Volumes
from tests.monitoring.plant import LOG, readings, run, stored
from tests.pages import run_page

FEATURES = ["heat", "load", "shift", "noise"]
MARCH = LOG["date"] >= "2024-03"


@cache
def own():
    """A pipeline that drops the noise, its held-out rows, its target, and their result."""
    training, held_out, target = (readings(300, seed)[[*FEATURES, "state"]] for seed in (7, 8, 9))
    columns = make_column_transformer((OneHotEncoder(), ["shift"]), (StandardScaler(), ["heat", "load"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(training[FEATURES], training["state"])
    return pipeline, held_out, target[FEATURES], assess(pipeline, held_out, target[FEATURES], label="state")


@pytest.mark.parametrize("as_file", [False, True])
def test_a_users_pipeline_is_scored_as_it_predicts_and_only_its_columns_raise_alarms(as_file):
    pipeline, *_, result = own()
    log = LOG.assign(noise=LOG["noise"] + 5, shift=LOG["shift"].mask(MARCH, "night"), load=LOG["load"].mask(MARCH, 9))
    log.to_csv("log.csv", index=False)
    history = monitor(result, "log.csv" if as_file else log, time="date")
    right = (pipeline.predict(log[FEATURES]) == log["state"]).groupby(log["date"].str[:7])
    np.testing.assert_allclose(history.table["accuracy"], 100 * right.mean(), atol=1e-3)
    assert list(map(sorted, history.table["moved"])) == [[], [], ["load", "shift"]]
    assert history.periods[0]["shifted_columns"][0]["effect"] == 0
    with pytest.raises(InputError, match=r"A Pipeline cannot be monitored as it is.*assess"):
        monitor(pipeline, log)


def test_stored_predictions_in_the_log_stand_in_for_the_model(cli):
    pipeline, held_out, target, _ = own()
    log = LOG.assign(load=LOG["load"].mask(MARCH, 9))
    for name, rows in {"lab": held_out, "field": target, "log": log}.items():
        rows.assign(guess=pipeline.predict(rows[FEATURES])).to_csv(f"{name}.csv", index=False)
    job = ["data=predictions", "data.source=lab.csv", "data.target=field.csv", "data.label=state"]
    assert main([f"checkpoint={cli(*job, 'data.predictions=guess').folder}", "input=log.csv", "time=date"]) == 0
    march = stored()["periods"][2]
    right = pipeline.predict(log[FEATURES]) == log["state"]
    assert march["scores"]["accuracy"] == pytest.approx(100 * right[MARCH].mean(), abs=1e-3)
    assert [each["column"] for each in march["shifted_columns"] if each["matters"]] == ["load"]


def test_a_window_of_a_series_is_in_the_period_where_it_starts():
    def signal(seed, steps):
        random, is_fast = np.random.default_rng(seed), np.arange(steps) // 160 % 2 == 1
        wave = np.sin(np.arange(steps) * np.where(is_fast, 1.5, 0.4)) + random.normal(0, 0.1, steps)
        times = pd.date_range("2024-01-01", periods=steps, freq="3min")
        return pd.DataFrame({"at": times, "x": wave, "label": np.where(is_fast, "fast", "slow")})

    result = fit(signal(0, 640), signal(1, 640), "label", backbone="series", time="at", window=16, step=16, model="nn")
    log = signal(2, 960)
    log.loc[480:, "x"] *= 10
    table = monitor(result, log, time="at", every="day").table
    assert table["rows"].to_dict() == {"2024-01-01": 30, "2024-01-02": 30}
    assert table["accuracy"].iloc[0] > 90
    assert table["moved"].tolist() == [[], ["x"]]


def test_arrays_go_through_a_users_own_encoder():
    rows = np.random.default_rng(0).normal(size=(40, 2, 2, 2, 2)).astype(np.float32)
    labels = np.arange(40) % 2
    model = fit(rows, rows, labels, model="source_only", model_params={"encoder": Volumes()}, max_steps=2).model
    model.save("model.ckpt")
    np.savez("may.npz", X=rows, y=labels)
    assert main(["checkpoint=model.ckpt", "input=may.npz", "encoder=tests.methods.user_encoders.Volumes"]) == 0
    [may] = stored()["periods"]
    assert may["scores"]["accuracy"] == pytest.approx(
        100 * np.mean(model.predict(rows.reshape(40, -1)).labels == labels)
    )


def test_the_level_of_the_intervals_hardly_changes_the_estimate():
    usual, half = (
        monitor(each, LOG).table["estimate"].item() for each in (run("wear"), run("wear").model.at_level(0.5))
    )
    assert half == pytest.approx(usual, rel=0.1)


def test_the_manuals_examples_run():
    pipeline, held_out, january, _ = own()
    run().model.save("run/lab-field/model.ckpt")
    LOG.drop(columns="state").to_csv("log.csv", index=False)
    LOG[["id", "state"]][:200].to_csv("outcomes.csv", index=False)
    given = {"pipeline": pipeline, "held_out": held_out, "january": january, "log": LOG}
    assert run_page("monitoring.md", given)["history"].alarms == []
    assert [entry["labelled_rows"] for entry in stored()["periods"]] == [124, 76, 0]
    page = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    assert all(f"`{key}`" in page for key in json.loads(Path("watch/monitor.json").read_text())["periods"][0])
