"""A plain function as a `Clusterer`."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._typing import Array
from .._validation.labels import encode_labels
from ..kernels.consensus.label_bits import NOISE
from ._base import Metric
from ._sklearn import SklearnClusterer

_SEED_NAMES = ("random_state", "seed")


class _FunctionEstimator(BaseEstimator):  # type: ignore[misc]
    """``metric`` describes X, and is not passed to the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        params: dict[str, Any],
        noise_label: Any,
        metric: Metric,
        random_state: int = 0,
    ) -> None:
        self.function = function
        self.params = params
        self.noise_label = noise_label
        self.metric = metric
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        return copy(self)  # A deep copy would duplicate any data that the function holds.

    def fit_predict(self, X: Any) -> Array:
        accepted_names = inspect.signature(self.function).parameters
        # Libraries in C take a signed 32-bit seed.
        seeds = {name: self.random_state % 2**31 for name in _SEED_NAMES if name in accepted_names}
        labels = self.function(X, **seeds | self.params)
        if not hasattr(labels, "__len__") or len(labels) != X.shape[0]:
            size = f" of length {len(labels)}" if hasattr(labels, "__len__") else ""
            raise ValueError(
                f"clusterer must return one label for each of its {X.shape[0]} input rows; "
                f"got {type(labels).__name__}{size}."
            )
        codes, classes = encode_labels(labels, "clusterer")
        if self.noise_label is None:
            return codes
        is_noise = np.array([label in (self.noise_label, NOISE) for label in classes.tolist()])
        return np.asarray(np.where(is_noise, NOISE, np.arange(len(classes)))[codes])


class FunctionClusterer(SklearnClusterer):
    """Calls ``function(X, **params)``. Unless ``noise_label`` is None, it and -1 are noise."""

    def __init__(
        self, function: Callable[..., Any], params: dict[str, Any], noise_label: Any, metric: Metric
    ) -> None:
        super().__init__(_FunctionEstimator(function, params, noise_label, metric))
        self.accepts_any_input = True
