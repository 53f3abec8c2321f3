"""k-means as a `Clusterer`."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpstrf

from .._distances.metric_specs import is_plain_euclidean
from .._execution.limits import get_working_memory_bytes
from .._execution.steps import Steps, finish_steps, run_steps
from .._execution.threads import THREAD_COST, get_thread_count, reuse_thread_pool
from .._typing import Array
from .._validation.arrays import as_floats, as_readonly_array
from ..kernels.cluster.kmeans import MAX_ITER, TOL
from ..kernels.cluster.lloyd import LloydOptions
from ..kernels.consensus.label_bits import UNSAMPLED
from ..kernels.consensus.resamples import fit_kmeans_resamples
from ._base import BatchKernel, Clusterer, FitCost, FitShape, Metric, PreparedData
from ._coreset import should_use_coreset
from ._distances import find_constant_rows
from ._kmeans import estimate_kmeans_cost, run_kmeans, run_large_kmeans
from ._kmeans_problem import KMeansProblem
from ._kmeans_scaling import (
    SPHERICAL_METRICS,
    center_and_scale,
    choose_working_dtype,
    project_to_sphere,
)

_PRODUCT_FEATURES = 512
_SPARSE_COST_FACTOR = 4


def reduce_dimension(X: Array) -> Array:
    """The rows of a wide, centered matrix in no more features than rows, at the same distances."""
    # Duplicates must stay exactly equal, which the rounding of the rotation would undo.
    first_indices: dict[bytes, int] = {}
    representatives = [first_indices.setdefault(row.tobytes(), i) for i, row in enumerate(X)]
    products = np.zeros((len(X), len(X)), order="F")
    for start in range(0, X.shape[1], _PRODUCT_FEATURES):
        block = X[:, start : start + _PRODUCT_FEATURES].astype(np.float64)
        products = dsyrk(1, block.T, 1, products, trans=True, lower=True, overwrite_c=True)
    # Any factor of the products will do, and Cholesky's takes far less time than eigenvectors.
    factor, pivots, rank, _ = dpstrf(products, lower=True, overwrite_a=True)
    return np.asarray(np.tril(factor[:, : max(rank, 1)])[pivots.argsort()[representatives]])


@dataclass(frozen=True)
class CentroidClusterer(Clusterer):
    """The input preparation and cost model that k-means and c-means share."""

    metric: Metric = "euclidean"
    n_init: int = 1
    has_centroids = True

    def prepare(self, X: Any, shape: FitShape, n_jobs: int | None) -> PreparedData:
        Z = center_and_scale(X, shape.ks[-1], n_jobs)
        # The rotation squares the data, so it requires the separation that selects float32.
        if Z.shape[1] > len(Z) and Z.dtype == np.float32 and not shape.samples_features:
            Z = as_readonly_array(reduce_dimension(Z), Z.dtype)
        return PreparedData(Z)

    def estimate_cost(self, data: PreparedData, shape: FitShape) -> FitCost:
        Z, ks = data.values, np.array(shape.ks)
        return FitCost(
            estimate_kmeans_cost(shape.row_count, Z.shape[1], ks, self.n_init),
            shape.row_count * (Z.shape[1] * Z.itemsize + 8 * len(ks) + 32),
        )


@dataclass(frozen=True)
class KMeansClusterer(CentroidClusterer):
    """k-means, which is spherical with the metrics "cosine" and "correlation"."""

    def __post_init__(self) -> None:
        if not self.is_spherical and not is_plain_euclidean(self.metric):
            raise ValueError(
                "k-means requires metric='euclidean', 'cosine' or 'correlation'; "
                f"got metric={self.metric!r}. "
                "For other metrics, use clusterer='pam' or a linkage."
            )

    @property
    def is_spherical(self) -> bool:
        return self.metric in SPHERICAL_METRICS

    def prepare(self, X: Any, shape: FitShape, n_jobs: int | None) -> PreparedData:
        if not self.is_spherical:
            return super().prepare(X, shape, n_jobs)
        if shape.samples_features:  # Each subset of the features is normalized separately.
            return PreparedData(X)
        return PreparedData(self._normalize_rows(X, shape.ks[-1], n_jobs))

    def _normalize_rows(self, X: Array, max_k: int, n_jobs: int | None) -> Array:
        Z = project_to_sphere(X, str(self.metric), n_jobs)[0]
        return as_readonly_array(Z, choose_working_dtype(Z, max_k))

    def fit_rows(
        self,
        data: PreparedData,
        rows: Array,
        features: Array | None,
        ks: tuple[int, ...],
        seed: int,
        n_jobs: int | None,
    ) -> Steps[Array]:
        if features is None:
            return (yield from self._fit_matrix(data.values, rows, ks, seed, n_jobs))
        Z, is_valid = data.values[np.ix_(rows, features)], np.ones(len(rows), bool)
        labels = np.full((len(ks), len(rows)), UNSAMPLED, np.int32)
        if self.is_spherical:
            is_valid = Z.any(axis=1) if self.metric == "cosine" else ~find_constant_rows(Z)
            if not is_valid.any():
                return labels
            Z = self._normalize_rows(Z[is_valid], ks[-1], n_jobs)
        Z, rows = as_readonly_array(Z), as_readonly_array(np.arange(len(Z)))
        labels[:, is_valid] = yield from self._fit_matrix(Z, rows, ks, seed, n_jobs)
        return labels

    def _fit_matrix(
        self, Z: Array, rows: Array, ks: tuple[int, ...], seed: int, n_jobs: int | None
    ) -> Steps[Array]:
        k_values = as_readonly_array(ks, np.intp)
        if should_use_coreset(len(rows), ks[-1]):
            return (
                yield from run_large_kmeans(
                    Z, rows, k_values, self.n_init, seed, self.is_spherical, n_jobs
                )
            )
        labels = np.empty((len(ks), len(rows)), np.int32)
        yield from run_kmeans(Z, rows, k_values, self.n_init, seed, labels, self.is_spherical)
        return labels

    def fit_all_rows(self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None) -> Array:
        """Return the labels of minimum inertia at each K."""
        if should_use_coreset(len(X), ks[-1]):
            with reuse_thread_pool(n_jobs):
                return super().fit_all_rows(X, ks, seed, n_jobs)
        return self._fit_starts_in_parallel(X, ks, seed, n_jobs)

    def _fit_starts_in_parallel(
        self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None
    ) -> Array:
        shape = FitShape(len(X), ks)
        data = self.prepare(X, shape, n_jobs)
        Z, rows = data.values, as_readonly_array(np.arange(len(X)))
        k_values = as_readonly_array(ks, np.intp)
        best_labels = np.empty((len(ks), len(Z)), np.int32)
        best_keys = [(np.inf, self.n_init)] * len(ks)
        lock = threading.Lock()

        def fit_start(start: int) -> Steps[None]:
            labels = np.empty_like(best_labels)
            inertias = yield from run_kmeans(
                Z, rows, k_values, 1, seed ^ start, labels, self.is_spherical
            )
            with lock:
                for k_index, inertia in enumerate(inertias):
                    if (inertia, start) < best_keys[k_index]:
                        best_keys[k_index] = inertia, start
                        best_labels[k_index] = labels[k_index]

        thread_count = min(
            get_thread_count(n_jobs),
            1 + get_working_memory_bytes() // (Z.nbytes + 2 * best_labels.nbytes),
            1 + int(self.estimate_cost(data, shape).nanoseconds / (4 * THREAD_COST)),
        )
        run_steps(fit_start, self.n_init, thread_count, "k-means starts")
        return best_labels

    def get_batch_kernel(self, data: PreparedData) -> BatchKernel | None:
        if self.is_spherical or should_use_coreset(len(data.values), 1):
            return None
        return BatchKernel(fit_kmeans_resamples, self.n_init)

    def adapt_to_sparse(self) -> Clusterer:
        return SparseKMeansClusterer(self.metric, self.n_init)


@dataclass(frozen=True)
class SparseKMeansClusterer(KMeansClusterer):
    """k-means of a CSR matrix, one K at a time."""

    accepts_sparse = True

    def prepare(self, X: Any, shape: FitShape, n_jobs: int | None) -> PreparedData:
        return PreparedData(as_floats(X))

    def estimate_cost(self, data: PreparedData, shape: FitShape) -> FitCost:
        X, ks = data.values, np.array(shape.ks)
        entries_per_row = math.ceil(X.nnz / X.shape[0])
        return FitCost(
            _SPARSE_COST_FACTOR
            * estimate_kmeans_cost(shape.row_count, entries_per_row, ks, self.n_init),
            shape.row_count * (24 * entries_per_row + 8 * len(ks)) + 64 * shape.ks[-1] * X.shape[1],
        )

    def fit_rows(
        self,
        data: PreparedData,
        rows: Array,
        features: Array | None,
        ks: tuple[int, ...],
        seed: int,
        n_jobs: int | None,
    ) -> Steps[Array]:
        X = data.values[rows]
        X = X if features is None else as_floats(X[:, features])
        problem = KMeansProblem(X, None, str(self.metric), ks[-1], n_jobs)
        options = LloydOptions(MAX_ITER, TOL, self.is_spherical)
        labels, min_inertias = np.empty((len(ks), len(rows)), np.int32), np.full(len(ks), np.inf)
        for start in range(self.n_init):
            seeds = yield from problem.samples.seed_centers(ks[-1], seed ^ start)
            for k_index, k in enumerate(ks):
                solver = problem.create_solver(seeds[:k], options)
                yield from solver.run_to_completion()
                if solver.inertias[0] < min_inertias[k_index]:
                    min_inertias[k_index] = solver.inertias[0]
                    labels[k_index] = solver.labels[0]
        return labels

    def fit_all_rows(self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None) -> Array:
        data, rows = PreparedData(as_floats(X)), np.arange(X.shape[0])
        with reuse_thread_pool(n_jobs):
            return finish_steps(self.fit_rows(data, rows, None, ks, seed, n_jobs))

    def get_batch_kernel(self, data: PreparedData) -> None:
        return None
