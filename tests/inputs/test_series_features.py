"""The features of ``backbone=series``, against plain references and on awkward windows."""

import itertools

import numpy as np
import pytest
import torch
from scipy import signal
from torch.nn.functional import conv1d

from lightning_da.core.errors import InputError
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.series_features.channels import ChannelScaling, repeated
from lightning_da.inputs.series_features.features import SeriesFeatures
from lightning_da.inputs.series_features.kernels import Kernels
from lightning_da.inputs.series_features.options import series_options
from lightning_da.inputs.series_features.summaries import summaries

CPU = torch.device("cpu")


def windows_of(series):
    """From arrays of shape (channels, steps)."""
    lengths = np.array([each.shape[1] for each in series])
    return Windows.whole(np.concatenate([each.T for each in series]).astype(np.float32), lengths)


def fitted(series, kernels=168):
    sources = [windows_of(series)]
    step, (rows,) = SeriesFeatures.fit(ChannelScaling.fit(sources), sources, kernels, CPU)
    return step, rows


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("shape", [(5, 3, 50), (130, 1, 20), (3, 2, 451), (40, 1, 3), (1, 1, 70_001)])
def test_kernels_count_what_a_convolution_gives(shape):
    windows = torch.from_numpy(noise(*shape).cumsum(2) / shape[2] ** 0.5 + noise(*shape) + 0.5)
    kernels = Kernels.fit(windows, 1344 if shape[2] < 1000 else 84, torch.Generator().manual_seed(0))
    triples = sorted(itertools.combinations(range(9), 3), key=lambda triple: triple[1])
    weights = torch.tensor([[2.0 if tap in triple else -1.0 for tap in range(9)] for triple in triples]).double()
    expected = []
    for mixes, dilation, stride, biases in zip(
        kernels.mixes, kernels.dilations, kernels.strides, kernels.biases, strict=True
    ):
        own = mixes[[(triple[1] - 1) % len(mixes) for triple in triples]]
        outputs = conv1d(windows, own[:, :, None] * weights[:, None], None, stride, 4 * dilation, dilation)
        # Each input is rounded by up to half a unit, and the weights' sizes sum to 12.
        expected += [[(outputs > bias[:, None] + slack).double().mean(2) for slack in (6, -6)] for bias in biases]
    low, high = (torch.cat(parts, 1) for parts in zip(*expected, strict=True))
    found = kernels(windows)
    assert ((low - 1e-6 <= found) & (found <= high + 1e-6)).all()
    assert (high - low).mean() < 0.1
    assert 0.3 < found.mean() < 0.7
    assert (max(kernels.strides) > 1) == (shape[2] == 451)


def test_no_output_overflows_and_every_channel_is_read():
    kernels = Kernels.fit(torch.from_numpy(noise(4, 100, 30)), 2016, torch.Generator().manual_seed(0))
    assert kernels.mixes.any(1).any(0).all()
    # The kernel with 2 at its first three taps has its greatest output at the centre of this window.
    worst = torch.tensor([1e5] * 3 + [-1e5] * 6).double()[None, None]
    assert Kernels([1], [1], [[[1.0]]], [[[32_000] * 84]])(worst)[0, 0] == pytest.approx(1 / 9)


def test_summaries_are_numpys_and_scipys():
    values = noise(512).cumsum()
    found = summaries(torch.from_numpy(values)[None, None])[0].numpy()
    quantiles = np.quantile(values, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1], method="nearest")
    np.testing.assert_allclose(found[:9], [values.mean(), np.log(values.std() + 1e-3), *quantiles])
    np.testing.assert_allclose(found[-8:], values.reshape(8, -1).mean(1))
    taper = signal.windows.hann(514)[1:-1]
    powers = signal.periodogram(values, window=taper, return_onesided=False)[1] * np.mean(taper**2)
    bands = [np.trapezoid(powers[k**2 : (k + 1) ** 2 + 1]) / (2 * k + 1) for k in range(16)]
    np.testing.assert_allclose(found[18:34], np.log(np.array(bands) + 1e-6))


def test_a_window_gets_the_same_row_alone_in_a_batch_and_after_storing():
    series = [noise(2, length).round(1) * (1 + index) for index, length in enumerate([1, 2, 7, 40, 40, 40, 300])]
    step, rows = fitted(series)
    assert np.isfinite(rows).all()
    assert np.abs(rows.mean(0)).max() < 1e-4
    stored = SeriesFeatures.of(ChannelScaling(**step.channels.plain()), step.plain())
    alone = np.concatenate([stored.encode(windows_of([each])) for each in series])
    np.testing.assert_array_equal(alone, rows)
    with pytest.raises(InputError, match="later release"):
        SeriesFeatures.of(step.channels, step.plain() | {"format": 2})


def test_units_and_a_glitch_do_not_matter():
    series = noise(60, 2, 50)
    _, rows = fitted(series)
    _, converted = fitted(series * [[1e-6], [4096]] + [[0], [65536]])
    assert np.abs(converted - rows).mean() < 1e-3
    series[0, 0, 0] = 1e30
    step, rows = fitted(series)
    assert np.isfinite(rows).all()
    assert step.channels.gain.tolist() == pytest.approx([1, 1], abs=0.05)


def test_a_channel_that_is_constant_in_the_source_is_ignored():
    series = noise(10, 2, 30)
    step, rows = fitted(series * [[1], [0]] + 7)
    np.testing.assert_array_equal(step.encode(windows_of(series + 7)), rows)


def test_padding_is_filled_by_repeating():
    windows = torch.tensor([[[1.0, 2, np.nan, np.nan, np.nan]], [[1, 2, 3, 4, 5]]])
    assert repeated(windows)[:, 0].tolist() == [[1, 2, 1, 2, 1], [1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kernel": 100}, "no option backbone.kernel.*kernels"), ({"kernels": 5}, "84"), ({"kernels": 10**9}, "at most")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        series_options({"features": "series"} | options)
