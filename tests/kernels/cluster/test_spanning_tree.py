from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from fastclust._execution.steps import run_steps
from fastclust._validation.arrays import as_readonly_array
from fastclust.kernels.cluster.spanning_tree import build_spanning_tree
from fastclust.kernels.distances.metrics import SquaredEuclidean
from fastclust.kernels.distances.panel_rows import create_panel_rows


def compute_reference_edges(weights):
    """Prim's algorithm, with ties to the lowest index and the earliest neighbor."""
    visited, edges = [0], []
    while len(visited) < len(weights):
        unvisited = np.setdiff1d(np.arange(len(weights)), visited)
        block = weights[np.ix_(unvisited, visited)]
        row, column = np.unravel_index(block.argmin(), block.shape)
        edges.append((visited[column], unvisited[row], block[row, column]))
        visited.append(unvisited[row])
    return np.reshape(edges, (-1, 3))


@pytest.mark.parametrize("sample_count", [1, 2, 17, 560])
@pytest.mark.parametrize("has_core_distances", [False, True])
def test_edges_equal_the_reference_when_weights_tie(sample_count, has_core_distances):
    rng = np.random.default_rng(sample_count)
    X = as_readonly_array(rng.integers(12, size=(sample_count, 3)), np.float64)
    weights, core_distances = cdist(X, X, "sqeuclidean"), None
    if has_core_distances:
        core_distances = rng.integers(6, size=sample_count).astype(float)
        weights = np.maximum(weights, np.maximum.outer(core_distances, core_distances))
    create_source = partial(create_panel_rows, SquaredEuclidean(), X)
    (tree,) = run_steps(
        lambda _: build_spanning_tree(create_source, len(X), 7, core_distances), 1, 1
    )
    assert_array_equal(np.column_stack(tree), compute_reference_edges(weights))
