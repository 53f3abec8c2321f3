"""A few weighted margins that give the same thresholds as all of them.

Each block counts its margins in a histogram. The sum shows which bins may hold a cluster's best
cut, and only their margins are collected. Any other bin is represented by its two ends, weighted
to keep its weight and its sum. A sketch has the rows NEAREST, GAP and SKETCH_WEIGHT.
"""

import math

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from .sums import MARGIN, NEAREST
from .thresholds import (
    HIGH,
    LOW,
    MASS,
    MAX_THRESHOLD,
    SUM,
    create_bins,
    extend_range,
    mark_candidate_bins,
)

SKETCH_WEIGHT = 2


@inline
def _get_bin_index(ranks: Array, i: int, width: int) -> int:
    """Bins narrow towards 0, where the margins of data with many features are concentrated."""
    index = np.uintp(i)
    return int(ranks[NEAREST, index]) * width + int(math.sqrt(ranks[MARGIN, index]) * (width - 0.5))


@kernel
def count_margins(ranks: Array, n: int, weights: Array, n_clusters: int, width: int) -> Array:
    """A histogram with ``width`` bins for each cluster."""
    optimize_for_size()
    bins = create_bins(n_clusters * width)
    for i in range(n):
        weight = weights[i] if len(weights) else 1.0
        if weight > 0:
            bin_index, margin = (
                _get_bin_index(ranks, i, width),
                np.float64(ranks[MARGIN, np.uintp(i)]),
            )
            bins[np.uintp(bin_index), MASS] += weight
            bins[np.uintp(bin_index), SUM] += weight * margin
            extend_range(bins, bin_index, margin)
    return bins


@kernel
def fold_bins(bins: Array, later: Array) -> None:
    optimize_for_size()
    for b in range(len(bins)):
        bins[b, MASS] += later[b, MASS]
        bins[b, SUM] += later[b, SUM]
        bins[b, LOW] = min(bins[b, LOW], later[b, LOW])
        bins[b, HIGH] = max(bins[b, HIGH], later[b, HIGH])


@kernel
def mark_required_bins(bins: Array, width: int, marks: Array) -> None:
    """Mark the bins whose margins the adaptive rule must see."""
    optimize_for_size()
    cluster_totals = np.zeros((len(bins) // width, bins.shape[1]))
    for k in range(len(cluster_totals)):
        start, stop = k * width, (k + 1) * width
        if mark_candidate_bins(bins, start, stop, cluster_totals, k, marks) >= MAX_THRESHOLD:
            for b in range(start, stop):
                marks[b] = 0


@kernel
def collect_marked_margins(ranks: Array, n: int, weights: Array, width: int, marks: Array) -> Array:
    """The sketch of the samples in marked bins."""
    optimize_for_size()
    selected_indices, count = np.empty(n + 1, np.intp), 0
    for i in range(n):
        selected_indices[np.uintp(count)] = i
        count += marks[np.uintp(_get_bin_index(ranks, i, width))]
    sketch = np.empty((3, count))
    for j in range(count):
        i = selected_indices[j]
        sketch[NEAREST, j], sketch[MARGIN, j] = ranks[NEAREST, i], ranks[MARGIN, i]
        sketch[SKETCH_WEIGHT, j] = weights[i] if len(weights) else 1.0
    return sketch


@kernel
def compute_bin_endpoints(bins: Array, width: int, marks: Array) -> Array:
    """The sketch of the other bins."""
    optimize_for_size()
    sketch = np.zeros((3, 2 * len(bins)))
    for b in range(len(bins)):
        mass, low, high = bins[b, MASS], bins[b, LOW], bins[b, HIGH]
        if mass > 0 and not marks[b]:
            fraction = (high - bins[b, SUM] / mass) / (high - low) if high > low else 0.5
            fraction = min(max(fraction, 2.0**-53), 1 - 2.0**-53)  # Rounding must not drop an end.
            sketch[NEAREST, 2 * b] = sketch[NEAREST, 2 * b + 1] = b // width
            sketch[MARGIN, 2 * b], sketch[SKETCH_WEIGHT, 2 * b] = low, mass * fraction
            sketch[MARGIN, 2 * b + 1], sketch[SKETCH_WEIGHT, 2 * b + 1] = (
                high,
                mass * (1 - fraction),
            )
    return sketch
