"""A sound's log-mel spectrogram, summarised as one row. It needs no training and no download."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft, rfftfreq
from scipy.signal import get_window

from lightning_da.backbones.sound.pooling import segment_means

_WINDOW_SECONDS, _HOP_SECONDS = 0.025, 0.010
_LOUDNESS_EXPONENT = 0.3
"""Loudness grows with about this power of the energy (Stevens' law)."""
_FLOOR = 1e-4
"""What is 40 dB below a sound's own level counts as silence."""
_SILENCE = 1e-12
_FRAMES_AT_ONCE = 2048


class LogMel:
    """Each band's mean in each segment, then each band's deviation over time, and last the sound's level.

    The bands are measured against that level, so a louder recording changes only the last feature. The segments are
    of equal loudness, not equal length, so silence before and after a sound hardly counts.
    """

    def __init__(self, rate: int, bands: int, segments: int) -> None:
        self.rate, self.segments = rate, segments
        self.name, self.identity = "log-mel bands", f"log-mel-{rate}-{bands}-{segments}"
        self.width = bands * (segments + 1) + 1
        self.window, self.hop = get_window("hann", round(rate * _WINDOW_SECONDS)), round(rate * _HOP_SECONDS)
        self.fft_size = 1 << (len(self.window) - 1).bit_length()
        self.filters = mel_filters(rfftfreq(self.fft_size, 1 / rate), bands)

    def spectrogram(self, samples: np.ndarray) -> np.ndarray:
        """The energies, of shape (n_frames, bands). Frame ``i`` is centred on sample ``i * hop``."""
        padded = np.pad(samples - samples.mean(), (len(self.window) // 2, (len(self.window) + 1) // 2))
        frames = sliding_window_view(padded, len(self.window))[:: self.hop]
        pieces = (frames[start : start + _FRAMES_AT_ONCE] for start in range(0, len(frames), _FRAMES_AT_ONCE))
        return np.concatenate([abs(rfft(piece * self.window, self.fft_size)) ** 2 @ self.filters for piece in pieces])

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        energies = self.spectrogram(samples)
        totals = energies.mean(1) + _SILENCE
        weights = totals**_LOUDNESS_EXPONENT / (totals**_LOUDNESS_EXPONENT).sum()
        level = weights @ totals
        bands = np.log(energies / level + _FLOOR)
        deviations = np.sqrt(weights @ (bands - weights @ bands) ** 2)
        means = segment_means(bands, weights, self.segments)
        return np.concatenate([means.ravel(), deviations, [np.log(level)]]).astype(np.float32)


def mel_filters(frequencies: np.ndarray, bands: int) -> np.ndarray:
    """Triangles of shape (n_frequencies, bands), evenly spaced on the mel scale up to the highest frequency."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(frequencies[-1] / 700), bands + 2))
    return np.stack([np.interp(frequencies, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], axis=1)
