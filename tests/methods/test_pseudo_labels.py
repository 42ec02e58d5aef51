"""CAPLS and SPL against their papers' equations, written out in full."""

import math

import numpy as np
import pytest
import scipy.linalg
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from lightning_da import CAPLSModule, SPLModule
from lightning_da.methods.pseudo_labels import cluster_centres, most_confident
from tests.methods.support import solved
from tests.support import shifted_blobs


def textbook_scores(source, labels, target, clusters, pca, k, rounds):
    x, n, classes = normalize(np.vstack([source, target])), len(source), np.unique(labels)
    x = x if pca is None else normalize(PCA(pca, svd_solver="full").fit_transform(x))
    y = np.zeros((len(x), len(classes)))
    y[np.arange(n), labels] = 1
    for t in range(1, rounds + 2):
        a = y @ y.T
        d = np.diag(a.sum(1))
        z = x @ scipy.linalg.eigh(x.T @ d @ x, x.T @ (d - a) @ x + np.eye(x.shape[1]))[1][:, -k:]
        z = normalize(z - z.mean(0))
        means = normalize([z[:n][labels == c].mean(0) for c in classes])
        scores = softmax(-cdist(z[n:], means), axis=1)
        if clusters:
            centres = normalize(KMeans(len(classes), init=means, n_init=1, tol=0).fit(z[n:]).cluster_centers_)
            scores = np.maximum(scores, softmax(-cdist(z[n:], centres), axis=1))
        y[n:] = 0
        for c in classes:
            members = sorted(np.flatnonzero(scores.argmax(1) == c), key=lambda row: -scores[row, c])
            y[n + np.array(members[: math.ceil(len(members) * t / rounds)], int), c] = 1
    return scores / scores.sum(1, keepdims=True)


@pytest.mark.parametrize("kind", [CAPLSModule, SPLModule])
@pytest.mark.parametrize(("width", "pca"), [(8, None), (8, 6), (150, None), (150, 20)])
def test_the_scores_are_those_of_the_full_graph(kind, width, pca):
    source, labels, target, _ = shifted_blobs(width=width)
    source, labels = source[:-4], labels[:-4]  # unequal classes, so that the degrees count
    model = solved(kind(4, pca, rounds=4), source, labels, target)
    expected = textbook_scores(source, labels, target, kind is SPLModule, pca, 4, 4)
    np.testing.assert_allclose(model.predict(target).probabilities, expected, atol=1e-7)


def test_selection_takes_a_share_of_each_class():
    confidence = torch.tensor([0.99, 0.97, 0.98, 0.96, 0.4, 0.45])
    scores = torch.stack([confidence, 1 - confidence, torch.zeros(6)], dim=1)
    assert most_confident(scores, 0.5).tolist() == [True, False, True, False, True, False]
    assert most_confident(scores, 1).all()


def test_an_empty_cluster_keeps_its_class_mean():
    rows = torch.tensor([[1.0, 0.2], [1.0, 0.4], [0.0, 1.0]])
    centres = cluster_centres(rows, torch.tensor([[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0]]))
    np.testing.assert_allclose(centres, normalize([[1, 0.3], [-1, 0], [0, 1]]), atol=1e-6)
