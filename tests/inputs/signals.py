"""Made-up logs and windows, whose class is a frequency."""

import numpy as np
import pandas as pd

from lightning_da import Files

FREQUENCIES = {"slow": 1.0, "fast": 4.0, "": 0.0}


def wave(times, frequency):
    return np.stack([np.sin(2 * np.pi * frequency * times), np.cos(2 * np.pi * frequency * times), times % 1], 1)


def log_of(subject="s1", plan=("slow", "", "fast", "slow", "fast"), seconds=4, rate=25, noise=0.05, seed=0):
    """Each entry of ``plan`` lasts that many seconds. An empty one has no label."""
    times = np.arange(len(plan) * seconds * rate) / rate
    labels = np.repeat(plan, seconds * rate)
    values = wave(times, np.array([FREQUENCIES[label] for label in labels]))
    values += np.random.default_rng(seed).normal(0, noise, values.shape)
    frame = pd.DataFrame(values.round(4), columns=["x", "y", "z"])
    return pd.concat([pd.DataFrame({"subject": subject, "seconds": times.round(6)}), frame], axis=1).assign(
        label=labels
    )


def windows_of(count=24, steps=32, seed=0):
    """Of shape (count, 3, steps), and their classes."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    windows = [wave(random.random() + np.arange(steps) / 25, 1 + 3 * label).T for label in labels]
    return (np.array(windows) + random.normal(0, 0.05, (count, 3, steps))).astype(np.float32), labels


def read(source, target=None, **options):
    """The first task's domains, with windows for rows, and all the notes as one text."""
    files = Files(source, target, backbone="cnn1d", **options)
    return *files.inputs(files.tasks()[0])[0], "\n".join(files.notes())


def values(domain):
    return domain.windows[np.arange(len(domain))]
