"""Agglomerative clustering by nearest-neighbor chains (Murtagh 1983; Müllner 2011).

A cluster is stored in the slot of its last member. Writing a merged cluster's column into the
other rows would miss the cache at every row. So a row is loaded into a buffer only when the
chain reaches it, and the merges since its last use are replayed on it.
NaN marks a row's own slot and the inactive slots.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from .._compiler.code_size import UNLIMITED_BUDGET, inline_kernel
from .._compiler.decorators import dispatch_on_type, inline, kernel
from .._typing import Array
from ..distances.rows import LANES, NONFINITE_MESSAGE, MatrixRows, RowSource, load_row
from ..simd.bits import trailing_zeros
from ..simd.memory import load, store, zeros
from ..simd.tile import any_lanes, lane_bits, maximum, min_lanes, minimum
from .lance_williams import (
    AVERAGE,
    COEFFICIENT_COUNT,
    COMPLETE,
    SCIPY_AVERAGE,
    SCIPY_WARD,
    WARD,
    set_coefficients,
    update_distances,
)
from .lance_williams import METHODS as METHODS

type Clusters = Any

# Not literals, for which Numba would compile `_replay_merges` again.
_AVERAGE, _COMPLETE, _WARD = np.array([AVERAGE, COMPLETE, WARD], np.intp)
_MIN_SQUARE, _MAX_SQUARE = 2.0**-900, 2.0**900
_UNDERFLOW_MARKER = 2.0**-960

BUFFER, REPLAYED_COUNT, IN_CHAIN = range(3)  # Columns of ``Tree.slots``.
MERGE_COUNT, CHAIN_LENGTH, _FREE_COUNT, _FIRST_SLOT, _LAST_EVICTED, _IMPRECISE = range(6)


class Tree(NamedTuple):
    """The merges so far, and the state of the chain."""

    pairs: Array  # By merge: the slot that becomes inactive, and the higher one that remains.
    heights: Array  # By merge.
    coefficients: Array  # By merge: those of the Lance-Williams update.
    sizes: Array  # By slot, padded to a multiple of LANES; 0 if inactive.
    slot_heights: Array  # By slot: the height of its last merge.
    slots: Array
    buffers: Array  # Rows of distances. Those never used are never paged in.
    buffer_slots: Array  # By buffer: the slot whose row it holds.
    free_buffers: Array  # A stack.
    chain: Array
    counters: Array


@dispatch_on_type
def load_cluster_row(self: Clusters, linkage: int, tree: Tree, slot: int, buffer: int) -> Any:
    """Fill a buffer, and return how many merges it already reflects; -1 if it is deferred."""


@dispatch_on_type
def can_reload(self: Clusters, size: float) -> Any:
    """Whether the row of a cluster of ``size`` can be evicted and loaded again."""


@dispatch_on_type
def record_merge(self: Clusters, tree: Tree, low: int, high: int, height: float) -> Any:
    """Take note of a merge and return its height; NaN if ``height`` has lost precision."""


@inline
def _check_finite_row(buffers: Array, buffer: int, slot: int, slot_count: int) -> None:
    buffers[buffer, slot] = 0
    for j in range(slot_count, buffers.shape[1]):
        buffers[buffer, j] = 0
    nonfinite_flags = zeros(buffers, 1)
    for j in range(0, buffers.shape[1], LANES):
        nonfinite_flags += load(buffers, (buffer, j)) * 0
    if any_lanes(nonfinite_flags != 0):
        raise ValueError(NONFINITE_MESSAGE)


class Leaves(NamedTuple):
    """Clusters defined by the distances between samples: only a singleton's row can be loaded."""

    source: RowSource
    check_finite: bool | np.bool_

    def load_cluster_row(self, linkage: int, tree: Tree, slot: int, buffer: int) -> int:
        buffers = tree.buffers
        if not load_row(self.source, slot, buffers, buffer):
            return -1
        if self.check_finite:
            _check_finite_row(buffers, buffer, slot, len(tree.slots))
        if linkage == WARD:
            for j in range(0, buffers.shape[1], LANES):
                distances = load(buffers, (buffer, j))
                # A square that underflows stays positive, so that its merge can detect it.
                squares = maximum(distances * distances, minimum(distances, _UNDERFLOW_MARKER))
                store(buffers, (buffer, j), squares)
        for j in range(len(tree.slots), buffers.shape[1]):
            buffers[buffer, j] = np.nan
        return 0

    def can_reload(self, size: float) -> bool:
        return size == 1

    def record_merge(self, tree: Tree, low: int, high: int, height: float) -> float:
        return height


def create_tree(slot_count: int, merge_count: int, buffer_count: int) -> Tree:
    tree = Tree(
        np.empty((merge_count, 2), np.uint32),
        np.empty(merge_count, np.float64),
        np.empty((merge_count, COEFFICIENT_COUNT), np.float64),
        np.empty(slot_count + -slot_count % LANES, np.float64),
        np.empty(slot_count, np.float64),
        np.empty((slot_count, 3), np.intp),
        np.empty((buffer_count, slot_count + -slot_count % LANES), np.float64),
        np.empty(buffer_count, np.intp),
        np.empty(buffer_count, np.intp),
        np.empty(slot_count, np.intp),
        np.empty(_IMPRECISE + 1, np.intp),
    )
    _reset_tree(tree)
    return tree


# Python must call the function itself: Numba crashes if Ctrl-C arrives as it returns a named tuple.
_create_tree_in_kernel = kernel(create_tree)


def compact_tree(tree: Tree, active_slots: Array, merge_count: int) -> Tree:
    """Return a tree that continues the chain on ``active_slots`` alone, with no rows loaded."""
    compacted = create_tree(len(active_slots), merge_count, len(tree.buffers))
    compacted.sizes[: len(active_slots)] = tree.sizes[active_slots]
    compacted.slot_heights[:] = tree.slot_heights[active_slots]
    compacted.slots[:, IN_CHAIN] = tree.slots[active_slots, IN_CHAIN]
    length = compacted.counters[CHAIN_LENGTH] = tree.counters[CHAIN_LENGTH]
    compacted.chain[:length] = active_slots.searchsorted(tree.chain[:length])
    return compacted


@inline
def count_leaf_buffers(sample_count: int) -> int:
    """At most half of the samples' slots hold merged clusters; two more rows are in use."""
    return sample_count // 2 + 2


@kernel
def _reset_tree(tree: Tree) -> None:
    for slot in range(len(tree.sizes)):
        tree.sizes[slot] = slot < len(tree.slots)
    for slot in range(len(tree.slots)):
        tree.slots[slot, BUFFER], tree.slots[slot, IN_CHAIN] = -1, 0
        tree.slot_heights[slot] = -np.inf
    for buffer in range(len(tree.buffers)):
        tree.free_buffers[buffer] = len(tree.buffers) - 1 - buffer
    for counter in range(len(tree.counters)):
        tree.counters[counter] = 0
    tree.counters[_FREE_COUNT] = len(tree.buffers)


@inline
def is_imprecise(tree: Tree) -> bool:
    """Whether WARD stopped early, so that the tree must be rebuilt with SCIPY_WARD."""
    return bool(tree.counters[_IMPRECISE])


@inline
def _release_buffer(tree: Tree, slot: int) -> None:
    tree.free_buffers[tree.counters[_FREE_COUNT]] = tree.slots[slot, BUFFER]
    tree.counters[_FREE_COUNT] += 1
    tree.slots[slot, BUFFER] = -1


@inline
def _replay_merges(linkage: int, tree: Tree, slot: int) -> None:
    buffers, buffer, size = tree.buffers, np.uintp(tree.slots[slot, BUFFER]), tree.sizes[slot]
    start, stop = tree.slots[slot, REPLAYED_COUNT], tree.counters[MERGE_COUNT]
    for merge in range(np.uintp(start), np.uintp(stop)):
        low, high = tree.pairs[merge, 0], tree.pairs[merge, 1]
        buffers[buffer, high] = update_distances(
            linkage, tree.coefficients, merge, buffers[buffer, low], buffers[buffer, high], size
        )
        buffers[buffer, low] = np.nan


@inline
def _refresh_row(clusters: Clusters, linkage: int, tree: Tree, slot: int, pinned_slot: int) -> int:
    """Bring a slot's row up to date, and return its buffer; -1 if the row is deferred."""
    buffers, counters, slots = tree.buffers, tree.counters, tree.slots
    if slots[slot, BUFFER] < 0:
        while not counters[_FREE_COUNT]:
            counters[_LAST_EVICTED] = (counters[_LAST_EVICTED] + 1) % len(buffers)
            candidate = tree.buffer_slots[counters[_LAST_EVICTED]]
            if candidate != pinned_slot and can_reload(clusters, tree.sizes[candidate]):
                _release_buffer(tree, candidate)
        free_buffer = tree.free_buffers[counters[_FREE_COUNT] - 1]
        slots[slot, REPLAYED_COUNT] = load_cluster_row(clusters, linkage, tree, slot, free_buffer)
        if slots[slot, REPLAYED_COUNT] < 0:
            return -1
        counters[_FREE_COUNT] -= 1
        slots[slot, BUFFER], tree.buffer_slots[free_buffer] = free_buffer, slot
        buffers[free_buffer, slot] = np.nan
    # A constant linkage takes the branches out of the loop.
    if linkage == AVERAGE:
        _replay_merges(_AVERAGE, tree, slot)
    elif linkage == COMPLETE:
        _replay_merges(_COMPLETE, tree, slot)
    elif linkage == WARD:
        _replay_merges(_WARD, tree, slot)
    else:
        _replay_merges(linkage, tree, slot)
    slots[slot, REPLAYED_COUNT] = counters[MERGE_COUNT]
    return slots[slot, BUFFER]  # type: ignore[no-any-return]


@inline
def _find_minimum(buffers: Array, buffer: int, start: int) -> float:
    minima = zeros(buffers, 1) + np.inf
    for j in range(start, buffers.shape[1], LANES):
        minima = minimum(load(buffers, (buffer, j)), minima)
    return min_lanes(minima)  # type: ignore[no-any-return]


@inline
def _find_slot(buffers: Array, buffer: int, start: int, value: float) -> int:
    for j in range(start, buffers.shape[1], LANES):
        matches = lane_bits(load(buffers, (buffer, j)) == value)
        if matches:
            return j + trailing_zeros(matches)  # type: ignore[no-any-return]
    raise ValueError(NONFINITE_MESSAGE)


@inline
def _merge_slots(
    clusters: Clusters, linkage: int, tree: Tree, low: int, high: int, start: int
) -> None:
    """Merge two slots whose rows are up to date."""
    buffers, coefficients, sizes = tree.buffers, tree.coefficients, tree.sizes
    merge = tree.counters[MERGE_COUNT]
    low_buffer, high_buffer = tree.slots[low, BUFFER], tree.slots[high, BUFFER]
    distance = buffers[high_buffer, low]
    height = math.sqrt(max(distance, 0.0)) if linkage == WARD else distance
    height = record_merge(clusters, tree, low, high, height)
    if linkage == WARD and (
        math.isnan(height) or 0 < distance < _MIN_SQUARE or distance > _MAX_SQUARE
    ):
        tree.counters[_IMPRECISE] = 1
    if linkage < SCIPY_AVERAGE:
        # Rounding must not put a merge below the merges of its children. SciPy allows it.
        height = max(height, max(tree.slot_heights[low], tree.slot_heights[high]))
    tree.heights[merge] = tree.slot_heights[high] = height
    tree.pairs[merge, 0], tree.pairs[merge, 1] = low, high
    set_coefficients(linkage, coefficients, merge, sizes[low], sizes[high], distance)
    for j in range(start, buffers.shape[1], LANES):
        to_low, to_high = load(buffers, (low_buffer, j)), load(buffers, (high_buffer, j))
        updated = update_distances(linkage, coefficients, merge, to_low, to_high, load(sizes, j))
        store(buffers, (high_buffer, j), updated)
    buffers[high_buffer, low] = buffers[high_buffer, high] = np.nan
    sizes[low], sizes[high] = 0, sizes[low] + sizes[high]
    _release_buffer(tree, low)
    tree.counters[MERGE_COUNT] = tree.slots[high, REPLAYED_COUNT] = merge + 1
    tree.slots[high, IN_CHAIN] = 0


@kernel
def advance_tree(clusters: Clusters, linkage: int, tree: Tree, max_rows: int) -> bool:
    """Visit about ``max_rows`` rows; return whether the tree is complete or `is_imprecise`."""
    counters, chain = tree.counters, tree.chain
    length, partner = counters[CHAIN_LENGTH], -1
    is_finished = len(tree.heights) == 0
    while partner >= 0 or (max_rows > 0 and not is_finished):
        while not tree.sizes[counters[_FIRST_SLOT]]:
            counters[_FIRST_SLOT] += 1
        if not length:
            chain[0], length = counters[_FIRST_SLOT], 1
        slot, start = chain[length - 1], counters[_FIRST_SLOT] // LANES * LANES
        buffer = _refresh_row(clusters, linkage, tree, slot, partner)
        if buffer < 0:
            if partner >= 0:
                length += 1  # The next call finds this pair again.
            break
        max_rows -= 1
        if partner >= 0:
            _merge_slots(clusters, linkage, tree, min(slot, partner), max(slot, partner), start)
            length, partner = length - 1, -1
            is_finished = counters[MERGE_COUNT] == len(tree.heights) or is_imprecise(tree)
            continue
        min_distance = _find_minimum(tree.buffers, buffer, start)
        if length == 1 or min_distance < tree.buffers[buffer, chain[length - 2]]:
            nearest = _find_slot(tree.buffers, buffer, start, min_distance)
            # Only a tie broken by rounding can lead back into the chain.
            if not tree.slots[nearest, IN_CHAIN]:
                tree.slots[slot, IN_CHAIN] = 1
                chain[length], length = nearest, length + 1
                continue
        length, partner = length - 1, slot
    counters[CHAIN_LENGTH] = length
    return is_finished


def build_tree(
    source: RowSource, sample_count: int, linkage: int, rows_per_step: int
) -> Generator[None, None, Tree]:
    """Build a tree from the distances between samples, yielding after ``rows_per_step`` rows."""
    clusters = Leaves(source, check_finite=not isinstance(source, MatrixRows))
    tree = create_tree(sample_count, sample_count - 1, count_leaf_buffers(sample_count))
    yield  # The caller may start workers for the source.
    while not advance_tree(clusters, linkage, tree, rows_per_step):
        yield
    if not is_imprecise(tree):
        return tree
    del tree
    return (yield from build_tree(source, sample_count, SCIPY_WARD, rows_per_step))


@kernel
def find_cluster_roots(parents: Array, depths: Array, cluster_count: int, roots: Array) -> None:
    """Cut a tree whose parents follow their children: a root's depth is below ``cluster_count``."""
    for node in range(len(roots) - 1, -1, -1):
        roots[node] = node if depths[node] < cluster_count else roots[parents[node]]


@kernel
def cut_tree(pairs: Array, heights: Array, ks: Array, labels: Array) -> None:
    """Fill ``labels[j]`` with ``ks[j]`` clusters, numbered by first appearance.

    Merges at height 0 are never undone, so duplicate rows can give fewer clusters.
    """
    n, max_depth = len(heights) + 1, 0
    parents, depths = np.empty(n, np.intp), np.empty(n, np.intp)
    roots, root_labels = np.empty(n, np.intp), np.empty(n, np.intp)
    for merge in range(n - 1):
        parents[pairs[merge, 0]], depths[pairs[merge, 0]] = pairs[merge, 1], n
    for j in range(len(ks)):
        max_depth = max(max_depth, min(ks[j], n))
    depths[n - 1] = 0
    for depth in range(1, max_depth):  # Undo the highest merges; of equals, the latest.
        highest_merge, max_height = 0, -np.inf
        for merge in range(n - 1):
            if heights[merge] >= max_height and depths[pairs[merge, 0]] == n:
                highest_merge, max_height = merge, heights[merge]
        if max_height <= 0:
            break
        depths[pairs[highest_merge, 0]] = depth
    for j in range(len(ks)):
        find_cluster_roots(parents, depths, ks[j], roots)
        for i in range(n):
            root_labels[i] = -1
        label_count = 0
        for i in range(n):
            if root_labels[roots[i]] < 0:
                root_labels[roots[i]] = label_count
                label_count += 1
            labels[j, i] = root_labels[roots[i]]


@inline_kernel
def compute_linkage_labels(D: Array, rows: Array, linkage: int, ks: Array, labels: Array) -> None:
    """Build one tree from the distances among ``rows``, and cut it at each of ``ks``."""
    while True:
        tree = _create_tree_in_kernel(len(rows), len(rows) - 1, count_leaf_buffers(len(rows)))
        advance_tree(Leaves(MatrixRows(D, rows), np.bool_(False)), linkage, tree, UNLIMITED_BUDGET)
        if not is_imprecise(tree):
            break
        linkage = SCIPY_WARD
    cut_tree(tree.pairs, tree.heights, ks, labels)
