"""Small made-up data for the tests of outside models."""

import numpy as np
import pandas as pd


def clinic(size, seed, offset=0.0):
    """The outcome follows the true dose. ``offset`` is added to its reading, and to a column that tells nothing."""
    random = np.random.default_rng(seed)
    dose, age, noise = random.normal(size=(3, size))
    return pd.DataFrame(
        {
            "dose": dose + offset,
            "age": np.where(random.random(size) < 0.1, np.nan, 50 + 10 * age),
            "ward": pd.Categorical(random.choice(["north", "south"], size)),
            "noise": (noise + offset).astype(np.float32),
            "outcome": np.where(dose + random.normal(0, 0.45, size) > 0, "well", "ill"),
        }
    )


def numbers(size, n_classes):
    """Rows of four numbers, and classes that lie apart in them."""
    classes = np.arange(size) % n_classes
    return np.random.default_rng(0).normal(size=(size, 4)) + 4 * np.eye(4)[classes], classes
