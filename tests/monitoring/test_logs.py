"""From a log to its periods, at once or over several runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from lightning_da import InputError, load_model, monitor
from lightning_da.inputs.readers import splitting
from lightning_da.inputs.tables import grid
from lightning_da.monitoring.store import Store
from tests.monitoring.plant import LOG, readings, run, stored

MONTHS = LOG["date"].str[:7]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def watch(log, folder="watch", label="state", **options):
    log.to_csv("log.csv", index=False)
    return monitor(run(label), "log.csv", folder, **{"time": "date"} | options)


def test_each_month_has_the_scores_and_shares_of_its_own_predictions():
    periods, values = watch(LOG).periods, watch(LOG, None, "wear").periods
    assert stored()["periods"] == periods
    for entry, own, (month, rows) in zip(periods, values, LOG.groupby(MONTHS), strict=True):
        predicted, amounts = run().model.predict(rows), run("wear").model.predict(rows).values
        assert (entry["period"], entry["rows"], entry["labelled_rows"]) == (month, len(rows), len(rows))
        assert entry["predicted_shares"]["fine"] == pytest.approx(np.mean(predicted.labels == "fine"), abs=1e-5)
        assert entry["scores"]["accuracy"] == pytest.approx(100 * np.mean(predicted.labels == rows["state"]), abs=1e-3)
        auc = 100 * roc_auc_score(rows["state"], predicted.probabilities[:, 1])
        assert entry["scores"]["auc"] == pytest.approx(auc, abs=1e-3)
        assert own["scores"]["rmse"] == pytest.approx(root_mean_squared_error(rows["wear"], amounts), abs=1e-4)
        assert own["predicted_values"]["mean"] == pytest.approx(amounts.mean(), abs=1e-4)


@pytest.mark.parametrize("label", ["state", "wear"])
def test_the_runs_own_target_gets_the_runs_estimate_from_a_checkpoint(label):
    run(label).model.save("model.ckpt")
    [entry] = monitor("model.ckpt", readings(600, 2)).periods
    assert entry["estimate"]["value"] == pytest.approx(run(label).estimate.value, rel=1e-3)


def test_labels_change_no_estimate():
    with_labels, without = (watch(log, None).table for log in (LOG, LOG.drop(columns="state")))
    pd.testing.assert_frame_equal(with_labels[["estimate", "low", "high"]], without[["estimate", "low", "high"]])
    assert without["accuracy"].isna().all()


def test_a_shuffled_log_in_pieces_gives_what_a_sorted_one_does(monkeypatch):
    log = readings(2400, 4, per_day=40).assign(date=lambda log: log["date"].str.replace("-", ""))
    log.loc[1240:, "heat"] += 8
    whole = monitor(run(), log, time="date").table
    monkeypatch.setattr(grid, "_PIECE_CELLS", 1000)
    monkeypatch.setattr(splitting, "_BLOCK_CHARACTERS", 2**13)
    pd.testing.assert_frame_equal(watch(log.sample(frac=1, random_state=0)).table, whole, atol=0.02)
    assert whole["alarm"].tolist() == [False, True]
    days_first = pd.to_datetime(log["date"]).dt.strftime("%d/%m/%Y")  # the first pieces cannot tell
    assert watch(log.assign(date=days_first), None).table["rows"].tolist() == [1240, 1160]


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([(0, 150), (0, 300), (0, 364)], id="growing"),
        pytest.param([(0, 150), (150, 246), (246, 364)], id="rotated"),
        pytest.param([(0, 200), (100, 300), (200, 364)], id="rolling"),
        pytest.param([(200, 364), (0, 200), (0, 0)], id="backwards"),
    ],
)
def test_several_runs_count_each_row_once(parts, has_ids):
    log = LOG if has_ids else LOG.drop(columns="id")
    log = log.assign(load=log["load"].mask(MONTHS == "2024-02", 1.7))
    for start, stop in parts:
        history = watch(log[start:stop])
    pd.testing.assert_frame_equal(history.table, watch(log, None).table, atol=3)  # effects are of the rows at hand
    exact = ["rows", "accuracy", "labelled_rows"]
    pd.testing.assert_frame_equal(history.table[exact], watch(log, None).table[exact])
    assert history.alarms == ["2024-02"]


def test_only_new_rows_are_predicted_again(monkeypatch):
    first, sizes, predict = watch(LOG[:240]), [], run().model.predict
    monkeypatch.setattr(run().model, "predict", lambda rows: sizes.append(len(rows.rows)) or predict(rows))
    second = watch(LOG)
    assert (second.changed, second.periods[:2], sizes) == (["2024-03"], first.periods, [124])
    assert (watch(LOG).changed, sizes) == ([], [124])


def test_copies_of_a_row_all_count_and_a_corrected_log_replaces_its_period():
    plain = LOG.drop(columns="id")
    assert watch(pd.concat([plain[:30], plain[:30]])).table["rows"].tolist() == [60]
    assert watch(plain.assign(heat=plain["heat"] * 10), "fixed").alarms == ["2024-01", "2024-02", "2024-03"]
    assert watch(plain, "fixed").periods == watch(plain, None).periods


def test_labels_come_late_by_id_after_the_log_has_gone():
    assert "scores" not in watch(LOG.drop(columns="state")).periods[0]
    answers = LOG[["id", "state"]].rename(columns={"state": "truth"}).sample(frac=1, random_state=0)
    answers["truth"] = answers["truth"].str.upper()
    answers[:200].to_csv("early.csv", index=False)
    pd.concat([answers[200:], pd.DataFrame({"id": ["stranger"], "truth": ["fine"]})]).to_csv("late.csv", index=False)
    assert watch(LOG[:0], labels="early.csv").table["labelled_rows"].sum() == 200
    Path("log.csv").write_text("")
    history = monitor(run(), "log.csv", "watch", time="date", labels="late.csv")
    assert history.periods == watch(LOG, None).periods
    assert any("in no row of the log so far are left aside (1)" in note for note in history.notes)
    corrected = watch(LOG.drop(columns="state").assign(noise=LOG["noise"] + 0.01))
    assert corrected.table["labelled_rows"].sum() == len(LOG)


def test_labels_are_filled_into_the_log_or_given_as_a_series():
    history = watch(LOG.assign(state=LOG["state"].mask(LOG.index >= 100)))
    assert history.table["labelled_rows"].tolist() == [100, 0, 0]
    assert watch(LOG).periods == watch(LOG, None).periods
    log = LOG.drop(columns="state").assign(id=LOG.index).set_index(["id", "date"])
    late = monitor(run(), log, time="date", labels=LOG["state"].set_axis(LOG.index.astype(float)))
    assert late.periods == stored()["periods"]
    with pytest.raises(InputError, match="no ids to join the labels by"):
        watch(LOG.drop(columns="id"), None, labels=LOG["state"])


def test_values_come_late_as_a_german_spreadsheet_saves_them():
    late = LOG[["id", "wear"]].rename(columns={"wear": "Verschleiß"})
    late.to_csv("late.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    options = {"label": "wear", "folder": None, "encoding": "cp1252"}
    assert watch(LOG.drop(columns="wear"), labels="late.csv", **options).periods == watch(LOG, **options).periods


def test_a_label_of_no_class_counts_as_wrong():
    history = watch(LOG.assign(state="melted"))
    assert history.table["accuracy"].tolist() == [0, 0, 0]
    assert any('no class of the model: "melted"' in note for note in history.notes)


def test_a_run_that_is_stopped_half_way_is_finished_by_the_next(monkeypatch):
    log, write = LOG.assign(load=LOG["load"].mask(MONTHS == "2024-01", 1.7)), Store.write

    def stop_at_february(store, period):
        if period.entry["period"] == "2024-02":
            raise KeyboardInterrupt
        write(store, period)

    monkeypatch.setattr(Store, "write", stop_at_february)
    with pytest.raises(KeyboardInterrupt):
        watch(log)
    monkeypatch.setattr(Store, "write", write)
    history = watch(log)
    assert (history.periods, history.needs_attention) == (watch(log, None).periods, True)
    Path("watch/monitor.json").unlink()
    assert watch(log[-5:]).periods == history.periods


def test_a_folder_keeps_to_one_model_and_one_kind_of_period():
    watch(LOG)
    before = stored()
    run().model.save("model.ckpt")
    assert monitor("model.ckpt", LOG, "watch", time="date").changed == []
    for options, message in (({"label": "wear"}, "another model"), ({"every": "week"}, "every=month")):
        with pytest.raises(InputError, match=f"were made with {message}"):
            watch(LOG, **options)
    with pytest.raises(InputError, match='no column "date"'):
        watch(LOG.drop(columns="date"), overwrite=True)
    with FileLock("watch/.lock"), pytest.raises(InputError, match="Another job is running"):
        watch(LOG)
    assert stored()["periods"] == before["periods"]
    assert watch(LOG[-40:], label="wear", overwrite=True).table.index.tolist() == ["2024-03"]
    for content, message in (('{"format": 2}', "has format 2"), ("[1", "is damaged")):
        Path("watch/monitor.json").write_text(content)
        with pytest.raises(InputError, match=message):
            watch(LOG, overwrite=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"every": "hour"}, ["2024-12-30 10:00", "2024-12-31 22:00", "2024-12-31 23:00"]),
        ({"every": "week"}, ["2025-W01"]),
        ({"every": "quarter"}, ["2024-Q4"]),
        ({"every": "day", "timezone": "Asia/Tokyo"}, ["2024-12-30", "2024-12-31", "2025-01-01"]),
        ({"every": "year", "timezone": "Asia/Tokyo"}, ["2024", "2025"]),
    ],
)
def test_periods_follow_the_calendar_of_the_zone(options, expected):
    times = ["2025-01-01T00:30:00+02:00", "2024-12-31 23:00", "2024-12-30 10:15", None, "9999-12-31"]
    history = watch(LOG[:5].assign(date=times), **options)
    assert history.table.index.tolist() == expected
    assert "log.csv: rows without a time are in no period (2)." in history.notes


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_times_may_be_counted_from_1970(unit):
    counts = (pd.to_datetime(LOG["date"]) - pd.Timestamp(0)) // pd.Timedelta(1, unit)
    assert watch(LOG.assign(date=counts), None).table["rows"].tolist() == [124, 116, 124]
    late = monitor(run(), LOG.assign(date=counts), time="date", timezone="America/Lima")
    assert late.table["rows"].tolist() == [4, 124, 116, 120]


def test_a_column_may_name_the_periods_itself():
    log = LOG.assign(date=np.resize([10, 9, 100], len(LOG)))
    assert watch(log, every="value").table.index.tolist() == ["9", "10", "100"]
    with pytest.raises(InputError, match=r'row 2, column "date": "10" is not a date.*every=value'):
        watch(log, None)


def test_a_small_period_is_said_to_be_so_until_it_has_grown():
    entry = watch(LOG[:130].assign(load=1.7)).periods[1]
    assert (entry["rows"], entry["too_small"], entry["estimate"], entry["alarm"]) == (6, True, None, False)
    assert "6 of the 20 rows" in entry["note"]
    assert watch(LOG.assign(load=1.7)).periods[1]["alarm"]


def test_without_a_time_each_file_is_a_period():
    for path, (_, rows) in zip(("a/day2.csv", "a/day10.csv", "b/day2.csv"), LOG.groupby(MONTHS), strict=True):
        Path(path).parent.mkdir(exist_ok=True)
        rows.to_csv(path, index=False)
    assert monitor(run(), "a", "watch").table.index.tolist() == ["day2", "day10"]
    history = monitor(run(), ["b/day2.csv", "a/*.csv"], "watch")
    assert history.changed == ["b/day2.csv"]
    assert history.table["accuracy"].tolist() == watch(LOG, None).table["accuracy"].tolist()
    assert monitor(run(), ["a", "b"], time="date").periods == watch(LOG, None).periods


@pytest.mark.parametrize("name", ["1/auto", "1/nn", "2/auto", "2/auto_text", "2/auto_values", "2/dwmd_plus_unknown"])
def test_a_checkpoint_of_an_earlier_release_is_monitored_as_far_as_it_allows(name):
    path = FIXTURES / f"format{name}.ckpt"
    rows = pd.concat([pd.read_csv(path.with_name("new.csv"))] * 10)
    numbers, model = rows.select_dtypes(float).columns, load_model(path)
    labels = model.predict(rows)[0]
    history = monitor(path, [rows.assign(truth=labels), rows.assign(**dict.fromkeys(numbers, 0.5))], label="truth")
    first, stuck = history.periods
    assert first["estimate"]["low"] <= first["estimate"]["value"] <= first["estimate"]["high"]
    assert first["scores"][history.measure] == pytest.approx(0 if "values" in name else 100, abs=1e-4)
    assert bool(stuck["shifted_columns"]) == name.startswith("2")
    notes = " ".join(history.notes)
    assert ("holds no sketch" in notes, "holds no estimate" in notes) == (name.startswith("1"), True)
