import numpy as np
import pytest
from sklearn.datasets import make_blobs

from fastclust import ConsensusClustering


def test_four_blobs_for_every_seed(blobs):
    for seed in range(20):
        model = ConsensusClustering(random_state=seed).fit(blobs[0])
        assert model.n_clusters_ == 4
        assert model.scores_["pac"][1:3].tolist() == [0, 0]
        assert 3 in model.alternatives_
        assert 8 not in model.alternatives_


@pytest.mark.parametrize("criterion", ["pac", "sharpness", "delta_area", "z"])
def test_other_criteria(blobs, criterion):
    assert ConsensusClustering(criterion=criterion, random_state=0).fit(blobs[0]).n_clusters_ == 4


def test_nested_clusters_are_selected():
    centers = [[0, 0], [5, 0], [40, 0], [40, 5], [45, 2.5]]
    X, _ = make_blobs(500, centers=centers, random_state=0)
    model = ConsensusClustering(random_state=0).fit(X)
    assert model.scores_["silhouette"].argmax() == 0
    assert model.n_clusters_ == 5


def test_wide_data_does_not_select_max_k():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3, 1000))[np.arange(45) % 3] * 0.27 + rng.normal(size=(45, 1000))
    assert ConsensusClustering(random_state=0).fit(X).n_clusters_ == 3


def test_isolated_outliers_do_not_increase_k(blobs):
    X = np.vstack([blobs[0], [[-16, 16], [12, -8], [-16, -14]]])
    model = ConsensusClustering(random_state=0).fit(X)
    assert (model.scores_["stability"][2:6] > 0.9).all()
    assert model.n_clusters_ == 4


def test_selecting_max_k_warns(blobs):
    with pytest.warns(UserWarning, match="K=3 is the top of the range"):
        ConsensusClustering([2, 3], random_state=0).fit(blobs[0])
