"""The automatic fuzzifier and threshold, and the warnings for explicit ones."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from fastclust import ConsensusClustering, FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans, select_k
from tests.fuzzy.models import IRIS

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATORS = [FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans]
WIDE_X, WIDE_Y = make_blobs(2000, 50, centers=8, cluster_std=14, random_state=0)


def generate_distant_groups():
    X, y = make_blobs(900, 100, centers=6, cluster_std=14, random_state=0)
    return X + 300 * (y[:, None] % 2), y


DATA = {
    "blobs": (WIDE_X, WIDE_Y),
    "constant_columns": (np.pad(WIDE_X, [(0, 0), (0, 70)]), WIDE_Y),
    "more_features_than_rows": make_blobs(90, 2000, centers=3, cluster_std=30, random_state=0),
    "distant_groups": generate_distant_groups(),
    "digits": load_digits(return_X_y=True),
}


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_defaults_match_k_means_on_wide_data(estimator, name):
    X, y = DATA[name]
    expected = adjusted_rand_score(y, KMeans(y.max() + 1, n_init=5, random_state=0).fit_predict(X))
    model = estimator(y.max() + 1, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) > expected - 0.08
    if hasattr(model, "boundary_"):
        assert model.boundary_.any(axis=1).mean() < 0.5


def test_iris_keeps_the_conventional_fuzzifier():
    assert FuzzyCMeans(3).fit(IRIS).m_ == RoughFuzzyCMeans(3).fit(IRIS).m_ == 2


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("shape", "n_clusters"), [((1000, 20), 2), ((500, 50), 8), ((80, 384), 3)])
def test_noise_has_no_confident_memberships(estimator, shape, n_clusters):
    X = np.random.default_rng(0).normal(size=shape)
    model = estimator(n_clusters, n_init=1, random_state=0).fit(X)
    assert (model.membership_.max(axis=1) > 0.7).mean() < 0.05


def test_fuzzifier_treats_weights_as_repeats_and_ignores_scale():
    X, repeats = WIDE_X[:400], np.random.default_rng(0).integers(4, size=400)
    model = FuzzyCMeans(8, init=X[:8], max_iter=1, tol=0)
    expected = model.fit(X.repeat(repeats, axis=0)).m_
    assert 1 < expected < 1.2
    assert model.fit(X, sample_weight=repeats).m_ == expected
    assert model.fit(X * 1e200 + 1e203, sample_weight=repeats).m_ == expected


@pytest.mark.parametrize("clusterer", ["fcm", "rfcm"])
def test_selection_and_consensus_find_k_on_wide_data(clusterer):
    X = make_blobs(300, 100, centers=5, cluster_std=12, random_state=0)[0]
    for name in ("kmeans", clusterer):
        assert select_k(X, range(2, 8), clusterer=name, random_state=0).n_clusters == 5
        model = ConsensusClustering(range(2, 8), clusterer=name, n_resamples=20, random_state=0)
        assert model.fit(X).n_clusters_ == 5


@pytest.mark.parametrize(
    "model", [FuzzyCMeans(8, m=2), RoughFuzzyCMeans(8, m=2), RoughCMeans(8, threshold=1.5)], ids=str
)
def test_explicit_parameters_warn_of_merged_centers(model):
    model.set_params(n_init=1, max_iter=40, tol=0, random_state=0)
    with pytest.warns(ConvergenceWarning, match="merged.*'auto' or a lower"):
        model.fit(WIDE_X)
    with (
        pytest.warns(UserWarning, match="stability"),
        pytest.warns(ConvergenceWarning, match="merged"),
    ):
        ConsensusClustering(8, clusterer=model, n_resamples=12, random_state=0).fit(WIDE_X[:400])


@pytest.mark.parametrize(
    ("model", "attribute"),
    [
        (FuzzyCMeans(3, m=1.7), "m_"),
        (RoughFuzzyCMeans(3, m=1.7), "m_"),
        (RoughCMeans(3, threshold=1.7, weight=0.7), "threshold_"),
    ],
)
def test_pickle_without_fitted_parameter_is_migrated(model, attribute):
    assert not hasattr(pickle.loads(pickle.dumps(model)), attribute)
    expected = model.fit(IRIS).membership_
    delattr(model, attribute)
    loaded = pickle.loads(pickle.dumps(model))
    assert getattr(loaded, attribute) == 1.7
    assert_array_equal(loaded.predict_proba(IRIS), expected)


def test_released_pickles_predict_the_same():
    saved = pickle.loads((Path(__file__).parents[1] / "data" / "68532c4.pkl").read_bytes())
    models, expected = saved["models"], saved["expected"]
    assert models["fcm"].m_ == models["fcm"].m
    assert models["rcm"].threshold_ == models["rcm"].threshold
    for name in ("fcm", "rcm", "rfcm"):
        assert_array_equal(models[name].predict(saved["X"]), expected[name])
    assert_allclose(models["rfcm"].predict_proba(saved["X"]), expected["rfcm_proba"], atol=1e-14)


@pytest.mark.parametrize("estimator", [RoughCMeans, RoughFuzzyCMeans])
def test_unit_length_embeddings_have_usable_regions(estimator):
    # As in sentence embeddings, the rows share a direction and every distance ratio is near 1.
    X, y = make_blobs(600, 384, centers=6, cluster_std=18, random_state=0)
    X = normalize(X + 10).astype(np.float32)
    model = estimator(6, random_state=0).fit(X)
    assert model.boundary_.any(axis=1).mean() < 0.5
    assert adjusted_rand_score(y, model.labels_) > 0.95
