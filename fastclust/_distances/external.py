"""Distances that scikit-learn or SciPy computes, for metrics that have no kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._imports import import_dependency
from .._sklearn import get_sklearn_function
from .._typing import Array
from .._validation.arrays import as_readonly_array
from .base import ALL_ROWS, BlockFunction, Index, PairwiseDistances
from .spec import FLOAT64, Options


@dataclass(frozen=True, eq=False, repr=False)
class SklearnDistances(PairwiseDistances):
    """Rows under a metric that only scikit-learn implements."""

    X: Any
    metric: Any
    options: Options
    dtype: np.dtype[Any] = field(default=FLOAT64, kw_only=True)

    is_thread_safe = False  # A callable need not be.
    pair_cost = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[0]

    def make_block_function(self, columns: Index) -> BlockFunction:
        X, pairwise_distances = self.X, get_sklearn_function("pairwise_distances")
        Y, indices = X if columns is ALL_ROWS else X[columns], np.arange(X.shape[0])

        def compute_block(rows: Index) -> Array:
            block = pairwise_distances(X[rows], Y, self.metric, **self.options)
            block[indices[rows, None] == indices[columns]] = 0
            return as_readonly_array(block, self.dtype)

        return compute_block


@dataclass(frozen=True, eq=False, repr=False)
class ScipyDistances(PairwiseDistances):
    """Distances under a metric that has no kernel, or under a function of two samples."""

    X: Array
    metric: str | Callable[..., object]

    is_thread_safe = False  # A callable need not be.
    pair_cost = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), len(self.X)

    def make_block_function(self, columns: Index) -> BlockFunction:
        Y = self.X[columns]
        cdist = import_dependency("scipy.spatial.distance").cdist
        return lambda rows: cdist(self.X[rows], Y, self.metric)
