"""Extreme values and weights, against formulas in long double precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclust import metrics as fc
from fastclust._distances import streamed
from fastclust._distances.samples import fit_metric_options
from tests.reference.distances import FORMULAS, dunn, silhouettes
from tests.samples import make_blob_data

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).maxexp <= 1024, reason="The reference needs a wider exponent."
)
X4, Y4 = np.array([[0.0], [1], [4], [5]]), [0, 0, 1, 1]
VI = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 30]])
CASES = {
    **{
        name: (name, {}, np.array)
        for name in FORMULAS.keys() - {"minkowski", "seuclidean", "mahalanobis"}
        if name not in ("hamming", "jaccard", "haversine")
    },
    "minkowski": ("minkowski", {"p": 3}, np.array),
    "seuclidean": ("seuclidean", {"V": np.array([0.01, 1, 7])}, np.array),
    "mahalanobis": ("mahalanobis", {"VI": VI}, np.array),
    "sparse euclidean": ("euclidean", {}, sparse.csr_array),
    "sparse manhattan": ("manhattan", {}, sparse.csr_array),
}
EXTREMES = [
    (np.float32, [1e30]),
    (np.float32, [9.97e36]),
    (np.float32, [1e-30]),
    (np.float64, [9.97e36]),
    (np.float64, [1e200]),
    (np.float64, [1e308]),
    (np.float64, [1e-200]),
    (np.float64, [1.7e308, 1e-300]),
]


def compute_reference(X, Y, metric, **options):
    X, Y = X.astype(np.longdouble), Y.astype(np.longdouble)
    with np.errstate(all="ignore"):
        return np.array([FORMULAS[metric](x, Y, **options) for x in X])


def make_extreme_data(seed, dtype, values, n_rows=45):
    """Blobs with extreme cells, extreme rows and a cluster of extreme rows."""
    rng = np.random.default_rng(seed)
    X, labels = make_blob_data(n_rows, 3, 3)
    for value in values:
        rows = rng.choice(n_rows, 6, replace=False)
        X[rows[:2], rng.integers(3)] = value
        X[rows[2:]] = value * rng.uniform(-1, 1, (4, 3))
        labels[rows[3:]] = labels.max() + 1
        labels[rows[:3]] = 0
    return X.astype(dtype), labels


@pytest.mark.parametrize("case", sorted(CASES))
@pytest.mark.parametrize("seed", range(len(EXTREMES)))
def test_extreme_values_affect_no_other_result(case, seed):
    (metric, options, convert), (dtype, values) = CASES[case], EXTREMES[seed]
    X, labels = make_extreme_data(seed, dtype, values)
    if metric == "nan_euclidean":
        X[::7, 1] = np.nan
    tolerance = 1e-5 if dtype == np.float32 else 1e-11
    is_angular = metric in ("cosine", "correlation")
    close = {"rtol": tolerance, "atol": tolerance if is_angular else 0}
    expected = compute_reference(X, X, metric, **options)
    result = fc.pairwise_distances(convert(X), metric=metric, **options)
    with np.errstate(over="ignore"):
        rounded = expected.astype(result.dtype)
    assert_allclose(result, rounded, **close)
    blocks = fc.pairwise_distances_chunked(
        convert(X[:9]), convert(X), metric=metric, working_memory=1e-3, **options
    )
    assert_allclose(np.vstack(list(blocks)), rounded[:9], **close)
    for n_queries in 3, 35:
        indices, minima = fc.pairwise_distances_argmin_min(
            convert(X[:n_queries]), convert(X[35:]), metric=metric, metric_kwargs=options
        )
        block = expected[:n_queries, 35:]
        assert_allclose(minima, rounded[:n_queries, 35:].min(axis=1), **close)
        chosen = block[np.arange(n_queries), indices]
        assert (chosen <= block.min(axis=1) * (1 + tolerance) + close["atol"]).all()
    result = fc.silhouette_samples(convert(X), labels, metric=metric, **options)
    assert_allclose(result, silhouettes(expected, labels), atol=tolerance)
    result = fc.dunn_score(convert(X), labels, metric=metric, **options)
    assert_allclose(result, float(dunn(expected, labels)), **close)


@pytest.mark.parametrize(
    ("metric", "n_features"), [("euclidean", 1), ("euclidean", 14), ("sqeuclidean", 3), ("l1", 3)]
)
@pytest.mark.parametrize(
    ("dtype", "value"), [(np.float32, 9.97e36), (float, 1e200), (float, 1e308), (float, 1e-200)]
)
def test_outlier_does_not_affect_any_silhouette_algorithm(metric, n_features, dtype, value):
    X, labels = make_blob_data(1200, n_features, 3)
    X = X.astype(dtype) + (100 if value < 1 else 0)
    expected = fc.silhouette_samples(X, labels, metric=metric)
    extended = np.vstack([X, np.full((1, n_features), value, dtype)])
    result = fc.silhouette_samples(extended, [*labels, 9], metric=metric)
    assert_allclose(result[:-1], expected, atol=1e-5 if dtype == np.float32 else 1e-11)


@pytest.mark.parametrize(("dtype", "value"), [(np.float32, 1e30), (float, 1e200), (float, 1e308)])
def test_outlier_in_streamed_rows_and_in_the_estimate(dtype, value, monkeypatch):
    monkeypatch.setattr(streamed, "_BLOCK_VALUES", 500)
    X, labels = make_blob_data(4000, 2, 3)
    X, labels = np.vstack([X, [value, 0]]).astype(dtype), np.append(labels, 9)
    for pair in (X, X[:3]), (X[-3:], X):
        expected = compute_reference(*pair, "euclidean").astype(dtype)
        assert_allclose(fc.euclidean_distances(*pair), expected, rtol=1e-6)
        assert_array_equal(fc.pairwise_distances_argmin(*pair), expected.argmin(axis=1))
    _, low, high = fc.silhouette_estimate(X, labels, tol=0.02, random_state=0)
    assert low < fc.silhouette_score(X[:-1], labels[:-1]) < high


def test_minkowski_beside_the_largest_floats():
    assert fc.pairwise_distances([[0], [0.1], [4e307]], metric="minkowski", p=3)[0, 1] == 0.1


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("value", [1e30, 1e200, 1e308])
def test_fitted_spread_with_a_row_of_fill_values(metric, value):
    # Results converge as the outlier recedes, so a moderate one gives their limit.
    X, labels = make_blob_data(40, 3, 2)
    limit, extreme = (np.vstack([X, [fill] * 3]) for fill in (1e7, value))
    limit, labels = limit.astype(np.longdouble), [*labels, 9]
    if metric == "seuclidean":
        expected = compute_reference(limit, limit, metric, V=limit.var(axis=0, ddof=1))
    else:
        basis = np.linalg.qr((limit - limit.mean(axis=0)).astype(float))[0] * len(X) ** 0.5
        expected = compute_reference(basis, basis, "euclidean")
        assert_allclose(fc.pairwise_distances(extreme, metric=metric), expected, atol=1e-4)
    options = fit_metric_options(extreme, metric, {})
    result = fc.pairwise_distances(X[:9], X, metric, **options)
    assert_allclose(result, expected[:9, :-1], atol=1e-4)
    result = fc.silhouette_samples(extreme, labels, metric=metric)
    assert_allclose(result, silhouettes(expected, labels), atol=1e-4)


def compute_weighted_silhouettes(D, labels, weights):
    values = np.zeros(len(D))
    for i, row in enumerate(D):
        others = weights.astype(np.longdouble)
        others[i] -= min(others[i], 1)
        means = {k: np.average(row[labels == k], None, others[labels == k]) for k in set(labels)}
        within, nearest = means.pop(labels[i]), min(means.values())
        values[i] = (nearest - within) / max(within, nearest)
    return values


@pytest.mark.parametrize("weight", [1e-9, 1e-18, 1e-300, 5e-324])
def test_negligible_weight_beside_a_whole_one(weight):
    result = fc.silhouette_samples(X4, Y4, sample_weight=[1, weight, 1, 1])
    assert result[0] == pytest.approx(7 / 9, rel=1e-14)


@pytest.mark.parametrize(
    ("metric", "n_rows", "convert"),
    [
        ("euclidean", 60, np.array),
        ("euclidean", 200, np.float32),
        ("sqeuclidean", 1100, np.array),
        ("manhattan", 1100, np.array),
        ("cosine", 100, sparse.csr_array),
    ],
)
@pytest.mark.parametrize("scales", [(1e-18, 1, 1), (1e-300, 1e307, 1e-320), (1e307, 1e307, 1e307)])
def test_extreme_weights(metric, n_rows, convert, scales):
    X, labels = make_blob_data(n_rows, 3, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows) * np.take(scales, labels)
    weights[np.flatnonzero(labels == 0)[0]] = 1
    expected = compute_weighted_silhouettes(compute_reference(X, X, metric), labels, weights)
    options = {"metric": metric, "sample_weight": weights}
    tolerance = 1e-5 if convert is np.float32 else 1e-11
    assert_allclose(fc.silhouette_samples(convert(X), labels, **options), expected, atol=tolerance)
    mean = np.average(expected, None, weights.astype(np.longdouble))
    assert fc.silhouette_score(convert(X), labels, **options) == pytest.approx(mean, abs=tolerance)
