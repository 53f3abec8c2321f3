import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

from fastclust.cluster._graph_cuts import cut_genie_tree, cut_neighbor_graph, find_spanning_edges
from tests.reference.genie import compute_genie_labels


@pytest.mark.parametrize("max_gini", [0.1, 0.3, 0.5, 1.0])
@pytest.mark.parametrize("seed", range(2))
def test_genie_matches_reference(max_gini, seed):
    X = np.random.default_rng(seed).standard_t(2, (29, 2))
    D, ks = cdist(X, X), [2, 3, 7]
    for k, labels in zip(ks, cut_genie_tree(find_spanning_edges(D), max_gini, ks), strict=True):
        assert adjusted_rand_score(compute_genie_labels(D, max_gini, k), labels) == 1


def test_spectral_cut_separates_rings():
    X, expected = make_circles(300, noise=0.03, factor=0.4, random_state=0)
    (labels,) = cut_neighbor_graph(cdist(X, X).argsort()[:, 1:11], [2])
    assert adjusted_rand_score(expected, labels) == 1
