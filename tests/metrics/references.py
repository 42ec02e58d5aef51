"""The discrepancies written slowly, with loops, from their equations. They share no code with the package."""

import math

import numpy as np
from sklearn.svm import OneClassSVM


def linear_mmd(source, target):
    def mean_product(left, right):
        return np.mean([np.dot(x, y) for x in left for y in right])

    return mean_product(source, source) + mean_product(target, target) - 2 * mean_product(source, target)


def mmd(source, target, scales=(0.25, 0.5, 1, 2, 4), bandwidth=None):
    rows = [*source, *target]
    if bandwidth is None:
        bandwidth = np.mean([math.dist(x, y) ** 2 for i, x in enumerate(rows) for y in rows[:i]])

    def mean_kernel(left, right):
        squares = [math.dist(x, y) ** 2 for x in left for y in right]
        return sum(math.exp(-square / (scale * bandwidth)) for square in squares for scale in scales) / len(squares)

    return mean_kernel(source, source) + mean_kernel(target, target) - 2 * mean_kernel(source, target)


def coral(source, target):
    def covariance(rows):
        return np.cov(rows, rowvar=False) if len(rows) > 1 else np.zeros((rows.shape[1],) * 2)

    return np.linalg.norm(covariance(source) - covariance(target), "fro") ** 2 / (4 * source.shape[1] ** 2)


def cmd(source, target, order=5):
    def central(rows, n):
        return ((rows - rows.mean(0)) ** n).mean(0)

    gaps = [math.dist(central(source, n), central(target, n)) for n in range(2, order + 1)]
    return math.dist(source.mean(0), target.mean(0)) + sum(gaps)


def dwmd_columns(source, target, weights, order=5, psi=0.1, c=0.05, beta=1.0):
    columns = []
    for k, weight in enumerate(weights):
        gaps = [abs(np.mean(source[:, k] ** n) - np.mean(target[:, k] ** n)) for n in range(1, order + 1)]
        columns.append(sum(math.exp(-psi * n / weight) * g**beta / (c + g**beta) for n, g in enumerate(gaps, 1)))
    return np.array(columns)


def one_class_means(rows, keep):
    """scikit-learn's SVM, column by column. ``keep(svm, column)`` weighs each row."""
    means = []
    for column in rows.T[:, :, None]:
        kept = keep(OneClassSVM(nu=0.1).fit(column), column).astype(float)
        means.append(np.average(column[:, 0], weights=kept) if kept.any() else column.mean())
    return np.array(means)
