"""The state of Lloyd's algorithm for several numbers of clusters at once, and its update step.

A *fit* is the clustering for one K. The centers of all active fits form one matrix, so that
distance tiles have no idle rows and the samples are read once per iteration.

A fit stops by scikit-learn's rule: when no center moves, or one assignment after the centers'
squared shift falls to ``tol`` times the mean variance of the features. Where outliers dominate
that variance, the variance within clusters replaces it.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compiler.arithmetic import ceil_div
from .._compiler.code_size import inline_kernel, optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.tile import ROW_BYTES

CHUNK_SIZE = 128  # Samples whose distances to a block of centers stay in the L1 cache.
SUM_LANES = ROW_BYTES // 8
_MAX_VARIANCE_RATIO = 1000
# The dot product expansion errs by about eps·|x|². It is used while the inertia is this many
# times the sum of those errors, and never with so few features that it gains nothing.
_CANCELLATION_MARGIN = 2.0**13
_MIN_EXPANSION_FEATURES = 4

# Columns of ``LloydState.fits``. Column ACTIVE lists the indices of the active fits.
CLUSTER_COUNT, OFFSET, HAS_CONVERGED, ACTIVE = range(4)
ITERATION, ACTIVE_FIT_COUNT, ACTIVE_CENTER_COUNT, USES_EXPANSION = range(4)  # ``counters``
LAST_INERTIA, LAST_SHIFT, MAX_SHIFT = range(3)  # ``statistics``
COUNT, WEIGHT = range(2)  # ``ClusterTotals.sizes``
INERTIA, MAX_ERROR, FARTHEST_SAMPLE = range(3)  # ``ClusterTotals.errors``


class LloydOptions(NamedTuple):
    max_iter: int
    tol: float
    is_spherical: bool  # Whether centers are scaled to unit length.


class LloydState(NamedTuple):
    fits: Array  # OFFSET is the fit's first row in ``means`` and in `ClusterTotals`.
    means: Array  # The float64 centers of every fit.
    centers: Array  # The centers of the active fits, in the dtype of the samples.
    center_norms: Array  # Squared, in one column.
    labels: Array  # Padded to a multiple of CHUNK_SIZE; -1 before the first assignment.
    statistics: Array  # By fit.
    counters: Array


class ClusterTotals(NamedTuple):
    """What assigning a range of samples accumulates. Each thread needs its own."""

    sums: Array  # Padded to complete tiles. Only samples that change cluster update them.
    sizes: Array  # By cluster. Samples of zero weight are not counted.
    errors: Array  # By fit, for the current iteration.
    moves: Array  # A queue of (sample, previous cluster, new cluster).


@inline_kernel
def create_lloyd_state(X: Array, row_count: int, ks: Array) -> tuple[Array, ...]:
    """The fields of a `LloydState`. Ctrl-C can crash a kernel that returns a named tuple."""
    fits, center_count = np.empty((len(ks), 4), np.intp), 0
    for fit in range(len(ks)):
        fits[fit, CLUSTER_COUNT] = ks[fit]
        fits[fit, OFFSET] = center_count
        center_count += ks[fit]
    return (
        fits,
        np.empty((center_count, X.shape[1]), np.float64),
        np.empty((center_count, X.shape[1]), X.dtype),
        np.empty((center_count, 1), X.dtype),
        np.empty((len(ks), ceil_div(row_count, CHUNK_SIZE) * CHUNK_SIZE), np.int32),
        np.empty((len(ks), 3), np.float64),
        np.zeros(4, np.intp),
    )


@inline_kernel
def create_cluster_totals(state: LloydState) -> tuple[Array, ...]:
    """The fields of a `ClusterTotals`."""
    center_count, feature_count = state.means.shape
    return (
        np.zeros((center_count, ceil_div(feature_count, SUM_LANES) * SUM_LANES), np.float64),
        np.zeros((center_count, 2), np.float64),
        np.zeros((len(state.fits), 3), np.float64),
        np.empty((len(state.fits) * CHUNK_SIZE, 3), np.intp),
    )


@inline
def reset_state(state: LloydState) -> None:
    """Activate every fit, with ``state.means`` as its initial centers."""
    optimize_for_size()
    for fit in range(len(state.fits)):
        state.fits[fit, ACTIVE] = fit
        state.fits[fit, HAS_CONVERGED] = 0
        for sample in range(state.labels.shape[1]):
            state.labels[fit, sample] = -1
    for cluster in range(len(state.means)):
        for f in range(state.means.shape[1]):
            state.centers[cluster, f] = state.means[cluster, f]
    state.counters[ITERATION] = state.counters[USES_EXPANSION] = 0
    state.counters[ACTIVE_FIT_COUNT] = len(state.fits)
    state.counters[ACTIVE_CENTER_COUNT] = len(state.means)


@inline
def is_expansion_accurate(centers: Array, inertia: float, norm_sum: float) -> bool:
    """Whether to use the dot product expansion, given the sum of the samples' squared norms."""
    min_inertia = _CANCELLATION_MARGIN * np.finfo(centers.dtype).eps * norm_sum
    return bool(centers.shape[1] >= _MIN_EXPANSION_FEATURES and inertia > min_inertia)


@inline
def _compute_mean_variance(state: LloydState, totals: ClusterTotals, total_weight: float) -> float:
    """The mean variance of the features, from the first fit's inertia and sums."""
    optimize_for_size()
    scatter, cluster_count = totals.errors[0, INERTIA], state.fits[0, CLUSTER_COUNT]
    for f in range(state.centers.shape[1]):
        mean = 0.0
        for cluster in range(cluster_count):
            mean += totals.sums[cluster, f] / total_weight
        for cluster in range(cluster_count):
            center, weight = state.centers[cluster, f], totals.sizes[cluster, WEIGHT]
            scatter += (center - mean) * (2 * totals.sums[cluster, f] - weight * (center + mean))
    return float(max(scatter, 0.0) / (total_weight * state.centers.shape[1]))


@inline
def _update_centers(
    state: LloydState, totals: ClusterTotals, fit: int, source: int, target: int, is_spherical: bool
) -> float:
    """Write the fit's means from ``centers[target]`` on, and return their squared shift.

    The previous centers start at ``centers[source]``. An empty cluster takes its row of
    ``means`` unchanged, and makes the shift infinite.
    """
    optimize_for_size()
    shift = 0.0
    for label in range(state.fits[fit, CLUSTER_COUNT]):
        cluster = np.uintp(state.fits[fit, OFFSET] + label)
        source_row, target_row = np.uintp(source + label), np.uintp(target + label)
        divisor = totals.sizes[cluster, WEIGHT]
        if not totals.sizes[cluster, COUNT]:
            divisor = 0.0
            shift = np.inf
        elif is_spherical:
            divisor = 0.0
            for f in range(state.means.shape[1]):
                divisor += totals.sums[cluster, f] ** 2
            divisor = math.sqrt(divisor)
        squared_norm = 0.0
        for f in range(state.means.shape[1]):
            mean = totals.sums[cluster, f] / divisor if divisor > 0 else state.means[cluster, f]
            previous = np.float64(state.centers[source_row, f])
            state.means[cluster, f] = state.centers[target_row, f] = mean
            shift += (state.centers[target_row, f] - previous) ** 2
            squared_norm += mean * mean
        state.center_norms[target_row, 0] = squared_norm
    return shift


@inline
def update_fits(
    state: LloydState, totals: ClusterTotals, options: LloydOptions, norm_sum: float
) -> None:
    """End an iteration: move the centers, and deactivate the fits that are finished.

    ``norm_sum`` is the weighted sum of the samples' squared norms.
    """
    optimize_for_size()
    fits, counters, feature_count = state.fits, state.counters, state.means.shape[1]
    total_weight = 0.0
    for cluster in range(fits[0, CLUSTER_COUNT]):
        total_weight += totals.sizes[cluster, WEIGHT]
    if not counters[ITERATION]:
        variance = _compute_mean_variance(state, totals, total_weight)
        for fit in range(len(fits)):
            state.statistics[fit, MAX_SHIFT] = options.tol * variance
    counters[ITERATION] += 1
    counters[USES_EXPANSION] = 1
    active_count = source = target = 0
    for position in range(counters[ACTIVE_FIT_COUNT]):
        fit = fits[position, ACTIVE]
        inertia, max_error = totals.errors[fit, INERTIA], totals.errors[fit, MAX_ERROR]
        totals.errors[fit, INERTIA] = totals.errors[fit, MAX_ERROR] = 0
        shift = _update_centers(state, totals, fit, source, target, options.is_spherical)
        source += fits[fit, CLUSTER_COUNT]
        state.statistics[fit, LAST_INERTIA] = inertia
        state.statistics[fit, LAST_SHIFT] = shift
        is_final = shift == 0 or (shift < np.inf and fits[fit, HAS_CONVERGED] > 0)
        # With no error left, a cluster is empty only because there are too few distinct rows.
        if is_final or max_error == 0 or counters[ITERATION] > options.max_iter:
            continue
        max_shift = options.tol * inertia / (total_weight * feature_count)
        if state.statistics[fit, MAX_SHIFT] <= _MAX_VARIANCE_RATIO * max_shift:
            max_shift = state.statistics[fit, MAX_SHIFT]
        fits[fit, HAS_CONVERGED] = shift <= max_shift
        counters[USES_EXPANSION] &= is_expansion_accurate(state.centers, inertia, norm_sum)
        fits[active_count, ACTIVE] = fit
        active_count += 1
        target += fits[fit, CLUSTER_COUNT]
    counters[ACTIVE_FIT_COUNT] = active_count
    counters[ACTIVE_CENTER_COUNT] = target


@kernel
def start_iterations(state: LloydState) -> None:
    """`reset_state`, callable from Python."""
    reset_state(state)


@kernel
def finish_iteration(
    state: LloydState, totals: ClusterTotals, options: LloydOptions, norm_sum: float
) -> None:
    """`update_fits`, callable from Python."""
    update_fits(state, totals, options, norm_sum)
