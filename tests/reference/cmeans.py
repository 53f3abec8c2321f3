"""One iteration of each kind of c-means, straight from the definitions."""

from types import SimpleNamespace

import numpy as np


def squared_distances(X, centers):
    return ((X[:, None, :] - centers[None]) ** 2).sum(axis=2)


def memberships(X, centers, m):
    squared = squared_distances(X, centers)
    min_distances = squared.min(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        t = np.where(squared == min_distances, 1, min_distances / squared) ** (1 / (m - 1))
    return t / t.sum(axis=1, keepdims=True)


def fuzzy_step(X, centers, m):
    powers = memberships(X, centers, m) ** m
    return powers.T @ X / powers.sum(axis=0)[:, None]


def least_squares_cut(gaps):
    values = np.unique(gaps)
    cuts = (values[1:] + values[:-1]) / 2
    errors = [sum(len(p) * p.var() for p in (gaps[gaps < t], gaps[gaps > t])) for t in cuts]
    return min(cuts[np.argmin(errors)], 0.7) if len(cuts) else 0.0


def shadow_alpha(u):
    top = u.max()
    breaks = np.unique(np.append(np.minimum(u, top - u), top / 2))
    alphas = (breaks[1:] + breaks[:-1]) / 2
    balances = [
        u[u <= a].sum() + (top - u[u >= top - a]).sum() - ((a < u) & (u < top - a)).sum()
        for a in alphas
    ]
    return alphas[np.argmin(np.abs(balances))]


def _blend(X, centers, lower, boundary, weights):
    """Centers from two (n, c) arrays of sample weights."""
    moved = []
    for k, w in enumerate(weights):
        means = [np.average(X, axis=0, weights=p[:, k]) for p in (lower, boundary) if p[:, k].any()]
        if not means:
            means = [X[squared_distances(X, centers).min(axis=1).argmax()]]
        moved.append(w * means[0] + (1 - w) * means[-1])
    return np.array(moved)


def rough_step(X, centers, threshold=1.5, weight=0.7):
    distances = np.sqrt(squared_distances(X, centers))
    upper = distances <= threshold * distances.min(axis=1, keepdims=True)
    lower = upper & (upper.sum(axis=1, keepdims=True) == 1)
    boundary = upper & ~lower
    moved = _blend(X, centers, lower, boundary, [weight] * len(centers))
    return SimpleNamespace(centers=moved, lower=lower, boundary=boundary)


def rough_fuzzy_step(X, centers, m=2.0, variant="maji", threshold="adaptive", weight="adaptive"):
    U, c, rows = memberships(X, centers, m), len(centers), np.arange(len(X))
    if threshold == "shadowed":
        thresholds = np.array([shadow_alpha(u) for u in U.T])
        lower = U.max(axis=0) - thresholds <= U
        boundary = (thresholds < U) & ~lower
    else:
        first, second = np.argsort(-U, axis=1, kind="stable")[:, :2].T
        gaps = U[rows, first] - U[rows, second]
        if threshold == "adaptive":
            thresholds = np.array([least_squares_cut(gaps[first == k]) for k in range(c)])
        else:
            thresholds = np.full(c, gaps.mean() if threshold == "mean" else threshold)
        in_lower_approximation = gaps > thresholds[first]
        lower, boundary = np.zeros((2, len(X), c), bool)
        lower[rows, first] = in_lower_approximation
        boundary[rows, first] = boundary[rows, second] = ~in_lower_approximation
    fuzziness = -(U * np.log(np.where(U > 0, U, 1))).sum(axis=1, keepdims=True) / np.log(c)
    a, b = ((U**m * (1 - fuzziness) * region).sum(axis=0) for region in (lower, boundary))
    roughness = b / np.where(a + b > 0, a + b, 1)
    weights = np.maximum(1 - roughness, 0.51) if weight == "adaptive" else np.full(c, weight)
    inner = lower * U**m if variant == "mitra" else lower
    return SimpleNamespace(
        centers=_blend(X, centers, inner, boundary * U**m, weights),
        lower=lower,
        boundary=boundary,
        thresholds=thresholds,
        weights=weights,
        roughness=roughness,
    )
