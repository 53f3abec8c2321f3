"""Each rule's passes over a `ChunkedArray`, from the kernels that small fits run directly."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._execution.chunked import Chunk, ChunkedArray, OutputSpec
from .._execution.limits import get_working_memory_bytes
from .._typing import Array
from .._validation.arrays import as_readonly_array, as_writable_array
from ..kernels.cmeans.iteration import FuzzyRule, MarginRule, RoughRule, Rule
from ..kernels.cmeans.rows import assign_rows, mark_regions_by_margin
from ..kernels.cmeans.sketch import (
    SKETCH_WEIGHT,
    collect_marked_margins,
    compute_bin_endpoints,
    count_margins,
    fold_bins,
    mark_required_bins,
)
from ..kernels.cmeans.sums import (
    allocate_ranks,
    create_totals,
    fold_totals,
    rank_clusters,
    sum_fuzzy,
    sum_ranked,
    sum_rough,
    sum_shadowed,
)
from ..kernels.cmeans.thresholds import ADAPTIVE, choose_thresholds
from ._rows import as_kernel_weights


class ShadowedRule(NamedTuple):
    """Its thresholds need NumPy's sort, so no kernel runs a complete iteration."""

    m: float
    weight: float
    is_mitra: bool


class RankedChunk(NamedTuple):
    """The cache of a chunk between the two passes of a `MarginRule`."""

    ranks: Array
    n: int
    weights: Array
    totals: Array


def _fold_parts(parts: Iterator[Array], fold: Any = fold_totals) -> Array:
    totals = next(parts).copy()
    for part in parts:
        fold(totals, as_readonly_array(part))
    return totals


def _sum_with_kernel(chunk: Chunk, kernel: Any, centers: Array, *args: Any) -> Array:
    # Arrays may reach a Dask worker read-only, which would compile the kernel again.
    centers = centers.copy()
    totals = create_totals(centers)
    kernel(chunk.X, as_kernel_weights(chunk.weights), centers, *args, totals)
    return totals


def _rank_chunk(chunk: Chunk, centers: Array, m: float) -> RankedChunk:
    ranks = chunk.cache.ranks if chunk.cache else allocate_ranks(chunk.X)
    totals = _sum_with_kernel(chunk, rank_clusters, centers, m, ranks)
    return RankedChunk(ranks, len(chunk.X), as_kernel_weights(chunk.weights), totals)


def _count_margins(chunk: Chunk, centers: Array, m: float, width: int) -> Array:
    chunk.cache = ranks, n, weights, _ = _rank_chunk(chunk, centers, m)
    return count_margins(ranks, n, weights, len(centers), width)


def _collect_marked_margins(ranked: RankedChunk, width: int, marks: Array) -> Array:
    return collect_marked_margins(
        as_writable_array(ranked.ranks),
        ranked.n,
        as_readonly_array(ranked.weights),
        width,
        marks.copy(),
    )


def _sum_by_margin(chunk: Chunk, centers: Array, rule: MarginRule, thresholds: Array) -> Array:
    ranked = chunk.cache if rule.threshold < 0 else _rank_chunk(chunk, centers, rule.m)
    ranks, totals = as_writable_array(ranked.ranks), ranked.totals.copy()
    sum_ranked(
        chunk.X, as_kernel_weights(chunk.weights), ranks, thresholds.copy(), rule.is_mitra, totals
    )
    return totals


def compute_sketch_thresholds(
    rows: ChunkedArray, bins: Array, width: int, threshold: float
) -> Array:
    """The adaptive or mean thresholds, from the histogram of the margins in the chunks' caches."""
    marks = np.zeros(len(bins), np.intp)
    if threshold == ADAPTIVE:
        mark_required_bins(bins, width, marks)
    parts = rows.map_cached(_collect_marked_margins, width, marks) if marks.any() else ()
    sketch = np.concatenate([compute_bin_endpoints(bins, width, marks), *parts], axis=1)
    weights = as_readonly_array(sketch[SKETCH_WEIGHT])
    return choose_thresholds(sketch, len(weights), weights, threshold, len(bins) // width)


def select_bin_count(rule: MarginRule, block_size: int, n_clusters: int) -> int:
    """Bins per cluster that balance the histograms' size against the margins to collect."""
    return 1 + int(math.sqrt(4 * block_size / n_clusters)) if rule.threshold == ADAPTIVE else 1


def _compute_margin_thresholds(rule: MarginRule, rows: ChunkedArray, centers: Array) -> Array:
    c = len(centers)
    if rule.threshold >= 0:
        return np.full(c, rule.threshold if c > 1 else 0.0)
    width = select_bin_count(rule, rows.shape[0] // rows.chunk_count, c)
    bins = _fold_parts(rows.map_and_cache(_count_margins, centers, rule.m, width), fold_bins)
    return compute_sketch_thresholds(rows, bins, width, rule.threshold)


def _compute_shadow_limits(u: Array, weights: Array | None) -> tuple[float, float]:
    """The bounds (alpha, max - alpha) of one cluster's boundary, from its memberships."""
    u = u.astype(np.float64)
    if weights is not None:
        u, weights = u[weights > 0], weights[weights > 0]
    max_membership = u.max()
    # A sample leaves the shadow once alpha reaches its distance from 0 or from the maximum.
    breakpoints = np.minimum(u, max_membership - u)
    if weights is not None:
        order = breakpoints.argsort()
        breakpoints, weights = breakpoints[order], weights[order]
        balance = np.cumsum(weights * (breakpoints + 1)) - weights.sum()
    else:
        breakpoints.sort()
        balance = np.cumsum(breakpoints + 1) - len(breakpoints)
    # The balance rises, so the best cut is at either end of the ties where it passes zero.
    crossing = breakpoints[min(balance.searchsorted(0), len(breakpoints) - 1)]
    before, after = (
        breakpoints.searchsorted(crossing) - 1,
        breakpoints.searchsorted(crossing, "right") - 1,
    )
    last = before if before >= 0 and -balance[before] <= balance[after] else after
    alpha = (
        breakpoints[last]
        + (breakpoints[last + 1] if last + 1 < len(breakpoints) else max_membership / 2)
    ) / 2
    return alpha, max_membership - alpha if max_membership else 1.0


def _compute_all_shadow_limits(rule: ShadowedRule, rows: ChunkedArray, centers: Array) -> Array:
    membership, bounds = compute_assignments(rule, rows, centers, with_memberships=True)[2], []
    step = max(1, get_working_memory_bytes() // (rows.shape[0] * rows.dtype.itemsize))
    for first in range(0, len(centers), step):
        (columns,) = rows.gather(membership[:, first : first + step])
        bounds += [_compute_shadow_limits(u, rows.weights) for u in columns.T]
    return np.array(bounds).T.copy()


def _sum_shadowed(chunk: Chunk, centers: Array, rule: ShadowedRule, limits: Array) -> Array:
    return _sum_with_kernel(chunk, sum_shadowed, centers, rule.m, limits.copy(), rule.is_mitra)


def _sum_without_thresholds(chunk: Chunk, centers: Array, rule: FuzzyRule | RoughRule) -> Array:
    if isinstance(rule, FuzzyRule):
        return _sum_with_kernel(chunk, sum_fuzzy, centers, rule.m)
    return _sum_with_kernel(chunk, sum_rough, centers, rule.ratio)


def compute_cluster_totals(rule: Rule, rows: ChunkedArray, centers: Array) -> tuple[Array, Array]:
    """The totals at these centers, and the limits that set the regions.

    The first row of the limits holds the thresholds. Unless they apply to the margin, a
    cluster's boundary is the memberships strictly between the two rows.
    """
    if isinstance(rule, MarginRule):
        thresholds = _compute_margin_thresholds(rule, rows, centers)
        return _fold_parts(rows.map(_sum_by_margin, centers, rule, thresholds)), thresholds[None]
    if isinstance(rule, ShadowedRule):
        limits = _compute_all_shadow_limits(rule, rows, centers)
        return _fold_parts(rows.map(_sum_shadowed, centers, rule, limits)), limits
    limits = np.array([[0.0], [1.0]]).repeat(len(centers), axis=1)
    return _fold_parts(rows.map(_sum_without_thresholds, centers, rule)), limits


def _assign_chunk(chunk: Chunk, rule: Rule, centers: Array, *outputs: Array) -> None:
    m, ratio = (2.0, rule.ratio) if isinstance(rule, RoughRule) else (rule.m, 0.0)
    assign_rows(chunk.X, centers.copy(), m, ratio, isinstance(rule, FuzzyRule), *outputs)


def compute_assignments(
    rule: Rule, rows: ChunkedArray, centers: Array, *, with_memberships: bool = False
) -> list[Array]:
    """Each row's label, unweighted cost and, if ``with_memberships``, memberships."""
    membership: OutputSpec = ((len(centers) if with_memberships else 0,), rows.dtype)
    return rows.fill(_assign_chunk, [((), np.int32), ((), rows.dtype), membership], rule, centers)


def sum_costs(costs: Array, weights: Array | None) -> float:
    with np.errstate(over="ignore"):
        if weights is not None:
            costs = costs[weights > 0] * weights[weights > 0]
        return float(costs.sum(dtype=np.float64))


def compute_objective(rule: Rule, rows: ChunkedArray, centers: Array) -> float:
    """J for fuzzy c-means, else the squared error to the nearest center."""
    return sum_costs(rows.gather(compute_assignments(rule, rows, centers)[1])[0], rows.weights)


def _mark_regions_by_margin(
    chunk: Chunk, centers: Array, m: float, limits: Array, *masks: Array
) -> None:
    ranked = chunk.cache or _rank_chunk(chunk, centers, m)
    for mask in masks:
        mask.fill(False)
    mark_regions_by_margin(ranked.ranks, limits[0].copy(), *masks)


def compute_regions(
    rule: Rule, rows: ChunkedArray, centers: Array, limits: Array, membership: Any = None
) -> tuple[Any, Any]:
    """The masks of the lower approximations and of the boundaries.

    If `compute_cluster_totals` has run on ``rows``, its last call must have had these ``centers``.
    """
    if isinstance(rule, MarginRule):
        mask: OutputSpec = ((len(centers),), np.bool_)
        lower, boundary = rows.fill(_mark_regions_by_margin, [mask, mask], centers, rule.m, limits)
        return lower, boundary
    if membership is None:
        membership = compute_assignments(rule, rows, centers, with_memberships=True)[2]
    lower, boundary = membership >= limits[1], membership > limits[0]
    boundary &= membership < limits[1]
    return lower, boundary
