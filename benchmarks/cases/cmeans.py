"""Whole c-means fits, seeding included: one start and a fixed number of iterations.

The FCM peers start from random memberships, so on blobs they may be nearing another
optimum. Their answers are compared only on iris, where every start reaches the same one.
"""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np

import fastclust
from benchmarks.case import OURS, Case, make_allclose_check


def blobs(n, d, c, dtype=np.float64):
    rng = np.random.default_rng(0)
    return (rng.uniform(-10, 10, (c, d))[rng.integers(c, size=n)] + rng.normal(size=(n, d))).astype(
        dtype
    )


def iris():
    from sklearn.datasets import load_iris

    return load_iris().data


def fuzzy(make_data, c, m=2.0, iterations=20, compare=False):
    import skfuzzy

    X = make_data()
    model = fastclust.FuzzyCMeans(c, m=m, n_init=1, max_iter=iterations, tol=0, random_state=0)

    def answer(centers):
        return centers[centers[:, 0].argsort()] if compare else None

    def fuzzy_c_means():
        from fcmeans import FCM

        peer = FCM(n_clusters=c, m=m, max_iter=iterations, random_state=0)
        peer = peer.model_copy(update={"error": 0})  # Its constructor refuses to never stop.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            peer.fit(X)
        return answer(peer.centers)

    return {
        OURS: lambda: answer(model.fit(X).cluster_centers_),
        "scikit-fuzzy": lambda: answer(skfuzzy.cmeans(X.T, c, m, 0, iterations, seed=0)[0]),
        # It pins NumPy 1, so the bench extra cannot bring it in.
        **({"fuzzy-c-means": fuzzy_c_means} if find_spec("fcmeans") else {}),
    }


def numpy_cut(gaps):
    gaps, size = np.sort(gaps), np.arange(1, len(gaps))
    excess = np.cumsum(gaps - gaps.mean())[:-1]
    best = np.argmax(excess**2 / (size * (len(gaps) - size)))
    return min(gaps[best : best + 2].mean(), 0.7)


def numpy_adaptive_step(X, norms, centers):
    """Adaptive RFCM II with m = 2, vectorised and with its products in BLAS."""
    c, rows = len(centers), np.arange(len(X))
    U = 1 / np.maximum(norms - 2 * X @ centers.T + (centers**2).sum(axis=1), 1e-300)
    U /= U.sum(axis=1, keepdims=True)
    rest, first = U.copy(), U.argmax(axis=1)
    rest[rows, first] = -1
    second = rest.argmax(axis=1)
    gaps = U[rows, first] - U[rows, second]
    sure = gaps > np.array([numpy_cut(gaps[first == k]) for k in range(c)])[first]
    certainty = 1 + np.einsum("ik,ik->i", U, np.log(U)) / np.log(c)
    lower, boundary, powers = np.zeros_like(U), np.zeros_like(U), U * U
    lower[rows, first] = sure
    boundary[rows, first] = boundary[rows, second] = ~sure
    boundary *= powers
    a, b = certainty @ (lower * powers), certainty @ boundary
    w = np.maximum(a / (a + b), 0.51)[:, None]
    inner, outer = (p.T @ X / np.maximum(p.sum(axis=0), 1e-300)[:, None] for p in (lower, boundary))
    return w * inner + (1 - w) * outer


def adaptive(n, d, c, iterations=20):
    X = blobs(n, d, c)
    model = fastclust.RoughFuzzyCMeans(c, m=2.0, n_init=1, max_iter=1, tol=0, random_state=0)
    start = model.fit(X).cluster_centers_
    model.set_params(init=start, max_iter=iterations)

    def vectorised():
        centers, norms = start, (X * X).sum(axis=1, keepdims=True)
        for _ in range(iterations):
            centers = numpy_adaptive_step(X, norms, centers)
        return centers

    return {OURS: lambda: model.fit(X).cluster_centers_, "NumPy": vectorised}


MEDIUM = partial(blobs, 100_000, 16, 10)
CASES = [
    Case("FCM 100,000x16, c=10", partial(fuzzy, MEDIUM, 10), {"fastest": 12}),
    Case("FCM 100,000x16, c=10, m=1.7", partial(fuzzy, MEDIUM, 10, m=1.7), {"fastest": 6}),
    Case(
        "FCM iris, 100 iterations",
        partial(fuzzy, iris, 3, iterations=100, compare=True),
        {"fastest": 10},
        quick=True,
    ),
    Case(
        "FCM 1,000,000x3, c=8", partial(fuzzy, partial(blobs, 1_000_000, 3, 8), 8), {"fastest": 10}
    ),
    Case("FCM 100,000x16 float32", partial(fuzzy, partial(MEDIUM, np.float32), 10)),
    Case("FCM 10,000x512, c=20", partial(fuzzy, partial(blobs, 10_000, 512, 20), 20, m=1.2)),
    Case(
        "Adaptive RFCM 100,000x16, c=10",
        partial(adaptive, 100_000, 16, 10),
        {"NumPy": 15},
        make_allclose_check(atol=1e-8),
    ),
]
