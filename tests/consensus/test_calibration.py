"""The two tests for clusters, and their reference data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

from fastclust import ConsensusClustering, select_k
from fastclust._resampling.references import draw_gaussian_references, fit_spiked_spectrum
from fastclust.consensus._null_test import compute_p_value
from fastclust.selection import _gap

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")


def fit_consensus(X, seed=0, **options):
    return ConsensusClustering(range(1, 6), n_resamples=25, random_state=seed, **options).fit(X)


def test_spiked_spectrum_recovers_population_variances():
    X = np.random.default_rng(0).normal(size=(400, 1200))
    X[:, 0] *= 3
    eigenvalues = np.linalg.eigvalsh(X @ X.T) / 400
    noise, excess = fit_spiked_spectrum(eigenvalues, 1200, 400)
    assert eigenvalues[-1] > 11.5
    assert noise == pytest.approx(1, abs=0.01)
    assert noise + excess[-1] == pytest.approx(9, abs=1.2)
    assert not excess[:-2].any()


def test_references_keep_means_and_covariances():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4)) @ rng.normal(size=(4, 4)) * [1, 100, 0, 1] + [1e9, 0, 3, -5]
    (reference,) = draw_gaussian_references(X, 1, 0)
    assert_array_equal(reference[:, 2], 3)
    X, reference = X[:, [0, 1, 3]], reference[:, [0, 1, 3]]
    assert (abs(reference.mean(axis=0) - X.mean(axis=0)) < 0.05 * X.std(axis=0)).all()
    assert_allclose(reference.std(axis=0), X.std(axis=0), rtol=0.05)
    assert_allclose(np.corrcoef(reference.T), np.corrcoef(X.T), atol=0.05)


def test_p_value_is_uniform_over_exchangeable_rows():
    pacs = np.random.default_rng(0).uniform(size=(20, 5))
    p_values = [compute_p_value(np.roll(pacs, shift, axis=0)) for shift in range(20)]
    assert_allclose(sorted(p_values), np.arange(1, 21) / 20)
    assert compute_p_value(np.zeros((20, 5))) == 1


def test_wide_uncentered_gaussians_are_rarely_rejected():
    rng, rejection_count = np.random.default_rng(0), 0
    for seed in range(20):
        X = rng.normal(size=(60, 200)) + rng.normal(7, 2, 200)
        model = fit_consensus(X, seed, clusterer="average", metric="correlation")
        assert (model.n_clusters_ == 1) == (model.p_value_ > 0.05)
        rejection_count += model.n_clusters_ > 1
    assert rejection_count <= 3


def test_one_cluster_is_decided_by_the_test(blobs):
    model = fit_consensus(blobs[0], n_references=3)
    assert (model.n_clusters_, model.p_value_) == (4, 1 / 20)
    cloud = np.random.default_rng(0).normal(size=(100, 3)) * [8, 1, 1]
    model = fit_consensus(cloud)
    assert model.n_clusters_ == 1 and model.p_value_ > 0.05
    assert not model.labels_.any() and not model.predict(cloud).any()
    assert np.isnan(ConsensusClustering(2, n_resamples=25).fit(cloud).p_value_)


@pytest.mark.parametrize("metric", ["hamming", "nan_euclidean"])
def test_references_suit_binary_and_incomplete_data(metric):
    rng = np.random.default_rng(0)
    X = (np.repeat(rng.random((3, 40)) < 0.5, 25, axis=0) ^ (rng.random((75, 40)) < 0.1)) * 1.0
    if metric == "nan_euclidean":
        X[rng.random(X.shape) < 0.1] = np.nan
    assert fit_consensus(X, clusterer="pam", metric=metric).n_clusters_ == 3


def test_references_keep_column_names(blobs):
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), KMeans())
    model = ConsensusClustering(2, clusterer=pipeline, n_resamples=12, n_references=1)
    assert model.fit(pd.DataFrame(blobs[0][:20], columns=["a", "b"])).p_value_ in (0.5, 1)


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_one_cluster_without_dense_features_warns(blobs, is_precomputed):
    X, options = sparse.csr_array(blobs[0]), {"clusterer": KMeans(n_init=3)}
    if is_precomputed:
        X, options = cdist(blobs[0], blobs[0]), {"clusterer": "pam", "metric": "precomputed"}
    model = ConsensusClustering([1, 4, 5], n_resamples=15, random_state=0, **options)
    with pytest.warns(UserWarning, match="p_value_ is NaN.*requires dense numeric features"):
        model.fit(X)
    assert model.n_clusters_ == 4 and np.isnan(model.p_value_)
    with pytest.raises(ValueError, match=r"n_references=5.*requires dense numeric features"):
        model.set_params(n_references=5).fit(X)


def test_references_suit_mixed_tables():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"group": np.repeat(["a", "b", "c"], 20), "x": rng.normal(size=60)})
    frame = frame.assign(y=np.repeat([0, 9, 1], 20) + rng.normal(size=60) / 9)
    model = ConsensusClustering([1, 3], clusterer="pam", metric="gower", n_resamples=20)
    frame.loc[3, "x"] = np.nan
    assert model.set_params(random_state=0).fit(frame).n_clusters_ == 3


def test_gap_finds_one_cluster_in_uniform_squares():
    squares = np.random.default_rng(0).uniform(size=(50, 200, 2))
    ks = [select_k(X, criterion="gap", random_state=0).n_clusters for X in squares]
    assert ks.count(1) >= 45


def test_gap_does_not_stop_early_on_a_grid():
    X, _ = make_blobs(320, centers=10 * np.indices((4, 4)).reshape(2, -1).T, random_state=0)
    assert select_k(X, range(1, 21), criterion="gap", random_state=0).n_clusters == 16


@pytest.mark.parametrize("seed", range(3))
def test_gap_of_large_data_keeps_a_small_cluster(seed, monkeypatch):
    monkeypatch.setattr(_gap, "MAX_REFERENCE_ROWS", 300)
    X, _ = make_blobs([5000, 5], centers=[[0, 0], [300, 0]], random_state=seed)
    assert select_k(X, range(1, 5), criterion="gap", random_state=seed).n_clusters == 2
