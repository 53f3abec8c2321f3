import numpy as np
import pytest

from fastclust.fuzzy import (
    FuzzyCMeans,
    fuzzy_silhouette_score,
    partition_coefficient,
    partition_entropy,
    xie_beni_score,
)
from tests.fuzzy.models import IRIS, IRIS_START, make_overlapping_blobs
from tests.reference import cmeans as reference


def test_iris():
    model = FuzzyCMeans(3, init=IRIS_START, tol=1e-10).fit(IRIS)
    U = model.membership_
    assert partition_coefficient(U) == pytest.approx(0.7833975, abs=1e-7)
    assert partition_entropy(U) == pytest.approx(0.3954916, abs=1e-7)
    assert xie_beni_score(IRIS, U, model.cluster_centers_) == pytest.approx(0.136908, abs=1e-6)
    assert fuzzy_silhouette_score(IRIS, U) == pytest.approx(0.620774, abs=1e-6)
    squared = fuzzy_silhouette_score(IRIS, U, metric="sqeuclidean")
    assert squared == pytest.approx(0.8091446, abs=1e-7)


@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1), ("f8", 1e160), ("f8", 1e-160), ("f4", 1)])
@pytest.mark.parametrize("m", [1, 2, 2.6])
def test_definitions(dtype, scale, m):
    X, centers = make_overlapping_blobs(1001, 7, 5)
    U = np.random.default_rng(0).dirichlet(np.ones(5), len(X))
    J = (U**m * reference.squared_distances(X, centers)).sum()
    separation = np.sort(reference.squared_distances(centers, centers))[:, 1].min()
    expected = [(U**2).sum(), -(U * np.log(U)).sum(), J / separation]
    X, U, centers = (a.astype(dtype) for a in (X * scale, U, centers * scale))
    result = [partition_coefficient(U), partition_entropy(U), xie_beni_score(X, U, centers, m)]
    assert result == pytest.approx(np.divide(expected, len(X)), rel=50 * float(np.finfo(dtype).eps))


def test_limits():
    assert (partition_coefficient(np.eye(3)), partition_entropy(np.eye(3))) == (1, 0)
    assert xie_beni_score([[0], [1]], np.eye(2), [[0.5], [0.5]]) == np.inf


@pytest.mark.parametrize(
    ("U", "message"),
    [(np.full((2, 6), 0.5), "sum to 1"), ([[1.5, -0.5]], "non-negative"), ([[np.nan, 1]], "NaN")],
)
def test_bad_memberships(U, message):
    with pytest.raises(ValueError, match=message):
        partition_entropy(U)


def test_mismatched_shapes():
    with pytest.raises(ValueError, match="inconsistent numbers"):
        xie_beni_score(IRIS, np.eye(3), IRIS_START)
    with pytest.raises(ValueError, match="centers must"):
        xie_beni_score(IRIS[:3], np.eye(3), IRIS_START[:2])


@pytest.mark.parametrize("shape", [(1, 2), (7, 3), (1031, 2), (2100, 9), (45, 70)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_row_is_summed_and_checked(shape, order):
    U = np.random.default_rng(0).dirichlet(np.ones(shape[1]), shape[0]).copy(order)
    assert partition_coefficient(U) == pytest.approx((U**2).sum() / len(U), rel=1e-14)
    assert partition_entropy(U) == pytest.approx(-(U * np.log(U)).sum() / len(U), rel=1e-14)
    for row in 0, len(U) // 2, -1:
        for value in -0.01, 1.2, np.nan, np.inf:
            invalid = U.copy(order)
            invalid[row, -1] = value
            for compute_index in partition_coefficient, partition_entropy:
                with pytest.raises(ValueError, match=r"U must|U contains"):
                    compute_index(invalid)
