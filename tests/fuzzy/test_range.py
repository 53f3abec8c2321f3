"""An extreme value or weight leaves the results of the other rows unchanged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from fastclust import FuzzyCMeans
from fastclust.fuzzy import xie_beni_score
from fastclust.fuzzy._rows import as_chunked_rows, sample_rows
from tests.fuzzy.models import every_model, make_overlapping_blobs
from tests.reference import cmeans as reference

pytestmark = pytest.mark.filterwarnings("error")
every_fill_value = pytest.mark.parametrize(
    "fill_value",
    [
        *map(np.float32, [1e12, 1e30, 9.97e36, np.finfo(np.float32).min]),
        *map(np.float64, [1e20, 9.97e36, -1e100, 1e200, 1e300, np.finfo(np.float64).max]),
    ],
    ids=repr,
)


def append_fill_rows(X, fill_value, count, columns):
    fill_rows = np.repeat(X[:1], count, axis=0).astype(fill_value.dtype)
    fill_rows[:, columns] = fill_value
    return np.concatenate([X.astype(fill_value.dtype), fill_rows])


@every_model
@every_fill_value
@pytest.mark.parametrize(("seed", "count", "columns"), [(0, 1, slice(None)), (1, 7, 0)])
def test_fill_rows_do_not_affect_other_rows(create_model, fill_value, seed, count, columns):
    X, start = make_overlapping_blobs(150, 3 + 4 * seed, 3, seed)
    X = X.astype(fill_value.dtype).astype(np.float64)

    def fit_with(value):
        init = append_fill_rows(start.astype(fill_value.dtype), value, 1, columns)
        model = create_model(4, init=init, max_iter=5, tol=0)
        return model.fit(append_fill_rows(X, value, count, columns))

    model, expected = fit_with(fill_value), fit_with(np.float64(2.0**40))
    error = 1e-6 if fill_value.dtype == np.float32 else 1e-9
    assert_allclose(model.cluster_centers_[:3], expected.cluster_centers_[:3], atol=error)
    assert_allclose(model.membership_, expected.membership_, atol=error)
    assert model.objective_ == pytest.approx(expected.objective_, rel=error)
    assert_array_equal(model.predict(X), model.labels_[:150])


@every_model
@every_fill_value
def test_default_fit_isolates_a_fill_row(create_model, fill_value):
    model = create_model(3, random_state=0).fit(
        np.array([[0], [1], [4], [5], [fill_value]], type(fill_value))
    )
    assert adjusted_rand_score(model.labels_, [0, 0, 1, 1, 2]) == 1
    assert_allclose(np.sort(model.cluster_centers_[model.labels_[[0, 2]], 0]), [0.5, 4.5], atol=0.1)


@every_fill_value
def test_fill_row_does_not_affect_convergence_or_the_fuzzifier(fill_value):
    X = make_overlapping_blobs(300, 12, 3)[0]
    expected = FuzzyCMeans(3, random_state=0).fit(X)
    model = FuzzyCMeans(4, random_state=0).fit(append_fill_rows(X, fill_value, 1, 2))
    assert model.m_ < 2
    expected.set_params(m=model.m_, init=model.cluster_centers_[model.labels_[:3]], tol=1e-9)
    assert_allclose(expected.fit(X).cluster_centers_, expected.init, atol=1e-3)


@every_model
@every_fill_value
def test_fill_row_does_not_affect_other_predictions(create_model, fill_value):
    X, start = make_overlapping_blobs(100, 3, 3)
    model = create_model(3, init=start).fit(X.astype(fill_value.dtype))
    queries = append_fill_rows(X, fill_value, 1, 0)
    assert_array_equal(model.predict_proba(queries)[:100], model.membership_)
    assert_array_equal(model.predict(queries)[:100], model.labels_)
    if abs(float(fill_value)) < 1e150:
        assert 0.1 < -model.score(queries) / float(fill_value) ** 2 < 1.001


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [1e50, 1e200, 1e307])
def test_extreme_weight_does_not_affect_other_clusters(create_model, dtype, weight):
    X, start = make_overlapping_blobs(150, 3, 3)
    X, start = (np.vstack([array, [30, 30, 30]]).astype(dtype) for array in (X, start))
    model, expected = (
        create_model(4, init=start, tol=1e-7).fit(X, sample_weight=np.append(np.ones(150), last))
        for last in (weight, 1e20)
    )
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-6)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)


@every_fill_value
def test_xie_beni_score_with_a_fill_row(fill_value):
    X, centers = make_overlapping_blobs(101, 3, 3)
    U = reference.memberships(X, centers, 2)
    expected = xie_beni_score(X, U, centers) * 101 / 102
    X, centers = (append_fill_rows(a, fill_value, 1, slice(None)) for a in (X, centers))
    U = np.vstack([np.pad(U, [(0, 0), (0, 1)]), [0, 0, 0, 1]]).astype(fill_value.dtype)
    assert xie_beni_score(X, U, centers) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("distance", [1e4, 1e9, 1e200, np.finfo(np.float64).max])
def test_seeding_keeps_small_clusters_at_different_distances(seed, distance):
    X, y = np.random.default_rng(seed).normal(size=(30_000, 2)), np.zeros(30_000)
    X[100:103], y[100:103] = distance, 1
    X[7000:7005] += 1000
    y[7000:7005] = 2
    assert adjusted_rand_score(y, FuzzyCMeans(3, random_state=seed).fit_predict(X)) == 1


@pytest.mark.parametrize("seed", range(8))
def test_seeding_keeps_a_small_cluster_that_the_pilot_sample_contains(seed):
    X, y = np.random.default_rng(seed).normal(size=(60_000, 2)), np.zeros(60_000)
    row = int(sample_rows(as_chunked_rows(np.arange(60_000.0)[:, None], 2, 1), 512)[0][9, 0])
    X[row : row + 3] += 1000
    y[row : row + 3] = 1
    assert adjusted_rand_score(y, FuzzyCMeans(2, random_state=seed).fit_predict(X)) == 1
