"""Consensus k-means of a sparse matrix."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

from fastclust.cluster import KMeans
from fastclust.consensus import ConsensusClustering


@pytest.mark.parametrize("feature_subsample", [1.0, 0.75])
@pytest.mark.parametrize("clusterer", ["kmeans", KMeans(n_init=1)])
def test_kmeans_recovers_clusters_of_sparse_rows(clusterer, feature_subsample):
    expected = np.arange(90) % 3
    values = np.random.default_rng(0).uniform(4, 5, (90, 12))
    X = csr_array(values * (expected[:, None] == np.arange(12) % 3))
    model = ConsensusClustering(
        n_clusters=[2, 3, 4],
        clusterer=clusterer,
        n_resamples=20,
        feature_subsample=feature_subsample,
        random_state=0,
    ).fit(X)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(expected, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict(X.toarray()), model.labels_)
