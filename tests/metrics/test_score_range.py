"""Scores of extreme values and weights, against exact rational arithmetic."""

import sys

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastclust
from fastclust.metrics._supervised import contingency_table as table_module
from fastclust.metrics._supervised import expected_information as information_module
from tests.reference.label_scores import compute_weighted_scores
from tests.reference.traces import compute_exact_scores

pytestmark = pytest.mark.filterwarnings("error")

ROW_COUNT = 18
EXTREME_WEIGHTS = [1e307, 1.7e308, 1e-300, 1e18, 1e-18, 1e9, 0.3]
EXTREME_VALUES = [np.float32(9.97e36), 1e200, 1e308, -1.7e308, 1e-200, 1e90]


def to_wide_sparse(X):
    X = sparse.csr_array(X)
    X.resize(X.shape[0], 100_000)
    return X


def assert_exact_or_raises(name, expected, *args, atol=0.0, **options):
    score, values = getattr(fastclust, name), np.array(expected, object)
    if any(v > sys.float_info.max or (v and not float(v) and not atol) for v in values.flat):
        with pytest.raises(ValueError, match="outside the range of float64"):
            score(*args, **options)
    else:
        result = score(*args, **options)
        assert_allclose(result, values.astype(float), 1e-10, max(atol, 1e-320), err_msg=name)


def generate_weights(rng, extreme, labels):
    """One row, one row of each cluster, one cluster or all rows have the extreme weight."""
    for rows in [0], [7], np.unique(labels, return_index=True)[1], labels == 1, slice(None):
        weights = rng.integers(1, 4, len(labels)).astype(float)
        weights[rows] = extreme * rng.uniform(0.5, 1, len(labels))[rows]
        yield weights
    yield rng.choice([extreme, 1, 1e-300, 1e307], len(labels)) * rng.uniform(0.5, 1, len(labels))


def make_data(rng):
    labels = rng.permutation(ROW_COUNT) % 3
    X = rng.normal(size=(ROW_COUNT, 3)) + 3 * labels[:, None]
    return X * (rng.random(X.shape) < 0.9), labels


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, to_wide_sparse])
@pytest.mark.parametrize("extreme", EXTREME_VALUES)
def test_trace_scores_of_extreme_values(extreme, convert):
    rng = np.random.default_rng(0)
    for index in 0, 9, (0, 1), (9, 2), (slice(None), 0):
        for singleton_row in None, 0, 9:
            X, labels = make_data(rng)
            X = X.astype(np.asarray(extreme).dtype)
            X[index] = extreme
            if singleton_row is not None:
                labels[singleton_row] = 3
            for name, expected in compute_exact_scores(X, labels, np.ones(len(X))).items():
                assert_exact_or_raises(name, expected, convert(X), labels)


@pytest.mark.parametrize("convert", [np.asarray, to_wide_sparse])
@pytest.mark.parametrize("extreme", EXTREME_WEIGHTS)
@pytest.mark.parametrize("outlier", [2.5, 1e30, 1e300])
def test_trace_scores_of_extreme_weights(extreme, outlier, convert):
    rng = np.random.default_rng(1)
    X, labels = make_data(rng)
    X[0, 0] = outlier
    for weights in generate_weights(rng, extreme, labels):
        for name, expected in compute_exact_scores(X, labels, weights).items():
            assert_exact_or_raises(name, expected, convert(X), labels, sample_weight=weights)


def test_outlier_does_not_round_centroids_far_from_origin():
    X, labels = make_data(np.random.default_rng(2))
    X += 1e12
    X[0], labels[0] = -1e36, 3
    for name, expected in compute_exact_scores(X, labels, np.ones(len(X))).items():
        assert_exact_or_raises(name, expected, X, labels)


@pytest.mark.parametrize("extreme", EXTREME_WEIGHTS)
@pytest.mark.parametrize("seed", range(2))
def test_label_scores_of_extreme_weights(extreme, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.permutation(ROW_COUNT) % 3, rng.permutation(ROW_COUNT) % 4
    for weights in generate_weights(rng, extreme, a):
        for name, expected in compute_weighted_scores(a, b, weights).items():
            # Scores are bounded by about 1, so their error is absolute.
            atol = 0 if name == "pair_confusion_matrix" else 1e-13
            assert_exact_or_raises(name, expected, a, b, sample_weight=weights, atol=atol)
        assert fastclust.clustering_accuracy(a, a // 2, sample_weight=weights) > 0.4


def test_dask_arrays_with_extreme_values_and_weights():
    rng = np.random.default_rng(3)
    X, a = make_data(rng)
    b, X[4, 1] = rng.permutation(ROW_COUNT) % 4, 1e200
    included = a != 2
    for weights in [*generate_weights(rng, 1.7e308, a), rng.random(ROW_COUNT) * 3][2:]:
        options = {"sample_weight": weights, "noise_label": 2}
        for name, expected in compute_exact_scores(
            X[included], a[included], weights[included]
        ).items():
            assert_exact_or_raises(name, expected, da.from_array(X, (7, 3)), a, **options)
        both_included = included & (b != 2)
        scores = compute_weighted_scores(a[both_included], b[both_included], weights[both_included])
        for name, expected in scores.items():
            assert_exact_or_raises(name, expected, da.from_array(a, 7), b, atol=1e-13, **options)


def test_contingency_matrix_of_extreme_weights():
    a, b = [0, 0, 1, 1], [0, 0, 1, 0]
    for dtype in np.int64, np.float32:
        weights = [1e307, 1e307, 1e-300, 1]
        table = fastclust.contingency_matrix(a, b, sample_weight=weights, dtype=dtype)
        assert table.tolist() == [[2e307, 0], [1, 1e-300]]
    with pytest.raises(ValueError, match="about 1e308, outside the range"):
        fastclust.contingency_matrix(a, b, sample_weight=[1e308] * 4)
    huge = fastclust.mutual_info_score(None, None, contingency=np.eye(2) * 1e308)
    assert_allclose(huge, np.log(2))


@pytest.mark.parametrize("weight", [1, 1000, 10**6])
def test_both_expected_information_kernels_agree(weight):
    rng = np.random.default_rng(4)
    a, b = rng.integers(3, size=200), (rng.random(200) ** 4 * 5).astype(int)
    table = table_module.compute_contingency_table(a, b, np.full(200, weight))
    result = float(information_module._compute_for_extreme_margins(table))
    expected = information_module.compute_expected_information(table)
    assert_allclose(result, expected, rtol=1e-11, atol=1e-15)


def test_evaluate_rounds_scores_outside_float64():
    table = fastclust.evaluate(
        [[0], [1], [4], [5], [1e200]], [0, 0, 1, 1, 2], scores=["inertia", "calinski_harabasz"]
    )
    assert (table["inertia"], table["calinski_harabasz"]) == (1, np.inf)
