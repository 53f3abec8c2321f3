import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fastclust.kernels.scores.valleys import (
    NEIGHBOR_COUNT,
    compute_valley_ratio,
    fill_cluster_distances,
)
from fastclust.selection._candidates import build_neighbor_graph
from fastclust.selection._family_rule import SEARCH_Z_SCORE
from fastclust.selection._valleys import ValleyScorer


def compute_valley_evidence(X, labels):
    graph = build_neighbor_graph(X)
    scorer = ValleyScorer(graph.distances, graph.list_edges())
    return scorer.compute_valley_evidence(labels, SEARCH_Z_SCORE)


def test_cluster_distances_match_sorted_rows():
    X, labels = np.random.default_rng(0).normal(size=(45, 2)), np.repeat([0, 1, 2], [30, 12, 3])
    D = cdist(X, X).astype(np.float32)
    np.fill_diagonal(D, np.inf)
    nearest, means = np.full((3, NEIGHBOR_COUNT + 1, 45), np.inf, np.float32), np.empty((3, 45))
    fill_cluster_distances(D, labels, nearest, means)
    for cluster in range(3):
        expected = np.ma.masked_invalid(np.sort(D[:, labels == cluster])[:, :NEIGHBOR_COUNT])
        np.testing.assert_allclose(means[cluster], expected.mean(axis=1), rtol=1e-6)


@pytest.mark.parametrize("expected", [0.2, 0.5, 1])
def test_ratio_is_a_close_upper_bound_on_a_step_in_density(expected):
    offsets = np.r_[np.linspace(0, 1, int(expected * 1e5)), np.linspace(1, 3, 200_000)]
    assert expected <= compute_valley_ratio(offsets, offsets, 1e-5, 0.0, 0.0) < 1.15 * expected


@pytest.mark.parametrize("is_grid", [False, True])
def test_uniform_square_has_no_valley(is_grid):
    grid = np.argwhere(np.ones((30, 30))) / 30
    X = grid if is_grid else np.random.default_rng(0).random((900, 2))
    assert compute_valley_evidence(X, X[:, 0] > 0.49).depth < 0


def test_cut_through_a_cluster_lowers_the_score():
    X = np.random.default_rng(0).random((600, 2))
    labels = np.arange(600) % 2
    X[:, 0] += 2 * labels
    evidence = compute_valley_evidence(X, labels)
    assert evidence.depth > 0.9
    assert evidence.entropy == pytest.approx(np.log(2))
    assert compute_valley_evidence(X, labels + (X[:, 0] > 2.5)).score < 0.75 * evidence.score
