import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastclust
from tests.reference import distances as reference


def make_rows(n_rows, n_features, missing_fraction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    X[rng.random(X.shape) < missing_fraction] = np.nan
    return X


def compute_distances(X, Y=None):
    return fastclust.pairwise_distances(X, Y, "nan_correlation")


@pytest.mark.parametrize(("n_features", "missing_fraction"), [(1, 0), (5, 0.4), (40, 0), (40, 0.2)])
def test_distances_equal_pandas_and_the_definition(n_features, missing_fraction):
    X = make_rows(60, n_features, missing_fraction)
    D = compute_distances(X)
    assert_allclose(D, 1 - pd.DataFrame(X.T).corr(), atol=1e-12)
    assert_allclose(D, reference.nan_correlation(X, X), atol=1e-13)
    assert_array_equal(D, D.T)
    assert not np.nan_to_num(D.diagonal()).any()
    assert_array_equal(compute_distances(X[:9], X[9:]), D[:9, 9:])


@pytest.mark.parametrize("outlier", [1e9, 1e200])
def test_offsets_scales_and_unshared_outliers_lose_no_digits(outlier):
    X = make_rows(40, 12, 0.1)
    X[:10] += 1e9
    X[10:15] *= 1e-300
    X[15:20] *= 1e300
    X[20:25, :7] = outlier
    X[25:, :7] = np.nan
    assert_allclose(compute_distances(X), reference.nan_correlation(X, X), atol=1e-13)


def test_rows_that_are_constant_over_the_shared_features_are_skipped_by_argmin():
    X = np.tile([1, 2, 4, np.nan, np.nan, np.nan, np.nan], (40, 1))
    Y = [[0.1, 0.1, 0.1, 5, 6, 7, 8], [np.nan] * 7, [3, 2, 0, 0, 0, 0, 0]]
    assert_allclose(compute_distances(X, Y)[0], [np.nan, np.nan, 2])
    assert_array_equal(fastclust.pairwise_distances_argmin(X, Y, metric="nan_correlation"), 2)


def test_scores_equal_those_of_the_matrix():
    X, labels = make_rows(70, 30, 0.2), np.arange(70) % 3
    D = reference.nan_correlation(X, X)
    expected = reference.silhouettes(D, labels)
    options = {"metric": "nan_correlation"}
    assert_allclose(fastclust.silhouette_samples(X, labels, **options), expected, atol=1e-13)
    assert_allclose(fastclust.evaluate(X, labels, **options)["silhouette"], expected.mean())
    assert_allclose(fastclust.dunn_score(X, labels, **options), reference.dunn(D, labels))


def test_infinity_and_options_are_rejected():
    with pytest.raises(ValueError, match="Y contains infinity"):
        compute_distances([[1, 2]], [[1, np.inf]])
    with pytest.raises(TypeError, match=r"takes no options; got \['p'\]"):
        fastclust.pairwise_distances([[1, 2]], metric="nan_correlation", p=3)
