"""Minimum spanning trees by Prim's algorithm in O(n) memory, and SciPy's linkage matrix."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.rows import LANES, NONFINITE_MESSAGE, RowSource, load_row
from ..simd.memory import load, store, zeros
from ..simd.tile import any_lanes, maximum, min_lanes, minimum, where

MIN_COMPACTION_SIZE = 512


class SpanningTree(NamedTuple):
    """The edges in insertion order: edge i connects the new sample ``targets[i]``."""

    sources: Array
    targets: Array
    weights: Array


class _Frontier(NamedTuple):
    """By slot, padded to a multiple of ``LANES``."""

    distances: Array  # To the tree; NaN for the samples in it, and for padding.
    neighbors: Array  # The nearest sample in the tree, as float64 to share the comparison mask.
    core_distances: Array
    indices: Array  # Ascending, and not padded.
    row: Array  # Shape (1, padded length).


def count_stage_steps(slot_count: int) -> int:
    """Return how many slots an algorithm removes before it compacts the others."""
    return slot_count // 8 if slot_count >= MIN_COMPACTION_SIZE else slot_count - 1


def pad_to_lanes(values: Array, padding: float) -> Array:
    padded = np.full(len(values) + -len(values) % LANES, padding, np.float64)
    padded[: len(values)] = values
    return padded


@inline
def _relax_frontier(frontier: _Frontier, slot: int) -> tuple[int, float]:
    """Add ``slot`` to the tree; return the first slot nearest to the tree, and its distance."""
    distances, neighbors, core_distances, indices, row = frontier
    index, core_distance = indices[slot], core_distances[slot]
    distances[slot] = np.nan
    minima, starts = zeros(row, 1) + np.inf, zeros(row, 1)
    nan_flags = minima != minima
    for j in range(0, len(distances), LANES):
        weights = maximum(maximum(load(core_distances, j), core_distance), load(row, (0, j)))
        previous = load(distances, j)
        nan_flags |= (weights != weights) & (previous == previous)
        updated = minimum(weights, previous)
        store(distances, j, updated)
        store(neighbors, j, where(weights < previous, index, load(neighbors, j)))
        starts = where(updated < minima, j, starts)
        minima = minimum(updated, minima)
    if any_lanes(nan_flags):
        raise ValueError(NONFINITE_MESSAGE)
    weight = min_lanes(minima)
    nearest = int(min_lanes(where(minima == weight, starts, np.inf)))
    while nearest < len(indices) and distances[nearest] != weight:
        nearest += 1
    return nearest, weight


@kernel
def _add_edges(
    source: RowSource, frontier: _Frontier, tree: SpanningTree, slot: int, start: int, stop: int
) -> tuple[int, int]:
    """Add the edges ``start:stop`` after ``slot``; return the last slot and the edge count."""
    for edge in range(start, stop):
        if not load_row(source, slot, frontier.row, 0):
            return slot, edge
        slot, tree.weights[edge] = _relax_frontier(frontier, slot)
        tree.sources[edge], tree.targets[edge] = frontier.neighbors[slot], frontier.indices[slot]
    return slot, stop


def build_spanning_tree(
    create_source: Callable[[Array], RowSource],
    sample_count: int,
    rows_per_step: int,
    core_distances: Array | None = None,
) -> Generator[None, None, SpanningTree]:
    """Run Prim's algorithm from sample 0, yielding after every ``rows_per_step`` edges.

    ``create_source(indices)`` returns the row source of those samples, for example
    ``partial(create_panel_rows, metric, X)``. With ``core_distances``, an edge's weight is the
    mutual reachability distance. Ties go to the lowest index, and to the earliest neighbor.
    A NaN distance raises ValueError.
    """
    edge_count = sample_count - 1
    sources, targets = np.empty((2, edge_count), np.intp)
    tree = SpanningTree(sources, targets, np.empty(edge_count))
    indices = np.arange(sample_count)
    distances, neighbors = np.full(sample_count, np.inf), np.zeros(sample_count)
    if core_distances is None:
        core_distances = -distances
    slot = edge = 0
    while edge < edge_count:
        indices.flags.writeable = False
        source = create_source(indices)
        yield  # The caller may start workers for the new source.
        distances = pad_to_lanes(distances, np.nan)
        frontier = _Frontier(
            distances,
            pad_to_lanes(neighbors, 0),
            pad_to_lanes(core_distances[indices], 0),
            indices,
            np.zeros((1, len(distances))),
        )
        stage_stop = edge + count_stage_steps(len(indices))
        while edge < stage_stop:
            stop = min(edge + rows_per_step, stage_stop)
            slot, edge = _add_edges(source, frontier, tree, slot, edge, stop)
            yield
        remaining = np.flatnonzero(~np.isnan(distances))
        indices, distances = indices[remaining], distances[remaining]
        neighbors = frontier.neighbors[remaining]
        slot = int(remaining.searchsorted(slot))
    return tree


@inline
def _find_root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _fill_linkage_matrix(sources: Array, targets: Array, parents: Array, matrix: Array) -> None:
    sample_count = len(parents) - len(matrix)
    for merge in range(len(matrix)):
        for column in range(2):
            child = _find_root(parents, targets[merge] if column else sources[merge])
            parents[child], matrix[merge, column] = sample_count + merge, child
            matrix[merge, 3] += 1.0 if child < sample_count else matrix[child - sample_count, 3]


def create_linkage_matrix(
    sources: Array, targets: Array, heights: Array, sample_count: int
) -> Array:
    """Merge the clusters that contain each source and target, in order: one row per merge."""
    matrix = np.zeros((len(heights), 4))
    matrix[:, 2] = heights
    parents = np.arange(sample_count + len(heights))
    _fill_linkage_matrix(sources.astype(np.intp), targets.astype(np.intp), parents, matrix)
    return matrix


def mst_to_linkage_tree(sources: Array, targets: Array, weights: Array) -> Array:
    """Return the linkage matrix of a spanning tree's edges, in SciPy's format.

    Equal weights keep their order. Column 0 is the source's cluster and column 1 the target's.
    """
    order = np.argsort(weights, kind="stable")
    return create_linkage_matrix(sources[order], targets[order], weights[order], len(order) + 1)
