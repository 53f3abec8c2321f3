"""The distances among the rows that a score includes."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from .._execution.limits import get_working_memory_bytes
from .._sklearn import get_sklearn_function
from .._typing import Array
from .._validation.arrays import is_sparse
from .._validation.device_arrays import DeviceMatrix, copy_to_host
from .base import PairwiseDistances
from .cuda import can_score_on_device
from .external import SklearnDistances
from .factory import create_pairwise_distances
from .magnitudes import SQUARE_EXPONENTS
from .metric_specs import get_metric_spec, is_precomputed
from .precomputed import PrecomputedDistances, create_precomputed_distances
from .preprocessing import ConstantRowError, get_cosine_resolution
from .spec import FLOAT64, MetricSpec
from .whitening import (
    Whitening,
    align_outliers,
    fit_aligned_whitening,
    fit_whitening,
    needs_alignment,
)

_MAX_WIDENED_TERMS = 1 << 14
_MIN_FLOAT32_WEIGHT_RATIO = 2.0**-24


@contextmanager
def map_error_row_indices(rows: Array) -> Iterator[None]:
    """Make errors about a subset of X name a row by its index in ``rows``."""
    try:
        yield
    except ConstantRowError as error:
        raise ConstantRowError(rows[error.args[0]], "X") from None


def get_unfitted_spec(X: Any, metric: Any, options: dict[str, Any]) -> MetricSpec | None:
    """The metric's row, if its ``fitted_option`` must still be estimated from X."""
    spec = get_metric_spec(metric, options)
    if spec is None or spec.fitted_option is None or spec.fitted_option in options:
        return None
    return None if is_sparse(X) else spec


def fit_metric_options(X: Any, metric: Any, options: dict[str, Any]) -> dict[str, Any]:
    """``options``, with ``V`` or ``VI`` fitted to X, for distances from X to other rows.

    The value is an array, unless that would overflow or lose digits: then a `Whitening`.
    """
    spec = get_unfitted_spec(X, metric, options)
    if spec is None:
        return options
    key, whitening = str(spec.fitted_option), fit_whitening(X, spec)
    if needs_alignment(X, whitening):
        transform = np.eye(X.shape[1])
        aligned = align_outliers(X.astype(FLOAT64, copy=False), transform)
        return {key: Whitening(transform @ fit_whitening(aligned, spec).factor)}
    factor = whitening.factor
    if abs(np.frexp(factor)[1]).max() > SQUARE_EXPONENTS[1]:
        return {key: whitening}
    with np.errstate(divide="ignore"):  # V is infinite for a constant feature.
        return {key: factor**-2.0 if key == "V" else factor @ factor.T}


def _has_wide_weight_range(weights: Array | None) -> bool:
    """Whether products of these weights and distances may underflow in float32."""
    if weights is None:
        return False
    smallest = weights.min(initial=np.inf, where=weights > 0)
    return bool(smallest < _MIN_FLOAT32_WEIGHT_RATIO * weights.max())


def create_sample_distances(
    X: Any,
    included_indices: Array | None,
    weights: Array | None,
    metric: Any,
    options: dict[str, Any],
    n_jobs: int | None,
) -> PairwiseDistances:
    """For X as `as_numeric` returns it; ``weights`` are those of the included rows."""
    if isinstance(X, DeviceMatrix) and not can_score_on_device(X, metric, options):
        X = copy_to_host(X)
    if is_precomputed(metric):
        return create_precomputed_distances(X, included_indices)
    X = X if included_indices is None else X[included_indices]
    input_dtype = X.dtype
    # scikit-learn's silhouette passes this on to its chunked distances, not to the metric.
    options = {key: value for key, value in options.items() if key != "working_memory"}
    if weights is not None and (spec := get_unfitted_spec(X, metric, options)):
        X, options[str(spec.fitted_option)] = fit_aligned_whitening(X, spec, weights)
    spec = get_metric_spec(metric, options)
    # Few rows average out little rounding error, and float64 costs them nothing.
    should_widen = (
        spec is not None
        and X.dtype == np.float32
        and (X.shape[0] * X.size <= _MAX_WIDENED_TERMS or _has_wide_weight_range(weights))
    )
    with nullcontext() if included_indices is None else map_error_row_indices(included_indices):
        distances = create_pairwise_distances(
            X.astype(FLOAT64) if should_widen else X, None, metric, options, n_jobs
        )
    if distances is None or spec is None:
        return _create_sklearn_distances(X, metric, options, n_jobs)
    changes: dict[str, Any] = {}
    if should_widen:
        changes["dtype"] = spec.get_dtype(X)
    if spec.is_angular:
        changes["resolution"] = get_cosine_resolution(input_dtype)
    if spec.defined_tile is not None:
        changes["metric"] = spec.defined_tile
    return replace(distances, **changes) if changes else distances


def _create_sklearn_distances(
    X: Any, metric: Any, options: dict[str, Any], n_jobs: int | None
) -> PairwiseDistances:
    if 8 * X.shape[0] ** 2 > get_working_memory_bytes():
        return SklearnDistances(X, metric, {**options, "n_jobs": n_jobs})
    # Given all rows at once, scikit-learn computes each pair once.
    matrix = get_sklearn_function("pairwise_distances")(X, metric=metric, n_jobs=n_jobs, **options)
    return PrecomputedDistances(matrix, None, should_validate=False)
