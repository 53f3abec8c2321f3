"""Type aliases for signatures throughout the package."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from .kernels._typing import Array as Array

# The names in the metric table, and those that are handed to scikit-learn.
type MetricName = Literal[
    "braycurtis",
    "canberra",
    "chebyshev",
    "cityblock",
    "correlation",
    "cosine",
    "dice",
    "euclidean",
    "gower",
    "hamming",
    "haversine",
    "jaccard",
    "l1",
    "l2",
    "mahalanobis",
    "manhattan",
    "minkowski",
    "nan_correlation",
    "nan_euclidean",
    "precomputed",
    "rogerstanimoto",
    "russellrao",
    "seuclidean",
    "sokalsneath",
    "spearman",
    "sqeuclidean",
    "wminkowski",
    "yule",
]
type MetricLike = MetricName | Callable[..., float]
type RandomStateLike = int | np.random.RandomState | np.random.Generator | None


class SparseMatrix(Protocol):
    def tocsr(self) -> Any: ...


type MatrixLike = ArrayLike | SparseMatrix
