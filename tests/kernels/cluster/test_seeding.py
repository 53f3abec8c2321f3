import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus
from sklearn.datasets import make_blobs

from fastclust._execution.steps import run_steps
from fastclust._validation.arrays import as_readonly_array
from fastclust.cluster import _kmeans_samples
from fastclust.kernels.simd.panels import allocate_empty_panels, pack_panels


def pack_samples(X):
    panels = allocate_empty_panels(*X.shape, X.dtype)
    pack_panels(as_readonly_array(X), panels, 0, len(panels))
    return panels


def select_seeds(X, n_centers, seed, weights=None):
    steps = _kmeans_samples.run_seeding(pack_samples(X), len(X), n_centers, seed, weights)
    return run_steps(lambda _: steps, 1, 1)[0]


def test_seeds_are_as_good_as_sklearns():
    X = make_blobs(1500, 5, centers=20, random_state=0)[0]

    def compute_mean_error(select):
        return np.mean([cdist(X, X[select(s)], "sqeuclidean").min(1).sum() for s in range(20)])

    expected = compute_mean_error(lambda seed: kmeans_plusplus(X, 20, random_state=seed)[1])
    assert compute_mean_error(lambda seed: select_seeds(X, 20, seed)) <= expected


def test_first_seed_follows_the_weights():
    X, weights = np.arange(37.0)[:, None], np.arange(37) % 3
    counts = np.bincount(
        [select_seeds(X, 1, seed, weights)[0] for seed in range(7200)], minlength=37
    )
    np.testing.assert_allclose(counts, 200 * weights, rtol=0.25)


def test_rows_of_zero_weight_are_never_selected():
    X, weights = np.random.default_rng(0).normal(size=(101, 3)), np.arange(101) % 2 * 1e-200
    assert sorted(select_seeds(X, 50, 0, weights)) == list(range(1, 101, 2))


def test_every_distinct_row_is_selected_before_a_duplicate():
    X = np.repeat([[0.1], [0.2], [0.7]], 11, axis=0)
    assert sorted(X[select_seeds(X, 5, 0)[:3], 0]) == [0.1, 0.2, 0.7]


@pytest.mark.parametrize("budget", [1, 10**9])
def test_seeds_are_a_prefix_of_a_longer_seeding_for_any_budget(budget, monkeypatch):
    monkeypatch.setattr(_kmeans_samples, "STEP_BUDGET", budget)
    X = np.random.default_rng(0).normal(size=(1999, 3))
    actual = run_steps(
        lambda seed: _kmeans_samples.run_seeding(pack_samples(X), len(X), 6, seed), 3, 2
    )
    np.testing.assert_array_equal(actual, [select_seeds(X, 9, seed)[:6] for seed in range(3)])
