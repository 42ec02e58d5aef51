"""Series that come as windows: arrays and .ts files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from lightning_da import Files, InputError
from tests.inputs.signals import read, values, wave, windows_of

X, Y = windows_of()
NAMES = np.array(["x", "y", "z"])


def saved(name, **variables):
    (savemat if name.endswith(".mat") else lambda path, own: np.savez(path, **own))(name, variables)
    return name


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1), (1, 2, 0), (2, 1, 0)])
def test_any_order_of_axes_gives_the_same_windows(axes, suffix):
    source, target, notes = read(saved(f"a{suffix}", X=X.transpose(axes), y=Y), saved("b.npz", X=X[:9].transpose(axes)))
    assert_array_equal(values(source), X)
    assert_array_equal(values(target), X[:9])
    assert_array_equal(source.labels, Y)
    assert ("3 channels of 32 steps" in notes) == (axes.index(1) > axes.index(2))


def test_the_option_settles_the_axes():
    np.save("a.npy", X.transpose(0, 2, 1)[:, :8])
    np.save("y.npy", Y)
    source, _, notes = read("a.npy", "a.npy", source_labels="y.npy")
    assert source.windows.shape == (24, 8, 3)
    assert "set data.channels_last=true" in notes
    assert_array_equal(values(read("a.npy", "a.npy", source_labels="y.npy", channels_last=True)[0]), X[:, :, :8])


def test_a_matrix_or_a_wide_table_has_one_channel():
    pd.DataFrame(X[:, 0]).add_prefix("step").assign(label=Y).to_csv("a.csv", index=False)
    source, target, notes = read("a.csv", X[:, 0])
    assert_allclose(values(source), X[:, :1])
    assert_array_equal(values(target), X[:, :1])
    assert "each row is read as a series of one channel" in notes


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_subject_array_is_the_domain_or_the_group(suffix):
    subjects = np.repeat([3, 5, 8], 8)
    path = saved(f"a{suffix}", X=X, y=Y, subject=subjects)
    files = Files(path, backbone="cnn1d", domain="subject")
    assert [task.name for task in files.tasks()] == ["5+8-3", "3+8-5", "3+5-8"]
    target = files.inputs(files.tasks()[1])[0][-1]
    assert_array_equal(values(target), X[8:16])
    assert target.ids.tolist() == list(range(8, 16))
    assert_array_equal(read(path, X, groups="subject")[0].groups, np.repeat(range(3), 8))
    with pytest.raises(InputError, match=r'looks like the domain "person".*subject'):
        Files(path, backbone="cnn1d", domain="person").tasks()


def test_an_unlabelled_subject_can_be_the_target():
    path = saved("a.npz", X=X, y=np.where(np.arange(24) < 12, Y, np.nan), subject=np.repeat(["a", "b"], 12))
    source, target, _ = read(path, domain="subject", target_domain="b")
    assert source.labels.tolist() == Y[:12].tolist()
    assert target.labels is None
    with pytest.raises(InputError, match="b, series 1: the label is missing"):
        read(path, domain="subject")


def test_series_of_any_lengths_are_padded_and_holes_are_filled():
    holed = X.copy()
    holed[0, :, 20:], holed[1, :, :4], holed[2, 1, 5] = np.nan, np.nan, np.nan
    source, target, notes = read(saved("a.npz", X=holed, y=Y), np.concatenate([X, X], 2))
    assert source.windows.lengths[:3].tolist() == [20, 28, 32]
    assert source.row_shape == target.row_shape == (3, 64)
    assert_array_equal(values(source)[1, :, :28], X[1, :, 4:])
    assert values(source)[2, 1, 5] == pytest.approx(X[2, 1, [4, 6]].mean())
    assert "missing values (1)" in notes
    with pytest.raises(InputError, match="series 3, step 6 of channel 2: the value is missing"):
        read("a.npz", X, missing="refuse")


def test_a_list_of_series_is_one_domain():
    cases = [case[:, : 20 + index] for index, case in enumerate(X[:8])]
    source, target, _ = read(cases, cases[:3], label=Y[:8])
    assert source.windows.lengths.tolist() == list(range(20, 28))
    assert len(target) == 3


def test_channels_are_matched_by_name():
    source = saved("a.npz", X=X, y=Y, channels=NAMES)
    _, target, notes = read(source, saved("b.npz", X=X[:, [2, 0, 1]], channels=NAMES[[2, 0, 1]]))
    assert_array_equal(values(target), X)
    assert "another order" in notes
    with pytest.raises(InputError, match='lacks channels that the source has: "z"'):
        read(source, saved("b.npz", X=X[:, :2], channels=NAMES[:2]))
    with pytest.raises(InputError, match='has 2 channels, but the source has 3 \\("x", "y", "z"\\)'):
        read(source, X[:, :2])


def test_a_stored_sampling_rate_is_resampled():
    fine = wave(np.arange(200) / 100, 2).T[None].repeat(2, 0)
    _, target, notes = read(saved("a.npz", X=X, y=Y, fs=25), saved("b.mat", X=fine, Fs=100.0))
    assert_allclose(values(target)[0, :2, 8:-8], fine[0, :2, ::4][:, 8:-8], atol=0.01)
    assert "resampled" in notes


def test_without_a_series_backbone_an_array_is_flattened_with_a_note():
    np.save("a.npy", X)
    for files in (Files(saved("a.npz", X=X, y=Y), "a.npz"), Files("a.npy", "a.npy", Y), Files(X, X, Y)):
        assert_array_equal(files.domain(files.tasks()[0].target).rows, X.reshape(24, -1))
        assert sum("flattened" in note and "series" in note for note in files.notes()) == 1


def ts(text, header="@classLabel true up down"):
    Path("a.ts").write_text(f"# A remark: with a colon\n@problemName Toy\n{header}\n@data\n{text}\n")
    return "a.ts"


def test_a_ts_file_with_unequal_lengths_and_missing_values():
    source, _, _ = read(path := ts("1,?,3,4:5,6,7,8:up\n\n4,3,NaN:2,1,NaN: down"), path)
    assert_array_equal(values(source), [[[1, 2, 3, 4], [5, 6, 7, 8]], [[4, 3, np.nan, np.nan], [2, 1, np.nan, np.nan]]])
    assert source.labels.tolist() == ["up", "down"]


def test_a_ts_file_says_whether_it_is_a_regression():
    assert read(path := ts("1,2:10\n2,1:20", "@targetLabel true"), path)[0].labels.dtype == float
    assert read(path := ts("1,2:1.0\n2,1:2.0", "@classLabel true 1.0 2.0"), path)[0].labels.tolist() == [1, 2]
    assert read(X[:, :1], ts("1,2\n2,1", "@classLabel false"), label=Y)[1].labels is None


@pytest.mark.parametrize("times", [(0, 2, 4, 8), [f"2024-01-01 00:0{minute}:00" for minute in (0, 1, 2, 4)]])
def test_a_ts_file_with_timestamps(times):
    pairs = ",".join(f"({time},{value})" for time, value in zip(times, (0, 1, 2, 6), strict=True))
    source, _, _ = read(
        path := ts(f"{pairs}:{pairs}:up\n{pairs}:{pairs}:down", "@timeStamps true\n@classLabel true"), path
    )
    assert_array_equal(values(source), np.broadcast_to([0, 1, 2, 4, 6], (2, 2, 5)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2:3,4:up\n1,2:down", "line 6 has 1 channels, and the first series 2"),
        ("1,two:up", 'line 5: "two" is not a number'),
        ("1,2:up\n?,?:down", "series 2 has no values"),
        ("1,1e99:up\n1,2:down", "series 1, step 2 of channel 1: the value is too large"),
        ("", "no series"),
    ],
)
def test_a_fault_in_a_ts_file_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(ts(text), "a.ts")
    with pytest.raises(InputError, match="backbone=series"):
        Files("a.ts", "a.ts").tasks()
