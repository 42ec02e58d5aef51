"""Tables with a row for each step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lightning_da import Files, InputError
from lightning_da.inputs.readers import columnar, splitting
from lightning_da.inputs.series import signals
from lightning_da.inputs.tables import grid
from tests.inputs.signals import log_of, read, values, wave

CUT = {"time": "seconds", "window": 20, "step": 10}
CHANNELS = ["x", "y", "z"]


def target_of(frame, **options):
    _, target, notes = read(log_of(), frame, **CUT | options)
    return target, notes


def test_windows_are_the_rows_between_their_times():
    frame = log_of("s2", seed=1)
    source, target, _ = read(log_of(), frame, **CUT)
    expected = np.lib.stride_tricks.sliding_window_view(frame[CHANNELS].to_numpy(np.float32), 20, axis=0)[::10]
    assert_array_equal(values(target), expected)
    spans = target.windows.spans
    assert list(spans) == ["subject", "start", "end"]
    assert target.windows.channels == CHANNELS
    assert_array_equal(spans["start"], frame.seconds[:-19:10])
    assert_array_equal(spans["end"], frame.seconds[19::10])
    labels = [set(frame.label[start : start + 20]) for start in range(0, 481, 10)]
    assert target.scored.tolist() == [len(own) == 1 and own != {""} for own in labels]
    assert target.labels[target.scored].tolist() == [min(own) for own in np.array(labels)[target.scored]]
    assert source.labels.tolist() == [label for label in ("slow", "fast", "slow", "fast") for _ in range(9)]
    assert_array_equal(source.groups, np.repeat(range(4), 9))


def test_the_labels_of_a_target_do_not_shape_its_windows():
    frame = log_of(seconds=3)  # so that the labels change off the grid
    frame["activity"] = frame.label.replace("", "rest").str.upper()
    _, labelled, notes = read(frame, frame, **CUT)
    _, blind, _ = read(frame, frame.drop(columns=["label", "activity"]), **CUT)
    assert_array_equal(values(labelled), values(blind))
    assert_array_equal(labelled.groups, blind.groups)
    assert blind.labels is None
    assert '"activity": left out, as it only repeats the label' in notes


@pytest.mark.parametrize("seed", range(12))
def test_no_window_crosses_a_gap_a_restart_or_a_subject(seed):
    random, parts, start = np.random.default_rng(seed), [], 0.0
    subjects = np.sort(random.choice(["s1", "s2", "s3"], 8))
    for stretch, subject in enumerate(subjects):
        is_new = stretch == 0 or subject != subjects[stretch - 1]
        start += 0 if is_new else random.choice([0.2, 5, -start - 1])  # a new subject's clock may just run on
        times = start + np.arange(random.integers(10, 70)) / 25
        parts.append(pd.DataFrame({"subject": subject, "seconds": times, "x": stretch + 0.5, "y": times, "z": 0.5}))
        start = times[-1] + 0.04
    frame = pd.concat(parts, ignore_index=True)
    if seed % 2:  # the subjects' rows take turns
        frame = frame.iloc[np.argsort(frame.groupby("subject").cumcount().to_numpy(), kind="stable")]
    target, _ = target_of(frame)
    found = values(target)
    assert (np.ptp(found[:, 0], axis=1) == 0).all()
    assert np.bincount(found[:, 0, 0].astype(int), minlength=8).tolist() == [
        max(0, len(part) // 10 - 1) for part in parts
    ]
    assert_array_equal(target.windows.spans["subject"], subjects[found[:, 0, 0].astype(int)])
    assert_allclose(target.windows.spans["end"], found[:, 1, -1], atol=1e-5)


def test_gaps_and_short_stretches_are_reported_and_a_longer_gap_can_be_allowed():
    frame = log_of().drop(index=[*range(10, 20), *range(200, 250)])
    target, notes = target_of(frame)
    assert "gaps in time (2)" in notes
    assert "shorter than a window give none (1, with 10 steps" in notes
    assert "starts at 0 of subject s1" in notes
    assert target.windows.spans["start"][0] == 0.8
    assert target_of(frame, gap=1)[0].windows.spans["start"][0] == 0


def test_lost_steps_and_empty_cells_are_interpolated(monkeypatch):
    monkeypatch.setattr(signals, "_RUN", 41)
    frame = log_of(noise=0).assign(z=lambda own: own.seconds / 2)
    damaged = frame.drop(index=[41, 42]).assign(z=lambda own: own.z.mask(own.index.isin([7, 8, 9])))
    damaged.loc[60, "z"] = -9999
    target, notes = target_of(damaged)
    assert_allclose(values(target)[:, 2], values(target_of(frame)[0])[:, 2], atol=1e-5)
    assert all(words in notes for words in ("missing values (4)", '"z"', "-9999", "interpolated to even steps"))
    with pytest.raises(InputError, match='row 8, column "z"'):
        target_of(damaged, missing="refuse")


@pytest.mark.parametrize("rate", [10, 40, 100])
def test_another_rate_is_resampled(rate):
    target, notes = target_of(log_of(plan=["slow"] * 2, rate=rate, noise=0))
    starts = target.windows.spans["start"]
    assert_allclose(starts, np.arange(len(starts)) * 0.4, atol=1e-6)
    expected = np.array([wave(start + np.arange(20) / 25, 1).T for start in starts])
    assert_allclose(values(target)[1:-1, :2], expected[1:-1, :2], atol=0.01)
    assert f"a step every {1 / rate:g} and the source every 0.04, so it was resampled" in notes
    assert set(target.labels) == {"slow"}


def test_each_stretch_has_its_own_rate():
    parts = [log_of(plan=["slow"], rate=rate, noise=0) for rate in (25, 32)]
    target, notes = target_of(pd.concat([parts[0], parts[1].assign(seconds=lambda own: own.seconds + 10)]))
    assert_allclose(values(target)[10:17, :2], values(target)[1:8, :2], atol=0.01)
    assert "Part of target has a step every 0.03125" in notes


def test_a_tone_that_the_source_rate_cannot_hold_is_filtered_out():
    frame = log_of(rate=100).assign(x=lambda own: np.sin(2 * np.pi * 24 * own.seconds))
    assert abs(values(target_of(frame)[0])[1:-1, 0]).max() < 0.02  # taking every fourth step would give 1 Hz


START = pd.Timestamp("2024-03-25 09:30")


def _stamps(frame):
    return START + pd.to_timedelta((frame.seconds * 1000).round(), "ms")


CLOCKS = {
    "stored": (_stamps, START),
    "iso": (lambda frame: _stamps(frame).dt.strftime("%Y-%m-%dT%H:%M:%S.%f"), START),
    "day first": (lambda frame: _stamps(frame).dt.strftime("%d/%m/%Y %H:%M:%S.%f"), START),
    "offset": (lambda frame: _stamps(frame).dt.strftime("%Y-%m-%d %H:%M:%S.%f+02:00"), START.tz_localize("+02:00")),
    "zone": (lambda frame: _stamps(frame).dt.tz_localize("Asia/Tokyo"), START.tz_localize("Asia/Tokyo")),
    "time of day": (lambda frame: _stamps(frame).dt.strftime("%H:%M:%S.%f"), START.time()),
    "whole seconds": (lambda frame: _stamps(frame).dt.strftime("%Y-%m-%d %H:%M:%S"), START),
    "nanoseconds": (lambda frame: 1711359000000000001 + np.arange(len(frame)) * 40_000_000, 1711359000000000001),
    "durations": (lambda frame: pd.to_timedelta(frame.seconds, "s"), 0),
    "jitter": (lambda frame: frame.seconds + 0.006 * (np.arange(len(frame)) % 3), 0),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_times_in_any_form_give_the_same_windows(clock):
    convert, first = CLOCKS[clock]
    frame = log_of().assign(seconds=convert)
    target, _ = target_of(frame) if clock != "nanoseconds" else read(frame, frame, **CUT)[1:]
    assert_array_equal(values(target), values(target_of(log_of())[0]))
    assert pd.Series(target.windows.spans["start"])[0] == first
    assert getattr(pd.Series(target.windows.spans["start"])[0], "hour", 9) == 9


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame[::-1],
        lambda frame: frame.iloc[np.sort([*range(500), 3, 77])],
        lambda frame: frame[["z", "label", "x", "seconds", "y"]],
        lambda frame: frame.set_index(["subject", "seconds"]),
        lambda frame: frame.assign(remark="ok", counter=np.arange(500)),
    ],
)
def test_the_order_of_rows_and_columns_does_not_matter(change):
    assert_array_equal(values(target_of(change(log_of()))[0]), values(target_of(log_of())[0]))


def test_a_log_as_it_is_typed_gives_the_same_windows():
    clean = pd.concat([log_of("s1"), log_of("s2")], ignore_index=True).assign(seconds=np.arange(1000) / 25)
    typed = clean.assign(subject=clean.subject.where(clean.index % 500 == 0))  # named once, as in merged cells
    typed.loc[[0, 30], "label"] = ["Slow", "slow."]
    typed.to_csv("typed.csv", index=False)
    for found, expected in zip(read("typed.csv", "typed.csv", **CUT)[:2], read(clean, clean, **CUT), strict=False):
        assert_array_equal(values(found), values(expected))
        assert_array_equal(found.labels, expected.labels)
        assert_array_equal(found.windows.spans["subject"], expected.windows.spans["subject"])


def test_only_measurements_are_channels():
    frame = log_of().assign(row=np.arange(500), session=7, millis=np.arange(500) * 40, note=["tired"] + [None] * 499)
    source, _, notes = read(frame, frame, window=20)
    assert source.windows.channels == CHANNELS
    assert list(source.windows.spans) == ["subject", "session", "start", "end"]
    assert '"seconds" is taken as the time' in notes
    assert '"row", "millis", "note": left out' in notes


def test_a_channel_may_look_like_an_id_and_one_that_holds_the_label_gets_a_warning():
    frame = log_of().assign(Id=np.linspace(0, 1, 500), run=np.arange(500) % 7, code=lambda own: own.label == "fast")
    files = Files(frame, frame, backbone="cnn1d", numeric="run", **CUT)
    assert files.domain("source").windows.channels == [*CHANNELS, "Id", "run", "code"]
    assert [warning.partition(" alone gives away")[0] for warning in files.warnings()] == ['The channel "code"']


def test_without_times_the_rows_are_the_steps():
    frame = log_of().drop(columns="seconds")
    _, target, _ = read(frame.drop(columns="label"), frame, label=frame.label.to_numpy(), window=20)
    assert target.windows.spans["start"][:3].tolist() == [0, 10, 20]
    assert target.windows.spans["end"][0] == 19


WRITERS = {
    "a.csv.gz": lambda frame, path: frame.to_csv(path),
    "a.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "a.parquet": lambda frame, path: frame.set_index("seconds").to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_windows_even_in_pieces(name, monkeypatch):
    for module, constant in ((grid, "_PIECE_CELLS"), (columnar, "_PIECE_CELLS"), (splitting, "_BLOCK_CHARACTERS")):
        monkeypatch.setattr(module, constant, 8000 if module is splitting else 900)
    frame = pd.concat([log_of("s1"), log_of("s2", seed=1)], ignore_index=True)
    WRITERS[name](frame, name)
    for found, expected in zip(read(name, name, **CUT)[:2], read(frame, frame, **CUT)[:2], strict=True):
        assert_array_equal(values(found), values(expected))
        assert_array_equal(found.labels, expected.labels)
        assert_array_equal(found.windows.spans["subject"], expected.windows.spans["subject"])


@pytest.mark.parametrize(
    ("rule", "expected"), [("auto", ["a", None, "b", None]), ("majority", [*"aabb"]), ("last", ["a", "b", "b", None])]
)
def test_a_window_of_several_labels(rule, expected):
    frame = pd.DataFrame({"x": np.sin(np.arange(16)), "label": [*"aaaa", *"aaab", *"bbbb", "b", "b", "", ""]})
    _, target, _ = read(frame, frame, window=4, step=4, window_label=rule)
    scored = [True] * 4 if target.scored is None else target.scored
    assert [label if has else None for label, has in zip(target.labels, scored, strict=True)] == expected


def test_a_quantity_is_the_mean_of_the_steps_that_have_one():
    frame = log_of().assign(label=lambda own: (own.seconds**2).mask(own.label == ""))
    source, target, _ = read(frame, frame, **CUT)
    means = frame.label.rolling(20, min_periods=1).mean()[19::10]
    assert_allclose(source.labels, means.dropna())
    assert_array_equal(target.scored, means.notna())
    assert len(set(source.groups)) == 5  # one stretch alone could not be held out
    assert_allclose(read(frame, frame, **CUT, window_label="last")[0].labels, frame.label[19::10].dropna())


def test_without_a_window_each_recording_is_one():
    parts = [log_of(plan=[label], seconds=2 + i).assign(id=f"r{i}") for i, label in enumerate(["slow", "fast"] * 2)]
    source, _, _ = read(frame := pd.concat(parts), frame, time="seconds", id="id")
    assert source.ids.tolist() == ["r0", "r1", "r2", "r3"]
    assert source.labels.tolist() == ["slow", "fast"] * 2
    assert np.isfinite(values(source)[:, 0]).sum(1).tolist() == [50, 75, 100, 125]


@pytest.mark.parametrize("form", ["folder", "folder and column", "list", "one table"])
def test_each_subject_is_left_out_in_turn(form, tmp_path):
    frames = {name: log_of(name, seconds=3, seed=seed) for seed, name in enumerate(["s3", "s1", "s2"])}
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "README.txt").write_text("Three people.")
    for name, frame in frames.items():
        frame.to_csv(f"logs/{name}.csv", index=False)
    source = {"list": [f"logs/{name}.csv" for name in frames], "one table": pd.concat(frames.values())}.get(
        form, "logs"
    )
    files = Files(source, backbone="cnn1d", domain="subject" if " " in form else None, **CUT)
    assert {task.name for task in files.tasks()} == {"s2+s3-s1", "s1+s3-s2", "s1+s2-s3"}
    for task in files.tasks():
        alone = read([frames[name] for name in task.sources], frames[task.target], **CUT)
        for found, expected in zip(files.inputs(task)[0], alone, strict=False):
            assert_array_equal(values(found), values(expected))
            assert_array_equal(found.labels, expected.labels)
        groups = [np.concatenate([each.groups for each in own]) for own in (files.inputs(task)[0], alone[:3])]
        assert_array_equal(*(np.unique(each, return_inverse=True)[1] for each in groups))


def test_a_folder_as_one_domain_names_its_files(tmp_path):
    (tmp_path / "days").mkdir()
    log_of().to_csv("days/monday.csv", index=False)
    log_of().drop(columns=["label", "subject"]).to_csv("days/tuesday.csv", index=False)
    target, _ = target_of("days")
    assert target.windows.spans["file"].tolist() == ["monday.csv"] * 49 + ["tuesday.csv"] * 49
    assert target.scored[:49].any()
    assert not target.scored[49:].any()


def _two_at_a_time(frame):
    return pd.concat([frame.assign(rig=1.5), frame.assign(rig=2.5)]).sort_values(["seconds", "rig"])


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        (None, lambda own: own.drop(columns="y"), {}, 'lacks channels that the source has: "y"'),
        (None, lambda own: own.assign(y=np.nan), {}, 'no value at all in the channel "y"'),
        (None, lambda own: own.drop(columns="seconds"), {}, 'lacks columns that the source has: "seconds"'),
        (None, lambda own: own[:15], {}, "A window has 20 steps, and the longest unbroken stretch of target only 15"),
        (None, lambda own: own.assign(seconds=own.seconds * 1000), {}, "in the same unit"),
        (None, None, {"time": "second"}, "Did you mean seconds"),
        (None, None, {"time": "subject"}, '"s1" is no time'),
        (None, None, {"window": 101}, "no window whose steps all have one label"),
        (None, None, {"window": 2.5}, "a number of steps"),
        (None, None, {"window": None, "step": None}, "label changes within each recording"),
        (None, None, {"window": None, "step": None, "time": None}, 'time="seconds" window=128'),
        (lambda own: own[:100], None, {"window": None, "step": None}, "one unbroken recording"),
        (None, None, {"weights": "z"}, "a log has a row for each step"),
        (_two_at_a_time, None, {}, '2 rows for each time, and they differ in "rig"'),
    ],
)
def test_a_fault_is_named(source, target, options, message):
    with pytest.raises(InputError, match=message):
        read((source or pd.DataFrame)(log_of()), (target or pd.DataFrame)(log_of()), **CUT | options)


def test_a_table_with_steady_times_gets_a_hint():
    frame = log_of(plan=["slow", "fast"])
    assert any("backbone" in note and '"seconds"' in note for note in Files(frame, frame).notes())
    shuffled = frame.sample(frac=1, random_state=0)
    assert not any("backbone" in note for note in Files(shuffled, frame).notes())
    with pytest.raises(InputError, match="Add backbone=series"):
        Files(frame, frame, window=20)
