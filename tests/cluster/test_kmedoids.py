import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclust import KMedoids, pairwise_distances, select_k

X = np.random.default_rng(0).normal(size=(150, 5))


@parametrize_with_checks([KMedoids(3), KMedoids(3, metric="manhattan")])
def test_sklearn_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [KMedoids(3, metric="precomputed")],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_clustering", "check_estimators_nan_inf"], "It passes features, not distances."
    ),
)
def test_sklearn_checks_with_precomputed_distances(estimator, check):
    check(estimator)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_predict_rejects_nonfinite_precomputed_distances(value):
    D = pairwise_distances(X)
    model = KMedoids(3, metric="precomputed", random_state=0).fit(D)
    D[4, model.medoid_indices_[0]] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.predict(D)


def compute_root_distance(a, b):
    return np.abs(a - b).sum() ** 0.5


def assert_no_swap_improves(model, D, rtol=1e-10):
    distances = D[:, model.medoid_indices_]
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum(), rel=rtol)
    for label in range(model.n_clusters):
        remaining = np.delete(distances, label, axis=1).min(axis=1, initial=np.inf)
        assert np.minimum(D, remaining[:, None]).sum(axis=0).min() >= model.inertia_ * (1 - rtol)


@pytest.mark.parametrize("k", [1, 7])
@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("euclidean", {}),
        ("cityblock", {}),
        ("correlation", {}),
        ("minkowski", {"p": 3}),
        ("seuclidean", {}),
        (compute_root_distance, {}),
    ],
)
def test_result_is_a_local_optimum(metric, options, k):
    model = KMedoids(k, metric=metric, metric_params=options, random_state=0).fit(X)
    scipy_options = {"V": X.var(axis=0, ddof=1)} if metric == "seuclidean" else options
    D = cdist(X, X, metric, **scipy_options)
    assert_no_swap_improves(model, D)
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert_allclose(model.transform(X[:9]), D[:9, model.medoid_indices_], atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_)


def test_precomputed_sparse_and_float32_input():
    D = cdist(X, X)
    model = KMedoids(4, metric="precomputed", random_state=0).fit(D)
    assert_no_swap_improves(model, D)
    assert model.cluster_centers_ is None
    assert_array_equal(model.predict(D[:9]), model.labels_[:9])
    assert_no_swap_improves(KMedoids(4, random_state=0).fit(sparse.csr_array(X)), D, 1e-7)
    assert_no_swap_improves(KMedoids(4, random_state=0).fit(X.astype(np.float32)), D, 1e-6)


def test_wide_rows_use_a_stored_matrix():
    wide = np.random.default_rng(0).normal(size=(90, 400))
    assert_no_swap_improves(KMedoids(3, random_state=0).fit(wide), cdist(wide, wide))


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_gower_medoids_are_rows_of_the_frame(frame_type):
    frame = frame_type({"name": list("aaabbbb"), "size": [1.0, 2.0, 4.0, 7.0, None, 8.0, 9.5]})
    model = KMedoids(2, metric="gower", random_state=0).fit(frame)
    assert_no_swap_improves(model, pairwise_distances(frame, metric="gower"))
    assert sorted(model.cluster_centers_["name"]) == ["a", "b"]
    assert_array_equal(model.predict(frame[2:5]), model.labels_[2:5])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scale_does_not_change_the_medoids(scale):
    expected, model = (KMedoids(4, random_state=0).fit(data) for data in (X, X * scale))
    assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
    assert model.inertia_ == pytest.approx(expected.inertia_ * scale, rel=1e-12, abs=0)


@pytest.mark.parametrize("fill_value", [np.float32(9.97e36), 1e200])
def test_fill_row_does_not_change_other_labels(fill_value):
    data, truth = make_blobs(150, centers=10 * np.eye(3), random_state=0)
    data = np.vstack([data, np.full(3, fill_value)]).astype(np.asarray(fill_value).dtype)
    model = KMedoids(4, random_state=0).fit(data)
    assert adjusted_rand_score([*truth, 3], model.labels_) == 1
    assert_array_equal(model.predict(data), model.labels_)


@pytest.mark.parametrize("seed", range(3))
def test_candidate_subsample_keeps_a_small_cluster_and_the_loss(seed, monkeypatch):
    centers = [*(12 * np.eye(3, 8)), np.full(8, 300)]
    data, truth = make_blobs([1000, 1000, 1000, 3], centers=centers, random_state=seed)
    exact = KMedoids(4, random_state=seed).fit(data)
    monkeypatch.setattr("fastclust.cluster._medoid_search.MAX_EXHAUSTIVE_SEARCH_ROWS", 100)
    monkeypatch.setattr("fastclust.cluster._medoid_search.CANDIDATE_COUNT", 64)
    model = KMedoids(4, random_state=seed).fit(data)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.inertia_ <= exact.inertia_ * 1.001


def test_large_data_needs_no_matrix_and_ignores_n_jobs():
    data, truth = make_blobs(20_000, centers=20 * np.eye(3), random_state=0)
    expected = KMedoids(3, random_state=0, n_jobs=2).fit(data)
    tracemalloc.start()
    model = KMedoids(3, random_state=0, n_jobs=1).fit(data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 50e6
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert_array_equal(model.medoid_indices_, expected.medoid_indices_)


def test_more_starts_do_not_increase_the_inertia():
    inertias = [KMedoids(12, n_init=count, random_state=1).fit(X).inertia_ for count in (1, 20)]
    assert inertias[1] < inertias[0]


def test_duplicate_rows_warn():
    with pytest.warns(ConvergenceWarning, match="2 distinct clusters"):
        assert KMedoids(4, random_state=0).fit(X[:2].repeat(5, axis=0)).inertia_ == 0


def test_select_k_runs_the_estimator_as_the_builtin():
    estimator = KMedoids(metric="cityblock", n_init=2)
    actual = select_k(X, [2, 4], clusterer=estimator, random_state=0)
    expected = select_k(X, [2, 4], clusterer="pam", metric="cityblock", n_init=2, random_state=0)
    np.testing.assert_equal(actual.labelings, expected.labelings)
    selection = select_k(sparse.csr_array(X), [2, 4], clusterer=estimator, random_state=0)
    assert_array_equal(selection.get_model().predict(sparse.csr_array(X)), selection.labels)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X[:2], {}, "n_samples=2 should be >= n_clusters=3"),
        (X, {"metric": "precomputed"}, "square"),
        (X, {"metric": "euclidian"}, "euclidian"),
        (np.ones((5, 3)), {"metric": "correlation"}, "Row 0 of X is constant"),
        ([[1, np.nan], [np.nan, 1], [1, 1]], {"metric": "nan_euclidean"}, "NaN or infinite"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        KMedoids(3, **options).fit(data)
