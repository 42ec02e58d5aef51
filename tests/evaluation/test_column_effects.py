"""Of the shifted columns, those that the model relies on are marked and come first."""

import numpy as np
import pandas as pd
import pytest

from lightning_da import AutoModule, PairedDataModule
from lightning_da.core.values import ValuePredictions
from lightning_da.evaluation.shifted_columns import shifted_columns


def entries(data, predict):
    found = shifted_columns(data.source_domains, data.target_domain, predict, data.training.pipeline)
    assert list(found.histograms) == [entry["column"] for entry in found.entries][: len(found.histograms)]
    return {entry["column"]: entry for entry in found.entries}


def test_the_effect_on_a_linear_model_is_its_closed_form():
    """Swapping in an independent value changes w * x by w * sqrt(2 + offset**2), in the root mean square."""
    source, target = np.random.default_rng(0).normal(size=(2, 1000, 3))
    weights = np.array([0.0, 2.0, 1.0])
    data = PairedDataModule(source, source @ weights, target + np.array([5, 1, 0]))
    found = entries(data, lambda encoded: ValuePredictions(*[encoded.rows @ weights] * 3))
    assert [(name, entry["matters"]) for name, entry in found.items()] == [("2", True), ("1", False)]
    assert found["2"]["effect"] == pytest.approx(2 * 3**0.5 / 5**0.5, rel=0.15)
    assert found["1"]["effect"] == 0


def tickets(seed, deciding, moved):
    random = np.random.default_rng(seed)
    urgent = random.random(400) < (0.85 if moved else 0.5)
    flags = {
        name: urgent if name == deciding else random.random(400) < (0.9 if moved else 0.5) for name in ("desk", "note")
    }
    filler = ["the", "unit", "was", "seen", "again", "today", "near", "back", "side", "and", "has", "some"]
    notes = [" ".join([*random.choice(filler, 6), "smoke fire" if flag else "dust paint"]) for flag in flags["note"]]
    table = {
        "age": random.normal(40 + 30 * moved, 5, 400),
        "desk": np.where(flags["desk"], "front", "back"),
        "note": notes,
    }
    return pd.DataFrame(table), urgent


@pytest.mark.filterwarnings("ignore:.*gives away")
@pytest.mark.parametrize("deciding", ["desk", "note"])
def test_a_category_or_a_text_that_decides_comes_before_a_larger_shift(deciding):
    data = PairedDataModule(*tickets(0, deciding, False), tickets(1, deciding, True)[0])
    found = entries(data, AutoModule(adapt=False).fit(data).predict)
    assert next(iter(found)) == deciding
    assert found[deciding]["matters"]
    assert found[deciding]["size"] < found["age"]["size"]
    assert found[deciding]["effect"] > 5 * found["age"]["effect"]
