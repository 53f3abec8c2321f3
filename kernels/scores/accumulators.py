"""Accumulators: what the silhouette keeps of each sample's sums of distances.

Per-sample arrays are padded to whole panels.
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler.decorators import dispatch_on_type, kernel
from .._typing import Array
from ..simd.memory import load, load_like, store
from ..simd.panels import get_lane_count
from ..simd.tile import Tile, astype, lane_count, minimum, where, zeros_like

type Accumulator = Any


@dispatch_on_type
def add_sums(self: Accumulator, segment: int, is_last: bool, target: int, sums: Tile) -> None:
    """Add a panel of targets' sums over part of ``segment``: its last part if ``is_last``."""


class NearestCluster(NamedTuple):
    """Each target's sum over its own cluster and least mean over another, a segment each."""

    codes: Array
    inverse_sizes: Array
    partial_sums: Array
    own: Array
    nearest: Array

    def add_sums(self, segment: int, is_last: bool, target: int, sums: Tile) -> None:
        total = load_like(self.partial_sums, target, sums) + sums
        if is_last:
            is_own = load_like(self.codes, target, sums) == segment
            # A product, unlike `where`, propagates any NaN or infinity to ``own``.
            own = load_like(self.own, target, sums) + total * astype(is_own, total)
            store(self.own, target, own)
            mean = where(is_own, np.inf, total * self.inverse_sizes[segment])
            store(self.nearest, target, minimum(mean, load_like(self.nearest, target, sums)))
            total = zeros_like(total)
        store(self.partial_sums, target, total)


class ClusterSums(NamedTuple):
    """``table[panel, slot, lane]``: sums to every cluster of several labelings.

    ``slots[segment]`` is the segment's cluster in each labeling.
    """

    slots: Array
    table: Array

    def add_sums(self, segment: int, is_last: bool, target: int, sums: Tile) -> None:
        panel = np.uintp(target) // np.uintp(lane_count(sums))
        for labeling in range(self.slots.shape[1]):
            index = panel, self.slots[np.uintp(segment), labeling], 0
            store(self.table, index, load_like(self.table, index, sums) + sums)


@kernel
def reduce_cluster_sums(table: Array, first_slot: int, accumulator: NearestCluster) -> None:
    """Pass ``accumulator`` one labeling's part of the table of a `ClusterSums`."""
    for panel in range(len(table)):
        for cluster in range(len(accumulator.inverse_sizes)):
            for lane in range(0, table.shape[2], get_lane_count(table)):
                sums = load(table, (panel, first_slot + cluster, lane))
                add_sums(accumulator, cluster, True, panel * table.shape[2] + lane, sums)
