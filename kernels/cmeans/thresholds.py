"""Thresholds on the margin between each sample's two largest memberships.

The adaptive threshold is the exact least-squares cut of a cluster's margins, found without
sorting them all: a histogram scores the cuts between its bins and bounds the cuts inside
each, and only the few bins that could hold a better cut are sorted.
"""

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from .sums import MARGIN, NEAREST

ADAPTIVE, MEAN = -1.0, -2.0
MAX_THRESHOLD = 0.7
_MAX_BINS = 256
# A part of the sorted margins: its weight, weighted sum above the cluster's least, and range.
MASS, SUM, LOW, HIGH = range(4)


@inline
def _compute_separation(mass: float, total: float, cluster_totals: Array, k: int) -> float:
    """The between-part sum of squares, over the cluster's weight, given the lower part."""
    rest = cluster_totals[k, MASS] - mass
    if mass <= 1e-200 * rest or rest <= 1e-13 * mass:
        return 0.0
    # Fractions of the cluster's weight, since powers of extreme weights would underflow.
    scale = 1 / cluster_totals[k, MASS]
    excess = (mass * scale * cluster_totals[k, SUM] - total) * scale
    return float(excess * excess / (mass * scale * (rest * scale)))


@inline
def _get_bin_offset(margin: float, cluster_totals: Array, scales: Array, k: int) -> int:
    return int((margin - cluster_totals[np.uintp(k), LOW]) * scales[np.uintp(k)])


@inline
def _sort_pairs(pairs: Array, start: int, stop: int) -> None:
    """Shell's sort of ``pairs[start:stop]`` by their first column."""
    optimize_for_size()
    step = (stop - start) * 4 // 9 + 1
    while step:
        for i in range(start + step, stop):
            key, other, j = pairs[i, 0], pairs[i, 1], i
            while j - step >= start and pairs[j - step, 0] > key:
                pairs[j, 0], pairs[j, 1] = pairs[j - step, 0], pairs[j - step, 1]
                j -= step
            pairs[j, 0], pairs[j, 1] = key, other
        step = 0 if step == 1 else step * 4 // 9 + (step < 3)


@inline
def extend_range(parts: Array, row: int, margin: float) -> None:
    index = np.uintp(row)
    parts[index, LOW], parts[index, HIGH] = (
        min(parts[index, LOW], margin),
        max(parts[index, HIGH], margin),
    )


@kernel
def create_bins(count: int) -> Array:
    optimize_for_size()
    parts = np.zeros((count, 4))
    for row in range(count):
        parts[row, LOW] = np.inf
    return parts


@kernel
def mark_candidate_bins(
    bins: Array, start: int, stop: int, cluster_totals: Array, k: int, marks: Array
) -> float:
    """Mark the bins among ``bins[start:stop]`` that may hold cluster k's best cut.

    Returns a lower bound on that cut.
    """
    optimize_for_size()
    for b in range(start, stop):
        cluster_totals[k, MASS] += bins[b, MASS]
        cluster_totals[k, SUM] += bins[b, SUM]
    best = mass = total = 0.0
    for b in range(start, stop):
        mass, total = mass + bins[b, MASS], total + bins[b, SUM]
        best = max(best, _compute_separation(mass, total, cluster_totals, k))
    mass = total = before = 0.0
    bound = np.inf
    for b in range(start, stop):
        low, high = bins[b, LOW] - cluster_totals[k, LOW], bins[b, HIGH] - cluster_totals[k, LOW]
        after = _compute_separation(mass + bins[b, MASS], total + bins[b, SUM], cluster_totals, k)
        max_score = max(before, after)
        if high > low:
            # The score is convex in (mass, total), which stay in a triangle. Its third
            # corner is reached if all of the bin's weight lies at its two ends.
            part = (high * bins[b, MASS] - bins[b, SUM]) / (high - low)
            max_score = max(
                max_score, _compute_separation(mass + part, total + part * low, cluster_totals, k)
            )
        if max_score >= best * (1 - 1e-12):
            marks[b], bound = high > low, min(bound, bins[b, LOW])
        mass, total, before = mass + bins[b, MASS], total + bins[b, SUM], after
    return bound


@kernel
def find_optimal_thresholds(ranks: Array, n: int, weights: Array, thresholds: Array) -> None:
    optimize_for_size()
    c, weighted = len(thresholds), len(weights) > 0
    width = min(max(n // (8 * c), 2), _MAX_BINS)
    cluster_totals, bins, scales = create_bins(c), create_bins(c * width), np.zeros(c)
    for i in range(n):
        if not weighted or weights[i] > 0:
            extend_range(cluster_totals, int(ranks[NEAREST, i]), np.float64(ranks[MARGIN, i]))
    for k in range(c):
        scales[k] = (width - 0.5) / max(cluster_totals[k, HIGH] - cluster_totals[k, LOW], 1e-300)
    bin_indices, counts = np.empty(n, np.uint32), np.zeros(c * width + 1, np.intp)
    for i in range(n):
        weight, bin_index = weights[i] if weighted else 1.0, c * width
        if weight > 0:
            k, margin = int(ranks[NEAREST, i]), np.float64(ranks[MARGIN, i])
            bin_index = k * width + _get_bin_offset(margin, cluster_totals, scales, k)
            bins[np.uintp(bin_index), MASS] += weight
            bins[np.uintp(bin_index), SUM] += weight * (margin - cluster_totals[np.uintp(k), LOW])
            counts[np.uintp(bin_index)] += 1
            extend_range(bins, bin_index, margin)
        bin_indices[i] = bin_index

    marks, ends, size = np.zeros(c * width + 1, np.intp), np.zeros(c * width, np.intp), 0
    for k in range(c):
        mark_candidate_bins(bins, k * width, (k + 1) * width, cluster_totals, k, marks)
    for b in range(c * width):
        ends[b] = size
        size += counts[b] * marks[b]
    pairs = np.empty((size + 1, 2))
    for i in range(n):
        if marks[bin_indices[i]]:
            slot = ends[bin_indices[i]]
            pairs[slot, 0], pairs[slot, 1] = ranks[MARGIN, i], weights[i] if weighted else 1.0
            ends[bin_indices[i]] += 1

    for k in range(c):
        best = mass = total = previous = cut = 0.0
        for b in range(k * width, (k + 1) * width):
            start = ends[b] - counts[b] * marks[b]
            _sort_pairs(pairs, start, ends[b])
            for j in range(start, ends[b] if marks[b] else start + min(counts[b], 1)):
                margin = pairs[j, 0] if marks[b] else bins[b, LOW]
                score = _compute_separation(mass, total, cluster_totals, k)
                if margin > previous and score > best:
                    best, cut = score, (previous + margin) / 2
                previous = margin if marks[b] else bins[b, HIGH]
                mass += pairs[j, 1] if marks[b] else bins[b, MASS]
                total += (
                    pairs[j, 1] * (margin - cluster_totals[k, LOW]) if marks[b] else bins[b, SUM]
                )
        thresholds[k] = min(cut, MAX_THRESHOLD)


@kernel
def choose_thresholds(
    ranks: Array, n: int, weights: Array, threshold: float, n_clusters: int
) -> Array:
    """Each cluster's threshold, from the NEAREST and GAP of ``n`` samples if it is not fixed."""
    optimize_for_size()
    thresholds = np.zeros(n_clusters)
    if n_clusters == 1:
        return thresholds
    if threshold == ADAPTIVE:
        find_optimal_thresholds(ranks, n, weights, thresholds)
        return thresholds
    if threshold == MEAN:
        mass = total = 0.0
        for i in range(n):
            weight = weights[i] if len(weights) else 1.0
            mass, total = mass + weight, total + weight * ranks[MARGIN, i]
        threshold = total / mass
    for k in range(n_clusters):
        thresholds[k] = threshold
    return thresholds
