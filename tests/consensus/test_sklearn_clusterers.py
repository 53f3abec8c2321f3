"""scikit-learn's clusterers and pipelines as the clusterer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, AgglomerativeClustering, Birch, KMeans, SpectralClustering
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastclust import ConsensusClustering
from fastclust.cluster._sklearn import get_k_parameter

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")


def fit(X, clusterer, n_clusters=(3, 4, 5), **options):
    options |= {"clusterer": clusterer, "n_resamples": 16, "subsample": 0.9, "random_state": 0}
    return ConsensusClustering(n_clusters, **options).fit(X)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (GaussianMixture(), "n_components"),
        (SpectralClustering(), "n_clusters"),
        (Birch(n_clusters=KMeans()), "n_clusters__n_clusters"),
        (make_pipeline(PCA(2), KMeans()), "kmeans__n_clusters"),
        (make_pipeline(PCA(2), DBSCAN()), None),
        (AgglomerativeClustering(None, distance_threshold=1), None),
    ],
)
def test_which_parameter_is_k(estimator, name):
    assert get_k_parameter(estimator) == name


@pytest.mark.parametrize(
    ("clusterer", "held"), [(GaussianMixture(), np.asarray), (KMeans(n_init=1), csr_array)]
)
def test_clusterers_with_a_k(blobs, clusterer, held):
    model = fit(held(blobs[0]), clusterer)
    assert adjusted_rand_score(blobs[1], model.labels_) == 1
    assert_array_equal(model.predict(held(blobs[0])), model.labels_)
    assert clusterer.random_state is None


def test_pipeline_receives_frame_and_predicts_on_transformed_features(blobs):
    frame = pd.DataFrame(blobs[0] * [1e4, 1], columns=["a", "b"]).assign(kind="same")
    columns = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["kind"]))
    model = fit(frame, make_pipeline(columns, KMeans(n_init=1)), 4)
    assert adjusted_rand_score(blobs[1], model.labels_) == 1
    assert_array_equal(model.predict(frame), model.labels_)


def test_a_clusterer_without_k_keeps_its_noise():
    X, y = make_moons(200, noise=0.04, random_state=0)
    model = fit(np.vstack([X, [9, 9], [-9, 9]]), DBSCAN(0.25), None)
    assert list(model.results_) == [2]
    assert adjusted_rand_score(y, model.labels_[:200]) == 1
    assert_array_equal(model.labels_[200:], -1)
    assert_array_equal(model.results_[2].matrix([200, 201]), np.eye(2))


def test_all_rows_are_noise(noisy):
    with pytest.warns(UserWarning, match="n_clusters is ignored"):
        model = fit(noisy, DBSCAN(1e-6))
    assert model.n_clusters_ == 0
    assert_array_equal(model.labels_, -1)
    assert_array_equal(model.predict(noisy), -1)
    assert model.results_[0].cluster_consensus.size == 0


def test_the_metric_is_never_ignored(noisy):
    clusterer = AgglomerativeClustering(linkage="average")
    expected = fit(noisy, "average", metric="cosine").results_[4].matrix()
    for X, metric in (noisy, "cosine"), (cdist(noisy, noisy, "cosine").clip(0), "precomputed"):
        assert_array_equal(fit(X, clusterer, metric=metric).results_[4].matrix(), expected)
    with pytest.raises(ValueError, match="KMeans has no metric"):
        fit(noisy, KMeans(), metric="cosine")


def test_worker_processes_give_the_same_labels(noisy, monkeypatch):
    expected = fit(noisy, KMeans(n_init=1), 5, n_jobs=1).results_[5].matrix()
    monkeypatch.setattr("fastclust._resampling.local._MIN_JOBLIB_SECONDS", 0)
    assert_array_equal(fit(noisy, KMeans(n_init=1), 5, n_jobs=2).results_[5].matrix(), expected)
