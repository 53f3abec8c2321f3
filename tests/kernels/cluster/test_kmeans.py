import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from fastclust._execution.steps import run_steps
from fastclust._validation.arrays import as_readonly_array
from fastclust.cluster import _kmeans
from fastclust.cluster._kmeans import run_kmeans
from fastclust.cluster._kmeans_samples import run_seeding
from fastclust.cluster._kmeans_scaling import center_and_scale
from fastclust.kernels.simd.panels import allocate_empty_panels, pack_panels


def fit_labels(Z, ks, n_init=1, seed=0, rows=None):
    rows = as_readonly_array(np.arange(len(Z)) if rows is None else rows, np.intp)
    labels = np.empty((len(ks), len(rows)), np.int32)
    steps = run_kmeans(
        as_readonly_array(Z), rows, as_readonly_array(ks, np.intp), n_init, seed, labels
    )
    return labels, run_steps(lambda _: steps, 1, 1)[0]


def compute_inertia(X, labels):
    return sum(((X[labels == c] - X[labels == c].mean(0)) ** 2).sum() for c in set(labels))


def derive_first_seed(seed):
    """SplitMix64's first output, without its last bit."""
    bits = (seed + 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits ^ bits >> 31) >> 1


@pytest.mark.parametrize("seed", range(12))
def test_iterations_match_sklearns_from_the_same_centers(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(50, 1500), rng.choice([1, 2, 7, 8, 33])
    X, ks = rng.normal(size=(n, d)) + 3, [1, 2, 5, 17, 40]
    panels = allocate_empty_panels(n, d, X.dtype)
    pack_panels(as_readonly_array(X), panels, 0, len(panels))
    steps = run_seeding(panels, n, ks[-1], derive_first_seed(seed))
    seed_indices = run_steps(lambda _: steps, 1, 1)[0]
    for k, labels, inertia in zip(ks, *fit_labels(X, ks, seed=seed), strict=True):
        expected = KMeans(k, init=X[seed_indices[:k]]).fit(X)
        np.testing.assert_array_equal(labels, expected.labels_)
        assert inertia == pytest.approx(expected.inertia_, rel=1e-10)


def test_reaches_sklearns_inertia_on_average():
    ks, seeds, ratios = [3, 6, 12, 20], range(20), []
    blobs = make_blobs(900, 4, centers=12, random_state=0)[0]
    for X in (load_iris().data, load_digits().data[:500], blobs):
        Z = center_and_scale(X, 20)
        actual = [
            [compute_inertia(X, y) for y in fit_labels(Z, ks, seed=seed)[0]] for seed in seeds
        ]
        expected = [[KMeans(k, random_state=seed).fit(X).inertia_ for k in ks] for seed in seeds]
        ratios.append(np.mean(actual, axis=0) / np.mean(expected, axis=0))
    assert np.mean(ratios) <= 1
    assert np.max(ratios) < 1.03


def test_result_ignores_other_ks_step_size_and_unsampled_rows(monkeypatch):
    rng = np.random.default_rng(0)
    Z, rows = center_and_scale(rng.normal(size=(900, 5)), 9), rng.integers(900, size=700)
    joint_result = fit_labels(Z, [9, 2, 4], n_init=3, rows=rows)
    monkeypatch.setattr(_kmeans, "STEP_BUDGET", 1)
    for j, k in enumerate([9, 2, 4]):
        labels, inertia = fit_labels(Z[rows], [k], n_init=3)
        np.testing.assert_array_equal(labels[0], joint_result[0][j])
        assert inertia[0] == joint_result[1][j]


def test_more_starts_never_increase_inertia():
    Z = center_and_scale(np.random.default_rng(0).uniform(size=(300, 2)), 20)
    fits = [fit_labels(Z, [20], n_init, seed=1) for n_init in (1, 2, 5, 20, 100)]
    inertias = [inertia[0] for _, inertia in fits]
    assert inertias == sorted(inertias, reverse=True) and inertias[-1] < inertias[0]
    assert compute_inertia(Z, fits[-1][0][0]) == pytest.approx(inertias[-1], rel=1e-3)


@pytest.mark.parametrize("values", [[0.1], [0.1, 0.2, 0.7]])
def test_fewer_distinct_rows_than_clusters(values):
    X = np.tile(values, 20)[:, None]
    labels, inertia = fit_labels(center_and_scale(X, 5), [5])
    assert adjusted_rand_score(labels[0], np.arange(len(X)) % len(values)) == 1
    assert inertia[0] == 0


def test_hundreds_of_clusters_are_all_used():
    Z = center_and_scale(np.random.default_rng(0).normal(size=(400, 3)), 400)
    assert [len(set(labels)) for labels in fit_labels(Z, [300, 400])[0]] == [300, 400]


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e160, 0), (1e-160, 0), (1e307, 0)])
def test_offsets_and_scales_do_not_affect_labels(scale, offset):
    X, true_labels = make_blobs(200, centers=4, cluster_std=0.6, random_state=42)
    assert (
        adjusted_rand_score(
            fit_labels(center_and_scale(X * scale + offset, 4), [4])[0][0], true_labels
        )
        == 1
    )


def test_float32_is_used_only_where_it_is_accurate():
    X, true_labels = make_blobs(2000, centers=4, cluster_std=0.6, random_state=42)
    assert center_and_scale(X, 5).dtype == np.float32
    X[true_labels > 1] += 1e10
    assert adjusted_rand_score(fit_labels(center_and_scale(X, 4), [4])[0][0], true_labels) == 1


def test_nan_is_rejected():
    with pytest.raises(ValueError, match="contains NaN"):
        center_and_scale(np.array([[0.0], [np.nan]]), 2)


def test_tight_clusters_far_from_the_origin_do_not_cancel():
    X, true_labels = make_blobs(500, 8, centers=4, random_state=0)
    labels, inertia = fit_labels((X + 1e5).astype(np.float32), [4])
    assert adjusted_rand_score(labels[0], true_labels) == 1
    assert inertia[0] == pytest.approx(compute_inertia(X, true_labels), rel=1e-3)
