import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclust import ConsensusClustering, KMeans, select_k
from fastclust.cluster import _kmeans_problem, _lloyd
from tests.subprocesses import run_python

LARGE_ROW_COUNT = 20_000  # Enough for a coreset.


@pytest.fixture
def force_sparse_kernels(monkeypatch):
    monkeypatch.setattr(_kmeans_problem, "_MAX_DENSIFIED_SIZE", 0)
    monkeypatch.setattr(_kmeans_problem, "_MIN_DENSIFIED_DENSITY", 2)


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def container(request, force_sparse_kernels):
    return request.param


def make_directions(row_count, seed=0):
    """Four groups of directions, at lengths that hide them from Euclidean k-means."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=row_count)
    X = rng.normal(size=(4, 12))[labels] + 0.15 * rng.normal(size=(row_count, 12))
    return X * np.exp(2 * rng.normal(size=(row_count, 1))), labels


def get_expected_failures(estimator):
    reason = "Repeating rows changes the random draws of the seeding, as in scikit-learn."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks([KMeans()], expected_failed_checks=get_expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_signature_extends_sklearns():
    actual, expected = (inspect.signature(c).parameters for c in (KMeans, sklearn.cluster.KMeans))
    assert [(p.name, p.kind, p.default) for p in actual.values() if p.name in expected] == [
        (p.name, p.kind, p.default) for p in expected.values()
    ]


@pytest.mark.parametrize("seed", range(10))
def test_matches_sklearn_from_the_same_initial_centers(seed, container, monkeypatch):
    monkeypatch.setattr(_lloyd, "THREAD_COST", 10 ** (seed % 6 + 1))  # Varies the partitions.
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(60, 3000), rng.choice([1, 3, 8, 33]), rng.choice([1, 2, 7, 40])
    X = rng.normal(size=(n, d)) + 2
    weights = rng.uniform(0.5, 3, n) if seed % 2 else None
    init = X[:k].copy()
    init[1:3] += 50 * (seed % 3)  # These clusters start empty.
    options = {"init": init, "tol": 0 if seed % 2 else 1e-3, "max_iter": rng.choice([3, 300])}
    actual = KMeans(k, **options).fit(container(X), sample_weight=weights)
    expected = sklearn.cluster.KMeans(k, **options).fit(X, sample_weight=weights)
    assert adjusted_rand_score(actual.labels_, expected.labels_) == 1
    np.testing.assert_allclose(
        actual.cluster_centers_[actual.labels_], expected.cluster_centers_[expected.labels_]
    )
    assert actual.inertia_ == pytest.approx(expected.inertia_, rel=1e-10)
    assert actual.n_iter_ == expected.n_iter_


@pytest.mark.parametrize("seed", range(4))
def test_skipping_settled_rows_does_not_change_the_result(seed, monkeypatch):
    X = make_blobs(5001, 20, centers=9, cluster_std=2 + 4 * seed, random_state=seed)[0]
    weights = np.arange(len(X)) % 4 if seed % 2 else None
    model = KMeans(15, init="random" if seed < 2 else "k-means++", n_init=2, random_state=0)
    actual = clone(model).fit(X, sample_weight=weights)
    monkeypatch.setattr(_lloyd, "MIN_ROW_COUNT", np.inf)
    expected = model.fit(X, sample_weight=weights)
    np.testing.assert_allclose(actual.cluster_centers_, expected.cluster_centers_)
    assert actual.n_iter_ == expected.n_iter_


def test_random_init_draws_sklearns_rows():
    X = np.random.default_rng(0).normal(size=(300, 4))
    actual, expected = (
        estimator(5, init="random", random_state=3).fit(X)
        for estimator in (KMeans, sklearn.cluster.KMeans)
    )
    np.testing.assert_array_equal(actual.labels_, expected.labels_)


@pytest.mark.parametrize("cluster_std", [1, 5])
def test_inertia_on_large_data_is_no_worse_than_sklearns(cluster_std):
    X = make_blobs(LARGE_ROW_COUNT, 6, centers=9, cluster_std=cluster_std, random_state=0)[0]
    actual, expected = (
        np.mean([estimator(9, random_state=seed).fit(X).inertia_ for seed in range(4)])
        for estimator in (KMeans, sklearn.cluster.KMeans)
    )
    assert actual <= expected * 1.001


def test_momentum_ends_at_a_fixed_point_of_lloyds_update():
    X = np.random.default_rng(0).normal(size=(LARGE_ROW_COUNT, 5))
    model = KMeans(6, tol=0, max_iter=2000, random_state=0).fit(X)
    means = [X[model.labels_ == label].mean(axis=0) for label in range(6)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)
    np.testing.assert_array_equal(model.labels_, cdist(X, means).argmin(axis=1))


def test_result_does_not_depend_on_n_jobs(container, monkeypatch):
    monkeypatch.setattr(_lloyd, "THREAD_COST", 1000)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(LARGE_ROW_COUNT, 8)), rng.uniform(size=LARGE_ROW_COUNT)
    serial, parallel = (
        KMeans(5, max_iter=20, random_state=0, n_jobs=n_jobs).fit(container(X), None, weights)
        for n_jobs in (1, 3)
    )
    assert serial.cluster_centers_.tobytes() == parallel.cluster_centers_.tobytes()
    assert serial.inertia_ == parallel.inertia_


@pytest.mark.parametrize("fill_count", [0, 1, 60])
@pytest.mark.parametrize("seed", range(3))
def test_small_distant_clusters_survive_the_coreset(seed, fill_count):
    X, labels = make_blobs(3 * LARGE_ROW_COUNT, 4, centers=3, random_state=1)
    X[100:103] += 2000
    X[5000] -= 5000
    labels[100:103], labels[5000] = 3, 4
    X[700 : 700 + fill_count], labels[700 : 700 + fill_count] = 1e20, 5
    k = len(set(labels))
    for actual in (
        KMeans(k, random_state=seed).fit(X).labels_,
        select_k(X, [k], random_state=seed).labels,
    ):
        assert np.bincount(actual)[actual[[100, 5000]]].tolist() == [3, 1]


@pytest.mark.parametrize(
    ("fill_value", "dtype"), [(1e20, np.float32), (-9.99e36, np.float64), (1.7e308, np.float64)]
)
@pytest.mark.parametrize("fill_count", [1, 7, 700])
def test_fill_value_does_not_affect_other_clusters(fill_value, dtype, fill_count, container):
    X = make_blobs(300, 3, centers=3, random_state=1)[0].astype(dtype)
    expected = KMeans(3, random_state=0).fit(X)
    fill_rows = np.full((fill_count, 3), fill_value, dtype)
    model = KMeans(4, n_init=3, random_state=0).fit(container(np.vstack([X, fill_rows])))
    assert adjusted_rand_score(model.labels_[:300], expected.labels_) == 1
    np.testing.assert_array_equal(model.cluster_centers_[model.labels_[-1]], fill_rows[0])
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-5)


def test_outlier_that_leaves_a_cluster_leaves_no_rounding_error():
    X = np.array([0.1, 0.2, 0.3, 5.1, 5.2, 5.3, 1e30])[:, None]
    model = KMeans(3, init=[[0], [5], [-100]]).fit(X)
    np.testing.assert_allclose(model.cluster_centers_.ravel(), [0.2, 5.2, 1e30])


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e160, 0), (1e-160, 0)])
def test_offset_and_scale_do_not_affect_the_result(scale, offset, container):
    X, labels = make_blobs(300, 5, centers=4, random_state=0)
    model = KMeans(4, n_init=3, random_state=0).fit(container(X * scale + offset))
    assert adjusted_rand_score(model.labels_, labels) == 1
    center = (model.cluster_centers_[model.labels_[0]] - offset) / scale
    np.testing.assert_allclose(center, X[labels == labels[0]].mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("row_count", [300, LARGE_ROW_COUNT])
def test_rows_of_zero_weight_are_ignored(row_count):
    X, labels = make_blobs(row_count, 5, centers=3, random_state=0)
    X[::7] += 1000
    weights = np.arange(row_count) % 7
    model = KMeans(3, random_state=0).fit(X, sample_weight=weights)
    is_member = labels == labels[1]
    expected = np.average(X[is_member], axis=0, weights=weights[is_member])
    np.testing.assert_allclose(model.cluster_centers_[model.labels_[1]], expected)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("row_count", [300, LARGE_ROW_COUNT])
def test_spherical_centers_are_normalized_means(metric, row_count, container):
    X, labels = make_directions(row_count)
    model = KMeans(4, metric=metric, tol=0, random_state=0).fit(container(X))
    assert adjusted_rand_score(model.labels_, labels) == 1
    U = X - X.mean(axis=1, keepdims=True) if metric == "correlation" else X
    U = U / np.linalg.norm(U, axis=1, keepdims=True)
    sums = np.array([U[model.labels_ == label].sum(axis=0) for label in range(4)])
    expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=1e-12)
    D = cdist(X, expected, metric)
    np.testing.assert_allclose(model.transform(container(X)), D, atol=1e-12)
    assert model.inertia_ == pytest.approx(D.min(axis=1).sum()) == -model.score(container(X))


def test_zero_rows_do_not_become_spherical_centers(container):
    X, labels = make_directions(300)
    X[:100] = 0
    model = KMeans(4, metric="cosine", random_state=0).fit(container(X))
    assert adjusted_rand_score(model.labels_[100:], labels[100:]) == 1


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("row_count", [300, LARGE_ROW_COUNT])
def test_select_k_is_spherical(metric, row_count):
    X, labels = make_directions(row_count)
    selection = select_k(X, [3, 4, 5], metric=metric, random_state=0)
    assert adjusted_rand_score(selection.labels, labels) == 1


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("feature_subsample", [1.0, 0.8])
def test_consensus_is_spherical(metric, feature_subsample):
    X, labels = make_directions(300)
    model = ConsensusClustering(
        [4], metric=metric, feature_subsample=feature_subsample, n_resamples=20, random_state=0
    ).fit(X)
    assert adjusted_rand_score(model.labels_, labels) == 1
    assert adjusted_rand_score(model.predict(X), labels) == 1


def test_select_k_accepts_sparse_cosine(force_sparse_kernels):
    X, labels = make_directions(300)
    selection = select_k(sparse.csr_array(X), [1, 3, 4, 5], metric="cosine", random_state=0)
    assert adjusted_rand_score(selection.labels, labels) == 1


def test_frames_keep_their_names():
    X = pd.DataFrame(make_blobs(50, random_state=0)[0], columns=["a", "b"])
    model = KMeans(2, random_state=0).set_output(transform="pandas")
    assert model.fit_transform(X).columns.tolist() == ["kmeans0", "kmeans1"]
    assert pickle.loads(pickle.dumps(model)).feature_names_in_.tolist() == ["a", "b"]
    X.loc[3, "b"] = np.nan
    with pytest.raises(ValueError, match="column 'b'"):
        model.fit(X)


def test_sklearns_own_tests_pass():
    code = """
    import sys, pytest
    suite = "sklearn.cluster.tests.test_k_means"
    status = pytest.main(["-q", "-p", "tests.sklearn_suite", "-p", "no:cacheprovider",
                          "-k", "not minibatch and not plusplus", "--pyargs", suite])
    assert sys.modules[suite].KMeans.__module__.startswith("fastclust.")
    sys.exit(status)
    """
    assert " passed" in run_python(code)
