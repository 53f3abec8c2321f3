"""Core distances and cluster separations for DBCV. All distances are squared Euclidean.

The rows of X are sorted by cluster: cluster c has the rows ``offsets[c]:offsets[c + 1]``.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import compute_squared_distance
from ..distances.rows import LANES
from ..simd.memory import allocate_scratch, broadcast_samples, load, load_panel, store, zeros
from ..simd.panels import pack_panel, pack_selected_panel
from ..simd.tile import (
    ROWS,
    Tile,
    any_lanes,
    maximum,
    min_lanes,
    min_rows,
    minimum,
    row_indices,
    sum_rows,
    where,
)

_MAX_FLOAT = sys.float_info.max
_MIN_TERM = 2.0**-200  # Negligible beside the largest term, 1, and far from slow subnormals.
_ROUNDING_MARGIN = 1e-9


class InternalNodes(NamedTuple):
    """The internal nodes of the clusters' spanning trees, and a ball around each cluster's."""

    X: Array
    offsets: Array
    core_distances: Array
    centers: Array
    radii: Array


@inline
def _raise_to_integer(base: Tile, exponent: int, highest_bit: int) -> Tile:
    result, bit = base, highest_bit >> 1
    while bit:
        result *= result
        if exponent & bit:
            result *= base
        bit >>= 1
    return result


@inline
def _sum_inverse_powers(X: Array, start: int, stop: int, panel: Array) -> tuple[Tile, Tile]:
    """Return each lane's least positive distance m, and its sum of (m / distance) ** d."""
    exponent, highest_bit = X.shape[1], 1
    while 2 * highest_bit <= exponent:
        highest_bit *= 2
    min_ratio = _MIN_TERM ** (1 / exponent)
    minima, sums = zeros(X, 1) + _MAX_FLOAT, zeros(X, 1)
    for row in range(start, stop, ROWS):
        distances = compute_squared_distance(broadcast_samples(X, row, ROWS), load_panel(panel, 0))
        distances = where(distances > 0, distances, np.inf)
        if row + ROWS > stop:
            distances = where(row_indices(distances) < stop - row, distances, np.inf)
        updated = minimum(min_rows(distances), minima)
        if any_lanes(updated < minima):
            sums *= _raise_to_integer(maximum(updated / minima, min_ratio), exponent, highest_bit)
            minima = updated
        ratios = maximum(minima / distances, min_ratio)
        sums += sum_rows(_raise_to_integer(ratios, exponent, highest_bit))
    return minima, sums


@kernel
def fill_core_distances(
    X: Array, offsets: Array, panel: Array, core_distances: Array, start: int, stop: int
) -> None:
    """Fill ``core_distances[start:stop]``, using ``panel`` as scratch space."""
    totals, cluster, first = allocate_scratch(panel, 2, LANES), 0, start
    while first < stop:
        while offsets[cluster + 1] <= first:
            cluster += 1
        pack_panel(X, first, panel, 0)
        minima, sums = _sum_inverse_powers(X, offsets[cluster], offsets[cluster + 1], panel)
        store(totals, (0, 0), minima)
        store(totals, (1, 0), sums)
        neighbor_count = offsets[cluster + 1] - offsets[cluster] - 1
        lane_count = min(LANES, stop - first, offsets[cluster + 1] - first)
        for lane in range(lane_count):
            factor = (neighbor_count / totals[1, lane]) ** (1 / X.shape[1])
            has_neighbor = totals[0, lane] < _MAX_FLOAT
            core_distances[first + lane] = totals[0, lane] * factor if has_neighbor else 0.0
        first += lane_count


@inline
def _project_rows(
    nodes: InternalNodes, start: int, stop: int, source: int, target: int, projections: Array
) -> int:
    """Project rows on the axis from the center of ``source`` to that of ``target``.

    The axis is not normalized. Return the row that lies farthest along it.
    """
    farthest = start
    for row in range(start, stop):
        total = 0.0
        for f in range(nodes.X.shape[1]):
            origin = nodes.centers[np.uintp(source), f]
            axis = nodes.centers[np.uintp(target), f] - origin
            total += (nodes.X[np.uintp(row), f] - origin) * axis
        projections[row] = total
        if total > projections[farthest]:
            farthest = row
    return farthest


@inline
def _select_rows(
    nodes: InternalNodes,
    start: int,
    stop: int,
    projections: Array,
    min_projection: float,
    max_core_distance: float,
    selected: Array,
) -> int:
    count = 0
    for row in range(start, stop):
        if projections[row] >= min_projection and nodes.core_distances[row] < max_core_distance:
            selected[count] = row
            count += 1
    return count


@inline
def _compute_row_distance(X: Array, first: int, second: int) -> float:
    total = 0.0
    for f in range(X.shape[1]):
        difference = X[np.uintp(first), f] - X[np.uintp(second), f]
        total += difference * difference
    return total


@inline
def _find_min_reachability(
    nodes: InternalNodes, sources: Array, targets: Array, target_count: int, panel: Array
) -> float:
    minima, cores = zeros(panel, 1) + np.inf, allocate_scratch(panel, 1, LANES)
    for first in range(0, len(sources), LANES):
        pack_selected_panel(nodes.X, sources, first, panel, 0)
        for lane in range(LANES):
            cores[0, lane] = nodes.core_distances[sources[min(first + lane, len(sources) - 1)]]
        reachability = zeros(panel, 1) + np.inf
        for j in range(target_count):
            row = np.uintp(targets[j])
            distances = compute_squared_distance(
                broadcast_samples(nodes.X, row, 1), load_panel(panel, 0)
            )
            reachability = minimum(maximum(distances, nodes.core_distances[row]), reachability)
        minima = minimum(maximum(reachability, load(cores, (0, 0))), minima)
    return float(min_lanes(minima))


@kernel
def compute_separation(
    nodes: InternalNodes, cluster: int, start: int, stop: int, panel: Array
) -> float:
    """Return the least mutual reachability from the nodes ``start:stop`` of ``cluster``.

    Other clusters are pruned by their balls, and their rows by projections on the axis
    between two centers: no pair is closer than its projections are.
    """
    cluster_count, node_count = len(nodes.radii), len(nodes.X)
    center_distances, projections = np.empty(cluster_count), np.empty(node_count)
    sources, targets = np.empty(stop - start, np.intp), np.empty(node_count, np.intp)
    nearest = 1 if cluster == 0 else 0
    for other in range(cluster_count):
        center_distances[other] = math.sqrt(_compute_row_distance(nodes.centers, cluster, other))
        if other != cluster and center_distances[other] <= center_distances[nearest]:
            nearest = other
    separation = np.inf
    for step in range(cluster_count):
        other = (nearest + step) % cluster_count
        length, radii = center_distances[other], nodes.radii[cluster] + nodes.radii[other]
        margin = _ROUNDING_MARGIN * (length + radii)
        if other == cluster or length - radii - margin > math.sqrt(separation):
            continue
        first, last = nodes.offsets[other], nodes.offsets[other + 1]
        source = _project_rows(nodes, start, stop, cluster, other, projections)
        target = _project_rows(nodes, first, last, other, cluster, projections)
        core_distance = max(nodes.core_distances[source], nodes.core_distances[target])
        distance = _compute_row_distance(nodes.X, source, target)
        separation = min(separation, max(distance, core_distance))
        # The two projections of a closer pair add up to more than this.
        min_sum = length * (length - math.sqrt(separation) - margin)
        source_count = _select_rows(
            nodes, start, stop, projections, min_sum - projections[target], separation, sources
        )
        target_count = _select_rows(
            nodes, first, last, projections, min_sum - projections[source], separation, targets
        )
        separation = min(
            separation,
            _find_min_reachability(nodes, sources[:source_count], targets, target_count, panel),
        )
    return separation
