"""Trace scores straight from their definitions, in extended precision."""

from decimal import Decimal
from fractions import Fraction

import numpy as np


def _clusters(X, labels, weights):
    X, labels = np.asarray(X, np.longdouble), np.asarray(labels)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights)
    for label in np.unique(labels):
        rows, shares = X[labels == label], weights[labels == label]
        centroid = np.average(rows, axis=0, weights=shares)
        yield centroid, ((rows - centroid) ** 2).sum(axis=1), shares


def traces(X, labels, weights=None):
    mean = np.average(np.asarray(X, np.longdouble), axis=0, weights=weights)
    between = within = 0
    for centroid, squares, shares in _clusters(X, labels, weights):
        between += shares.sum() * ((centroid - mean) ** 2).sum()
        within += squares @ shares
    return float(between), float(within)


def davies_bouldin(X, labels, weights=None):
    clusters = [
        (centroid, np.average(np.sqrt(squares), weights=shares))
        for centroid, squares, shares in _clusters(X, labels, weights)
    ]
    worst = [
        max((r + s) / np.sqrt(((a - b) ** 2).sum()) for b, s in clusters if b is not a)
        for a, r in clusters
    ]
    return float(np.mean(worst))


def compute_exact_scores(X, labels, weights):
    """Scores as fractions, by function name. Square roots have 28 digits."""

    def compute_mean(rows, row_weights):
        return row_weights @ rows / row_weights.sum()

    def compute_norm(vector):
        square = vector @ vector
        return Fraction((Decimal(square.numerator) / square.denominator).sqrt())

    to_fractions = np.vectorize(Fraction, [object])
    X, weights = to_fractions(np.asarray(X, float)), to_fractions(np.asarray(weights, float))
    mean, between, within, clusters = compute_mean(X, weights), 0, 0, []
    for label in np.unique(labels):
        rows, row_weights = X[labels == label], weights[labels == label]
        centroid = compute_mean(rows, row_weights)
        between += row_weights.sum() * ((centroid - mean) ** 2).sum()
        within += row_weights @ ((rows - centroid) ** 2).sum(axis=1)
        distances = np.array([compute_norm(row) for row in rows - centroid])
        clusters.append((centroid, compute_mean(distances, row_weights)))
    worst = [
        max((r + s) / compute_norm(a - b) for b, s in clusters if b is not a) for a, r in clusters
    ]
    freedom = Fraction(sum(max(weight, 1) for weight in weights) - len(worst), len(worst) - 1)
    return {
        "scatter_traces": (between, within),
        "inertia_score": within,
        "calinski_harabasz_score": between / within * freedom,
        "davies_bouldin_score": sum(worst) / len(worst),
    }
