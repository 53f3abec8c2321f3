"""The partitions among which ``clusterer="auto"`` chooses."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .._typing import Array
from ..cluster._graph_cuts import cut_genie_tree, cut_neighbor_graph, find_spanning_edges
from ..cluster._mixture import Mixture

type Family = Literal["centroid", "mixture", "density"]

_GRAPH_NEIGHBORS = 15
_ADJACENT_NEIGHBORS = 10
_CORE_NEIGHBOR = 5
_TIE_BREAK = 1e-6  # Mutual reachability has many ties; the shorter distance wins them.
# From nearly equal sizes to single linkage, which alone splits off a few outliers.
_DISTANCE_GINI_LIMITS = (0.1, 0.3, 0.5, 1.0)
_REACHABILITY_GINI_LIMITS = (0.3, 0.5, 0.7)


class Candidate(NamedTuple):
    """A partition of the sample. ``coefficients`` label other rows, as a `Mixture`'s do."""

    k: int
    labels: Array
    family: Family
    method: str
    coefficients: Array | None = None


class NeighborGraph(NamedTuple):
    distances: Array  # With an infinite diagonal.
    neighbors: Array  # Each row's nearest others, by ascending distance.
    tree_edges: Array

    def list_edges(self) -> Array:
        """Return edges of shape (2, n_edges) that connect all rows."""
        targets = self.neighbors[:, :_ADJACENT_NEIGHBORS]
        sources = np.arange(len(targets)).repeat(targets.shape[1])
        return np.hstack([[sources, targets.ravel()], self.tree_edges])


def build_neighbor_graph(X: Array) -> NeighborGraph:
    distances = cdist(X, X)
    tree_edges = find_spanning_edges(distances)
    np.fill_diagonal(distances, np.inf)
    neighbor_count = max(1, min(_GRAPH_NEIGHBORS, len(X) // 4))
    neighbors = distances.argpartition(neighbor_count - 1)[:, :neighbor_count]
    order = np.take_along_axis(distances, neighbors, axis=1).argsort(kind="stable")
    return NeighborGraph(distances, np.take_along_axis(neighbors, order, axis=1), tree_edges)


def create_centroid_candidate(X: Array, k: int, labels: Array) -> Candidate:
    centers = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
    coefficients = np.column_stack([-np.vecdot(centers, centers) / 2, centers])
    return Candidate(k, labels, "centroid", "k-means", coefficients)


def create_mixture_candidate(mixture: Mixture) -> Candidate:
    """One variance for all components and directions is the model of k-means."""
    return Candidate(
        mixture.k,
        mixture.labels,
        "centroid" if mixture.covariance_type == "spherical" else "mixture",
        f"a Gaussian mixture with {mixture.covariance_type} covariance",
        mixture.coefficients,
    )


def create_density_candidates(graph: NeighborGraph, ks: Sequence[int]) -> Iterator[Candidate]:
    distances, neighbors, tree_edges = graph
    core_distances = np.take_along_axis(distances, neighbors[:, :_CORE_NEIGHBOR], axis=1)[:, -1]
    reachability = np.maximum(np.maximum(distances, core_distances), core_distances[:, None])
    reachability += _TIE_BREAK * distances
    np.fill_diagonal(reachability, 0)
    trees = [
        ("minimum spanning tree", tree_edges, _DISTANCE_GINI_LIMITS),
        ("mutual reachability tree", find_spanning_edges(reachability), _REACHABILITY_GINI_LIMITS),
    ]
    for name, edges, limits in trees:
        for max_gini in limits:
            for k, labels in zip(ks, cut_genie_tree(edges, max_gini, ks), strict=True):
                yield Candidate(k, labels, "density", f"a cut of the {name}")
    for k, labels in zip(ks, cut_neighbor_graph(neighbors, ks), strict=True):
        yield Candidate(k, labels, "density", "a spectral cut of the neighbor graph")
