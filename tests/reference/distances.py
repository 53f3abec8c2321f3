"""Distances and the scores made from them, straight from their definitions."""

import numpy as np


def _normalize(rows):
    return rows / np.sqrt((rows**2).sum(axis=-1, keepdims=True))


def _cosine(x, y):
    return (1 - (_normalize(x) * _normalize(y)).sum(axis=-1)).clip(min=0)


def _haversine(x, y):
    sines = np.sin((x - y) / 2) ** 2
    return 2 * np.arcsin(
        np.sqrt(sines[..., 0] + np.cos(x[..., 0]) * np.cos(y[..., 0]) * sines[..., 1])
    )


FORMULAS = {
    "euclidean": lambda x, y: np.sqrt(((x - y) ** 2).sum(axis=-1)),
    "sqeuclidean": lambda x, y: ((x - y) ** 2).sum(axis=-1),
    "manhattan": lambda x, y: abs(x - y).sum(axis=-1),
    "chebyshev": lambda x, y: abs(x - y).max(axis=-1),
    "minkowski": lambda x, y, p: (abs(x - y) ** p).sum(axis=-1) ** (1 / p),
    "cosine": _cosine,
    "correlation": lambda x, y: _cosine(x - x.mean(-1)[..., None], y - y.mean(-1)[..., None]),
    "seuclidean": lambda x, y, V: np.sqrt(((x - y) ** 2 / V).sum(axis=-1)),
    "mahalanobis": lambda x, y, VI: np.sqrt((((x - y) @ VI) * (x - y)).sum(axis=-1)),
    "canberra": lambda x, y: (abs(x - y) / (abs(x) + abs(y))).sum(axis=-1),
    "braycurtis": lambda x, y: abs(x - y).sum(axis=-1) / abs(x + y).sum(axis=-1),
    "hamming": lambda x, y: (x != y).mean(axis=-1),
    "jaccard": lambda x, y: (x != y).sum(axis=-1) / np.maximum((x + y > 0).sum(axis=-1), 1),
    "haversine": _haversine,
    "nan_euclidean": lambda x, y: np.sqrt(np.nanmean((x - y) ** 2, axis=-1) * x.shape[-1]),
}


def distances(X, Y, metric="euclidean", **options):
    X, Y = np.asarray(X, np.longdouble), np.asarray(Y, np.longdouble)
    return np.array([FORMULAS[metric](x, Y, **options) for x in X], np.float64)


def silhouettes(D, labels):
    labels, values = np.asarray(labels), np.zeros(len(D))
    members = {label: labels == label for label in set(labels.tolist())}
    for i, (row, own) in enumerate(zip(D, labels.tolist(), strict=True)):
        is_neighbor = members[own] & (np.arange(len(D)) != i)
        if is_neighbor.any():
            a = row[is_neighbor].mean()
            b = min(row[rows].mean() for label, rows in members.items() if label != own)
            values[i] = (b - a) / max(a, b) if max(a, b) else 0
    return values


def dunn(D, labels):
    is_same_cluster = np.equal.outer(labels, labels)
    return D[~is_same_cluster].min() / D[is_same_cluster].max()


def gower(X, Y, ranges):
    """Of rows of Python values, None where missing. A range of None marks a nominal column."""

    def compute_pair(x, y):
        terms = [
            a != b if width is None else abs(a - b) / width
            for a, b, width in zip(x, y, ranges, strict=True)
            if a is not None and b is not None
        ]
        return sum(terms) / len(terms) if terms else np.nan

    return np.array([[compute_pair(x, y) for y in Y] for x in X])


def nan_correlation(X, Y):
    def compute_pair(x, y):
        is_shared = ~np.isnan(x + y)
        x, y = x[is_shared], y[is_shared]
        if len(set(x)) < 2 or len(set(y)) < 2:
            return np.nan
        return FORMULAS["correlation"](x - x[0], y - y[0])

    X, Y = np.asarray(X, np.longdouble), np.asarray(Y, np.longdouble)
    return np.array([[compute_pair(x, y) for y in Y] for x in X], np.float64)
