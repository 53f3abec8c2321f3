"""`get_model` of a `Selection` and of a fitted `ConsensusClustering`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import make_blobs, make_circles
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclust
from fastclust import AgglomerativeClustering, ConsensusClustering, select_k

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")

X, TRUTH = make_blobs(240, 4, centers=3, cluster_std=2.5, random_state=0)
QUERIES = X[:40] + np.random.default_rng(0).normal(size=(40, 4))
KS = [2, 3, 5]


def fit_consensus(data, **options):
    return ConsensusClustering(KS, n_resamples=20, random_state=0, **options).fit(data)


@pytest.mark.parametrize(
    ("clusterer", "metric"),
    [
        ("kmeans", "euclidean"),
        ("kmeans", "cosine"),
        ("kmeans", "correlation"),
        (fastclust.KMeans(tol=0), "cosine"),
        ("fcm", "euclidean"),
        ("rfcm", "euclidean"),
        ("pam", "manhattan"),
        ("pam", "seuclidean"),
        ("average", "correlation"),
        ("ward", "correlation"),
        (AgglomerativeClustering(linkage="single"), "euclidean"),
        (KMeans(n_init=1), "euclidean"),
        (GaussianMixture(), "euclidean"),
        (make_pipeline(StandardScaler(), KMeans(n_init=1)), "euclidean"),
    ],
    ids=str,
)
def test_selection_model_reproduces_every_labeling(clusterer, metric):
    selection = select_k(X, [1, *KS], clusterer=clusterer, metric=metric, random_state=0)
    selection = pickle.loads(pickle.dumps(selection))
    assert_array_equal(selection.get_model().predict(X), selection.labels)
    for k, labels in selection.labelings.items():
        model = pickle.loads(pickle.dumps(selection.get_model(k)))
        assert_array_equal(model.predict(X), labels)
        assert model.transform(QUERIES).shape == (len(QUERIES), k)
        assert_array_equal(model.transform(QUERIES).argmin(axis=1), model.predict(QUERIES))


@pytest.mark.parametrize("clusterer", ["kmeans", "ward"])
def test_consensus_model_holds_the_means_of_the_final_clusters(clusterer):
    consensus = fit_consensus(X, clusterer=clusterer)
    assert_array_equal(consensus.get_model().predict(QUERIES), consensus.predict(QUERIES))
    for k, result in consensus.results_.items():
        means = [X[result.labels == label].mean(axis=0) for label in range(k)]
        assert_allclose(consensus.get_model(k).transform(QUERIES), cdist(QUERIES, means))


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_consensus_model_holds_the_medoids_of_the_final_clusters(is_precomputed):
    D, queries = cdist(X, X, "cityblock"), cdist(QUERIES, X, "cityblock")
    metric = "precomputed" if is_precomputed else "manhattan"
    consensus = fit_consensus(D if is_precomputed else X, clusterer="pam", metric=metric)
    labels, model = consensus.results_[5].labels, consensus.get_model(5)
    groups = [np.flatnonzero(labels == label) for label in range(5)]
    medoids = [rows[D[np.ix_(rows, rows)].sum(axis=1).argmin()] for rows in groups]
    assert_allclose(model.transform(queries if is_precomputed else QUERIES), queries[:, medoids])
    assert len(pickle.dumps(model)) < 1500


def test_medoids_of_large_clusters_are_central(monkeypatch):
    selection = select_k(X, 3, clusterer="pam", random_state=0)
    expected = selection.get_model().cluster_centers_
    monkeypatch.setattr("fastclust.cluster._model_source._MAX_MEDOID_CANDIDATES", 72)
    assert np.linalg.norm(selection.get_model().cluster_centers_ - expected, axis=1).max() < 3


def test_model_of_rings_uses_the_nearest_training_row():
    rings, _ = make_circles(300, factor=0.3, noise=0.03, random_state=0)
    consensus = fit_consensus(rings, clusterer=AgglomerativeClustering(linkage="single"))
    assert consensus.n_clusters_ == 2
    assert_array_equal(consensus.get_model().predict(rings * 1.02), consensus.labels_)


def test_affinities_are_negated():
    affinities = np.exp(-cdist(X, X, "sqeuclidean") / 20)
    consensus = fit_consensus(affinities, clusterer=SpectralClustering(affinity="precomputed"))
    assert_array_equal(consensus.get_model().predict(affinities), consensus.labels_)
    assert_allclose(consensus.get_model().transform(affinities).min(axis=1), -1)


def test_kmeans_model_size_does_not_grow_with_the_rows():
    large = np.tile(X, (10, 1))
    for result in select_k(large, KS, n_init=1, random_state=0), fit_consensus(large):
        assert len(pickle.dumps(result.get_model(5))) < 1500


def test_sparse_rows():
    selection = select_k(sparse.csr_array(X), KS, random_state=0)
    assert_array_equal(selection.get_model().predict(sparse.csr_array(X)), selection.labels)
    assert_allclose(
        selection.get_model().transform(sparse.csr_array(X)), selection.get_model().transform(X)
    )


def test_model_is_independent_of_later_changes_to_x():
    data = X.copy()
    selection = select_k(data, KS, clusterer="average")
    data[:] = 0
    assert_array_equal(selection.get_model().predict(X), selection.labels)


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("clusterer", ["pam", "average"])
def test_gower_on_a_mixed_frame(frame_type, clusterer):
    sizes = (TRUTH + 0.1 * X[:, 0] / X[:, 0].std()).tolist()
    sizes[5] = None
    frame = frame_type({"color": np.array(["r", "g", "b"])[TRUTH].tolist(), "size": sizes})
    options = {"clusterer": clusterer, "metric": "gower"}
    selection = select_k(frame, KS, random_state=0, **options)
    consensus = fit_consensus(frame, **options)
    assert selection.n_clusters == consensus.n_clusters_ == 3
    assert_array_equal(selection.get_model().predict(frame[:9]), selection.labels[:9])
    assert_array_equal(consensus.get_model().predict(frame[:9]), consensus.labels_[:9])
    assert_array_equal(consensus.predict(frame[:9]), consensus.labels_[:9])


def test_invalid_requests_name_their_cause():
    frame = pd.DataFrame(X, columns=list("abcd"))
    selection = select_k(frame, KS, random_state=0)
    with pytest.raises(ValueError, match=r"fitted values \[2, 3, 5\]; got k=4"):
        selection.get_model(4)
    with pytest.raises(ValueError, match="X has 3 features, but the model is expecting 4"):
        selection.get_model().predict(X[:, :3])
    with pytest.raises(ValueError, match="X has the columns"):
        selection.get_model().predict(frame[list("bacd")])
    with pytest.raises(ValueError, match="contains NaN"):
        selection.get_model().transform(X * np.nan)


@pytest.mark.parametrize("estimator_type", [fastclust.KMeans, fastclust.KMedoids])
def test_pipeline_that_ends_in_our_estimator(estimator_type):
    pipeline = make_pipeline(StandardScaler(), estimator_type(metric="cosine", n_init=2))
    name = "kmeans" if estimator_type is fastclust.KMeans else "pam"
    scaled = StandardScaler().fit_transform(X)
    expected = select_k(scaled, KS, clusterer=name, metric="cosine", n_init=2, random_state=0)
    selection = select_k(X, KS, clusterer=pipeline, random_state=0)
    np.testing.assert_equal(selection.labelings, expected.labelings)
    for result in selection, fit_consensus(X, clusterer=pipeline):
        model = result.get_model(3)
        assert model.cluster_centers_.shape == (3, 4)
        assert_allclose(
            model.transform(X), cdist(scaled, model.cluster_centers_, "cosine"), atol=1e-12
        )


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_set_output(backend):
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    models = {
        "cluster": select_k(frame, 2, random_state=0).get_model(),
        "kmedoids": fastclust.KMedoids(2, random_state=0).fit(frame),
    }
    for prefix, model in models.items():
        expected = model.transform(frame)
        actual = model.set_output(transform=backend).transform(frame)
        assert list(actual.columns) == [f"{prefix}0", f"{prefix}1"]
        assert_array_equal(actual, expected)
        assert backend == "polars" or actual.index.equals(frame.index)


@pytest.mark.parametrize("clusterer", ["pam", "ward"])
def test_nan_correlation_with_missing_values(clusterer):
    data, truth = make_blobs(90, 30, centers=3, random_state=0)
    data[np.random.default_rng(0).random(data.shape) < 0.1] = np.nan
    options = {"clusterer": clusterer, "metric": "nan_correlation"}
    selection, consensus = (
        select_k(data, KS, random_state=0, **options),
        fit_consensus(data, **options),
    )
    for labels in selection.get_model().predict(data), consensus.labels_, consensus.predict(data):
        assert fastclust.adjusted_rand_score(truth, labels) == 1


def test_kmeans_model_of_500_000_rows_pickles_under_20_kb():
    data, truth = make_blobs(500_000, centers=20 * np.eye(3, 4), random_state=0)
    serialized = pickle.dumps(select_k(data, 3, n_init=1, random_state=0).get_model())
    assert len(serialized) < 20_000
    assert fastclust.adjusted_rand_score(truth, pickle.loads(serialized).predict(data)) == 1
