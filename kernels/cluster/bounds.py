"""The assignment step for one fit, skipping the samples whose label cannot have changed.

A sample's *margin* is a lower bound on how much farther its second nearest center is than its
nearest. By the triangle inequality, the margin falls by at most the displacement of the
sample's own center plus the maximum displacement of the others (Hamerly's bounds).
"""

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import Samples
from ..simd.memory import allocate_scratch, load, load_panel, store, store_clipped
from ..simd.panels import allocate_empty_panels_like, get_lane_count, pack_selected_panel
from ..simd.tile import ROWS, Tile, maximum, minimum, reinterpret, sqrt, where, zeros_like
from .assignment import PackedSamples, apply_moves, store_distance_tile
from .lloyd import ClusterTotals, LloydState

_MAX_LANES = 32
_ROUNDING_EPSILONS = 32  # An allowance for the error of an expanded distance, over |x|².
# A panel with this fraction of unsettled samples is assigned in place instead of gathered.
_MIN_IN_PLACE_FRACTION = 1 / 3


@inline
def _find_two_nearest(
    panel: Samples, norms: Tile, centers: Array, center_norms: Array, uses_expansion: bool
) -> tuple[Tile, Tile, Tile]:
    """For a panel of samples: the nearest center, and the two smallest squared distances."""
    distances = allocate_scratch(centers, ROWS, _MAX_LANES)
    first = second = zeros_like(norms) + np.inf
    labels = zeros_like(reinterpret(norms))
    for top in range(0, len(centers), ROWS):
        store_distance_tile(
            distances, (0, 0), panel, norms, centers, center_norms, top, uses_expansion
        )
        for row in range(min(ROWS, len(centers) - top)):
            candidates = load(distances, (row, 0))
            labels = where(candidates < first, zeros_like(labels) + (top + row), labels)
            second = minimum(maximum(candidates, first), second)
            first = minimum(candidates, first)
    return labels, maximum(first, 0), second


@kernel
def find_nearest_centers(
    samples: PackedSamples,
    centers: Array,
    center_norms: Array,
    uses_expansion: bool,
    labels: Array,
    distances: Array,
    start: int,
    stop: int,
) -> None:
    """Fill ``labels`` and squared ``distances`` for a range that starts with a panel."""
    for first in range(start, stop, get_lane_count(centers)):
        panel, norms = load_panel(samples.panels, first), load(samples.norms, first)
        nearest, minima, _ = _find_two_nearest(panel, norms, centers, center_norms, uses_expansion)
        store_clipped(labels, first, nearest)
        store_clipped(distances, first, minima)


@inline
def _assign_panel(
    samples: PackedSamples,
    state: LloydState,
    totals: ClusterTotals,
    margins: Array,
    panel: Samples,
    indices: Array,
    count: int,
) -> None:
    """Assign the samples ``indices[:count]``, which ``panel`` holds, and renew their margins."""
    optimize_for_size()
    values = allocate_scratch(margins, 1, _MAX_LANES)
    new_labels = allocate_scratch(state.labels, 1, _MAX_LANES)
    for lane in range(get_lane_count(margins)):
        values[0, lane] = samples.norms[np.uintp(indices[min(lane, count - 1)])]
    norms = load(values, (0, 0))
    labels, first, second = _find_two_nearest(panel, norms, state.centers, state.center_norms, True)
    error = norms * (_ROUNDING_EPSILONS * np.finfo(margins.dtype).eps)
    store(values, (0, 0), sqrt(maximum(second - error, 0)) - sqrt(first + error))
    store(new_labels, (0, 0), labels)
    move_count = np.uintp(0)
    for lane in range(count):
        sample, label = np.uintp(indices[lane]), new_labels[0, lane]
        margins[sample] = values[0, lane]
        if label != state.labels[0, sample]:
            totals.moves[move_count, 0] = sample
            totals.moves[move_count, 1] = state.labels[0, sample]
            totals.moves[move_count, 2] = state.labels[0, sample] = label
            move_count += np.uintp(1)
    apply_moves(samples, totals, np.intp(move_count))  # type: ignore[arg-type]


@kernel
def assign_samples_with_bounds(
    samples: PackedSamples,
    state: LloydState,
    totals: ClusterTotals,
    margins: Array,
    decrements: Array,
    start: int,
    stop: int,
) -> None:
    """Reduce the margins by their clusters' ``decrements``, and assign where none remains.

    It always uses the dot product expansion, and leaves ``totals.errors`` unchanged.
    """
    optimize_for_size()
    lanes = get_lane_count(margins)
    gathered = allocate_empty_panels_like(samples.X, np.intp(lanes), samples.X.shape[1])  # type: ignore[arg-type]
    queue, queued_rows = np.empty(3 * lanes, np.intp), np.empty(lanes, np.intp)
    queue_length, first = 0, start
    while first < stop or queue_length:
        if first < stop and queue_length < lanes:
            panels, offset, position = samples.panels, first, queue_length
            count, unsettled_count = min(lanes, stop - first), 0
            for index in range(first, first + count):
                sample = np.uintp(index)
                margins[sample] -= decrements[np.uintp(max(state.labels[0, sample], 0))]
                queue[np.uintp(position + unsettled_count)] = index
                unsettled_count += 0 if margins[sample] > 0 else 1
            first += lanes
            if unsettled_count < _MIN_IN_PLACE_FRACTION * lanes:
                queue_length += unsettled_count
                continue
            for lane in range(count):
                queue[position + lane] = offset + lane
        else:
            count = min(lanes, queue_length)
            queue_length -= count
            panels, offset, position = gathered, 0, queue_length
            for lane in range(lanes):
                queued_rows[lane] = samples.rows[queue[position + min(lane, count - 1)]]
            pack_selected_panel(samples.X, queued_rows, 0, gathered, 0)
        panel = load_panel(panels, offset)
        _assign_panel(samples, state, totals, margins, panel, queue[position:], count)
