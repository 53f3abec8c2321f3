"""Seeding several starts, running each to its end and keeping the best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._execution.chunked import ChunkedArray
from .._execution.progress import Progress
from .._execution.steps import Steps, run_steps
from .._execution.threads import BLOCK_COST, THREAD_COST
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..cluster._kmeans_samples import run_seeding
from ..kernels.cmeans.iteration import (
    HISTORY_LENGTH,
    CenterHistory,
    RoughRule,
    Rule,
    run_iterations,
    update_centers,
)
from ..kernels.cmeans.sampling import MAX_SEEDING_MAGNITUDE, draw_by_cost
from ..kernels.simd.panels import allocate_empty_panels, pack_panels
from ._parallel import can_fit_in_parallel, run_parallel_fit
from ._passes import ShadowedRule, compute_assignments, compute_cluster_totals, compute_objective
from ._rows import as_kernel_weights, estimate_row_cost, sample_rows
from ._scaling import DataScale

MAX_ITER, TOL = 300, 1e-4

# Seeding looks at this many rows, or so many per cluster, once there are twice as many.
_SEEDING_ROWS, _SEEDING_ROWS_PER_CLUSTER = 4096, 128
# Cheaper iterations run on one thread each, and the starts run in parallel.
_SINGLE_THREAD_COST_THRESHOLD = 3 * THREAD_COST
_TYPICAL_ITERATIONS = 30
_EXTREME_RATIO = 2.0**48  # Of a coordinate over a typical distance.
_NEAREST_RULE = RoughRule(
    0.0, 1.0
)  # Without a ratio, `compute_assignments` only finds the least distance.


class StoppingCriteria(NamedTuple):
    max_iter: int
    max_squared_shift: float  # On each center's squared shift. A negative one is never met.
    extreme_magnitude: float  # As in `CenterHistory`.

    @classmethod
    def from_tolerance(cls, max_iter: int, tol: float, data_scale: DataScale) -> StoppingCriteria:
        max_squared_shift = float(tol) ** 2 * data_scale.variance if tol else -1.0
        return cls(int(max_iter), max_squared_shift, _EXTREME_RATIO * data_scale.typical_distance)


class FitResult(NamedTuple):
    centers: Array
    n_iter: int
    converged: bool


def _select_n_jobs(cost: float, n_jobs: int | None) -> int | None:
    return n_jobs if cost > THREAD_COST else 1


def _seed_centers(
    X: Array, weights: Array | None, n_clusters: int, n_init: int, seed: int, n_jobs: int | None
) -> list[Array]:
    panels = allocate_empty_panels(len(X), X.shape[1], X.dtype)
    pack_panels(as_readonly_array(X), panels, 0, len(panels))
    if X.dtype == np.float64:  # Squared distances to a fill value must be finite here.
        panels.clip(-MAX_SEEDING_MAGNITUDE, MAX_SEEDING_MAGNITUDE, out=panels)
    center_indices = run_steps(
        lambda start: run_seeding(panels, len(X), n_clusters, seed ^ start, weights),
        n_init,
        _select_n_jobs(n_init * X.size * n_clusters, n_jobs),
    )
    return [X[rows] for rows in center_indices]


def _draw_candidates(rows: ChunkedArray, n_clusters: int, seed: int) -> tuple[Array, Array | None]:
    """Weighted rows that represent all rows in the seeding.

    Rows far from a pilot seeding are the likeliest, which keeps small, distant clusters.
    """
    n, size = rows.shape[0], max(_SEEDING_ROWS, _SEEDING_ROWS_PER_CLUSTER * n_clusters)
    if n <= 2 * size:
        X = rows.array if rows.is_local else rows.take(np.arange(n))
        return X, rows.weights
    X, weights = sample_rows(rows, size // 8)
    (pilot,) = _seed_centers(X, weights, min(n_clusters, len(X)), 1, seed, 1)
    labels, costs = rows.gather(*compute_assignments(_NEAREST_RULE, rows, pilot)[:2])
    # A small cluster that the pilot found has low costs, so each pilot cluster gets an equal sum.
    cluster_weights = np.bincount(labels, rows.weights)
    with np.errstate(divide="ignore", over="ignore"):
        inverse_fractions = np.minimum(cluster_weights.mean() / cluster_weights, n)
    typical_cost = float(np.median(costs[:: 1 + n // 256])) or 1.0
    costs = costs + (typical_cost * inverse_fractions).astype(costs.dtype)[labels]
    uniforms = np.random.default_rng(seed).random(size)
    indices, weights = draw_by_cost(
        as_readonly_array(costs), as_kernel_weights(rows.weights), uniforms
    )
    return rows.take(indices), weights


def seed_starts(rows: ChunkedArray, n_clusters: int, n_init: int, seed: int) -> list[Array]:
    """The centers of ``n_init`` greedy k-means++ seedings."""
    return _seed_centers(
        *_draw_candidates(rows, n_clusters, seed), n_clusters, n_init, seed, rows.n_jobs
    )


def _create_history(centers: Array, criteria: StoppingCriteria) -> CenterHistory:
    length = min(HISTORY_LENGTH, criteria.max_iter) if criteria.max_squared_shift >= 0 else 1
    states = np.empty((length, *centers.shape), centers.dtype)
    return CenterHistory(centers.copy(), states, np.empty(length), criteria.extreme_magnitude)


def _should_use_single_thread(rows: ChunkedArray, rule: Rule, cost: float) -> bool:
    return (
        rows.is_local
        and cost < _SINGLE_THREAD_COST_THRESHOLD
        and not isinstance(rule, ShadowedRule)
    )


def _fit_start(
    rule: Rule,
    rows: ChunkedArray,
    start: Array,
    criteria: StoppingCriteria,
    progress: Progress | None,
) -> Steps[FitResult]:
    history = _create_history(start, criteria)
    max_iter, max_squared_shift, _ = criteria
    cost = rows.shape[0] * estimate_row_cost(rows.shape[1], len(start))
    iteration = reported = 0
    converged = False

    def report_iteration(count: int) -> None:
        nonlocal reported
        if progress:
            progress.advance(count - reported)
            reported = count

    is_small = _should_use_single_thread(rows, rule, cost)
    if not (is_small or isinstance(rule, ShadowedRule)) and can_fit_in_parallel(rows):
        iteration, converged = yield from run_parallel_fit(
            rule, rows, history, max_iter, max_squared_shift, report_iteration
        )
    while iteration < max_iter and not converged:
        if iteration:
            report_iteration(iteration)
            yield
        if is_small:
            stop = min(iteration + 1 + int(BLOCK_COST / (cost + 2000)), max_iter)
            weights = as_kernel_weights(rows.weights)
            iteration, converged = run_iterations(
                rule, rows.array, weights, history, iteration, stop, max_squared_shift
            )
        else:
            totals = compute_cluster_totals(rule, rows, history.centers.copy())[0]
            converged = update_centers(history, totals, rule.weight, iteration, max_squared_shift)
            iteration += 1
    report_iteration(max_iter)
    return FitResult(history.centers, iteration, converged)


def fit_best_start(
    rule: Rule,
    rows: ChunkedArray,
    starts: Sequence[Array],
    criteria: StoppingCriteria,
    description: str | None = None,
) -> Steps[FitResult]:
    """Run every start, and return the first of least cost."""
    count, cost = len(starts), rows.shape[0] * estimate_row_cost(rows.shape[1], len(starts[0]))
    n_jobs = _select_n_jobs(cost * count * _TYPICAL_ITERATIONS, rows.n_jobs)
    if count > 1 and n_jobs != 1 and _should_use_single_thread(rows, rule, cost):
        results = run_steps(
            lambda i: _fit_start(rule, rows, starts[i], criteria, None), count, n_jobs, description
        )
    else:
        results = []
        with Progress(count * criteria.max_iter, description) as progress:
            for start in starts:
                results.append((yield from _fit_start(rule, rows, start, criteria, progress)))
                yield
    return _select_best_result(rule, rows, results)


def _select_best_result(rule: Rule, rows: ChunkedArray, results: list[FitResult]) -> FitResult:
    """The first result with the minimum cost."""
    if len(results) == 1:
        return results[0]
    costs = np.array([compute_objective(rule, rows, result.centers) for result in results])
    # Starts that reach one optimum differ by rounding, which must not pick among them.
    return results[np.argmax(costs <= costs.min() * (1 + 16 * np.finfo(rows.dtype).eps))]
