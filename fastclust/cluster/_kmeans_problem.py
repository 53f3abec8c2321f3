"""One k-means data set, in the user's coordinates and in the solver's."""

from copy import copy
from typing import Any

import numpy as np

from .._execution.limits import require_memory
from .._execution.steps import Steps
from .._imports import import_dependency
from .._typing import Array
from .._validation.arrays import as_floats, check_finite, is_sparse
from ..kernels.cluster.lloyd import LloydOptions
from ._coreset import create_refining_solver, draw_coreset, fit_coreset, should_use_coreset
from ._kmeans_samples import DenseKMeansSamples, KMeansSamples, SparseKMeansSamples
from ._kmeans_scaling import (
    EXTREME_RATIO,
    SPHERICAL_METRICS,
    KMeansScaler,
    fit_kmeans_scaler,
    project_to_sphere,
)
from ._lloyd import LloydSolver

# The dense kernels are faster on a sparse matrix that is this small or this dense.
_MAX_DENSIFIED_SIZE = 2**16
_MIN_DENSIFIED_DENSITY = 0.25
_MIN_MOMENTUM_ROWS = 4096


def densify_if_faster(X: Any, metric: str) -> Any:
    """X, as a dense array if that is faster or if ``metric`` centers the rows."""
    if not is_sparse(X):
        return X
    size = X.shape[0] * X.shape[1]
    if metric == "correlation":
        require_memory(3 * size * X.dtype.itemsize, "metric='correlation', which needs dense X,")
    elif size > _MAX_DENSIFIED_SIZE and X.nnz < _MIN_DENSIFIED_DENSITY * size:
        return X
    return X.toarray()


class KMeansProblem:
    """A float array or canonical CSR matrix, checked and scaled for `LloydSolver`."""

    def __init__(
        self, X: Any, weights: Array | None, metric: str, max_k: int, n_jobs: int | None
    ) -> None:
        self.X = X = densify_if_faster(X, metric)
        self.metric = metric
        self.is_spherical = metric in SPHERICAL_METRICS
        has_extreme_weights = False
        if weights is not None:
            weights = weights / weights.max()
            has_extreme_weights = weights[weights > 0].min() < 1 / EXTREME_RATIO
        if is_sparse(X):
            Z, is_zero = self._scale_sparse(X, n_jobs)
        elif self.is_spherical:
            X = as_floats(X, np.float64 if has_extreme_weights else X.dtype, n_jobs)
            Z, is_zero = project_to_sphere(X, metric, n_jobs)
            self._scaling = KMeansScaler.create_identity(Z.dtype.type)
        else:
            allows_float32 = X.dtype == np.float32 and not has_extreme_weights
            self._scaling = fit_kmeans_scaler(X, max_k, n_jobs, allows_float32=allows_float32)
            Z = self._scaling.transform(X, n_jobs)
        if self.is_spherical and is_zero.any():  # A zero row has no direction.
            nonzero_weights = np.where(is_zero, 0.0, 1.0 if weights is None else weights)
            weights = nonzero_weights if nonzero_weights.any() else weights
        is_extreme = bool(has_extreme_weights or self._scaling.has_extreme_values)
        self.samples: KMeansSamples = (
            SparseKMeansSamples(Z, n_jobs, weights, is_extreme)
            if is_sparse(Z)
            else DenseKMeansSamples(Z, np.arange(len(Z)), n_jobs, weights, is_extreme)
        )

    def _scale_sparse(self, X: Any, n_jobs: int | None) -> tuple[Any, Array]:
        """The scaled matrix, and the mask of its zero rows."""
        values = X.data[:, None] if X.nnz else np.zeros((1, 1))
        self._scaling = fit_kmeans_scaler(
            values, 1, n_jobs, allows_float32=False, should_center=False
        )
        Z = copy(X)
        Z.data = self._scaling.transform(values, n_jobs)[: X.nnz, 0]
        if not self.is_spherical:
            return Z, np.empty(0, bool)
        self._scaling = KMeansScaler.create_identity(np.float64)
        Z = import_dependency("sklearn.preprocessing").normalize(Z)
        return Z, np.asarray(abs(Z).sum(axis=1)).ravel() == 0

    def scale_centers(self, centers: Array) -> Array:
        """Convert centers to the solver's coordinates."""
        check_finite(centers, "init")
        if self.is_spherical:
            return project_to_sphere(centers, self.metric, 1)[0]
        return self._scaling.transform(centers)

    def restore_centers(self, solver: LloydSolver) -> Array:
        """The solver's centers in the coordinates and dtype of X."""
        scaling, means, weights = self._scaling, solver.state.means, self.samples.weights
        centers = scaling.inverse_transform(means)
        # Fill values were clipped and truncated, so their means come from X.
        is_fill_value = np.abs(means) > scaling.fill_threshold * scaling.scale
        for label in np.flatnonzero(is_fill_value.any(axis=1)):
            is_member = solver.labels[0] == label
            rows = np.flatnonzero(is_member if weights is None else is_member & (weights > 0))
            if len(rows):
                values = self.X[rows][:, is_fill_value[label]]
                values = values.toarray() if is_sparse(values) else values
                halves = np.multiply(values, 0.5, dtype=np.float64)
                fractions = np.ones(len(rows)) if weights is None else weights[rows]
                offsets = (fractions / fractions.sum()) @ (halves - halves[0])
                centers[label, is_fill_value[label]] = 2 * (halves[0] + offsets)
        return centers.astype(self.X.dtype)

    def seed_solver(self, k: int, seed: int, options: LloydOptions) -> Steps[LloydSolver]:
        """A solver that starts from k-means++, on large dense data by way of a coreset."""
        samples, ks = self.samples, np.array([k])
        if isinstance(samples, DenseKMeansSamples) and should_use_coreset(samples.shape[0], k):
            coreset = yield from draw_coreset(samples, k, seed)
            solver = yield from fit_coreset(coreset, ks, seed, options)
            centers = solver.state.means
            return create_refining_solver(samples, ks, centers, options, solver)
        return self.create_solver((yield from samples.seed_centers(k, seed)), options)

    def create_solver(self, seeds: Array, options: LloydOptions) -> LloydSolver:
        """A solver for one K, with momentum on large dense data, where it saves time."""
        ks = np.array([len(seeds)])
        uses_momentum = not is_sparse(self.X) and len(self.X) >= _MIN_MOMENTUM_ROWS
        return LloydSolver(self.samples, ks, seeds, options, uses_momentum=uses_momentum)
