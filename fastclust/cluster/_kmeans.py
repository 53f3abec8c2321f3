"""k-means at several values of K, with several starts."""

import numpy as np

from .._execution.steps import STEP_BUDGET, Steps
from .._typing import Array
from ..kernels.cluster.kmeans import MAX_ITER, TOL, advance_kmeans, create_kmeans_state, wrap_state
from ..kernels.cluster.lloyd import LloydOptions
from ._coreset import create_refining_solver, draw_coreset, fit_coreset
from ._kmeans_samples import DenseKMeansSamples

_TYPICAL_ITERATIONS = 30
_RANKING_ITERATIONS = 2
_MAX_CANDIDATES = 3  # Starts per K that are ranked on all rows.
_CORESET_RTOL = 0.02  # Exceeds the coreset's error in the ratio of two inertias.
_DUPLICATE_RTOL = 1e-5
_PLATEAU_RTOL = 1e-5


def estimate_kmeans_cost(n_rows: int, n_features: int, ks: Array, n_init: int) -> float:
    """Approximate nanoseconds for one call of `run_kmeans`."""
    return 0.05 * _TYPICAL_ITERATIONS * n_init * n_rows * (n_features + 4) * float(ks.sum())


def run_kmeans(
    Z: Array,
    rows: Array,
    ks: Array,
    n_init: int,
    seed: int,
    labels: Array,
    is_spherical: bool = False,
) -> Steps[Array]:
    """The ``fit_kmeans`` kernel, in short steps."""
    state = wrap_state(create_kmeans_state(Z, rows, ks))
    while not advance_kmeans(state, n_init, seed, is_spherical, labels, STEP_BUDGET):
        yield
    return state.min_inertias


def _select_candidates(inertias: Array) -> Array:
    """The starts that may be best on all rows, given their inertias on a coreset."""
    order = inertias.argsort(kind="stable")
    ascending = inertias[order]
    is_distinct = np.append(True, ascending[1:] > ascending[:-1] * (1 + _DUPLICATE_RTOL))
    is_close = ascending <= ascending[0] * (1 + _CORESET_RTOL)
    return np.asarray(order[is_distinct & is_close][:_MAX_CANDIDATES])


def run_large_kmeans(
    Z: Array, rows: Array, ks: Array, n_init: int, seed: int, is_spherical: bool, n_jobs: int | None
) -> Steps[Array]:
    """Run the starts on a coreset, refine each K's best on ``Z[rows]``, and return the labels."""
    options = LloydOptions(MAX_ITER, TOL, is_spherical)
    samples = DenseKMeansSamples(Z, rows, n_jobs)
    coreset = yield from draw_coreset(samples, int(ks.max()), seed)
    centers, inertias = [], np.empty((n_init, len(ks)))
    for start in range(n_init):
        coreset_fit = yield from fit_coreset(coreset, ks, seed ^ start, options)
        centers.append(np.split(coreset_fit.state.means, ks.cumsum()[:-1]))
        inertias[start] = coreset_fit.inertias
    k_indices, starts = np.transpose(
        [(i, start) for i in range(len(ks)) for start in _select_candidates(inertias[:, i])]
    )
    initial_centers = np.concatenate(
        [centers[s][i] for i, s in zip(k_indices, starts, strict=True)]
    )
    solver = create_refining_solver(samples, ks[k_indices], initial_centers, options, coreset_fit)
    best_fits = np.arange(len(ks))
    if len(k_indices) > len(ks):
        # The coreset's sampling error would misrank starts whose inertias are close.
        while solver.iteration_count < _RANKING_ITERATIONS and not solver.is_finished:
            yield from solver.run_iteration()
        best_fits = np.lexsort([solver.inertias, k_indices])[k_indices.searchsorted(best_fits)]
        solver.retain_fits(best_fits)
    yield from solver.run_to_plateau(_PLATEAU_RTOL)
    return solver.labels[best_fits] if len(k_indices) > len(ks) else solver.labels
