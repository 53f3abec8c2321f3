"""Moment bounds: which clusters can be the nearest to each row.

`kernels.scores.moment_bounds` states the inequalities. They are applied in stages: the distance to
the center, then the largest eigenvalue of the second moments, then their quadratic form.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...._execution.threads import run_blocks, run_ranges
from ...._typing import Array
from ...._validation.arrays import as_readonly_array
from ....kernels._compiler.arithmetic import ceil_div
from ....kernels.scores.moment_bounds import (
    LOWER,
    MEAN_LOWER,
    RESIDUAL,
    UPPER,
    VARIANCE,
    add_candidates,
    list_candidates,
    mark_candidates,
    refine_by_factors,
    refine_by_forms,
)
from ....kernels.scores.second_moments import (
    GRAM_BLOCK_ROWS,
    add_second_moments,
    factor_low_rank,
    square_matrix,
)
from ....kernels.simd.panels import allocate_aligned, allocate_empty_panels
from ....kernels.simd.tile import ROW_BYTES, ROWS
from ..centroids import Centroids
from .cluster_order import SortedClusters

_MIN_TOLERANCE = 2.0**-14
_MIN_SEGMENT_ROWS = 4096
_REFINE_CHUNK_ROWS = 1024
_MIN_FACTOR_FEATURES = 192
# These two limits keep memory linear in the number of rows, whatever the number of clusters.
MAX_MASK_WORDS = 1 << 23
MIN_BATCH_CANDIDATES = 1 << 21
_BATCH_CANDIDATES_PER_ROW = 4


class MomentBounds(NamedTuple):
    """The arguments of the kernels that apply the bounds.

    ``factors`` and ``forms`` each pair an array with every cluster's index into it.
    """

    centers: Array
    offsets: Array
    tolerance: float
    factors: tuple[Array, Array] | None = None
    forms: tuple[Array, Array] | None = None


# Replaces `_mark_candidates` on another device.
type MarkFunction = Callable[[SortedClusters, MomentBounds, Array, int | None], Array]


class Candidates(NamedTuple):
    """``targets[starts[c]:starts[c + 1]]``: the ascending positions that need cluster c."""

    targets: Array
    starts: Array


def create_center_bounds(clusters: SortedClusters, centroids: Centroids) -> MomentBounds:
    return create_bounds(centroids, len(clusters.X), clusters.X.dtype)


def create_bounds(
    centroids: Centroids, n_rows: int, dtype: np.dtype[Any], value_error: float = 0
) -> MomentBounds:
    """Bounds from each cluster's center and variance alone, for rows of ``dtype``.

    They also hold for rows whose values each differ from those by up to ``value_error``.
    """
    points, origin, variances, _ = centroids
    (n_clusters, n_features), precision = points.shape, np.finfo(dtype)
    # The longest sums are over the features, a block of rows, and a cluster's segments.
    term_count = n_features + 2 * GRAM_BLOCK_ROWS + n_rows / _MIN_SEGMENT_ROWS
    tolerance = _MIN_TOLERANCE + term_count * float(precision.eps)
    centers = (origin + points).astype(dtype)
    # For the center's rounding error e: 2 |z| |e| <= |z|**2 tolerance / 2 + 2 |e|**2 / tolerance.
    errors = abs(centers - origin - points) + abs(points) * 2.0**-50 + 2 * value_error
    margins = 4 * np.einsum("ij,ij->i", errors, errors) / tolerance + tolerance * variances
    margins += n_features * float(precision.tiny / precision.eps)  # For squares that underflow.
    offsets = np.full((ceil_div(n_clusters, ROWS) * ROWS, 5), np.inf, dtype)
    offsets[:n_clusters, UPPER] = variances + margins
    offsets[:n_clusters, LOWER] = -margins
    offsets[:n_clusters, MEAN_LOWER] = variances - margins
    offsets[:n_clusters, VARIANCE] = variances
    return MomentBounds(as_readonly_array(centers), as_readonly_array(offsets), tolerance)


def tighten_bounds(bounds: MomentBounds, variance_ratios: Array) -> MomentBounds:
    """Use that each cluster's v / m is at most its ``variance_ratios``: m - v / m is a bound."""
    offsets = bounds.offsets.copy()
    used = offsets[: len(variance_ratios)]
    used[:, LOWER] = np.fmax(used[:, LOWER], used[:, MEAN_LOWER] - variance_ratios)
    return bounds._replace(offsets=as_readonly_array(offsets))


def select_rank(n_features: int) -> int:
    """The rank of the factor that is tested before the whole form, or 0 for none."""
    if n_features < _MIN_FACTOR_FEATURES:
        return 0
    return 32 if n_features < 4 * _MIN_FACTOR_FEATURES else 64


def get_form_shape(n_features: int, dtype: np.dtype[Any]) -> tuple[int, int]:
    size, lanes = n_features + 1, ROW_BYTES // dtype.itemsize
    return ceil_div(size, ROWS) * ROWS, ceil_div(size, lanes) * lanes


def add_quadratic_bounds(
    clusters: SortedClusters, bounds: MomentBounds, selected: Array, n_jobs: int | None
) -> MomentBounds:
    """Add the bounds from the second moments of the clusters ``selected``."""
    moments, first_segments = sum_second_moments(clusters, bounds, selected, n_jobs)
    return add_quadratic_forms(bounds, moments, first_segments, selected, n_jobs)


def sum_second_moments(
    clusters: SortedClusters, bounds: MomentBounds, selected: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    """A matrix for each segment of rows, and where those of each selected cluster start."""
    X, order, starts = clusters[:3]
    size, shape = X.shape[1] + 1, get_form_shape(X.shape[1], X.dtype)
    variances = bounds.offsets[:, VARIANCE].astype(np.float64)
    step = max(_MIN_SEGMENT_ROWS, 2 * size)
    segment_counts = (clusters.row_counts[selected] + step - 1) // step
    first_segments = np.append(0, segment_counts.cumsum())
    owners = np.repeat(np.arange(len(selected)), segment_counts)
    moments = allocate_aligned((len(owners), *shape), X.dtype)

    def sum_segment(segment: int) -> None:
        cluster = selected[owners[segment]]
        start = starts[cluster] + (segment - first_segments[owners[segment]]) * step
        positions = slice(start, min(start + step, starts[cluster + 1]))
        radius = math.sqrt(variances[cluster])
        scales = np.sqrt(clusters.weights[positions] / clusters.totals[cluster]) / radius
        block = allocate_empty_panels(size, GRAM_BLOCK_ROWS, X.dtype)
        moments[segment] = 0
        center = bounds.centers[cluster]
        add_second_moments(X, order[positions], scales, center, radius, block, moments[segment])

    run_blocks(sum_segment, len(owners), n_jobs, description="Cluster moments")
    return moments, first_segments


def add_quadratic_forms(
    bounds: MomentBounds, moments: Array, first_segments: Array, selected: Array, n_jobs: int | None
) -> MomentBounds:
    """Turn the result of `sum_second_moments`, in place, into forms, factors and eigenvalues."""
    (n_clusters, n_features), dtype = bounds.centers.shape, moments.dtype
    size, lanes = n_features + 1, ROW_BYTES // dtype.itemsize
    shape, rank = get_form_shape(n_features, dtype), select_rank(n_features)
    variances = bounds.offsets[:, VARIANCE].astype(np.float64)
    multiplicities = 2 * np.triu(np.ones(shape, dtype)) - np.eye(*shape, dtype=dtype)
    diagonal, offsets = np.diag_indices(size), bounds.offsets.copy()
    ratios = np.full(n_clusters, np.inf)
    factors = allocate_aligned((len(selected), rank // lanes, size, lanes), dtype)

    def finish_form(index: int) -> None:
        cluster, (first, stop) = selected[index], first_segments[index : index + 2]
        form, block = moments[first], allocate_empty_panels(size, GRAM_BLOCK_ROWS, dtype)
        powers = allocate_aligned((2, *shape), dtype)
        with np.errstate(all="ignore"):  # After an overflow the bounds exclude nothing.
            for segment in range(first + 1, stop):
                form += moments[segment]
            # No rounding error of a quadratic form exceeds this multiple of the identity.
            margin = bounds.tolerance * form.trace()
            form[diagonal] += margin
            # The Schatten norms of order 8 and 4 bound the eigenvalues.
            norm, second_norm = square_matrix(form, block, powers[0])
            fourth_norm = square_matrix(powers[0], block, powers[1])[1]
            eigenvalue = norm * second_norm**0.5 * fourth_norm**0.25 + margin
            ratios[cluster] = 4 * eigenvalue * variances[cluster]
            if rank:
                factor = np.empty((rank, shape[1]), dtype)
                factor_low_rank(form, block, factor, powers[0])
                factors[index] = factor[:, :size].reshape(-1, lanes, size).transpose(0, 2, 1)
                norm, second_norm = square_matrix(powers[0], block, powers[1])
                offsets[cluster, RESIDUAL] = norm * second_norm**0.5 + margin
            form *= multiplicities

    run_blocks(finish_form, len(selected), n_jobs, description="Cluster moments")
    indices = np.full((2, n_clusters), -1)
    indices[:, selected] = np.arange(len(selected)), first_segments[:-1]
    bounds = bounds._replace(
        offsets=offsets,
        factors=(as_readonly_array(factors), as_readonly_array(indices[0])) if rank else None,
        forms=(as_readonly_array(moments), as_readonly_array(indices[1])),
    )
    return tighten_bounds(bounds, ratios)


def _mark_candidates(
    clusters: SortedClusters, bounds: MomentBounds, positions: Array, n_jobs: int | None
) -> Array:
    """A bit for each cluster and each of ``positions``, which is set for its own cluster too."""
    X, (centers, offsets, tolerance, factors, forms) = clusters.X, bounds
    n_features, lanes, count = X.shape[1], ROW_BYTES // X.itemsize, len(positions)
    masks = np.empty((len(centers), ceil_div(count, lanes)), np.uint32)
    rows, limits = np.empty(count, np.intp), np.empty(count + lanes, X.dtype)
    codes, nearest = np.zeros((2, count + lanes), f"i{X.itemsize}")

    def mark(start: int, stop: int) -> None:
        rows[start:stop] = clusters.order[positions[start:stop]]
        codes[start:stop] = clusters.codes[positions[start:stop]]
        panel = allocate_empty_panels(1, n_features + ROWS, X.dtype)
        panel.fill(0)
        panels = start // lanes, ceil_div(stop, lanes)
        outputs = masks, nearest, limits
        mark_candidates(X, rows, codes, centers, offsets, tolerance, panel, *outputs, *panels)
        if factors:
            arguments = X, rows, centers, offsets, factors[0], factors[1], tolerance
            refine_by_factors(*arguments, masks, limits, *panels)
        if forms:
            arguments = X, rows, centers, offsets, forms[0], forms[1], tolerance
            refine_by_forms(*arguments, masks, limits, *panels, panel)
        add_candidates(codes, lanes, masks, start, stop)
        add_candidates(nearest, lanes, masks, start, stop)

    cost = 10 + (len(centers) + 32) * (n_features + 4) * X.itemsize / 200
    multiple = lanes
    if forms:
        cost += (1 + len(centers) / 16) * (n_features + 32) ** 2 * X.itemsize / 1400
        multiple = _REFINE_CHUNK_ROWS if cost < 100_000 else 4 * lanes
    run_ranges(mark, count, cost, n_jobs, multiple=multiple, description="Cluster bounds")
    return masks


def get_batch_capacity(n_rows: int) -> int:
    return max(MIN_BATCH_CANDIDATES, _BATCH_CANDIDATES_PER_ROW * n_rows)


def find_candidates(
    clusters: SortedClusters,
    bounds: MomentBounds,
    positions: Array,
    n_jobs: int | None,
    mark: MarkFunction | None = None,
) -> Iterator[Candidates]:
    """The clusters whose exact sums the ascending ``positions`` need, in batches of positions."""
    n_clusters, lanes = len(bounds.centers), ROW_BYTES // clusters.X.itemsize
    step = max(MAX_MASK_WORDS // n_clusters, 1) * lanes
    capacity = get_batch_capacity(len(clusters.order))
    for first in range(0, len(positions), step):
        part = positions[first : first + step]
        masks = (mark or _mark_candidates)(clusters, bounds, part, n_jobs)
        totals = np.append(0, np.bitwise_count(masks).sum(axis=0, dtype=np.intp).cumsum())
        edges = totals.searchsorted(np.arange(0, totals[-1], capacity))
        for start, stop in pairwise(np.union1d(edges, masks.shape[1]).tolist()):
            indices = np.empty(totals[stop] - totals[start], np.intp)
            starts = np.empty(n_clusters + 1, np.intp)
            list_candidates(masks, start, stop, lanes, indices, starts)
            yield Candidates(part[indices], starts)
