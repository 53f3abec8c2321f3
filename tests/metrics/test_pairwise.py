import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust
from fastclust import metrics as fc
from fastclust._distances import get_metric_spec, streamed
from tests.reference.distances import distances
from tests.samples import METRICS, list_input_formats, make_blob_data, make_data_for_metric


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric(metric):
    X, _, options = make_data_for_metric(metric, 150, d=70)
    X, Y = X[:90], X[90:]
    D = fc.pairwise_distances(X, Y, metric, **options)
    assert_allclose(D, distances(X, Y, metric, **options), rtol=1e-12)
    assert_allclose(D, sk.pairwise_distances(X, Y, metric, **options), rtol=1e-9)
    square = fc.pairwise_distances(X, metric=metric, **options)
    assert_array_equal(square, square.T)
    assert not square.diagonal().any()
    blocks = fc.pairwise_distances_chunked(X, Y, metric=metric, working_memory=0.01, **options)
    assert_array_equal(np.vstack(list(blocks)), D)
    index, minima = fc.pairwise_distances_argmin_min(X, Y, metric=metric, metric_kwargs=options)
    assert_array_equal(index, D.argmin(axis=1))
    assert_array_equal(minima, D.min(axis=1))


@pytest.mark.parametrize("metric", METRICS)
def test_float32_has_sklearns_dtype(metric):
    X, _, options = make_data_for_metric(metric, 40)
    X = X if X.dtype == bool else X.astype(np.float32)
    D = fc.pairwise_distances(X[:20], X[20:], metric, **options)
    assert D.dtype == sk.pairwise_distances(X[:20], X[20:], metric, **options).dtype
    assert_allclose(D, distances(X[:20], X[20:], metric, **options), rtol=2e-6)


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, 4, 50, np.inf])
def test_minkowski_powers(p):
    X = make_blob_data(30, 4, 2)[0] * 1e10
    expected = distances(X, X, "chebyshev") if p == np.inf else distances(X, X, "minkowski", p=p)
    assert_allclose(fc.pairwise_distances(X, metric="minkowski", p=p), expected, rtol=1e-13)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_dot_products_keep_the_digits_of_close_pairs(offset):
    X = np.random.default_rng(0).normal(size=(600, 20)) + offset
    X[1], X[3], X[4] = X[0], X[2] + 1e-5, offset
    D = fc.euclidean_distances(X)
    assert_allclose(D, distances(X, X), rtol=1e-12)
    assert_array_equal(D, D.T)
    assert not np.signbit(D).any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_roots_are_exact_for_squares_and_within_one_ulp_otherwise(dtype):
    integers, origin = np.arange(4000, dtype=dtype)[:, None], np.zeros((40, 2), dtype)
    assert_array_equal(fc.euclidean_distances(origin[:, :1], integers)[0], integers[:, 0])
    Y = np.random.default_rng(0).lognormal(0, 4, (20_000, 2)).astype(dtype)
    exact = np.sqrt(fc.euclidean_distances(origin, Y, squared=True))
    np.testing.assert_array_max_ulp(fc.euclidean_distances(origin, Y), exact, 1)


def test_cancellation_and_overflow_cases():
    row, tiny = np.array([[1.1, 2.2, 3.3]]), np.float32([[1e-6, 0]])
    assert fc.euclidean_distances(row, row.copy()) == 0
    assert fc.cosine_distances(tiny, tiny.copy()) == 0
    assert fc.pairwise_distances_argmin([[1e9 + 3]], [[1e9], [1e9 + 3]]) == 1
    D_missing = fc.nan_euclidean_distances(np.float32([[1e4, 1]]), np.float32([[np.nan, 2]]))
    assert_allclose(D_missing, 2**0.5, rtol=2e-7)
    for scale in 1e160, 1e-170:
        assert_allclose(fc.euclidean_distances(np.array([[0, 0], [3, 4]]) * scale)[0, 1], 5 * scale)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_zero_rows_are_at_cosine_distance_one(container):
    X = container(np.array([[0.0, 0], [0, 0], [1, 2]]))
    assert_allclose(fc.cosine_distances(X), 1 - np.eye(3))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_equals_dense(metric):
    X = make_blob_data(80, 30, 4)[0]
    X[abs(X) < 2] = 0
    X[1], X[3] = X[0], X[2] * (1 + 1e-9)
    expected = fc.pairwise_distances(X, X[:50], metric)
    for Y in X[:50], sparse.csc_matrix(X[:50]):
        D = fc.pairwise_distances(sparse.csr_array(X), Y, metric)
        assert_allclose(D, expected, rtol=1e-12, atol=1e-30)


def test_hashed_features_are_never_densified():
    X = sparse.csr_array(([3.0, 4.0], [5, 2**40], [0, 1, 2]), (2, 2**41))
    assert fc.euclidean_distances(X)[0, 1] == 5


def test_every_form_of_input(tmp_path):
    X = make_blob_data(30, 4, 2)[0].round()
    for form in list_input_formats(X, tmp_path):
        assert_allclose(fc.pairwise_distances(form), distances(X, X), rtol=1e-15)


def test_threads_and_working_memory_do_not_change_results():
    X = make_blob_data(900, 60, 4)[0]
    assert_array_equal(fc.pairwise_distances(X, n_jobs=1), fc.pairwise_distances(X, n_jobs=3))
    import sklearn

    for config_context in sklearn.config_context, fastclust.config_context:
        with config_context(working_memory=1):
            assert max(block.nbytes for block in fc.pairwise_distances_chunked(X)) <= 2**20


@pytest.mark.parametrize("metric", ["dice", lambda x, y: (x & ~y).sum()])
def test_other_metrics_are_delegated_to_sklearn(metric):
    X = make_blob_data(20, 9, 2)[0] > 0
    assert_array_equal(
        fc.pairwise_distances(X, metric=metric), sk.pairwise_distances(X, metric=metric)
    )


def test_invalid_input():
    with pytest.raises(ValueError, match="Y contains NaN"):
        fc.pairwise_distances([[0.0]], [[np.nan]])
    with pytest.raises(ValueError, match="Incompatible dimension"):
        fc.pairwise_distances([[0.0]], [[0, 1]])
    with pytest.raises(ValueError, match="Row 1 of Y is constant"):
        fc.pairwise_distances([[0, 1]], [[0, 1], [2, 2]], "correlation")
    with pytest.raises(MemoryError, match="GiB"):
        fc.pairwise_distances(np.zeros((3_000_000, 1)))


@pytest.mark.parametrize("metric", METRICS)
def test_many_rows_against_a_few(metric, monkeypatch):
    X, _, options = make_data_for_metric(metric, 700)
    X, Y = np.asfortranarray(X), X[[3, 600, 3]]
    unstreamed = [
        (pair, fc.pairwise_distances(*pair, metric, **options)) for pair in ((X, Y), (Y, X))
    ]
    monkeypatch.setattr(streamed, "_BLOCK_VALUES", 500)
    for pair, D in unstreamed:
        assert_array_equal(fc.pairwise_distances(*pair, metric, n_jobs=3, **options), D)
        blocks = fc.pairwise_distances_chunked(*pair, metric=metric, working_memory=0.01, **options)
        assert_array_equal(np.vstack(list(blocks)), D)
        index, minima = fc.pairwise_distances_argmin_min(
            *pair, metric=metric, metric_kwargs=options
        )
        assert_array_equal(index, D.argmin(axis=1))
        assert_array_equal(minima, D.min(axis=1))


def test_invalid_row_is_reported_when_streaming():
    X = make_blob_data(40_000, 8, 2)[0]
    X[39_000] = 1
    with pytest.raises(ValueError, match="Row 39000 of Y is constant"):
        fc.pairwise_distances(X[:2], X, "correlation")
    X[39_000] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        fc.pairwise_distances_argmin(X, X[:2])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_many_sparse_rows_against_a_few(metric):
    X = make_blob_data(200, 30, 4)[0]
    X[abs(X) < 2] = 0
    D = fc.pairwise_distances(sparse.csr_array(X), sparse.csr_array(X[:3]), metric)
    assert_allclose(D, distances(X, X[:3], metric), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("dtype", [float, int, bool])
def test_narrow_sparse_rows_are_read_in_dense_blocks(metric, dtype, monkeypatch):
    monkeypatch.setattr(streamed, "_BLOCK_VALUES", 500)
    X = np.random.default_rng(0).poisson(0.3, (700, 6)).astype(dtype)
    single = sparse.csr_array(X)
    # Every entry twice, as SciPy allows.
    arrays = single.data.repeat(2), single.indices.repeat(2), 2 * single.indptr
    many, few = sparse.csr_matrix(arrays, X.shape), single[:3]
    assert streamed.should_stream(many, few, get_metric_spec(metric))
    expected = fc.pairwise_distances(X + X, X[:3], metric)
    assert_allclose(fc.pairwise_distances(many, few, metric), expected, atol=1e-15)
    assert_allclose(fc.pairwise_distances(X[:3], many, metric), expected.T, atol=1e-15)
    blocks = fc.pairwise_distances_chunked(many, few, metric=metric, working_memory=0.01)
    assert_allclose(np.vstack(list(blocks)), expected, atol=1e-15)
    minima = fc.pairwise_distances_argmin_min(many, few, metric=metric)[1]
    assert_allclose(minima, expected.min(axis=1), atol=1e-15)
    assert many.nnz == 2 * single.nnz


@pytest.mark.parametrize("d", [15, 16, 64, 65, 300])
def test_euclidean_distances_of_booleans(d, monkeypatch):
    monkeypatch.setattr(streamed, "_BLOCK_VALUES", 500)
    X = np.asfortranarray(np.random.default_rng(d).random((600, d)) < 0.3)
    for A, B in (X[:70], X[:90]), (X, X[:3]), (X, X[:3] / 2):
        expected = distances(A.astype(float), B.astype(float))
        assert_allclose(fc.euclidean_distances(A, B), expected, rtol=1e-15)
        assert_allclose(fc.euclidean_distances(A, B, squared=True), expected**2, rtol=1e-15)
        assert_array_equal(fc.pairwise_distances_argmin(A, B), expected.argmin(axis=1))
    labels = np.arange(600) % 3
    for score in fc.silhouette_samples, fc.dunn_score:
        assert_allclose(score(X, labels), score(X.astype(float), labels), atol=1e-13)


@pytest.mark.parametrize(
    "X",
    [
        np.ma.masked_equal([[1.0, 2.0], [3.0, -9.0]], -9),
        np.array([[1, 2], [3, "NaT"]], "m8[s]"),
        pd.DataFrame(np.array([[1, 2], [3, "NaT"]], "M8[s]")),
    ],
)
def test_masked_entries_and_nat_are_missing_for_sklearn(X):
    def compute_distance(x, y):
        return np.nansum(abs(x - y))

    for metric in "euclidean", compute_distance:
        assert not fc.pairwise_distances(X[:1], metric=metric).any()
        with pytest.raises(ValueError, match="NaN"):
            fc.pairwise_distances(X, metric=metric)
        with pytest.raises(ValueError, match="NaN"):
            next(fc.pairwise_distances_chunked(X[:1], X, metric=metric))
        with pytest.raises(ValueError, match="NaN"):
            fc.pairwise_distances_argmin(X, X, metric=metric)
    D = fc.pairwise_distances(X, metric=compute_distance, ensure_all_finite="allow-nan")
    assert_array_equal(D, [[0, 2], [2, 0]])
