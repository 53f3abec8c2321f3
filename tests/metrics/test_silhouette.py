import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from fastclust import config_context
from fastclust import metrics as fc
from tests.reference.distances import distances, silhouettes
from tests.samples import METRICS, list_input_formats, make_blob_data, make_data_for_metric

X4, Y4 = np.array([[0.0], [1], [4], [5]]), [0, 0, 1, 1]
# An input for each algorithm: its metric, n_samples, n_features and container.
METHODS = {
    "tiles": ("euclidean", 300, 3, np.array),
    "products": ("euclidean", 700, 14, np.array),
    "line": ("euclidean", 900, 1, np.array),
    "sorted l1": ("manhattan", 1500, 3, np.array),
    "centroids": ("sqeuclidean", 1300, 3, np.array),
    "cosine centroids": ("cosine", 1300, 3, np.array),
    "correlation centroids": ("correlation", 1300, 4, np.array),
    "sparse row blocks": ("manhattan", 200, 6, sparse.csr_array),
    "sparse centroids": ("cosine", 200, 6, sparse.csr_array),
}


@pytest.fixture(params=METHODS.values(), ids=METHODS)
def method(request):
    metric, n, d, convert = request.param

    def values(X, labels, **options):
        return fc.silhouette_samples(convert(X), labels, metric=metric, **options)

    return values, metric, *make_blob_data(n, d, 19)


def test_published_values():
    X = make_blobs(500, 2, centers=4, random_state=1)[0]
    three, four = (KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in (3, 4))
    assert fc.silhouette_score(X, three) == pytest.approx(0.5882004012129721, rel=1e-13)
    assert fc.silhouette_score(X, four) == pytest.approx(0.6505186632729437, rel=1e-13)
    assert_allclose(fc.silhouette_samples(X, three)[:3], [0.62982017, 0.5034877, 0.56148795])


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric(metric):
    X, labels, options = make_data_for_metric(metric, 120)
    actual = fc.silhouette_samples(X, labels, metric=metric, **options)
    assert_allclose(actual, silhouettes(distances(X, X, metric, **options), labels), atol=1e-13)
    if metric != "nan_euclidean":
        assert_allclose(
            actual, sk.silhouette_samples(X, labels, metric=metric, **options), atol=1e-9
        )


def test_each_method(method):
    values, metric, X, labels = method
    labels[0] = 99
    before = X.copy()
    assert_allclose(values(X, labels), silhouettes(distances(X, X, metric), labels), atol=1e-12)
    assert_array_equal(X, before)


def test_row_order_names_scale_and_shift_do_not_matter(method):
    values, metric, X, labels = method
    X, order = (X * 1024).round() + 0.5, np.random.default_rng(1).permutation(len(X))
    expected = values(X, labels)
    assert_allclose(values(X[order], (50 - labels[order]).astype(str)), expected[order], atol=1e-12)
    for scale in 1e160, 1e-170:
        assert_allclose(values(X * scale, labels), expected, atol=1e-12)
    if metric != "cosine":
        assert_allclose(values(X + 1.7e9, labels), expected, atol=1e-12)


def test_weights_repeat_rows_and_noise_excludes_them(method):
    values, _, X, labels = method
    weights = np.random.default_rng(2).integers(0, 9, len(X)).clip(max=2)
    repeats = np.arange(len(X)).repeat(weights * (labels != 3))
    weighted = values(X, labels, sample_weight=weights, noise_label=3)
    assert_allclose(weighted[repeats], values(X[repeats], labels[repeats]), atol=1e-12)
    assert_array_equal(np.isnan(weighted), (weights == 0) | (labels == 3))
    assert_allclose(
        values(X, labels, sample_weight=[1e-60] * len(X)), values(X, labels), atol=1e-12
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "chebyshev"])
@pytest.mark.parametrize("k", [3, 70, 2000])
def test_threads_give_identical_results(metric, k):
    X, labels = make_blob_data(5000, 4, k)
    one, many = (fc.silhouette_samples(X, labels, metric=metric, n_jobs=j) for j in (1, 5))
    assert_array_equal(one, many)
    D = fc.pairwise_distances(X, metric=metric)
    assert_allclose(one, fc.silhouette_samples(D, labels, metric="precomputed"), atol=1e-12)


@pytest.mark.parametrize(("n", "d"), [(100, 3), (1200, 3), (600, 300)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_float32(n, d, metric):
    X, labels = make_blob_data(n, d, 12)
    X = X.astype(np.float32)
    actual = fc.silhouette_samples(X, labels, metric=metric)
    assert actual.dtype == sk.silhouette_samples(X, labels, metric=metric).dtype
    assert_allclose(
        actual, fc.silhouette_samples(X.astype(float), labels, metric=metric), atol=2e-6
    )


@pytest.mark.parametrize("X", [X4, X4 + 1.7e9, X4 * 1e160, (X4 * 1e20).astype(np.float32)])
def test_extreme_values(X):
    assert fc.silhouette_score(X, Y4) == pytest.approx(
        47 / 63, rel=4 * float(np.finfo(X.dtype).eps)
    )


def test_small_cases():
    assert_allclose(fc.silhouette_samples(X4, [0, 0, 2, 7]), [0.75, 2 / 3, 0, 0])
    noisy = np.vstack([X4, [[-50], [60]]]), [*Y4, -1, -1]
    assert fc.silhouette_score(*noisy, noise_label=-1) == pytest.approx(47 / 63)
    assert fc.silhouette_score(X4, Y4, sample_weight=[2, 1, 1, 1]) == pytest.approx(0.801010)


def test_macro_average_counts_each_cluster_once():
    X, labels = make_blob_data(90, 2, 9)
    labels = labels.clip(max=2)
    means = pd.Series(sk.silhouette_samples(X, labels)).groupby(labels).mean()
    assert fc.silhouette_score(X, labels, average="macro") == pytest.approx(means.mean())


@pytest.mark.parametrize("n", [30, 1100])
@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_zero_rows_under_the_cosine(n, convert):
    X, labels = make_blob_data(n, 3, 3)
    D = distances(X, X, "cosine")
    X[:7], D[:7], D[:, :7] = 0, 1, 1
    actual = fc.silhouette_samples(convert(X), labels, metric="cosine")
    assert_allclose(actual, silhouettes(D, labels), atol=1e-12)


def test_identical_rows_score_zero(method):
    values, _, X, labels = method
    assert not values(np.tile(X[0], (len(X), 1)), labels).any()


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_variances_are_fitted_to_included_rows(metric):
    X, labels = make_blob_data(60, 3, 3)
    weights = np.arange(60) % 3
    expected = sk.silhouette_score(X.repeat(weights, 0), labels.repeat(weights), metric=metric)
    assert fc.silhouette_score(X, labels, metric=metric, sample_weight=weights) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
def test_precomputed(convert):
    X, labels = make_blob_data(101, 2, 4)
    X[1] = X[0]
    D = convert(distances(X, X))
    for options in {}, {"noise_label": 2}, {"sample_size": 40, "random_state": 0}:
        actual = fc.silhouette_score(D, labels, metric="precomputed", **options)
        assert actual == pytest.approx(fc.silhouette_score(X, labels, **options), rel=1e-12)


def test_sample_size_draws_sklearns_rows():
    X, labels = make_blob_data(300, 2, 4)
    options = {"sample_size": 50, "random_state": 7}
    expected = sk.silhouette_score(X, labels, **options)
    assert fc.silhouette_score(X, labels, **options) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("working_memory", [1e-3, 64])
def test_metrics_without_a_kernel(working_memory):
    X, labels = make_blob_data(40, 8, 3)
    for Z, metric in (X > 0, "russellrao"), (X, lambda x, y: abs(x - y).min()):
        with config_context(working_memory=working_memory):
            actual = fc.silhouette_samples(Z, labels, metric=metric)
        assert_allclose(actual, sk.silhouette_samples(Z, labels, metric=metric))


def test_every_form_of_input(tmp_path):
    X, labels = make_blob_data(30, 4, 2)
    X, names = X.round(), pd.Categorical(np.array(["b", "a"])[labels], ["a", "unused", "b"])
    for form in list_input_formats(X, tmp_path):
        assert_allclose(fc.silhouette_samples(form, names), silhouettes(distances(X, X), labels))


@pytest.mark.parametrize("k", [2, 10_000])
def test_memory_is_linear_whatever_k_is(k):
    X, labels = make_blob_data(20_000, 16, k)
    fc.silhouette_score(X[:500], labels[:500] % 2)
    tracemalloc.start()
    fc.silhouette_score(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(X)


D4 = distances(X4, X4)
PRECOMPUTED = {"metric": "precomputed"}
CONSTANT_ROW = [[0, 1], [1, 0], [2, 2], [3, 1]]


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        (X4, [0] * 4, {}, "Number of labels is 1"),
        (X4, range(4), {}, "Number of labels is 4"),
        (X4, [0, 1], {}, "inconsistent numbers"),
        (X4 * np.nan, Y4, {}, "contains NaN"),
        (X4, Y4, {"average": "mean"}, "'average' parameter"),
        (X4, Y4, {"sample_size": 0}, "'sample_size' parameter"),
        (X4, Y4, {"metric": "euclid"}, "'metric' parameter"),
        (CONSTANT_ROW, Y4, {"metric": "correlation"}, "Row 2 of X is constant"),
        (CONSTANT_ROW, [5, 0, 1, 1], {"metric": "correlation", "noise_label": 5}, "Row 2 of"),
        ([[0, np.nan], [1, 1], [np.nan, 4], [5, 5]], Y4, {"metric": "nan_euclidean"}, "in common"),
        (X4, Y4, PRECOMPUTED, "requires shape"),
        (D4 + 1, Y4, PRECOMPUTED, "non-zero elements on the diagonal"),
        (-D4, Y4, PRECOMPUTED, "Negative values"),
        (np.where(D4 == 5, np.nan, D4), Y4, PRECOMPUTED, "contains NaN"),
        (kneighbors_graph(X4, 1, mode="distance"), Y4, PRECOMPUTED, "distances are missing"),
    ],
)
def test_bad_input(X, labels, options, message):
    with pytest.raises(ValueError, match=message):
        fc.silhouette_score(X, labels, **options)


@pytest.mark.parametrize(("n", "d"), [(9000, 3), (350, 200), (1100, 300)])
def test_block_size_does_not_change_the_bits(n, d):
    X, labels = np.random.default_rng(0).normal(size=(n, d)), np.arange(n) % 40
    expected = fc.silhouette_samples(X, labels, n_jobs=1)
    for n_jobs in 2, 16:
        assert_array_equal(fc.silhouette_samples(X, labels, n_jobs=n_jobs), expected)
    if n < 2000:
        assert_allclose(expected, sk.silhouette_samples(X, labels), atol=1e-12)
