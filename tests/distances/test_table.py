from dataclasses import FrozenInstanceError
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust._distances import DenseDistances, create_pairwise_distances
from fastclust._distances.argmin import find_argmin
from fastclust._distances.dispatch import Reduction
from fastclust._distances.matrix import compute_matrix
from fastclust._distances.metric_specs import list_metric_names
from fastclust._typing import MetricName


def create_distances(metric="euclidean"):
    X = np.random.default_rng(0).normal(size=(70, 5))
    return create_pairwise_distances(X[:40], X[40:], metric, {}, 1)


def test_literal_type_lists_every_metric_name():
    assert sorted(get_args(MetricName.__value__)) == list_metric_names()


def test_distances_are_immutable():
    with pytest.raises(FrozenInstanceError):
        create_distances().exponent = 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_fused_reductions_equal_the_generic_ones(metric):
    distances = create_distances(metric)
    expected = compute_matrix.generic(distances, 3, 30, 1)
    assert_array_equal(compute_matrix(distances, 3, 30, 1), expected)
    assert_allclose(find_argmin(distances, 1), find_argmin.generic(distances, 1), rtol=1e-15)


def test_last_applicable_version_is_selected():
    reduction = Reduction(lambda distances, count: "generic")
    reduction.register(DenseDistances)(lambda distances, count: "dense")
    register = reduction.register(DenseDistances, when=lambda distances, count: count > 5)
    register(lambda distances, count: "large")
    distances = create_distances()
    results = [reduction(None, 9), reduction(distances, 1), reduction(distances, count=9)]
    assert results == ["generic", "dense", "large"]
