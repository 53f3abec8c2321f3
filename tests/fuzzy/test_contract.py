"""The estimator contract, and awkward input."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from fastclust import FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans, config_context
from fastclust._execution import progress as progress_module
from fastclust._validation.arrays import as_readonly_array
from tests.fuzzy.models import IRIS, IRIS_START, MODELS, every_model, make_overlapping_blobs
from tests.reference import cmeans as reference

pytestmark = pytest.mark.filterwarnings("error")


@every_model
def test_weights_are_repeats(create_model):
    X, start = make_overlapping_blobs(200, 3, 4)
    repeats = np.random.default_rng(1).integers(4, size=len(X))
    X[repeats == 0] *= 1e200
    weighted = create_model(4, init=start).fit(X, sample_weight=repeats)
    repeated = create_model(4, init=start).fit(X.repeat(repeats, axis=0))
    assert weighted.n_iter_ == repeated.n_iter_
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    assert weighted.score(X, sample_weight=repeats) == pytest.approx(-repeated.objective_)


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_new_rows_are_treated_as_training_rows(create_model, dtype):
    X = IRIS.astype(dtype)
    model = pickle.loads(pickle.dumps(create_model(3, random_state=0).fit(X)))
    part = slice(45, 130, 2)
    assert_array_equal(model.predict(X[part]), model.labels_[part])
    assert_array_equal(model.predict_proba(X[part]), model.membership_[part], strict=True)
    assert model.cluster_centers_.dtype == model.membership_.dtype == dtype
    assert_allclose(model.membership_.sum(axis=1), 1, rtol=1e-6)
    squared = reference.squared_distances(X, model.cluster_centers_)
    assert_allclose(model.transform(X), np.sqrt(squared), rtol=1e-5, strict=True)
    if hasattr(model, "lower_"):
        assert_array_equal(
            model.predict_regions(X[part]), [model.lower_[part], model.boundary_[part]]
        )


@every_model
@pytest.mark.parametrize("n", [2000, 40_000])
def test_result_is_independent_of_n_jobs(create_model, n):
    X = make_overlapping_blobs(n, 8, 5)[0]
    one, three = (
        create_model(5, n_init=3, max_iter=4, tol=0, random_state=0, n_jobs=n_jobs).fit(X)
        for n_jobs in (1, 3)
    )
    assert_array_equal(one.cluster_centers_, three.cluster_centers_)
    assert one.objective_ == three.objective_


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        as_readonly_array,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: X.astype(int),
    ],
)
def test_any_container_gives_the_same_fit(convert):
    X = (IRIS * 10).round()
    model = RoughFuzzyCMeans(3, random_state=0)
    expected = model.fit(X).membership_
    assert_array_equal(model.fit(convert(X)).membership_, expected)


def test_shuffled_columns_raise():
    frame = pd.DataFrame(IRIS, columns=list("abcd"))
    with pytest.raises(ValueError, match="same order"):
        FuzzyCMeans(3).fit(frame).predict(frame[list("dcba")])


@every_model
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        *((np.float64, 10.0**power, 0) for power in (-300, -160, -100, 100, 160, 300)),
        (np.float64, 1, 1.7e9),
        (np.float64, 1, -(2.0**40)),
        (np.float32, 1e25, 0),
        (np.float32, 1e-25, 0),
        (np.float32, 1, 2.0**15),
    ],
)
def test_result_is_invariant_to_scale_and_offset(create_model, dtype, scale, offset):
    X, start = (np.round(values * 256) / 256 for values in make_overlapping_blobs(150, 3, 3))
    plain = create_model(3, init=start).fit(X.astype(dtype))
    moved = (X * scale + offset).astype(dtype)
    model = create_model(3, init=start * scale + offset).fit(moved)
    error = max(np.spacing(dtype(abs(offset))), 100 * np.finfo(dtype).eps)
    assert_allclose((model.cluster_centers_ - offset) / scale, plain.cluster_centers_, atol=error)
    # Labels follow the centers as stored, whose rounding at the offset can decide a near tie.
    centers = (model.cluster_centers_.astype(np.float64) - offset) / scale
    expected = reference.squared_distances(X, centers).argmin(axis=1)
    assert_array_equal(model.labels_, expected)
    assert_array_equal(model.predict(moved), expected)


@every_model
def test_outlier_does_not_affect_other_predictions(create_model):
    model = create_model(3, init=IRIS_START).fit(IRIS)
    result = model.predict_proba([IRIS[70], [1e300] * 4])
    assert_allclose(result, [model.membership_[70], [1 / 3] * 3])


@every_model
def test_25_separate_blobs_are_all_found(create_model):
    X, y = make_blobs(1500, 8, centers=25, cluster_std=0.3, random_state=0)
    assert adjusted_rand_score(y, create_model(25, random_state=0).fit_predict(X)) == 1


def test_seeding_on_a_sample_keeps_a_tiny_far_cluster():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    X[500:502] += 1e4
    labels = FuzzyCMeans(2, n_init=1, random_state=0).fit_predict(X)
    assert sorted(np.bincount(labels)) == [2, 99_998]


@pytest.mark.parametrize("create_model", [FuzzyCMeans, RoughFuzzyCMeans])
def test_m_near_one_is_k_means(create_model):
    model = create_model(3, m=1.0001, init=IRIS_START).fit(IRIS)
    assert_allclose(model.cluster_centers_, KMeans(3, init=IRIS_START).fit(IRIS).cluster_centers_)
    assert np.isfinite(model.membership_).all()


def test_a_large_m_in_float32():
    X, start = make_overlapping_blobs(200, 3, 8)
    model = FuzzyCMeans(8, m=60, init=start, max_iter=1, tol=0).fit(X.astype(np.float32))
    assert_allclose(model.cluster_centers_, reference.fuzzy_step(X, start, 60), atol=1e-5)
    assert model.membership_.dtype == model.cluster_centers_.dtype == np.float32


@every_model
def test_300_clusters(create_model):
    X, y = make_blobs(1200, 6, centers=300, cluster_std=0.01, random_state=0)
    assert adjusted_rand_score(y, create_model(300, n_init=1, random_state=0).fit_predict(X)) == 1


@every_model
def test_one_cluster(create_model):
    model = create_model(1).fit(IRIS)
    assert_allclose(model.cluster_centers_, [IRIS.mean(axis=0)])
    assert (model.membership_ == 1).all()
    if hasattr(model, "lower_"):
        assert model.lower_.all() and not model.boundary_.any()


@every_model
@pytest.mark.parametrize("value", [0, 0.1, -1e300])
def test_constant_data(create_model, value):
    model = create_model(3).fit(np.full((10, 2), value))
    assert (model.cluster_centers_ == value).all()
    assert_allclose(model.membership_, 1 / 3)
    assert not model.labels_.any()


@every_model
def test_as_many_clusters_as_rows(create_model):
    model = create_model(7, random_state=0).fit(IRIS[:7])
    assert_allclose(model.cluster_centers_[model.labels_], IRIS[:7])


@every_model
def test_an_empty_cluster_moves_to_the_worst_fitted_sample(create_model):
    X = [[0], [1], [2], [10], [40]]
    far = 1e200  # Any membership above zero would pull the center in.
    model = create_model(3, init=[[1], [10], [far]], max_iter=1, tol=0).fit(X)
    assert model.cluster_centers_[2, 0] == 40


@pytest.mark.parametrize("create_model", [RoughCMeans, RoughFuzzyCMeans])
def test_distant_blobs_have_no_boundary(create_model):
    X, _ = make_blobs(600, centers=[[0, 0], [100, 0], [0, 100]], random_state=0)
    model = create_model(3, random_state=0).fit(X)
    assert not model.boundary_.any() and not model.roughness_.any()


def test_collapse_on_digits_suggests_a_lower_m():
    X = load_digits().data
    with pytest.warns(ConvergenceWarning, match="lower m"):
        FuzzyCMeans(10, m=2, random_state=0).fit(X)
    FuzzyCMeans(10, m=1.1, random_state=0).fit(X)


def test_close_but_distinct_clusters_do_not_warn():
    X, y = make_blobs(300, centers=[[0], [20], [1e5]], random_state=0)
    assert adjusted_rand_score(y, FuzzyCMeans(3, random_state=0).fit_predict(X)) == 1


def test_max_iter_warns_unless_tol_is_zero():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        FuzzyCMeans(3, init=IRIS_START, max_iter=2).fit(IRIS)
    assert RoughCMeans(3, max_iter=77, tol=0).fit(IRIS).n_iter_ == 77


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"m": 1}, "'m' parameter"),
        ({"m": np.nan}, "'m' parameter"),
        ({"n_clusters": 151}, "n_samples=150 should be >= n_clusters=151"),
        ({"weight": 0.5}, "'weight' parameter"),
        ({"threshold": -1}, "'threshold' parameter"),
        ({"variant": "pal"}, "'variant' parameter"),
        ({"init": IRIS[:2]}, "initial centers"),
        ({"init": np.full((8, 4), np.nan)}, "init contains NaN"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_parameter_is_named_in_error(settings, message):
    with pytest.raises(ValueError, match=message):
        RoughFuzzyCMeans(**settings).fit(IRIS)


@pytest.mark.parametrize("name", ["fuzzy", "rough", "adaptive"])
def test_only_the_fitted_attributes_are_n_by_c(name):
    X, start = make_overlapping_blobs(20_000, 2, 200)
    model = MODELS[name](200, init=start, max_iter=2, tol=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X)
        tracemalloc.start()
        model.fit(X)
    included, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - included < model.membership_.nbytes / 4


@pytest.mark.parametrize("n", [150, 60_000])
def test_long_fits_show_progress(n, monkeypatch, capsys):
    monkeypatch.setattr(progress_module, "DELAY_SECONDS", 0)
    with config_context(progress=True):
        FuzzyCMeans(4, n_init=1, max_iter=3, tol=0).fit(make_overlapping_blobs(n, 16, 4)[0])
    assert "FuzzyCMeans" in capsys.readouterr().err


@every_model
def test_result_larger_than_memory_fails_before_seeding(create_model):
    with pytest.raises(MemoryError, match=r"n_clusters=500,000 needs [\d,.]+ GiB"):
        create_model(500_000).fit(np.zeros((1_000_000, 1)))


@every_model
def test_sample_weight_is_routed_as_for_k_means(create_model):
    weights = np.random.default_rng(0).random(len(IRIS))
    model = create_model(3, init=IRIS_START)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(model)).fit(IRIS, sample_weight=weights)
        score = pipeline.score(IRIS, sample_weight=weights)
    assert score == -model.fit(IRIS, sample_weight=weights).objective_
