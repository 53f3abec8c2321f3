"""Undefined distances, singular covariances, collinear rows and the metric's options."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from fastclust import metrics as fc
from fastclust._distances import streamed, whitening
from fastclust._distances.samples import fit_metric_options
from tests.reference.distances import FORMULAS, silhouettes
from tests.samples import make_blob_data

X4, Y4 = np.array([[0.0], [1], [4], [5]]), [0, 0, 1, 1]


@pytest.mark.parametrize("n_queries", [1, 40, 700])
@pytest.mark.parametrize("n_leading", [1, 700])
@pytest.mark.parametrize(
    ("metric", "query", "other", "nearest", "distance"),
    [
        ("braycurtis", [0, 0], [1, 2], [0, 0], 0),
        ("nan_euclidean", [1, np.nan], [np.nan, 2], [2, 0], 2**0.5),
    ],
)
def test_undefined_distance_hides_no_finite_one(
    n_queries, n_leading, metric, query, other, nearest, distance, monkeypatch
):
    monkeypatch.setattr(streamed, "_BLOCK_VALUES", 500)
    X, Y = [query] * n_queries, [other] * n_leading + [nearest, other, [9, 1]]
    indices, minima = fc.pairwise_distances_argmin_min(X, Y, metric=metric)
    assert_array_equal(indices, n_leading)
    assert_allclose(minima, distance)


@pytest.mark.parametrize("n_queries", [1, 40])
def test_argmin_with_only_undefined_distances(n_queries):
    X, Y = [[1, np.nan]] * n_queries, [[np.nan, 2]] * 3
    indices, minima = fc.pairwise_distances_argmin_min(X, Y, metric="nan_euclidean")
    assert not indices.any()
    assert np.isnan(minima).all()


@pytest.mark.parametrize("n_rows", [6, 90])
@pytest.mark.parametrize("seed", range(5))
def test_singular_covariance_gives_the_pseudo_inverse(n_rows, seed):
    rng = np.random.default_rng(seed)
    one_hot, labels = np.eye(4)[rng.integers(4, size=n_rows)], np.arange(n_rows) % 2
    X = np.column_stack([rng.normal(size=(n_rows, 3)), one_hot, np.full(n_rows, 0.1)])
    VI = np.linalg.pinv(np.cov(X.T), 1e-12)
    expected = cdist(X, X, "mahalanobis", VI=VI)
    for options in {}, {"VI": VI}, fit_metric_options(X, "mahalanobis", {}):
        result = fc.pairwise_distances(X, metric="mahalanobis", **options)
        assert_allclose(result, expected, atol=1e-8)
    result = fc.silhouette_samples(X, labels, metric="mahalanobis", sample_weight=[1] * n_rows)
    assert_allclose(result, silhouettes(expected, labels), atol=1e-8)


def test_seuclidean_ignores_a_constant_feature():
    X = make_blob_data(30, 3, 2)[0]
    padded = np.column_stack([X, np.full(30, 0.1)])
    for options in {}, fit_metric_options(padded, "seuclidean", {}):
        result = fc.pairwise_distances(padded, metric="seuclidean", **options)
        assert_allclose(result, cdist(X, X, "seuclidean", V=X.var(axis=0, ddof=1)))


@pytest.mark.parametrize(("metric", "key"), [("seuclidean", "V"), ("mahalanobis", "VI")])
@pytest.mark.parametrize("shape", [(), (2,), (9,), (4, 4), (3, 2)])
def test_spread_of_the_wrong_shape(metric, key, shape):
    with pytest.raises(ValueError, match=f"requires {key} of shape"):
        fc.pairwise_distances(make_blob_data(9, 3, 2)[0], metric=metric, **{key: np.ones(shape)})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [6, 200, 1300])
def test_collinear_rows_score_zero(dtype, convert, n_rows):
    rng = np.random.default_rng(n_rows)
    X = convert(np.outer(rng.uniform(0.1, 9, n_rows), rng.normal(size=5)).astype(dtype))
    labels = np.arange(n_rows) % 3
    assert not fc.silhouette_samples(X, labels, metric="cosine").any()
    assert fc.dunn_score(X, labels, metric="cosine") == 0


def test_spearman():
    X, labels = make_blob_data(40, 9, 3)
    expected = 1 - spearmanr(X.round(), axis=1).statistic
    assert_allclose(fc.pairwise_distances(X.round(), metric="spearman"), expected, atol=1e-14)
    result = fc.silhouette_samples(X.round(), labels, metric="spearman")
    assert_allclose(result, silhouettes(expected, labels), atol=1e-12)


def test_unknown_metric_lists_the_valid_names():
    for function, args in (fc.pairwise_distances, ()), (fc.silhouette_score, (Y4,)):
        with pytest.raises(ValueError, match=r"'spearman'.*'pearson'.*use 'correlation'"):
            function(X4, *args, metric="pearson")


@pytest.mark.parametrize("metric", ["euclidean", lambda x, y: abs(x - y).sum()])
def test_working_memory_is_not_an_option_of_the_metric(metric):
    assert fc.silhouette_score(X4, Y4, metric=metric, working_memory=64) == pytest.approx(47 / 63)


def test_a_sample_of_one_cluster_names_sample_size():
    with pytest.raises(ValueError, match="sample_size=5 drew 1 of the 2 clusters"):
        fc.silhouette_score(np.eye(99), [1] + [0] * 98, sample_size=5, random_state=0)


def test_unknown_metric_error_omits_no_name():
    with pytest.raises(ValueError, match="'pearson'") as error:
        fc.silhouette_score(X4, Y4, metric="pearson")
    assert [name for name in FORMULAS if repr(name) not in str(error.value)] == []


def test_mahalanobis_covariance_is_summed_in_interruptible_blocks(monkeypatch):
    X, block_sizes = make_blob_data(600, 5, 2)[0], []

    class RecordingArray(np.ndarray):
        def __matmul__(self, other):
            block_sizes.append(len(other))
            return np.asarray(self) @ np.asarray(other)

    monkeypatch.setattr(whitening, "_BLOCK_PRODUCTS", 256 * 5**2)
    factor = whitening.fit_whitening(X.view(RecordingArray), SimpleNamespace(fitted_option="VI"))[0]
    assert block_sizes == [256, 256, 88]
    assert_allclose(factor @ factor.T, np.linalg.inv(np.cov(X.T)), atol=1e-12)


def test_interrupt_stops_mahalanobis_whitening_after_one_block(monkeypatch):
    block_sizes = []

    def interrupt_block(_, rows, *args, **options):
        block_sizes.append(len(rows))
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "einsum", interrupt_block)
    with pytest.raises(KeyboardInterrupt):
        whitening.Whitening(np.eye(1500)).transform_rows(np.zeros((6000, 1500)), n_jobs=1)
    assert len(block_sizes) == 1
    assert block_sizes[0] <= 300
