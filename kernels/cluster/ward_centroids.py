"""Ward's linkage in O(n) memory: a row of distances is computed from the clusters' centroids.

A centroid far from the origin loses digits to rounding. So each is also stored in *split* form:
the sample in its slot, followed by the centroid's offset from that sample. Both forms end with
the cluster's size, which is NaN in an inactive slot.
"""

from typing import NamedTuple

import numpy as np

from .._compiler.decorators import inline
from .._typing import Array
from ..distances.metrics import Samples, distance
from ..distances.panel_rows import PanelRows, create_panel_rows
from ..distances.rows import LANES, load_row
from ..simd.memory import load, zeros
from ..simd.tile import Tile, maximum, sqrt, sum_lanes, where, zeros_like
from .lance_williams import WARD, compute_binary_scale
from .linkage import BUFFER, MERGE_COUNT, Tree

TIE_RTOL = 1e-13
_HEIGHT_RTOL = 1e-9


@inline
def _compute_size_factor(x: Samples, y: Samples) -> Tile:
    """The squared Ward distance of two clusters over the squared distance of their centroids."""
    x_size, y_size = x[len(x) - 1], y[len(x) - 1]
    return 2 * x_size * y_size / (x_size + y_size)


@inline
def _subtract_split(x: Samples, y: Samples, feature: int) -> Tile:
    offset_feature = len(x) // 2 + feature
    return (x[feature] - y[feature]) + (x[offset_feature] - y[offset_feature])


class SquaredWard(NamedTuple):
    """The squared Ward distance, from rounded centroids."""

    def distance(self, x: Samples, y: Samples) -> Tile:
        total = zeros_like(x[0] - y[0])
        for feature in range(len(x) - 1):
            difference = x[feature] - y[feature]
            total += difference * difference
        return total * _compute_size_factor(x, y)


class SplitWard(NamedTuple):
    """The Ward distance, from split centroids, scaled so that no square leaves the range."""

    def distance(self, x: Samples, y: Samples) -> Tile:
        max_abs = zeros_like(x[0] - y[0])
        for feature in range(len(x) // 2):
            max_abs = maximum(max_abs, abs(_subtract_split(x, y, feature)))
        scale, inverse_scale = compute_binary_scale(max_abs)
        total = zeros_like(scale)
        for feature in range(len(x) // 2):
            ratio = _subtract_split(x, y, feature) * inverse_scale
            total += ratio * ratio
        return scale * sqrt(total * _compute_size_factor(x, y))


def create_split_centroids(X: Array) -> Array:
    return np.column_stack([X, np.zeros_like(X), np.ones(len(X))])


def pack_centroids(
    split_centroids: Array, indices: Array, linkage: int, max_threads: int
) -> PanelRows:
    """Return the rows of the clusters ``indices``: squared for WARD, else from split centroids."""
    centroids, feature_count = split_centroids[indices], split_centroids.shape[1] // 2
    if linkage == WARD:
        centroids[:, feature_count:-1] += centroids[:, :feature_count]
        centroids = centroids[:, feature_count:].copy()
    slots = np.arange(len(indices))
    centroids.flags.writeable = slots.flags.writeable = False
    metric = SquaredWard() if linkage == WARD else SplitWard()
    rows = create_panel_rows(metric, centroids, slots, max_threads)
    rows.panels[-1, -1, (len(indices) - 1) % LANES + 1 :] = np.nan
    return rows


@inline
def _count_neighbors(tree: Tree, slot: int, max_distance: float) -> float:
    counts, buffer = zeros(tree.buffers, 1), tree.slots[slot, BUFFER]
    for j in range(0, tree.buffers.shape[1], LANES):
        counts = where(load(tree.buffers, (buffer, j)) <= max_distance, counts + 1, counts)
    return sum_lanes(counts)  # type: ignore[no-any-return]


class Centroids(NamedTuple):
    """Clusters whose rows can be loaded at any size."""

    rows: PanelRows
    split_centroids: Array  # By sample.
    indices: Array  # By slot: its sample.
    has_ties: Array  # One flag, set once a third cluster is as near to a merged one as its partner.

    def load_cluster_row(self, linkage: int, tree: Tree, slot: int, buffer: int) -> int:
        load_row(self.rows, slot, tree.buffers, buffer)
        return tree.counters[MERGE_COUNT]  # type: ignore[no-any-return]

    def can_reload(self, size: float) -> bool:
        return True

    def record_merge(self, tree: Tree, low: int, high: int, height: float) -> float:
        if height > 0 and not self.has_ties[0]:
            max_distance = tree.buffers[tree.slots[high, BUFFER], low] * (1 + TIE_RTOL)
            neighbor_count = _count_neighbors(tree, low, max_distance)
            self.has_ties[0] = neighbor_count + _count_neighbors(tree, high, max_distance) > 2
        source = self.split_centroids[self.indices[low]]
        target = self.split_centroids[self.indices[high]]
        exact_height: float = distance(SplitWard(), source, target)
        target[-1] += source[-1]
        feature_count, fraction = len(target) // 2, source[-1] / target[-1]
        panels = self.rows.panels
        is_split = panels.shape[1] == len(target)
        panel, lane = high // LANES, high % LANES
        for feature in range(feature_count):
            offset_feature = feature_count + feature
            target[offset_feature] += fraction * _subtract_split(source, target, feature)
            if is_split:
                panels[panel, offset_feature, lane] = target[offset_feature]
            else:
                panels[panel, feature, lane] = target[feature] + target[offset_feature]
        panels[panel, -1, lane] = target[-1]
        panels[low // LANES, -1, low % LANES] = np.nan
        is_accurate = is_split or abs(height - exact_height) <= _HEIGHT_RTOL * exact_height
        return exact_height if is_accurate else np.nan
