"""Weighted dense or sparse samples, with the operations that k-means needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._execution.steps import STEP_BUDGET, Steps
from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.cluster.assignment import (
    PackedSamples,
    assign_samples,
    compute_norms,
)
from ..kernels.cluster.bounds import find_nearest_centers
from ..kernels.cluster.lloyd import CHUNK_SIZE, SUM_LANES, ClusterTotals, LloydState
from ..kernels.cluster.seeding import Seeding, advance_seeding, create_seeding
from ..kernels.cluster.sparse_assignment import (
    SparseSamples,
    TransposedCenters,
    assign_sparse_samples,
)
from ..kernels.simd.panels import allocate_aligned, allocate_empty_panels, pack_rows

type AssignRange = Callable[[ClusterTotals, int, int], None]
type KMeansSamples = DenseKMeansSamples | SparseKMeansSamples


def run_seeding(
    panels: Array, n_samples: int, n_centers: int, seed: int, weights: Array | None = None
) -> Steps[Array]:
    """The indices of the packed samples that greedy k-means++ selects."""
    weights = as_readonly_array(() if weights is None else weights, np.float64)
    seeding = Seeding(*create_seeding(panels, n_samples, weights, n_centers))
    while not advance_seeding(panels, seeding, seed, STEP_BUDGET):
        yield
    return seeding.selected


class DenseKMeansSamples:
    """``X[rows]``, packed into panels. X must be scaled so that its squares are finite."""

    def __init__(
        self,
        X: Array,
        rows: Array,
        n_jobs: int | None,
        weights: Array | None = None,
        has_extreme_values: bool = False,
    ) -> None:
        self.has_extreme_values = has_extreme_values
        self.X = X
        self.rows = as_readonly_array(rows, np.intp)
        self.weights = weights
        self.n_jobs = n_jobs
        self.shape = len(rows), X.shape[1]
        self.dtype = X.dtype
        panels = allocate_empty_panels(*self.shape, X.dtype)
        lanes = panels.shape[2]
        padded_size = len(panels) * lanes
        padded_weights = np.empty(0)
        if weights is not None:
            padded_weights = np.append(weights, np.zeros(padded_size - len(rows)))
        norms = allocate_aligned((padded_size,), X.dtype)
        self.packed = PackedSamples(X, self.rows, panels, norms, padded_weights)

        def pack_range(start: int, stop: int) -> float:
            pack_rows(X, self.rows, panels, start, stop)
            return compute_norms(self.packed, start * lanes, stop * lanes)

        self.norm_sum = sum(run_ranges(pack_range, len(panels), panels[0].size / 2, n_jobs))

    def estimate_row_cost(self, center_count: int) -> float:
        """Approximate nanoseconds to assign one sample."""
        return float(0.003 * self.dtype.itemsize * (self.shape[1] + 4) * (center_count + 8))

    def take_rows(self, indices: Array) -> Array:
        return np.asarray(self.X[self.rows[indices]])

    def select_subset(self, indices: Array, weights: Array) -> DenseKMeansSamples:
        return DenseKMeansSamples(
            self.X,
            self.rows[indices],
            self.n_jobs,
            weights / weights.max(),
            self.has_extreme_values,
        )

    def seed_centers(self, count: int, seed: int) -> Steps[Array]:
        panels = self.packed.panels
        indices = yield from run_seeding(panels, len(self.rows), count, seed, self.weights)
        return self.take_rows(indices)

    def make_assign_function(self, state: LloydState) -> AssignRange:
        return lambda totals, start, stop: assign_samples(self.packed, state, totals, start, stop)

    def find_nearest(self, centers: Array, uses_expansion: bool = False) -> tuple[Array, Array]:
        """Each sample's nearest of ``centers``, and the squared distance to it in float64."""
        centers = as_readonly_array(centers, self.dtype)
        norms = np.einsum("ij,ij->i", centers, centers)[:, None]
        labels, distances = np.empty(len(self.rows), np.intp), np.empty(len(self.rows))

        def fill_range(start: int, stop: int) -> None:
            find_nearest_centers(
                self.packed, centers, norms, uses_expansion, labels, distances, start, stop
            )

        row_cost = self.estimate_row_cost(len(centers))
        run_ranges(fill_range, len(labels), row_cost, self.n_jobs, multiple=CHUNK_SIZE)
        return labels, distances

    def compute_min_distances(self, centers: Array) -> Array:
        return self.find_nearest(centers)[1]


class SparseKMeansSamples:
    """A canonical float64 CSR matrix. It supports one value of K at a time."""

    def __init__(
        self, X: Any, n_jobs: int | None, weights: Array | None, has_extreme_values: bool
    ) -> None:
        self.has_extreme_values = has_extreme_values
        self.X = X
        self.weights = weights
        self.n_jobs = n_jobs
        self.shape: tuple[int, int] = X.shape
        self.dtype = np.dtype(np.float64)
        self.norm_sum = 0.0  # The sparse kernel detects cancellation in each distance instead.
        self._arrays = SparseSamples(
            as_readonly_array(X.indptr),
            as_readonly_array(X.indices),
            as_readonly_array(X.data),
            as_readonly_array(() if weights is None else weights, np.float64),
        )
        self._distances = np.empty(X.shape[0])

    def estimate_row_cost(self, center_count: int) -> float:
        return float((0.1 * self.X.nnz / self.shape[0] + 1) * (center_count + SUM_LANES))

    def take_rows(self, indices: Array) -> Array:
        return np.asarray(self.X[indices].toarray())

    def seed_centers(self, count: int, seed: int) -> Steps[Array]:
        yield
        seed_function = import_dependency("sklearn.cluster").kmeans_plusplus
        centers, _ = seed_function(
            self.X, count, sample_weight=self.weights, random_state=seed % 2**32
        )
        return np.asarray(centers)

    def make_assign_function(self, state: LloydState) -> AssignRange:
        count, feature_count = state.centers.shape
        values = allocate_aligned(
            (feature_count, ceil_div(count, SUM_LANES) * SUM_LANES), self.dtype
        )
        values[:, count:] = 0
        values[:, :count] = state.centers.T
        centers = TransposedCenters(values, np.einsum("ij,ij->i", state.centers, state.centers))
        return lambda totals, start, stop: assign_sparse_samples(
            self._arrays, centers, state.labels[0], self._distances, totals, start, stop
        )

    def compute_min_distances(self, centers: Array) -> Array:
        """The squared distances from the latest assignment, which must be to ``centers``."""
        return self._distances
