"""Series from the command and from Python, as far as the page and later files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lightning_da
from lightning_da import DomainAdaptationClassifier, DomainAdaptationRegressor, InputError, PairedDataModule
from lightning_da.evaluation.shifted_columns import shifted_columns
from lightning_da.inputs import later_files
from tests.inputs.signals import log_of, windows_of
from tests.pages import quickly, run_module, run_page

SMALL = {"features": "series", "kernels": 84}
CUT = {"backbone": SMALL, "time": "seconds", "window": 20, "labels_to_ask": 5, "baseline": False}
START = pd.Timestamp("2024-03-25 09:30")


def stamped(frame):
    return frame.assign(seconds=START + pd.to_timedelta((frame.seconds * 1000).round(), "ms"))


@pytest.fixture(scope="module")
def walks():
    target = stamped(log_of("s2", seconds=8, seed=1).assign(y=lambda own: 10 * own.y))
    return lightning_da.fit(stamped(log_of(seconds=8)), target, "label", **CUT), target


def truth_at(log, predictions):
    """The label of each window's steps, or NaN."""
    labels = [set(log.label[log.seconds.between(*span)]) for span in predictions[["start", "end"]].to_numpy()]
    return pd.Series([own.pop() or None if len(own) == 1 else None for own in labels], predictions.index)


def test_only_the_windows_with_a_label_are_scored(walks):
    result, log = walks
    truth = truth_at(log, result.predictions).dropna()
    assert 0 < len(truth) < len(result.predictions) == 99
    assert result.scores["accuracy"] == pytest.approx(
        100 * (result.predictions.prediction[truth.index] == truth).mean()
    )
    assert result.scores["accuracy"] > 90
    assert result.shifted_columns.column.tolist() == ["y"]
    assert result.shifts.windows["target"][0]["title"][:-2] == "2024-03-25 09:30:"
    assert "times more than in the source: another unit?" in result.shifted_columns.note[0]


def test_later_logs_are_cut_alike_and_in_pieces(walks, monkeypatch):
    result, log = walks
    monkeypatch.setattr(later_files, "_PIECE_WINDOWS", 40)
    log.drop(columns="label").to_csv("later.csv", index=False)
    result.model.save("model.ckpt")
    found = lightning_da.predict_file("model.ckpt", "later.csv", "predictions.csv")
    pd.testing.assert_frame_equal(found, result.predictions, check_dtype=False, atol=1e-4)
    assert found.attrs["notes"] == []
    assert_array_equal(pd.to_datetime(pd.read_csv("predictions.csv").end), log.seconds[19::10])
    assert_array_equal(result.model.predict(log).labels, found.prediction)
    with pytest.raises(InputError, match='lacks channels that the model has: "x"'):
        result.model.predict(log.drop(columns="x"))


def test_a_later_log_with_swapped_channels_gets_a_warning(walks):
    result, log = walks
    [note] = lightning_da.predict_file(result.model, log.assign(y=log.z, z=log.y)).attrs["notes"]
    assert '"y" (it seems swapped with "z")' in note
    assert "mix of classes" in note


def test_a_window_is_answered_by_its_times(walks):
    result, log = walks
    asked = result.to_label.assign(label=lambda own: truth_at(log, own).fillna("rest"))
    assert_array_equal(asked.start, result.predictions.start[asked.index])
    assert_array_equal(result.answer(asked).predictions.prediction[asked.index], asked.label)


def test_the_commands_answer_resume_adapt_and_draw(cli):
    log_of().to_csv("s1.csv", index=False)
    (s2 := log_of("s2", seconds=8, seed=1)).to_csv("s2.csv", index=False)
    s2.assign(z=0.25).to_csv("later.csv", index=False)
    job = ["data=files", "data.source=s1.csv", "data.target=s2.csv", "backbone=series", "backbone.kernels=84"]
    job += ["data.window=20", "baseline=false", "labels_to_ask=4"]
    first = cli(*job)
    assert cli(*job, "resume=true").results["runs"] == first.results["runs"]
    asked = pd.read_csv("out/s1-s2/to_label.csv").assign(label="fast")
    s2[100:].to_csv("s2.csv", index=False)  # the windows' numbers change, and their times stay
    asked[asked.start >= 4].to_csv("answers.csv", index=False)
    cli(*job, "data.answers=answers.csv", folder="answered")
    found = pd.read_csv("answered/s1-s2/predictions.csv").set_index("start")
    assert (found.loc[asked.start[asked.start >= 4], ["prediction", "confidence"]] == ["fast", 1]).all(axis=None)

    run_module("adapt", ["checkpoint=out", "input=later.csv", "output_dir=next", "logger.plots=false"])
    [run] = json.loads(Path("next/results.json").read_text())["runs"]
    assert [(each["column"], each["note"]) for each in run["shifted_columns"]] == [("z", "stuck at 0.25")]
    assert_array_equal(pd.read_csv(f"next/{run['predictions']}").start, s2.seconds[:-19:10])
    run_module("report", ["out", "-o", "out/report.html"])
    assert Path("out/report.html").read_text().count("<polyline") == 3 * (4 + 4)


def test_a_quantity_is_predicted_from_a_log():
    def log(seed):
        frame = log_of(plan=["slow"] * 6, seed=seed)
        level = np.sin(frame.seconds / 2 + seed)
        return frame.assign(x=frame.x + 2 * level, label=level), level.rolling(20).mean()[19::10]

    result = lightning_da.fit(log(0)[0], log(1)[0], "label", **CUT)
    assert list(result.predictions) == ["id", "subject", "start", "end", "prediction", "lower", "upper"]
    assert_allclose(result.predictions.prediction, log(1)[1], atol=0.25)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda own: own, {}),
        (lambda own: own * [[1], [1], [-1]], {"channel 3": "sign seems reversed"}),
        (lambda own: np.add(own, [[3], [0], [0]]), {"channel 1": "its level is 3"}),
        (lambda own: own[:, [2, 1, 0]], {"channel 1": 'swapped with "channel 3"', "channel 3": "swapped"}),
    ],
)
def test_the_channel_that_moved_is_named(change, expected):
    data = PairedDataModule(*windows_of(120), change(windows_of(120, seed=1)[0]), backbone="cnn1d")
    shifts = shifted_columns(data.source_domains, data.target_domain.unlabelled())
    notes = {entry["column"]: entry["note"] for entry in shifts.entries}
    assert notes.keys() == expected.keys()
    assert all(words in notes[name] for name, words in expected.items())


def test_the_estimators_take_windows_of_any_lengths():
    (source, labels), (target, truth) = windows_of(40), windows_of(20, seed=1)
    cases = [case[:, : 24 + index % 8] for index, case in enumerate(source)]
    model = DomainAdaptationClassifier(backbone=SMALL).fit(cases, labels, target, domains=np.arange(40) // 20)
    assert model.score(target, truth) == 1
    assert_array_equal(model.predict(target.transpose(0, 2, 1)), truth)
    with pytest.warns(UserWarning, match="first 32 steps"):
        assert_array_equal(model.predict(np.concatenate([target, 0 * target], 2)), truth)
    with pytest.raises(InputError, match="has 2 channels, but the model has 3"):
        model.predict(target[:, :2])
    values = DomainAdaptationRegressor(backbone=SMALL).fit(source, labels + 0.5, target).predict(target)
    assert_allclose(values, truth + 0.5, atol=0.3)


def test_the_guide_runs():
    Path("logs").mkdir()
    for seed, name in enumerate(["logs/s1.csv", "logs/s2.csv", "tomorrow.csv"]):
        log_of(Path(name).stem, ["slow", "fast"] * 2, seconds=13, seed=seed).to_csv(name, index=False)
    windows, labels = windows_of(16)
    for name in ("lab", "field", "everyone"):
        np.savez(name, X=windows, y=labels, subject=3 + np.arange(16) // 8)
    lines = [f"{','.join(map(str, case[0]))}:{label}" for case, label in zip(windows, labels, strict=True)]
    for name in ("Toy_TRAIN.ts", "Toy_TEST.ts"):
        Path(name).write_text("\n".join(["@classLabel true 0 1", "@data", *lines]))

    def small(module, arguments):
        return quickly(module, arguments) + (["backbone.kernels=84", "baseline=false"] if module == "main" else [])

    made = run_page("series.md", adjust=small)
    assert list(pd.read_csv("tomorrow_predictions.csv")) == [
        "id",
        "subject",
        "start",
        "end",
        "prediction",
        "confidence",
    ]
    assert len(made["later"]) == len(made["result"].predictions) == 19
    assert_array_equal(made["predicted"], labels)
