"""Dense samples under a metric that has a tile."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.distances.dense import fill_distances
from ..kernels.distances.metrics import DotProductExpansion, Metric
from ..kernels.simd.tile import ROW_BYTES
from .base import BlockFunction, Index, PairwiseDistances


@dataclass(frozen=True, eq=False, repr=False)
class DenseDistances(PairwiseDistances):
    """``X`` and ``Y`` are read-only arrays in the layout that the tile ``metric`` reads."""

    metric: Metric
    X: Array
    Y: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), len(self.Y)

    @property
    def lanes(self) -> int:
        return ROW_BYTES // self.X.itemsize

    @property
    def is_expanded(self) -> bool:
        """Whether the rows end with their norms: see `enable_dot_product_expansion`."""
        return isinstance(self.metric, DotProductExpansion)

    @property
    def pair_cost(self) -> float:
        n_features: int = self.X.shape[1]
        return (n_features * self.spec.feature_cost + 16) * self.X.itemsize / 128

    def make_block_function(self, columns: Index) -> BlockFunction:
        Y = as_readonly_array(self.Y[columns])

        def compute_block(rows: Index) -> Array:
            X = as_readonly_array(self.X[rows])
            out = np.empty((len(X), len(Y)), X.dtype)
            fill_distances(self.metric, X, Y, out, (0, len(X), 0, len(Y)), True, False)
            return out

        return compute_block
