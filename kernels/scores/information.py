"""Entropy and mutual information of a contingency table, in nats."""

import math

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import load_clipped, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import Tile, max_lanes, maximum, rint, sum_lanes, where, zeros_like
from ..simd.vector_math import log2
from .contingency import Cells

# Counts this much less likely than the mode cannot change a float64 sum.
_NEGLIGIBLE_ODDS = 1e-18
# Above this mean overlap, an expansion in its moments replaces the sum over all overlaps.
_ASYMPTOTIC_MEAN_THRESHOLD = 1e5


@inline
def _add_compensated(total: float, compensation: float, term: float) -> tuple[float, float]:
    """Kahan's sum: millions of similar terms would otherwise round the same way."""
    term += compensation
    new_total = total + term
    return new_total, term - (new_total - total)


@kernel
def compute_entropy(sizes: Array, total: float) -> float:
    nats = compensation = 0.0
    for group in range(len(sizes)):
        fraction = sizes[group] / total
        if fraction > 0:
            nats, compensation = _add_compensated(
                nats, compensation, -fraction * math.log(fraction)
            )
    return nats


@kernel
def compute_mutual_information(
    cells: Cells, row_sums: Array, column_sums: Array, total: float
) -> float:
    rows, columns, counts = cells
    nats = compensation = 0.0
    for cell in range(len(counts)):
        # Quotients cannot overflow, and are equal to the bit for independent labelings.
        lift = (counts[cell] / row_sums[rows[cell]]) / (column_sums[columns[cell]] / total)
        if 0 < lift < math.inf:
            nats, compensation = _add_compensated(
                nats, compensation, counts[cell] / total * math.log(lift)
            )
    return nats


@kernel
def count_distinct_sizes(ascending: Array) -> tuple[Array, Array]:
    """The distinct positive values among some sorted ones, and how often each occurs."""
    sizes, repeats, count = np.empty(len(ascending)), np.empty(len(ascending)), 0
    for size in ascending:
        if count and size == sizes[count - 1]:
            repeats[count - 1] += 1
        elif size > 0:
            sizes[count], repeats[count] = size, 1
            count += 1
    return sizes[:count], repeats[:count]


@inline
def _compute_expected_bits(a: float, b: Tile, total: float) -> Tile:
    """E[n log2(n / E[n])] for the hypergeometric overlap n of clusters of sizes a and b.

    Odds relative to the count nearest the mean follow from ratios, with no factorials.
    """
    mean, remainder = b * a / total, total - a - b
    inverse, center = 1 / mean, rint(mean)
    mass, bits = zeros_like(b) + 1, center * log2(maximum(center, 1) * inverse)
    for step in range(-1, 2, 2):
        odds, n = zeros_like(b) + 1, center
        while max_lanes(odds) > 0:
            lower = n + min(step, 0)
            gain, loss = (a - lower) * (b - lower), (lower + 1) * (remainder + lower + 1)
            odds *= gain / loss if step > 0 else loss / gain
            n += step
            mass += odds
            bits += odds * n * log2(maximum(n, 1) * inverse)
            odds = where(odds > _NEGLIGIBLE_ODDS, odds, 0)
    return bits / mass


@kernel
def sum_expected_information(
    sizes_a: Array,
    repeats_a: Array,
    sizes_b: Array,
    repeats_b: Array,
    total: float,
    start: int,
    stop: int,
) -> float:
    """The part of the expected mutual information due to ``sizes_a[start:stop]``.

    Sizes are distinct and sorted, and each represents ``repeats`` clusters.
    """
    bits = zeros(sizes_b, 1)
    for i in range(start, stop):
        for first in range(0, len(sizes_b), get_lane_count(sizes_b)):
            b = maximum(load_clipped(sizes_b, first, bits), 1)
            pairs = load_clipped(repeats_b, first, bits) * repeats_a[i]
            bits += pairs * _compute_expected_bits(sizes_a[i], b, total)
    return float(sum_lanes(bits) * math.log(2) / total)


@inline
def _compute_divergence(deviation: float, mean: float) -> float:
    """``n log(n / mean) - deviation`` for ``n = mean + deviation``; it is never negative."""
    ratio = deviation / mean
    if abs(ratio) < 1e-4:
        return deviation * ratio * (1 / 2 - ratio * (1 / 6 - ratio / 12))
    return mean if ratio <= -1 else (mean + deviation) * math.log1p(ratio) - deviation


@inline
def _compute_expected_divergence(a: Array, b: Array, inverse_total: float) -> float:
    """E[n log(n / E[n])] for the overlap n of two clusters, without cancellation.

    A cluster of over half the rows is replaced by its complement, whose overlap deviates
    from its mean by the same amount in the opposite direction.
    """
    mean = min(a[0], b[0]) * max(a[1], b[1])
    sign = -1.0 if (a[2] < a[0] or a[3] < a[1]) != (b[2] < b[0] or b[3] < b[1]) else 1.0
    size, p, q = min(a[2], b[2]), min(a[3], b[3]), max(a[3], b[3])
    reduced_mean = size * q
    if reduced_mean < 1e-200:
        return 0.0
    if reduced_mean > _ASYMPTOTIC_MEAN_THRESHOLD:
        dispersion = reduced_mean / mean * (1 - p) * (1 - q) / (1 - inverse_total)
        skew = sign * (1 - 2 * p) * (1 - 2 * q)
        return float(dispersion * (1 / 2 + (dispersion / 4 - skew / 6) / mean))
    center = np.rint(reduced_mean)
    mass, nats = 1.0, _compute_divergence(sign * (center - reduced_mean), mean)
    for step in range(-1, 2, 2):
        odds, n = 1.0, center
        while odds > _NEGLIGIBLE_ODDS and 0 <= n + step <= size:
            lower = n + min(step, 0)
            gain = (size - lower) * (q - lower * inverse_total)
            loss = (lower + 1) * (1 - p - q + (lower + 1) * inverse_total)
            odds *= gain / loss if step > 0 else loss / gain
            n += step
            mass += odds
            nats += odds * _compute_divergence(sign * (n - reduced_mean), mean)
    return float(nats / mass)


@kernel
def sum_expected_divergences(
    a: Array, b: Array, inverse_total: float, start: int, stop: int
) -> float:
    """The total times `sum_expected_information`, for a total of any magnitude.

    ``start:stop`` index the pairs of a row of ``a`` and a row of ``b``. A row holds a cluster's
    size and fraction of the total, the same for the smaller of the cluster and its
    complement, and the number of such clusters.
    """
    nats = 0.0
    for pair in range(start, stop):
        first, second = a[pair // len(b)], b[pair % len(b)]
        nats += first[4] * second[4] * _compute_expected_divergence(first, second, inverse_total)
    return nats
