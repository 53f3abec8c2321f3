"""k-means of a subset of rows on one thread: several starts and every K, in resumable steps."""

from typing import Any, NamedTuple

import numpy as np

from .._compiler.code_size import UNLIMITED_BUDGET, inline_kernel, optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.panels import allocate_empty_panels_like, get_lane_count
from .assignment import PackedSamples, assign_chunk, fill_norms
from .lloyd import (
    ACTIVE_CENTER_COUNT,
    ACTIVE_FIT_COUNT,
    CHUNK_SIZE,
    CLUSTER_COUNT,
    COUNT,
    FARTHEST_SAMPLE,
    LAST_INERTIA,
    OFFSET,
    ClusterTotals,
    LloydOptions,
    LloydState,
    create_cluster_totals,
    create_lloyd_state,
    reset_state,
    update_fits,
)
from .random import derive_seed
from .seeding import TRIAL_COUNT, Seeding, advance_seeding, create_seeding, reset_seeding
from .subsets import pack_row_range

MAX_ITER = 300
TOL = 1e-4
_NOT_SPHERICAL: Any = np.False_  # Not a literal, for which Numba would compile again.
_PACKING, _SEEDING, _ITERATING = range(3)
_PHASE, _START_INDEX, _NEXT_SAMPLE = range(3)


class KMeansState(NamedTuple):
    samples: PackedSamples
    seeding: Seeding
    lloyd: LloydState
    totals: ClusterTotals
    min_inertias: Array  # By K, over the finished starts.
    norm_sum: Array  # One value.
    cursor: Array


@kernel
def create_kmeans_state(X: Array, rows: Array, ks: Array) -> tuple[Any, ...]:
    """The argument of `wrap_state`."""
    optimize_for_size()
    panels = allocate_empty_panels_like(X, len(rows), X.shape[1])
    norms, weights = np.empty(len(panels) * get_lane_count(X), X.dtype), np.empty(0, np.float64)
    min_inertias, max_k = np.empty(len(ks), np.float64), ks[0]
    for fit in range(len(ks)):
        min_inertias[fit] = np.inf
        max_k = max(max_k, ks[fit])
    lloyd = create_lloyd_state(X, len(rows), ks)
    return (
        (X, rows, panels, norms, weights),
        create_seeding(panels, len(rows), weights, max_k),
        lloyd,
        create_cluster_totals(LloydState(*lloyd)),
        min_inertias,
        np.zeros(1, np.float64),
        np.zeros(3, np.intp),
    )


def wrap_state(fields: tuple[Any, ...]) -> KMeansState:
    samples, seeding, lloyd, totals, min_inertias, norm_sum, cursor = fields
    return KMeansState(
        PackedSamples(*samples),
        Seeding(*seeding),
        LloydState(*lloyd),
        ClusterTotals(*totals),
        min_inertias,
        norm_sum,
        cursor,
    )


_wrap_state_in_kernel = inline_kernel(wrap_state)


@inline
def _reseed_cluster(state: KMeansState, cluster: int, sample: int) -> None:
    """Empty a cluster, and center it on a sample."""
    optimize_for_size()
    X, row, totals = state.samples.X, np.uintp(state.samples.rows[sample]), state.totals
    for column in range(totals.sizes.shape[1]):
        totals.sizes[np.uintp(cluster), column] = 0
    for f in range(X.shape[1]):
        totals.sums[np.uintp(cluster), f] = 0
        state.lloyd.means[np.uintp(cluster), f] = X[row, f]


@inline
def _reseed_clusters(state: KMeansState, is_new_start: bool) -> None:
    """Center all clusters on the seeds, or else the empty ones on the farthest sample."""
    optimize_for_size()
    fits = state.lloyd.fits
    for fit in range(len(fits)):
        farthest = int(state.totals.errors[fit, FARTHEST_SAMPLE])
        for label in range(fits[fit, CLUSTER_COUNT]):
            cluster = fits[fit, OFFSET] + label
            if is_new_start or not state.totals.sizes[cluster, COUNT]:
                sample = state.seeding.selected[label] if is_new_start else farthest
                _reseed_cluster(state, cluster, sample)


@inline
def _keep_best_labels(state: KMeansState, labels: Array) -> None:
    optimize_for_size()
    for fit in range(len(labels)):
        if state.lloyd.statistics[fit, LAST_INERTIA] < state.min_inertias[fit]:
            state.min_inertias[fit] = state.lloyd.statistics[fit, LAST_INERTIA]
            for sample in range(len(state.samples.rows)):
                labels[fit, sample] = state.lloyd.labels[fit, sample]


@kernel
def advance_kmeans(
    state: KMeansState, n_init: int, seed: int, is_spherical: bool, labels: Array, budget: int
) -> bool:
    """Do about ``budget`` multiply-adds, and return whether every start is finished."""
    optimize_for_size()
    samples, lloyd, cursor = state.samples, state.lloyd, state.cursor
    options = LloydOptions(np.intp(MAX_ITER), TOL, is_spherical)  # type: ignore[arg-type]
    while budget > 0 and cursor[_START_INDEX] < n_init:
        phase, first = cursor[_PHASE], cursor[_NEXT_SAMPLE]
        if phase == _SEEDING:
            start_seed = derive_seed(seed, cursor[_START_INDEX])
            if not advance_seeding(samples.panels, state.seeding, start_seed, budget):
                break
            _reseed_clusters(state, phase == _SEEDING)
            reset_state(lloyd)
            reset_seeding(state.seeding)
            cursor[_PHASE] = _ITERATING
            budget -= samples.panels.size * len(state.seeding.selected) * TRIAL_COUNT
            continue
        stop = min(first + CHUNK_SIZE, len(samples.rows))
        if phase == _PACKING:
            pack_row_range(samples.X, samples.rows, samples.panels, first, stop)
            state.norm_sum[0] += fill_norms(samples, first, stop)
        else:
            assign_chunk(samples, lloyd, state.totals, first)
        budget -= CHUNK_SIZE * (samples.X.shape[1] + 4) * (lloyd.counters[ACTIVE_CENTER_COUNT] + 16)
        cursor[_NEXT_SAMPLE] = stop if stop < len(samples.rows) else 0
        if cursor[_NEXT_SAMPLE]:
            continue
        if phase == _ITERATING:
            _reseed_clusters(state, phase == _SEEDING)
            update_fits(lloyd, state.totals, options, state.norm_sum[0])
            if lloyd.counters[ACTIVE_FIT_COUNT]:
                continue
            _keep_best_labels(state, labels)
            cursor[_START_INDEX] += 1
        cursor[_PHASE] = _SEEDING
    return bool(cursor[_START_INDEX] == n_init)


@inline_kernel
def fit_kmeans(X: Array, rows: Array, ks: Array, n_init: int, seed: int, labels: Array) -> Array:
    """Fill ``labels[j]`` with the best of ``n_init`` fits of ``X[rows]`` for ``ks[j]``.

    Returns their inertias. The result for one K depends on the others only by rounding.
    """
    state = _wrap_state_in_kernel(create_kmeans_state(X, rows, ks))
    advance_kmeans(state, n_init, seed, _NOT_SPHERICAL, labels, UNLIMITED_BUDGET)
    return state.min_inertias
