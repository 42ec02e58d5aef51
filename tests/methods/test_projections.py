"""TCA, JDA, GFK and CORAL against their papers' equations, written out in full, and against skada."""

import numpy as np
import pytest
import scipy.linalg
import torch
from scipy.spatial.distance import cdist, pdist
from sklearn import config_context
from sklearn.preprocessing import normalize

from lightning_da import CORALModule, Domain, GFKModule, JDAModule, PairedDataModule, TCAModule, load_model
from lightning_da.methods.subspace.gfk import geodesic_factor
from lightning_da.methods.subspace.inverse_root import inverse_root
from tests.methods.support import assert_same_columns, solved
from tests.support import fit, shifted_blobs


def textbook_jda(source, labels, target, kernel, k, ridge, rounds, scaled=normalize):
    """The features of all rows, with every n x n matrix formed. One round is TCA."""
    rows = scaled(np.vstack([source, target]))
    squares = cdist(rows, rows, "sqeuclidean")
    x = {"primal": rows, "linear": rows @ rows.T, "rbf": np.exp(-squares / pdist(rows, "sqeuclidean").mean())}[kernel]
    n, classes, predicted = len(rows), np.unique(labels), None
    for _ in range(rounds):
        e = np.r_[np.full(len(source), 1 / len(source)), np.full(len(target), -1 / len(target))]
        m = len(classes) * np.outer(e, e)
        for c in [] if predicted is None else np.unique(predicted):
            e = np.r_[(labels == c) / (labels == c).sum(), -1 * (predicted == c) / (predicted == c).sum()]
            m += np.outer(e, e)
        cost = x.T @ m @ x / np.linalg.norm(m) + ridge * np.eye(x.shape[1])
        vectors = scipy.linalg.eigh(x.T @ (np.eye(n) - 1 / n) @ x, cost)[1][:, ::-1][:, :k]
        features = scaled(x @ normalize(vectors, axis=0))
        predicted = labels[cdist(features[len(source) :], features[: len(source)]).argmin(1)]
    return features


@pytest.mark.parametrize(("rank", "kept"), [(260, 12), (5, 5)])
def test_tca_on_many_rows_and_columns_needs_no_full_decomposition(rank, kept, monkeypatch):
    source, labels, target, _ = shifted_blobs(150, 130, rank)
    mixing = np.random.default_rng(0).normal(size=(rank, 260))
    source, target = source @ mixing, target @ mixing
    monkeypatch.delattr(torch.linalg, "eigh")
    ours = both_sides(solved(TCAModule(12), source, labels, target), source, target)
    assert ours.shape[1] == kept
    assert_same_columns(ours, textbook_jda(source, labels, target, "primal", kept, 1, 1))


def both_sides(model, source, target):
    return np.vstack([model.transform(source, "source"), model.transform(target)])


@pytest.mark.parametrize("kernel", ["primal", "linear", "rbf"])
@pytest.mark.parametrize(("n", "width"), [(60, 8), (12, 50), (200, 300)], ids=["tall", "wide", "lanczos"])
@pytest.mark.parametrize("rounds", [1, 3])
def test_tca_and_jda_solve_the_full_eigenproblem(kernel, n, width, rounds):
    source, labels, target, _ = shifted_blobs(n, n - 3, width)
    settings = {"n_components": 4, "ridge": 0.05, "kernel": kernel}
    model = solved(
        TCAModule(**settings) if rounds == 1 else JDAModule(**settings, rounds=rounds), source, labels, target
    )
    assert_same_columns(
        both_sides(model, source, target), textbook_jda(source, labels, target, kernel, 4, 0.05, rounds)
    )


def test_jda_on_rows_as_they_are():
    source, labels, target, _ = shifted_blobs(12, 9, 50)
    model = solved(JDAModule(10, normalize=False, rounds=2), source, labels, target)
    expected = textbook_jda(source, labels, target, "linear", 10, 1.0, 2, scaled=np.asarray)
    assert_same_columns(both_sides(model, source, target), expected)


def test_jda_leaves_out_a_class_that_no_target_row_is_given():
    source, labels, target, truth = shifted_blobs()
    target = target[truth != 1]
    model = solved(JDAModule(4, ridge=0.05, rounds=3), source, labels, target)
    assert 1 not in model.predict(target).labels
    assert_same_columns(both_sides(model, source, target), textbook_jda(source, labels, target, "linear", 4, 0.05, 3))


@pytest.fixture
def skada():
    """Importing it switches metadata routing on for the whole process, which must not reach other tests."""
    with config_context(enable_metadata_routing=True):
        yield pytest.importorskip("skada")


def test_tca_agrees_with_skada(skada):
    """skada gives a symmetric solver a product that is only symmetric if the gap lies along a principal axis."""
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.normal(size=(5, 5)))[0]
    rest = random.normal(size=(2, 20, 4)) * [3, 2, 1.5, 1]
    rest -= rest.mean(1, keepdims=True)
    source, target = (np.c_[np.full(20, side), part] @ rotation for side, part in zip((4, -4), rest, strict=True))
    rows, domains = np.vstack([source, target]), np.repeat([1, -1], 20)
    theirs = skada.TransferComponentAnalysisAdapter("linear", 3, mu=0.1).fit_transform(rows, sample_domain=domains)

    ridge = 1 / (0.1 * (1 / 20 + 1 / 20))  # their mu weighs an MMD matrix of norm 1/20 + 1/20 against I
    model = solved(TCAModule(3, ridge, "linear", normalize=False), source, np.arange(20) % 2, target)
    assert_same_columns(both_sides(model, source, target), theirs)
    assert abs(theirs[:20].mean(0) - theirs[20:].mean(0)).max() < 1e-6  # the widest axis, the gap, was dropped


@pytest.mark.parametrize(("n", "width"), [(60, 8), (12, 50)])
def test_coral_agrees_with_skada(skada, n, width):
    source, labels, target, _ = shifted_blobs(n, n - 3, width)
    rows, domains = np.vstack([source, target]), np.repeat([1, -1], [n, n - 3])
    theirs = skada.CORALAdapter(reg=0.2).fit_transform(rows, sample_domain=domains)
    model = solved(CORALModule(ridge=0.2 / (1 - 0.2), normalize=False), source, labels, target)
    np.testing.assert_allclose(both_sides(model, source, target), theirs, atol=1e-8)


@pytest.mark.parametrize(("n", "width"), [(60, 8), (12, 50)])
def test_linear_ot_agrees_with_skada(skada, n, width):
    """Its ridge is absolute and ours is relative, so both domains get a mean variance of 1."""
    source, labels, target, _ = shifted_blobs(n, n - 3, width)
    source, target = (rows / np.sqrt(rows.var(0).mean()) for rows in (source, target))
    rows, domains = np.vstack([source, target]), np.repeat([1, -1], [n, n - 3])
    theirs = skada.LinearOTMappingAdapter(reg=0.3).fit_transform(rows, np.zeros(len(rows)), sample_domain=domains)
    model = solved(CORALModule(0.3, normalize=False, transport="optimal"), source, labels, target)
    np.testing.assert_allclose(both_sides(model, source, target) + target.mean(0), theirs, atol=1e-8)


@pytest.mark.parametrize(("n", "ridge", "unit"), [(700, 1, 1), (700, 0.06, 1e6), (90, 1, 1e-6), (700, 1e-5, 1)])
def test_coral_on_many_float32_columns_is_the_papers_formula(n, ridge, unit, tmp_path):
    """The first two take inverses, the third float32 eigenvectors, and the last is too ill-conditioned for either."""
    random = np.random.default_rng(0)
    mixing = unit * random.normal(size=(2, 512, 512)) / np.arange(1, 513)[:, None]
    source, target = (random.normal(size=(2, n, 512)) @ mixing + unit).astype(np.float32)

    def power(rows, exponent):
        covariance = np.cov(rows.T.astype(np.float64), bias=True)
        values, vectors = np.linalg.eigh(covariance + ridge * covariance.diagonal().mean() * np.eye(512))
        return vectors * values**exponent @ vectors.T

    expected = (source - source.mean(0, dtype=np.float64)) @ power(source, -0.5) @ power(target, 0.5)
    model = CORALModule(ridge=ridge, normalize=False)
    fit(model, PairedDataModule(source, np.arange(n) % 3, target))
    model.save(tmp_path / "model.ckpt")
    moved = load_model(tmp_path / "model.ckpt").transform(source, "source")
    assert np.linalg.norm(moved - expected) < 3e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize("highest", [0, 0.5, 300, 10_000])
def test_the_inverse_root_is_accurate_in_every_eigenvalue(highest):
    values = np.geomspace(1, 1 + highest, 200)
    np.testing.assert_allclose(inverse_root(np.diag(np.sqrt(values - 1))), np.diag(values**-0.5), rtol=5e-5)


@pytest.mark.parametrize("transport", ["whiten", "optimal"])
def test_coral_gives_each_source_the_covariance_of_the_target(transport):
    source, labels, target, _ = shifted_blobs()
    sources = [Domain("a", source, labels), Domain("b", source[:40, ::-1] * 5, labels[:40])]
    model = solved(CORALModule(1e-9, normalize=False, transport=transport), sources, None, target)
    for domain in sources:
        moved = model.transform(domain.rows, domain.name)
        np.testing.assert_allclose(np.cov(moved.T, bias=True), np.cov(target.T, bias=True), atol=1e-5)


def test_a_second_copy_of_the_source_changes_no_gfk_distance():
    source, labels, target, _ = shifted_blobs()
    one = solved(GFKModule(3), source, labels, target)
    two = solved(GFKModule(3), [Domain("a", source, labels), Domain("b", source, labels)], None, target)
    np.testing.assert_allclose(pdist(two.transform(target)), pdist(one.transform(target)), atol=1e-8)


def test_tca_closes_the_gap_of_each_source():
    source, labels, target, _ = shifted_blobs()
    sources = [Domain("a", source, labels), Domain("b", source[:30] + np.arange(8), labels[:30])]
    model = solved(TCAModule(3, ridge=1e-9, normalize=False), sources, None, target)
    for domain in sources:
        moved = model.transform(domain.rows, domain.name)
        np.testing.assert_allclose(moved.mean(0), model.transform(target).mean(0), atol=1e-5)


@pytest.mark.parametrize(("width", "k"), [(9, 3), (5, 4)], ids=["apart", "overlapping"])
def test_the_geodesic_factor_equals_the_integral(width, k):
    random = np.random.default_rng(0)
    start, end = (np.linalg.qr(random.normal(size=(width, k)))[0] for _ in range(2))
    # The Grassmann logarithm gives the direction of travel; the midpoint rule does the integral.
    u, tangents, vt = np.linalg.svd(end @ np.linalg.inv(start.T @ end) - start, full_matrices=False)
    angles = np.arctan(tangents)
    path = [start @ vt.T * np.cos(t * angles) + u * np.sin(t * angles) for t in (np.arange(1000) + 0.5) / 1000]
    factor = geodesic_factor(torch.tensor(start), torch.tensor(end)).numpy()
    np.testing.assert_allclose(factor @ factor.T, np.mean([basis @ basis.T for basis in path], axis=0), atol=1e-6)


def test_gfk_between_equal_domains_is_pca():
    source, labels, _, _ = shifted_blobs()
    model = solved(GFKModule(3, normalize=False), source, labels, source)
    axes = np.linalg.svd(source - source.mean(0))[2][:3]
    np.testing.assert_allclose(pdist(model.transform(source)), pdist(source @ axes.T), atol=1e-8)


def test_float32_and_float64_predict_alike():
    source, labels, target, _ = shifted_blobs()
    single = fit(JDAModule(), PairedDataModule(source, labels, target))
    assert single.transform(target).dtype == np.float32
    double = solved(JDAModule(), source, labels, target)
    np.testing.assert_array_equal(single.predict(target).labels, double.predict(target).labels)
