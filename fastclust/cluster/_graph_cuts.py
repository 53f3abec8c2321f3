"""Partitions of a distance matrix that follow chains of neighbors, whatever their shape."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import linalg

from .._execution.steps import finish_steps
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.cluster.genie import fill_genie_labels
from ..kernels.cluster.spanning_tree import build_spanning_tree
from ..kernels.distances.rows import MatrixRows

_ONE_SIDED_WEIGHT = 0.02  # Of an edge whose rows are not each other's neighbors.
_BACKGROUND_WEIGHT = 1e-7  # Connects the graph, so that its eigenvectors are determined.


def find_spanning_edges(D: Array) -> Array:
    """Return the edges of a minimum spanning tree by ascending weight, with shape (2, n - 1)."""
    create_source = partial(MatrixRows, as_readonly_array(D))
    tree = finish_steps(build_spanning_tree(create_source, len(D), len(D)))
    order = tree.weights.argsort(kind="stable")
    return np.array([tree.sources[order], tree.targets[order]])


def cut_genie_tree(edges: Array, max_gini: float, ks: Sequence[int]) -> Array:
    """Return Genie's labels at each K, for ks below the number of rows."""
    labelings = np.empty((max(ks) + 1, edges.shape[1] + 1), np.intp)
    fill_genie_labels(edges[0], edges[1], max_gini, labelings)
    return labelings[list(ks)]


def cut_neighbor_graph(neighbors: Array, ks: Sequence[int]) -> Iterator[Array]:
    """Yield spectral labels at each K, from each row's neighbors by ascending distance."""
    row_count, neighbor_count = neighbors.shape
    weights = np.zeros((row_count, row_count))
    np.put_along_axis(weights, neighbors, 1 - np.arange(neighbor_count) / neighbor_count, axis=1)
    weights = np.sqrt(weights * weights.T) + _ONE_SIDED_WEIGHT * (weights + weights.T)
    weights += _BACKGROUND_WEIGHT
    scales = weights.sum(axis=1) ** -0.5
    weights *= scales * scales[:, None]
    vectors = linalg.eigh(weights, subset_by_index=(row_count - max(ks), row_count - 1))[1]
    for k in ks:
        # Pivoted QR picks one row per cluster; rotate those onto the axes.
        embedding = vectors[:, -k:]
        pivots = embedding[linalg.qr(embedding.T, mode="r", pivoting=True)[1][:k]]
        left, _, right = linalg.svd((pivots / linalg.norm(pivots, axis=1, keepdims=True)).T)
        yield np.abs(embedding @ (left @ right)).argmax(axis=1)
