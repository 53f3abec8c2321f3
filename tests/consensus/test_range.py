"""Fill values form their own cluster, and the other rows cluster as they do alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from fastclust import ConsensusClustering, select_k
from fastclust._resampling.references import draw_gaussian_references

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")
FILL_VALUES = [np.float32(9.97e36), np.float32(-3.4e38), 1e20, 1e200, -1e307]
CENTERS = 10 * np.eye(3, 5)


def insert_fill_rows(X, fill_value, seed, count=1):
    """X with more rows that hold ``fill_value`` in some columns, and a mask of the others."""
    rng = np.random.default_rng(seed)
    rows = X[:count].astype(np.asarray(fill_value).dtype)
    rows[:, : rng.integers(1, X.shape[1] + 1)] = fill_value
    indices = rng.integers(len(X), size=count) * seed % len(X)
    is_regular = np.insert(np.ones(len(X), bool), indices, False)
    return np.insert(X.astype(rows.dtype), indices, rows, axis=0), is_regular


@pytest.mark.parametrize("fill_value", FILL_VALUES)
@pytest.mark.parametrize("clusterer", ["kmeans", "ward", "average", "complete", "pam"])
@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 3)])
def test_fill_rows_do_not_change_other_labels(clusterer, fill_value, seed, count):
    X, _ = make_blobs(150, centers=CENTERS, cluster_std=2.5, random_state=seed)
    filled, is_regular = insert_fill_rows(X, fill_value, seed, count)
    expected = select_k(filled[is_regular], 3, clusterer=clusterer, random_state=0).labels
    labels = select_k(filled, 4, clusterer=clusterer, random_state=0).labels
    assert adjusted_rand_score(expected, labels[is_regular]) == 1
    assert not np.isin(labels[~is_regular], labels[is_regular]).any()


@pytest.mark.parametrize("fill_value", FILL_VALUES)
def test_kmeans_converges_beside_a_fill_row(fill_value):
    X = np.random.default_rng(0).uniform(size=(400, 2))
    filled, is_regular = insert_fill_rows(X, fill_value, 1)
    labels = select_k(filled, 6, n_init=1, random_state=0).labels[is_regular]
    centers = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
    nearest = np.linalg.norm(X[:, None] - centers, axis=2).argmin(axis=1)
    assert adjusted_rand_score(labels, nearest) > 0.99


@pytest.mark.parametrize("fill_value", FILL_VALUES)
@pytest.mark.parametrize("clusterer", ["kmeans", "ward", "average", "fcm", "rfcm"])
def test_consensus_predicts_beside_fill_rows(clusterer, fill_value):
    X, y = make_blobs(90, centers=CENTERS, random_state=0)
    filled, is_regular = insert_fill_rows(np.vstack([X, X]), fill_value, 1, 4)
    model = ConsensusClustering(4, clusterer=clusterer, n_resamples=25, random_state=0).fit(filled)
    assert adjusted_rand_score(np.tile(y, 2), model.labels_[is_regular]) == 1
    assert_array_equal(model.predict(filled), model.labels_)
    assert model.scores_["silhouette"][0] > 0.7


@pytest.mark.parametrize("fill_value", FILL_VALUES)
def test_references_and_gap_ignore_a_fill_row(fill_value):
    X, _ = make_blobs(150, centers=CENTERS, cluster_std=1.5, random_state=0)
    filled, is_regular = insert_fill_rows(X, fill_value, 1)
    (reference,) = draw_gaussian_references(filled, 1, 0)
    assert_allclose(reference[is_regular].std(axis=0), X.std(axis=0), rtol=0.25)
    expected = select_k(X, range(1, 6), criterion="gap", random_state=0)
    result = select_k(filled, range(1, 7), criterion="gap", random_state=0)
    assert (expected.n_clusters, result.n_clusters) == (3, 4)
    assert_allclose(result.scores["gap"][1:], expected.scores["gap"], atol=0.05)
