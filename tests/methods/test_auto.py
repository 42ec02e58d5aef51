import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification, make_moons
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from lightning_da import AutoModule, Domain, InputError, export_onnx, load_model
from lightning_da.methods.self_training.committee import ClassMoments
from lightning_da.methods.shift import measure_shift
from tests.methods.problems import clusters, score, solved


def offset_problem(**options):
    source, labels, target, truth = clusters(**options)
    random = np.random.default_rng(1)
    return source, labels, target * random.uniform(0.5, 2, 24) + random.normal(0, 6, 24), truth


PROBLEMS = {"no_adaptation": clusters(), "alignment": offset_problem(), "self_training": clusters(drift=0.42)}


@pytest.fixture(scope="module", params=PROBLEMS)
def case(request):
    return request.param, solved(*PROBLEMS[request.param][:3])


def test_each_candidate_is_chosen_where_it_suits(case):
    name, model = case
    source, labels, target, truth = PROBLEMS[name]
    assert model.choice == name
    assert score(model, target, truth) >= 99
    assert score(model, source, labels, "source") >= 99
    assert (score(solved(source, labels, target, adapt=False), target, truth) < 92) == (name != "no_adaptation")


def test_a_checkpoint_and_onnx_give_the_same_predictions(case):
    name, model = case
    rows = (PROBLEMS[name][2] + np.linspace(0, 0.5, 160)[:, None]).astype(np.float32)
    expected = model.predict(rows)
    model.save("model.ckpt")
    loaded = load_model("model.ckpt")
    assert (loaded.choice, loaded.reasons) == (name, model.reasons)
    np.testing.assert_array_equal(loaded.predict(rows).probabilities, expected.probabilities)
    if name != "no_adaptation":  # which has the graph of alignment
        session = pytest.importorskip("onnxruntime").InferenceSession(export_onnx(loaded, "model.onnx"))
        labels, probabilities, _ = session.run(None, {"rows": rows})
        np.testing.assert_array_equal(labels, expected.labels)
        np.testing.assert_allclose(probabilities, expected.probabilities, atol=1e-3)


@pytest.mark.parametrize("problem", [clusters(drift=0.42, target_classes=2), offset_problem(target_classes=2)])
def test_a_target_that_lacks_classes_is_not_spread_over_them(problem):
    *given, truth = problem
    assert score(solved(*given), given[2], truth) >= 97


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_drift_that_makes_the_regression_sure_and_wrong_is_still_undone(seed):
    """The columns nearly repeat each other, so the regression leans on differences that any drift swamps."""
    random = np.random.default_rng(seed)
    labels = np.arange(800) % 4
    common = random.normal(size=(800, 3)) @ random.normal(size=(3, 18))
    rows = common + 0.2 * random.normal(size=(4, 18))[labels] + 0.4 * random.normal(size=(800, 18))
    target = rows[400:] + random.normal(0, 0.55, 18)
    model = solved(rows[:400], labels[:400], target)
    undrifted = score(solved(rows[:400], labels[:400], rows[400:], adapt=False), rows[400:], labels[400:])
    assert model.adapters == ["alignment"]
    assert score(model, target, labels[400:]) >= undrifted - 4


@pytest.mark.parametrize(
    "problem",
    [
        make_moons(600, noise=0.1, random_state=1),
        make_classification(1200, 10, n_informative=5, class_sep=0.5, weights=[0.8], random_state=1),
    ],
)
def test_classes_that_are_not_clusters_are_not_self_trained(problem):
    (source, target), (labels, truth) = (np.split(part, 2) for part in problem)
    model = solved(source, labels, target + 0.05)
    rivals = (rival.fit(source, labels) for rival in (LogisticRegression(), HistGradientBoostingClassifier()))
    assert model.choice != "self_training"
    assert score(model, target + 0.05, truth) >= 100 * max(rival.score(target + 0.05, truth) for rival in rivals) - 1


def test_a_sample_bounds_the_model_keeps_rare_classes_and_predicts_the_other_rows():
    source, labels, target, truth = clusters(3000, 3000, drift=0.42)
    source[0], labels[0] = 9, 4
    model = solved(source, labels, target, max_rows=200)
    assert len(model.stages.predictor.rows) <= 410
    assert score(model, target, truth) >= 98
    assert model.predict(source[:1], "source").labels == [4]
    assert "a sample of 200 target rows" in " ".join(model.reasons)


def test_several_sources_supply_each_others_classes():
    source, labels, target, truth = PROBLEMS["self_training"]
    sources = [Domain(name, source[rows], labels[rows]) for name, rows in (("a", labels < 2), ("b", labels >= 2))]
    assert score(solved(sources, None, target), target, truth) >= 99


@pytest.mark.parametrize("factor", [1e-12, 1e12, np.logspace(-4, 4, 24)])
def test_the_columns_units_do_not_matter(factor):
    source, labels, target, truth = PROBLEMS["self_training"]
    assert score(solved(source * factor, labels, target * factor), target * factor, truth) >= 98


@pytest.mark.parametrize(
    ("source", "labels", "target"),
    [
        (np.eye(2), [0, 1], np.ones((1, 2))),
        (np.ones((20, 3)), np.arange(20) % 2, np.ones((20, 3))),
        (np.arange(20.0)[:, None], np.arange(20) // 10, np.zeros((20, 1))),
        (np.eye(3).repeat(8, 0), np.arange(24) // 8, np.eye(3).repeat(8, 0) + 0.4 * np.eye(3)[[1, 2, 0]].repeat(8, 0)),
        (np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 29, np.ones((12, 2)).cumsum(0)),
    ],
)
def test_degenerate_data_gives_probabilities(source, labels, target):
    np.testing.assert_allclose(solved(source, labels, target).predict(target).probabilities.sum(1), 1, atol=1e-5)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="max_rows must be a whole number"):
        AutoModule(max_rows=3)


def test_joined_classes_are_those_of_all_rows():
    rows, labels = torch.randn(30, 4, dtype=torch.float64), torch.arange(30) % 3
    joined = ClassMoments.of(rows[:28], labels[:28], 3).joined(ClassMoments.of(rows[28:], labels[28:], 3))
    torch.testing.assert_close(joined, ClassMoments.of(rows, labels, 3))


def test_the_shift_test_tells_chance_from_change():
    rows = torch.randn(400, 10, generator=torch.Generator().manual_seed(0))
    assert not any(measure_shift(rows[:size], rows[size:]).found for size in (20, 200, 380))
    assert not measure_shift(rows[:200].sign()[:, :1], rows[200:].sign()[:, :1]).found
    assert measure_shift(rows[:200], rows[200:] + 0.3).found
    assert measure_shift(rows[:200], 2 * rows[200:]).found
    assert measure_shift(rows[:200], rows[200:] + 9).separation == pytest.approx(1, abs=1e-4)


def test_office31_with_ten_of_its_classes(real_data):
    source, target = (np.load(real_data(f"office31/dinov2-small/{name}.npz")) for name in ("dslr", "amazon"))
    rows, truth = (target[key][target["y"] < 10] for key in ("X", "y"))
    nearest = 100 * KNeighborsClassifier(1).fit(source["X"], source["y"]).score(rows, truth)
    assert score(solved(source["X"], source["y"], rows), rows, truth) > nearest + 1


def test_a_unit_that_all_columns_share_does_not_rescale_them_apart():
    source, labels, target, _ = PROBLEMS["no_adaptation"]
    assert (solved(50 * source, labels, 50 * target, adapt=False).stages.scale == 1).all()
