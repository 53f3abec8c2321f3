"""Bounds on the mean Euclidean distance from a row to a cluster, from the cluster's moments.

Let z be the row and y a member, both less the center, with q = |y|**2 and variance
s = mean(q). The squared distance has the mean m = |z|**2 + s, and a variance v of at most
``4 u.T @ C @ u``, where u = (-z, sqrt(s)) and C is the mean outer product of
(y, (q - s) / (2 sqrt(s))). By the inequalities of Jensen and Hoelder,

    max(|z|**2, m / (1 + v / m**2))  <=  (mean distance)**2  <=  m.

All bounds here are on the squared mean distance. Candidates are stored as bit masks: bit i of
``masks[cluster, panel]`` stands for target ``panel * lanes + i``.
"""

import math
from typing import Any

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import compute_squared_distance
from ..simd.bits import trailing_zeros
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load,
    load_clipped,
    load_like,
    load_panel,
    store,
    zeros,
)
from ..simd.panels import get_lane_count, pack_selected_panel
from ..simd.tile import (
    ROW_BYTES,
    ROWS,
    Tile,
    any_lanes,
    lane_bits,
    min_rows,
    minimum,
    reinterpret,
    row_indices,
    sum_lanes,
    sum_rows,
    where,
    zeros_like,
)
from .distance_sums import center_row, prefetch_rows

# The columns of ``offsets``: what each bound adds to the squared distance to the center.
UPPER, LOWER, MEAN_LOWER = range(3)
# Then s, and a bound on the eigenvalues of what a low-rank factor leaves of C / s.
VARIANCE, RESIDUAL = 3, 4
_MAX_LANES = ROW_BYTES // 4


@kernel
def mark_candidates(
    X: Array,
    rows: Array,
    codes: Array,
    centers: Array,
    offsets: Array,
    tolerance: float,
    panel: Array,
    masks: Array,
    nearest: Array,
    limits: Array,
    first_panel: int,
    stop_panel: int,
) -> None:
    """Test each of ``X[rows]``, which is in the cluster ``codes``, against every center.

    ``limits`` gets the least upper bound over the other clusters, and ``nearest`` the cluster
    that has it. The masks get the remaining clusters whose lower bound is within the limit.
    ``offsets`` is padded to a multiple of ROWS clusters with infinity, and ``codes``,
    ``nearest`` and ``limits`` to whole panels. ``tolerance`` is a relative rounding margin.
    """
    lanes, n_clusters = get_lane_count(X), len(centers)
    lower_bounds = np.empty((len(offsets), lanes), X.dtype)
    for index in range(first_panel, stop_panel):
        first = index * lanes
        pack_selected_panel(X, rows, first, panel, 0)
        limit = zeros(X, 1) + np.inf
        best, own = zeros_like(reinterpret(limit)), load(codes, first)
        for top in range(0, n_clusters, ROWS):
            squared = compute_squared_distance(
                broadcast_samples(centers, top, ROWS), load_panel(panel, 0)
            )
            clusters = row_indices(reinterpret(squared)) + top
            squared = where(clusters == own, np.inf, squared)
            columns = broadcast_samples(offsets, top, ROWS)
            store(lower_bounds, (top, 0), squared * (1 - tolerance) + columns[LOWER])
            upper = squared * (1 + tolerance) + columns[UPPER]
            least = min_rows(upper)
            if any_lanes(least < limit):
                first_least = min_rows(where(upper == least, clusters, n_clusters))
                best = where(least < limit, first_least, best)
                limit = minimum(least, limit)
        store(limits, first, limit)
        store(nearest, first, best)
        valid_bits = (1 << min(lanes, len(rows) - first)) - 1
        for cluster in range(n_clusters):
            is_candidate = load(lower_bounds, (cluster, 0)) <= limit
            bits = lane_bits(is_candidate & (best != cluster) & (own != cluster))
            masks[cluster, np.uintp(index)] = bits & valid_bits


@inline
def _exceeds_limit(
    squared: Tile, form_value: Tile, offsets: Array, tolerance: float, limit: Tile
) -> Tile:
    """Whether Hoelder's bound exceeds ``limit``, given |z|**2 and ``u.T @ C @ u / s``."""
    mean = squared * (1 - tolerance) + offsets[MEAN_LOWER]
    # In this order, no product is of the fourth power of the data's scale.
    relative_variance = (form_value / mean) * (4 * offsets[VARIANCE] / mean)
    return (mean > limit * (1 + tolerance + relative_variance)) & (mean > 0)


@inline
def _clear_bit(masks: Array, cluster: int, target: int, lanes: int) -> None:
    index, bit = divmod(np.uintp(target), np.uintp(lanes))
    masks[cluster, index] ^= 1 << np.intp(bit)


@kernel
def refine_by_factors(
    X: Array,
    rows: Array,
    centers: Array,
    offsets: Array,
    factors: Array,
    factor_indices: Array,
    tolerance: float,
    masks: Array,
    limits: Array,
    first_panel: int,
    stop_panel: int,
) -> None:
    """Clear the bits of the candidates that a low-rank bound on the quadratic form rules out.

    ``factors[factor_indices[cluster]]`` holds, as panels, the rows of an F for which
    F.T @ F is close to C / s. An index of -1 skips the cluster.
    """
    n_features, lanes = X.shape[1], get_lane_count(X)
    targets = np.empty((stop_panel - first_panel) * lanes, np.intp)
    selected_rows = np.empty(len(targets), np.intp)
    negated_u, squared_norms = np.zeros((ROWS, n_features + lanes), X.dtype), np.empty(ROWS)
    squares = allocate_scratch(X, ROWS, _MAX_LANES)
    for cluster in range(len(centers)):
        if factor_indices[cluster] < 0:
            continue
        count = _list_bits(masks, cluster, first_panel, stop_panel, lanes, targets, 0)
        for i in range(count):
            selected_rows[i] = rows[np.uintp(targets[i])]
        factor, variance = factors[factor_indices[cluster]], offsets[cluster, VARIANCE]
        for top in range(0, count, ROWS):
            prefetch_rows(X, selected_rows, top + ROWS, min(top + 2 * ROWS, count))
            for r in range(min(ROWS, count - top)):
                squared_norms[r] = center_row(
                    X, selected_rows[top + r], centers[cluster], negated_u, r
                )
                negated_u[r, n_features] = -math.sqrt(variance)
            store(squares, (0, 0), zeros(X, ROWS))
            for first in range(0, len(factor) * lanes, lanes):
                x, y, products = (
                    broadcast_samples(negated_u, 0, ROWS),
                    load_panel(factor, first),
                    zeros(X, ROWS),
                )
                for f in range(n_features + 1):
                    products += x[f] * y[f]
                store(squares, (0, 0), load_like(squares, (0, 0), products) + products * products)
            for r in range(min(ROWS, count - top)):
                value = (squared_norms[r] + variance) * offsets[cluster, RESIDUAL]
                value += sum_lanes(load(squares, (r, 0)))
                limit = limits[np.uintp(targets[top + r])]
                if _exceeds_limit(squared_norms[r], value, offsets[cluster], tolerance, limit):
                    _clear_bit(masks, cluster, targets[top + r], lanes)


@inline
def _evaluate_form(panel: Array, center: Array, variance: float, form: Array) -> tuple[Tile, Tile]:
    """Replace each row of ``panel`` by its u; return |z|**2 and the value of the form."""
    n_features, squared = len(center), zeros(panel, 1)
    for f in range(n_features):
        difference = center[f] - load(panel, (0, f, 0))
        store(panel, (0, f, 0), difference)
        squared += difference * difference
    store(panel, (0, n_features, 0), zeros(panel, 1) + math.sqrt(variance))
    value, u = zeros(panel, 1), load_panel(panel, 0)
    for top in range(0, len(form), ROWS):
        coefficients, products = broadcast_samples(form, top, ROWS), zeros(panel, ROWS)
        for f in range(top, n_features + 1):
            products += coefficients[f] * u[f]
        value += sum_rows(products * load_like(panel, (0, top, 0), products))
    return squared, value


@kernel
def refine_by_forms(
    X: Array,
    rows: Array,
    centers: Array,
    offsets: Array,
    forms: Array,
    form_indices: Array,
    tolerance: float,
    masks: Array,
    limits: Array,
    first_panel: int,
    stop_panel: int,
    panel: Array,
) -> None:
    """Clear the bits of the candidates that the quadratic form rules out.

    ``forms[form_indices[cluster]]`` is the upper triangle of C / s, doubled off the diagonal.
    An index of -1 skips the cluster. ``panel`` has ROWS further features, which are zero.
    """
    lanes = get_lane_count(X)
    targets = np.empty((stop_panel - first_panel) * lanes, np.intp)
    selected_rows, selected_limits = np.empty(lanes, np.intp), np.empty(lanes, X.dtype)
    for cluster in range(len(centers)):
        if form_indices[cluster] < 0:
            continue
        count = _list_bits(masks, cluster, first_panel, stop_panel, lanes, targets, 0)
        form, variance = forms[form_indices[cluster]], offsets[cluster, VARIANCE]
        for first in range(0, count, lanes):
            for lane in range(lanes):
                target = np.uintp(targets[np.uintp(min(first + lane, count - 1))])
                selected_rows[lane] = rows[target]
                selected_limits[lane] = limits[target]
            pack_selected_panel(X, selected_rows, 0, panel, 0)
            squared, value = _evaluate_form(panel, centers[cluster], variance, form)
            limit = load(selected_limits, 0)
            bits = lane_bits(_exceeds_limit(squared, value, offsets[cluster], tolerance, limit))
            for lane in range(min(lanes, count - first)):
                if bits >> lane & 1:
                    _clear_bit(masks, cluster, targets[first + lane], lanes)


@kernel
def add_candidates(clusters: Array, lanes: int, masks: Array, start: int, stop: int) -> None:
    """Mark ``clusters[target]`` for each target from ``start`` to ``stop``."""
    for first in range(start, stop, lanes):
        index = np.uintp(first // lanes)
        for lane in range(min(lanes, stop - first)):
            masks[np.uintp(clusters[np.uintp(first + lane)]), index] |= 1 << lane


@inline
def _list_bits(
    masks: Array, cluster: int, start: int, stop: int, lanes: int, out: Array, count: int
) -> int:
    for index in range(start, stop):
        bits: Any = np.int64(masks[cluster, np.uintp(index)])
        while bits:
            out[np.uintp(count)] = index * lanes + trailing_zeros(bits)
            count += 1
            bits &= bits - 1
    return count


@kernel
def list_candidates(
    masks: Array, first_panel: int, stop_panel: int, lanes: int, targets: Array, starts: Array
) -> None:
    """Make ``targets[starts[c]:starts[c + 1]]`` the targets marked for cluster c, in order."""
    starts[0] = 0
    for cluster in range(len(masks)):
        count = starts[cluster]
        starts[cluster + 1] = _list_bits(
            masks, cluster, first_panel, stop_panel, lanes, targets, count
        )


@kernel
def estimate_variance_ratios(
    X: Array, order: Array, starts: Array, centers: Array, variances: Array, sample_size: int
) -> Array:
    """Each cluster's typical v / m, from ``sample_size`` pairs of a member and any row."""
    ratios = np.zeros(len(centers))
    for cluster in range(len(centers)):
        size = starts[cluster + 1] - starts[cluster]
        count = min(size, sample_size)
        for draw in range(count):
            member = order[starts[cluster] + draw * size // count]
            row = order[(cluster * sample_size + draw) * 2654435761 % len(order)]
            to_member, to_center = zeros(X, 1), zeros(X, 1)
            for f in range(0, X.shape[1], get_lane_count(X)):
                x = load_clipped(X, (row, f), to_member)
                difference = x - load_clipped(X, (member, f), x)
                to_member += difference * difference
                difference = x - load_clipped(centers, (cluster, f), x)
                to_center += difference * difference
            mean = sum_lanes(to_center) + variances[cluster]
            if mean > 0:
                deviation = sum_lanes(to_member) - mean
                ratios[cluster] += deviation / mean * deviation / count
    return ratios
