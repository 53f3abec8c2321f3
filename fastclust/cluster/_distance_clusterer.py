"""The base class of the clusterers that read a distance matrix."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._distances.metric_specs import is_precomputed
from .._distances.samples import fit_metric_options
from .._execution.limits import get_working_memory_bytes
from .._execution.steps import Steps
from .._typing import Array
from .._validation.arrays import as_floats, as_readonly_array, get_float_dtype
from ._base import Clusterer, FitCost, FitShape, Metric, PreparedData
from ._distances import compute_finite_distances, transform_to_ranks
from ._subsample import draw_covering_subsample

# Time and memory are quadratic. Beyond MAX_EXACT_ROWS a subsample is clustered, and each
# other row takes the label of its nearest row in the subsample.
MAX_EXACT_ROWS = 8192
SUBSAMPLE_SIZE = 4096
_NANOSECONDS_PER_PAIR = 3.0
_PAIR_PASSES_PER_FEATURE = 1 / 200


@dataclass(frozen=True)
class DistanceClusterer(Clusterer):
    metric: Metric = "euclidean"
    n_init: int = 1

    @abstractmethod
    def fit_matrix(self, D: Array, rows: Array, ks: Array, seed: int, labels: Array) -> Steps[Any]:
        """Fill ``labels`` with the clusters of ``D[rows][:, rows]`` at each K."""

    def count_passes(self, ks: tuple[int, ...]) -> float:
        """Estimate how many times `fit_matrix` reads each distance."""
        return 1

    def uses_subsample(self, shape: FitShape) -> bool:
        return shape.row_count > max(MAX_EXACT_ROWS, 2 * shape.ks[-1])

    def prepare(self, X: Any, shape: FitShape, n_jobs: int | None) -> PreparedData:
        if is_precomputed(self.metric):
            return PreparedData(as_floats(X), is_distances=True)
        if shape.samples_features:
            return PreparedData(X)
        X = transform_to_ranks(X, self.metric)
        matrix_bytes = len(X) ** 2 * get_float_dtype(X).itemsize
        if self.uses_subsample(shape) or matrix_bytes > get_working_memory_bytes():
            return PreparedData(X, metric_options=fit_metric_options(X, self.metric, {}))
        D = compute_finite_distances(X, None, self.metric, n_jobs)
        return PreparedData(D, is_distances=True)

    def estimate_cost(self, data: PreparedData, shape: FitShape) -> FitCost:
        pair_count = (SUBSAMPLE_SIZE if self.uses_subsample(shape) else shape.row_count) ** 2
        nanoseconds = _NANOSECONDS_PER_PAIR * pair_count * self.count_passes(shape.ks)
        if data.is_distances:
            return FitCost(nanoseconds, 8 * pair_count)
        distance_nanoseconds = nanoseconds * data.values.shape[1] * _PAIR_PASSES_PER_FEATURE
        return FitCost(nanoseconds, 16 * pair_count, distance_nanoseconds)

    def fit_rows(
        self,
        data: PreparedData,
        rows: Array,
        features: Array | None,
        ks: tuple[int, ...],
        seed: int,
        n_jobs: int | None,
    ) -> Steps[Array]:
        X, options = data.values, data.metric_options or {}
        if features is not None:
            X = transform_to_ranks(X[np.ix_(rows, features)], self.metric)
            rows = np.arange(len(rows))
            options = fit_metric_options(X, self.metric, {})

        def compute_block(first: Array, second: Array) -> Array:
            if data.is_distances:
                return np.asarray(X[np.ix_(rows[first], rows[second])])
            pair = X[rows[first]], X[rows[second]]
            return compute_finite_distances(*pair, self.metric, n_jobs, **options)

        subsample = nearest = np.arange(len(rows))
        if self.uses_subsample(FitShape(len(rows), ks)):
            size = max(SUBSAMPLE_SIZE, 2 * ks[-1])
            subsample, nearest = yield from draw_covering_subsample(
                compute_block, len(rows), size, seed
            )
        if data.is_distances:
            D, indices = X, rows[subsample]
        else:
            D = compute_finite_distances(X[rows[subsample]], None, self.metric, n_jobs, **options)
            indices = np.arange(len(subsample))
        labels = np.empty((len(ks), len(subsample)), np.int32)
        yield from self.fit_matrix(
            D, as_readonly_array(indices), as_readonly_array(ks, np.intp), seed, labels
        )
        return labels.take(nearest, axis=1)
