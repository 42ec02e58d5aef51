"""From a sound file to one channel of samples."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from lightning_da.backbones.sound.spec import HIGHEST_RATE, LOWEST_RATE
from lightning_da.core.errors import InputError

MAX_SAMPLES = 2**26
"""Of all a file's channels together: 70 minutes of one channel at 16 kHz, or 11 of two at 48 kHz."""

_SHORT_OF_DATA = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNSTATED_LENGTH = 0x7F000000
"""A program that writes to a pipe cannot go back to fill in the length, and states a huge one."""


def sample_rate(content: bytes, path: Path) -> int:
    with _opened(content, path) as sound:
        return sound.samplerate


def decode(content: bytes, path: Path, rate: int) -> np.ndarray:
    """The mean of the channels at ``rate`` samples a second, as float32. ``path`` is only named in errors."""
    with _opened(content, path) as sound:
        if (size := max(sound.frames * sound.channels, sound.frames * rate // sound.samplerate)) > MAX_SAMPLES:
            raise InputError(
                f"{path} comes to {size:,} samples, and the limit for a sound is {MAX_SAMPLES:,}. Cut it into pieces."
            )
        samples, own_rate = sound.read(dtype="float32", always_2d=True).mean(1), sound.samplerate
    if not len(samples):
        raise InputError(f"{path} is empty: it has a header but no samples. Record it again or remove it.")
    if not np.isfinite(samples).all():
        raise InputError(f"{path} holds NaN or infinity. Replace it or remove it.")
    return resample_poly(samples, rate, own_rate).astype(np.float32)


@contextmanager
def _opened(content: bytes, path: Path) -> Iterator[soundfile.SoundFile]:
    if not content:
        raise InputError(f"{path} is empty. Copy it again or remove it.")
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as sound:
            # libsndfile reads what is left of a cut file, and only logs that the header promised more.
            cut = _SHORT_OF_DATA.search(sound.extra_info)
            if cut and int(cut[2]) < int(cut[1]) < _UNSTATED_LENGTH:
                raise InputError(
                    f"{path} is cut short: it has {int(cut[2]):,} of its {int(cut[1]):,} bytes of sound. "
                    "Copy it again or remove it."
                )
            if not LOWEST_RATE <= sound.samplerate <= HIGHEST_RATE:
                raise InputError(
                    f"{path} has {sound.samplerate:,} samples a second, and sound must have {LOWEST_RATE:,} to "
                    f"{HIGHEST_RATE:,}. Save a slower signal as a table or an array, for backbone=series."
                )
            yield sound
    except soundfile.LibsndfileError as error:
        reason = error.error_string.strip().rstrip(".") or "its data is damaged"
        raise InputError(f"{path} is not a readable sound file ({reason}). Replace it or remove it.") from None
