from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fastclust._execution.steps import run_steps
from fastclust._validation.arrays import as_readonly_array
from fastclust.cluster import _kmedoids_clusterer as _medoids
from fastclust.kernels.cluster.pam import fit_pam


def fit(D, ks, n_init=1, seed=0, rows=None):
    rows = as_readonly_array(np.arange(len(D)) if rows is None else rows, np.intp)
    labels = np.empty((len(ks), len(rows)), np.int32)
    return labels, fit_pam(
        as_readonly_array(D), rows, as_readonly_array(ks, np.intp), n_init, seed, labels
    )


def compute_loss(D, medoids):
    return D[list(medoids)].min(axis=0).sum(dtype=np.float64)


def find_medoids(D, labels):
    members = [np.flatnonzero(labels == label) for label in set(labels)]
    return [rows[D[np.ix_(rows, rows)].sum(axis=0).argmin()] for rows in members]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_no_swap_lowers_the_loss(dtype, seed):
    rng = np.random.default_rng(seed)
    X, rows, ks = rng.normal(size=(120, 3)), rng.permutation(120)[:91], [1, 2, 6]
    D = cdist(X, X, "cityblock").astype(dtype)
    among = D[np.ix_(rows, rows)]
    for k, labels, loss in zip(ks, *fit(D, ks, seed=seed, rows=rows), strict=True):
        medoids = find_medoids(among, labels)
        assert len(medoids) == k
        assert loss == pytest.approx(compute_loss(among, medoids), rel=1e-12)
        swaps = ([*included, new] for included in combinations(medoids, k - 1) for new in range(91))
        assert min(compute_loss(among, swap) for swap in swaps) >= loss * (1 - 1e-12)


def test_several_starts_find_the_optimum():
    X = np.random.default_rng(0).normal(size=(25, 2))
    D = cdist(X, X)
    best = min(compute_loss(D, medoids) for medoids in combinations(range(25), 4))
    assert fit(D, [4], n_init=10)[1][0] == pytest.approx(best)


def test_fewer_distinct_rows_than_clusters():
    X = np.tile([0.1, 0.2, 0.7], 9)[:, None]
    labels, loss = fit(cdist(X, X), [5])
    assert loss[0] == 0 and len(set(labels[0])) == 3


def test_steps_match_one_call(monkeypatch):
    monkeypatch.setattr(_medoids, "STEP_BUDGET", 1)
    X = np.random.default_rng(0).normal(size=(300, 2))
    D, ks, labels = (
        as_readonly_array(cdist(X, X)),
        as_readonly_array([3, 270], np.intp),
        np.empty((2, 300), np.int32),
    )
    rows = as_readonly_array(np.arange(300), np.intp)
    run_steps(lambda _: _medoids.run_pam(D, rows, ks, 2, 7, labels), 1, 1)
    np.testing.assert_array_equal(labels, fit(D, ks, 2, 7)[0])
    assert len(set(labels[1])) == 270
