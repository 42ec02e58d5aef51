"""Each of auto's adapters, where it must act and where it must not."""

import numpy as np
import pandas as pd
import pytest

from lightning_da import AutoModule, Domain, PairedDataModule, load_model
from lightning_da.methods.auto import recipes
from tests.methods.problems import clusters, score, solved
from tests.methods.test_auto_tables import overlapping


def test_halves_of_one_table_are_left_alone():
    (source, labels), (target, _) = overlapping(600), overlapping(600, seed=1)
    model = solved(source, labels, target)
    assert (model.adapters, model.warnings) == ([], [])
    assert model.summary()["why"] == "nothing but chance separates the target from the source"


@pytest.mark.parametrize(
    ("broken", "adapter"), [(lambda values: 10 * values + 32, "alignment"), (lambda values: 3.0, "dropped_columns")]
)
def test_a_column_in_another_unit_is_converted_and_a_stuck_one_dropped(broken, adapter):
    (source, labels), (target, truth) = overlapping(600), overlapping(600, seed=1)
    target[:, 0] = broken(target[:, 0])
    model = AutoModule().fit(PairedDataModule(source, labels, target, wild="keep"))
    assert model.adapters == [adapter]
    assert "column 1" in model.why
    assert list(model.dropped_columns) == (["column 1"] if adapter == "dropped_columns" else [])
    assert score(model, target, truth) > 72


@pytest.mark.parametrize(
    "moved", [lambda values: np.where(values > 0, values, 0), lambda values: values + 1.5], ids=["half stuck", "higher"]
)
def test_a_column_that_has_only_moved_is_neither_dropped_nor_converted(moved):
    (source, labels), (target, _) = overlapping(600), overlapping(600, seed=1)
    target[:, 5] = moved(target[:, 5])
    assert solved(source, labels, target).adapters == []


def test_a_change_of_class_shares_is_corrected_and_not_aligned_away():
    (source, labels), (target, truth) = overlapping(1000, 0.15), overlapping(1000, 0.85, seed=1)
    model = solved(source, labels, target)
    assert model.adapters == ["class_shares"]
    assert score(model, target, truth) > 84 > 70 > score(solved(source, labels, target, adapt=False), target, truth)


def test_class_shares_are_not_corrected_when_the_rows_have_moved_too():
    (source, labels), (target, _) = overlapping(600, 0.3), overlapping(600, 0.3, seed=1)
    assert "class_shares" not in solved(source, labels, target + np.array([1, 0, 0, 1, 1, 0])).adapters


def with_a_shortcut(size, seed, site=None):
    """The site tells the class, unless all rows are from one. The numbers nearly tell it in either case."""
    rows, labels = overlapping(size, seed=seed, width=3)
    sites = np.array(["north", "south", "east", "west"])[2 * labels + np.arange(size) % 2]
    table = pd.DataFrame(rows + labels[:, None], columns=["a", "b", "c"])
    return table.assign(site=sites if site is None else site), labels


def test_a_classifier_leans_less_on_a_category_whose_shares_moved():
    (source, labels), (target, truth) = with_a_shortcut(600, 0), with_a_shortcut(300, 1, "north")
    model, baseline = (solved(source, labels, target, adapt=adapt) for adapt in (True, False))
    assert model.adapters == ["category_dropout"]
    assert score(model, target, truth) > 85 > 65 > score(baseline, target, truth)


def test_a_category_whose_shares_stayed_is_trained_on_as_it_is():
    (source, labels), (target, truth) = with_a_shortcut(600, 0), with_a_shortcut(300, 1)
    model = solved(source, labels, target := target.assign(a=target["a"] + 1))
    assert model.adapters == []
    assert score(model, target, truth) == 100


def two_sensors(size, seed):
    """Both read nearly the same quantity, and the class shows in their difference."""
    random = np.random.default_rng(seed)
    labels, level = random.integers(2, size=size), random.normal(size=(size, 1))
    return level + random.normal(0, 0.1, (size, 3)) + np.outer(labels, [0.3, 0, 0]), labels


def test_an_offset_in_a_direction_in_which_the_source_hardly_varies_is_undone():
    (source, labels), (target, truth) = two_sensors(500, 0), two_sensors(500, 1)
    target += [0.6, -0.4, 0.1]
    model = solved(source, labels, target)
    assert model.adapters == ["alignment"]
    assert score(model, target, truth) > 80 > 60 > score(solved(source, labels, target, adapt=False), target, truth)


def test_a_move_along_the_sources_own_variation_is_a_populations():
    (source, labels), (target, _) = two_sensors(500, 0), two_sensors(500, 1)
    model = solved(source, labels, target + 1)
    assert model.adapters == []
    assert "as a population does" in model.why


def test_columns_are_not_aligned_if_the_domains_would_still_differ():
    (source, labels), (target, _) = two_sensors(500, 0), two_sensors(500, 1)
    model = solved(source, labels, target * [1, -1, 1] + [0.6, -0.4, 0.1])
    assert model.adapters == []
    assert "That is too much" in " ".join(model.reasons)


def test_data_shift_settles_what_the_rows_cannot():
    source, target = np.random.default_rng(0).normal(size=(2, 400, 3))
    labels, target = source[:, 0] > 0, target + 0.7
    assert "Set the one that you know" in solved(source, labels, target).warnings[0]
    for shift, truth in (("measurement", target[:, 0] > 0.7), ("population", target[:, 0] > 0)):
        model = solved(source, labels, target, shift=shift)
        assert score(model, target, truth) > 90
        assert model.warnings == []


def test_self_training_needs_a_shift():
    assert solved(*clusters(drift=0.42)[:3]).adapters[-1] == "self_training"
    assert solved(*clusters()[:3]).adapters == []


def site(number, offset, is_the_instruments):
    """The first column is moved by ``offset``, which the labels follow unless it is the instrument's.

    The last site differs in another column too, so that class shares cannot account for its shift.
    """
    rows = np.random.default_rng(number).normal(size=(200, 3))
    labels = rows[:, 0] + (0 if is_the_instruments else offset) > 0
    return Domain(f"site {number}", rows + np.array([offset, number == 4, 0]), labels)


@pytest.mark.parametrize("is_the_instruments", [True, False])
def test_trials_among_the_sources_tell_an_instrument_from_a_population(is_the_instruments):
    """The rows are the same in both cases, so no rule without labels could."""
    *sources, target = (site(*each, is_the_instruments) for each in enumerate([-0.9, -0.8, 0.8, 0.9, 1.0]))
    model = solved(sources, None, target.rows)
    assert ("alignment" in model.adapters) == is_the_instruments
    assert "In 4 trials" in " ".join(model.reasons)
    if not is_the_instruments:
        assert score(model, target.rows, target.labels) > 95
    else:
        assert (
            score(model, target.rows, target.labels)
            > score(solved(sources, None, target.rows, adapt=False), target.rows, target.labels) + 5
        )


def test_two_sources_are_too_few_for_trials():
    *sources, target = (site(*each, True) for each in enumerate([-0.9, 0.8, 1.0]))
    assert "trials" not in " ".join(solved(sources, None, target.rows).reasons)


def test_a_new_adapter_is_one_function_and_one_line(monkeypatch):
    def flip_signs(problem, current):
        """Undo the reversed polarity of a sensor."""
        gain = (current.rows.source.mean(0) * current.rows.target.mean(0)).sign()
        if (gain == 1).all():
            return None
        return current.moved(gain, 0 * gain).noting(
            "{count} columns are reversed.", "polarity", count=int((gain < 0).sum())
        )

    monkeypatch.setattr(recipes, "CLASSES", [flip_signs, *recipes.CLASSES])
    (source, labels), (target, truth) = overlapping(400, width=3), overlapping(400, seed=1, width=3)
    assert solved(source, labels, target).adapters == []
    solved(source, labels, target := target * [-1, -1, 1]).save("model.ckpt")
    model = load_model("model.ckpt")
    assert (model.adapters, model.reasons[1]) == (["polarity"], "2 columns are reversed.")
    assert score(model, target, truth) > 75


def test_a_regressions_members_are_judged_on_the_rows_that_resemble_the_target():
    """Above zero the label is linear, and below it a wave that only trees can follow."""
    source, unshifted = np.random.default_rng(0).normal(size=(2, 600, 2))
    values = np.where(source[:, 0] > 0, source[:, 0], np.sin(5 * source[:, 0]))
    shifted, plain = (solved(source, values, target) for target in (unshifted / 2 + [1.5, 0], unshifted))
    assert (shifted.adapters, plain.adapters) == (["importance_weights"], [])
    assert shifted.stages.predictor.shares.tolist() != plain.stages.predictor.shares.tolist()
