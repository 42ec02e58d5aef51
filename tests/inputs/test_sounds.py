"""Folders of sound, from the files to the predictions."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import spectrogram

import lightning_da
from lightning_da import Files, InputError, predict_file
from lightning_da.backbones.sound import decoding, log_mel
from lightning_da.backbones.sound.pooling import segment_means
from lightning_da.cli.report import main as report
from tests.backbones.parts import class_folders
from tests.pages import only_composed, quickly, run_page

PITCHES = {"high": 2000, "low": 300, "middle": 900}


def tone(pitch, rate=8000, seconds=0.3, seed=0):
    """With two overtones, and swelling and fading."""
    times, random = np.arange(round(rate * seconds)) / rate, np.random.default_rng([seed, round(pitch)])
    pitch = pitch * random.uniform(0.95, 1.05)
    return sum(np.sin(2 * np.pi * pitch * k * times) for k in (1, 1.3, 1.7)) * np.hanning(len(times)) / 8


def save(path, samples, rate=8000, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return Path(path)


def sound_folders(folder, per_class=6, rate=8000, gain=1.0, seed=0, suffix="wav"):
    for name, pitch in PITCHES.items():
        for number in range(per_class):
            samples = gain * tone(pitch, rate, 0.2 + number / 30, 100 * seed + number)
            save(f"{folder}/{name}/{number}.{suffix}", samples, rate)
    return Path(folder)


def features(path, **backbone):
    sound_folders("lab", per_class=1)
    files = Files("lab", path, backbone={"features": "log_mel"} | backbone)
    return files.domain(files.tasks()[0].target).rows


def test_the_spectrogram_is_scipys_through_triangles_that_peak_at_even_mels():
    samples = np.random.default_rng(0).normal(size=4000)
    samples -= samples.mean()
    bands = log_mel.LogMel(8000, 20, 6)
    hertz, _, parts = spectrogram(
        np.pad(samples, 100), 8000, "hann", 200, 120, 256, False, True, "spectrum", mode="complex"
    )
    np.testing.assert_allclose(bands.spectrogram(samples), abs(100 * parts.T) ** 2 @ bands.filters, rtol=1e-6)
    peaks = 700 * (10 ** (np.arange(1, 21) / 21 * np.log10(1 + 4000 / 700)) - 1)
    np.testing.assert_allclose(hertz[bands.filters.argmax(0)], peaks, atol=hertz[1])


def test_segments_are_means_of_equal_weight():
    frames = np.random.default_rng(0).normal(size=(7, 2))
    repeats = np.array([1, 4, 2, 0, 3, 1, 1])
    expected = frames.repeat(repeats, 0).reshape(3, 4, 2).mean(1)
    np.testing.assert_allclose(segment_means(frames, repeats / 12, 3), expected)
    np.testing.assert_allclose(segment_means(frames[:1], np.ones(1), 3), frames[[0, 0, 0]])


@pytest.mark.parametrize(
    ("name", "samples", "rate", "options"),
    [
        ("a.flac", tone(900), 8000, {}),
        ("A.WAV", tone(900), 8000, {"subtype": "PCM_24"}),
        ("a.aiff", tone(900), 8000, {}),
        ("stereo.wav", np.stack([1.5 * tone(900), 0.5 * tone(900)], axis=1), 8000, {}),
        ("faster.wav", tone(900, 44100), 44100, {}),
        ("offset.wav", tone(900) + 0.2, 8000, {"subtype": "FLOAT"}),
        ("silence around.wav", np.pad(tone(900), (4000, 8000)), 8000, {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_gets_the_same_row_however_it_was_saved(name, samples, rate, options):
    plain, other = (features(save(f"{pitch}.wav", tone(pitch))) for pitch in (900, 1000))
    distance = np.linalg.norm(features(save(name, samples, rate, **options)) - plain)
    assert distance < 0.1 * np.linalg.norm(other - plain)


def test_a_louder_sound_differs_in_its_level_alone():
    quiet, loud = (features(save(f"{gain}.wav", gain * tone(900), subtype="FLOAT"))[0] for gain in (0.1, 1))
    np.testing.assert_allclose(loud[:-1], quiet[:-1], atol=0.01)
    assert loud[-1] - quiet[-1] == pytest.approx(np.log(100), abs=0.01)


def test_silence_and_a_single_sample_are_sounds():
    for samples in (np.zeros(800), np.ones(1) / 2):
        assert np.isfinite(features(save("a.wav", samples))).all()


def test_a_wav_that_was_written_to_a_pipe_is_whole():
    content = (path := save("a.wav", tone(900))).read_bytes()
    Path("piped.wav").write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    np.testing.assert_array_equal(features("piped.wav"), features(path))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.wav", lambda path: path.write_bytes(b""), "is empty"),
        ("a.wav", lambda path: save(path, np.zeros(0)), "has a header but no samples"),
        ("a.wav", lambda path: path.write_bytes(path.read_bytes()[:2000]), "cut short: it has 1,956 of its 4,800"),
        ("a.flac", lambda path: path.write_bytes(path.read_bytes()[:1000]), "is not a readable sound file"),
        ("a.wav", lambda path: path.write_text("<html>Not found</html>"), "is not a readable sound file"),
        ("a.wav", lambda path: save(path, np.full(9, np.nan), subtype="FLOAT"), "holds NaN"),
        ("a.wav", lambda path: save(path, tone(900), 50), "has 50 samples a second.*backbone=series"),
        ("a.wav", lambda path: path.rename(path.with_suffix(".m4a")), "cannot be read. Convert it to WAV"),
        ("a.flac", lambda path: save(path, np.zeros(10_000)), "10,000 samples, and the limit"),
    ],
)
def test_a_faulty_file_is_named(name, damage, message, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SAMPLES", 9000)
    save("field/b.wav", tone(300))
    damage(save(f"field/{name}", tone(900)))
    with pytest.raises(InputError, match=rf"field.*a\.\w+ .*{message}"):
        features("field")


def test_each_sound_is_extracted_once(monkeypatch):
    calls, extract = [], log_mel.LogMel.__call__
    monkeypatch.setattr(log_mel.LogMel, "__call__", lambda *given: calls.append(1) or extract(*given))
    first = features(sound_folders("field", per_class=2, seed=1))
    np.testing.assert_array_equal(features(shutil.make_archive("packed", "zip", "field")), first)
    assert len(calls) == 3 + 6
    assert features("field", bands=8, segments=2).shape == (6, 8 * 3 + 1)


def test_the_lowest_rate_is_used_and_kept_for_later_files(caplog):
    sound_folders("lab", rate=22050), sound_folders("field", rate=16000, gain=0.1, seed=1, suffix="flac")
    result = lightning_da.fit("lab", "field")
    assert result.scores["accuracy"] == 100
    assert any("18 of the 36 sounds are resampled to 16,000 Hz" in note for note in result.notes)
    assert Path(result.to_label["sound"].iloc[0]).is_file()
    result.model.save("model.ckpt")
    for rate in (48000, 8000):
        folder = sound_folders(f"at_{rate}", per_class=1, rate=rate, gain=0.1, seed=2)
        assert predict_file("model.ckpt", folder)["prediction"].tolist() == list(PITCHES)
        assert ("3 sounds at" in caplog.text) == (rate == 8000)


def test_a_list_with_fractions_is_a_regression():
    for seed, name in enumerate(("lab", "field")):
        pitches = np.random.default_rng(seed).uniform(300, 2000, 40)
        lines = [f"{save(f'{name}/{n}.wav', tone(pitch))} {pitch / 1000:.3f}" for n, pitch in enumerate(pitches)]
        Path(f"{name}.txt").write_text("\n".join(lines))
    assert lightning_da.fit("lab.txt", "field.txt").scores["r2"] > 0.8


@pytest.mark.parametrize(
    ("target", "backbone", "message"),
    [
        ("photos", "none", "lab holds sounds and photos holds images"),
        ("lab/low", "dinov2_small", "does not take sound. Use backbone=log_mel"),
        ("lab/low", "series", "does not take sound"),
        ("lab/low", {"features": "log_mel", "bands": 0}, "backbone.bands must be"),
        ("lab/low", {"features": "log_mel", "finetune": True}, "cannot be fine-tuned"),
    ],
)
def test_what_does_not_go_together_is_refused(target, backbone, message):
    sound_folders("lab", per_class=1), class_folders(Path("photos"), per_class=1)
    with pytest.raises(InputError, match=message):
        Files("lab", target, backbone=backbone).tasks()


def test_the_guide_runs():
    sound_folders("studio"), sound_folders("field", gain=0.2, seed=1), sound_folders("tomorrow", gain=0.2, seed=2)
    for seed, name in enumerate("abc"):
        sound_folders(f"speakers/{name}", per_class=3, seed=seed)

    def adjust(module, arguments):
        return only_composed(arguments) if "backbone=wav2vec2" in arguments else quickly(module, arguments)

    assert run_page("sound.md", adjust=adjust)["result"].scores["accuracy"] == 100
    predicted = pd.read_csv("tomorrow.csv")
    assert predicted["prediction"].tolist() == [name.partition("/")[0] for name in predicted["id"]]
    assert report(["voices", "--format", "html"]) == 0
    assert Path("voices/report.html").read_text().count("<audio controls") == 18
    class_folders(Path("photos"), per_class=1)
    with pytest.raises(InputError, match="holds images, but this model was trained on sounds"):
        predict_file("voices", "photos")


def test_spoken_digits_gain_by_adaptation(real_data):
    result = lightning_da.fit(*(real_data(f"recordings/digits/speaker_{name}") for name in "ac"))
    assert result.scores["accuracy"] >= max(90, result.baseline_scores["accuracy"] + 5)
