"""Transforming a matrix so that k-means' squared distances are finite and accurate."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._distances.metric_specs import SPECS_BY_NAME
from .._distances.preprocessing import normalize_rows
from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from .._validation.arrays import (
    as_floats,
    as_readonly_array,
    check_finite,
    find_finite_max_abs,
    read_row_block,
    select_column_medians,
)

SPHERICAL_METRICS = "cosine", "correlation"
EXTREME_RATIO = 2.0**20  # Of the largest value or weight over a typical one.
_PROBE_COUNT = 32
_MIN_FLOAT32_SEPARATION = 2.0**-12  # Of the maximum deviation: 12 bits distinguish the rows.
_FILL_VALUE_BITS = 40  # A value 2**40 times the typical one is treated as a fill value.
_MAX_EXPONENT = 480  # Squares within 2**±960 can be summed in float64.
_MIN_TYPICAL_EXPONENT = -420
# A large matrix is used unchanged if its offset and its scale are moderate.
_MIN_UNCHANGED_SIZE = 2**18
_MAX_UNCHANGED_OFFSET = 4
_MAX_UNCHANGED_EXPONENT = 16


def _halve_to_float64(values: Any) -> Array:
    """Halves in float64, whose differences cannot overflow."""
    return np.asarray(np.multiply(values, 0.5, dtype=np.float64))


class KMeansScaler(NamedTuple):
    """The map from x to ``(x / 2 - center) * scale``."""

    center: Array
    scale: float
    dtype: type[np.floating[Any]]
    has_extreme_values: bool = False
    fill_threshold: float = math.inf  # On ``abs(x / 2 - center)``.

    @classmethod
    def create_identity(cls, dtype: type[np.floating[Any]]) -> KMeansScaler:
        return cls(np.zeros(1), 2.0, dtype)

    def transform(self, X: Array, n_jobs: int | None = 1) -> Array:
        if self.scale == 2 and self.fill_threshold == math.inf and not self.center.any():
            return read_row_block(X, slice(None), self.dtype, n_jobs)
        Z = np.empty(X.shape, self.dtype)

        def fill_range(start: int, stop: int) -> None:
            block = _halve_to_float64(X[start:stop])
            block -= self.center
            if self.fill_threshold < math.inf:
                _limit_fill_values(block, self.fill_threshold, 2.0**_MAX_EXPONENT / self.scale)
            np.multiply(block, self.scale, out=Z[start:stop])

        run_ranges(fill_range, len(X), 80 + 8 * X.shape[1], n_jobs)
        return as_readonly_array(Z)

    def inverse_transform(self, Z: Array) -> Array:
        return np.asarray((Z / self.scale + self.center) * 2)


def _limit_fill_values(block: Array, threshold: float, limit: float) -> None:
    """Clip values to ``limit``, and truncate those above ``threshold`` to 24 bits.

    The mean of equal values is then exact. Its rounding error would exceed the other rows' inertia.
    """
    np.clip(block, -limit, limit, out=block)
    block.view(np.int64)[np.abs(block) > threshold] &= -1 << 29


def _sample_rows(X: Array, max_k: int) -> Array:
    """Several halved rows per cluster."""
    return _halve_to_float64(X[:: max(1, len(X) // (_PROBE_COUNT + 2 * max_k))])


def _is_float32_accurate(sample: Array, max_deviation: float) -> bool:
    """Whether rounding is far below the Chebyshev distances from a few rows to all others."""
    step = max(1, len(sample) // _PROBE_COUNT)
    D = import_dependency("scipy.spatial.distance").cdist(sample[::step], sample, "chebyshev")
    np.fill_diagonal(D[:, ::step], np.inf)
    return bool(D.min() >= _MIN_FLOAT32_SEPARATION * max_deviation)


def _find_max_deviation(X: Array, center: Array, n_jobs: int | None) -> float:
    """The maximum of ``abs(X / 2 - center)``. NaN and infinity raise an error."""
    axis = 0 if center.any() else None  # NumPy is slow along the long axis of a narrow matrix.

    def find_extrema(start: int, stop: int) -> tuple[Array, Array]:
        return X[start:stop].min(axis), X[start:stop].max(axis)

    row_cost = X.shape[1] / 4 if axis is None else 20 + 2 * X.shape[1]
    extrema = _halve_to_float64(np.concatenate(run_ranges(find_extrema, len(X), row_cost, n_jobs)))
    if not np.isfinite(extrema).all():
        check_finite(extrema)
    return float(np.abs(extrema if axis is None else extrema - center).max())


def _find_typical_deviation(sample: Array, center: Array) -> float:
    """The median of the rows' distinct, non-zero Chebyshev distances from ``center``, or 0."""
    deviations = np.abs(sample - center).max(axis=1)
    deviations = np.unique(deviations[deviations > 0])  # A fill value counts once.
    return float(deviations[(len(deviations) - 1) // 2]) if len(deviations) else 0.0


def fit_kmeans_scaler(
    X: Array,
    max_k: int,
    n_jobs: int | None,
    *,
    allows_float32: bool = True,
    should_center: bool = True,
) -> KMeansScaler:
    """Check that X is finite, and choose its scaling. float32 is chosen where it is accurate."""
    sample = _sample_rows(X, max_k)
    if not np.isfinite(sample).all():
        check_finite(X)
    center = select_column_medians(sample) if should_center else np.zeros(X.shape[1])
    # Subtracting a median that is a fill value would round the column's other values away.
    magnitudes = np.where(sample == 0, np.inf, np.abs(sample))
    center[magnitudes.min(axis=0) < np.abs(center) * 2.0**-_FILL_VALUE_BITS] = 0
    typical_deviation = _find_typical_deviation(sample, center)
    is_large = X.size >= _MIN_UNCHANGED_SIZE
    if is_large and np.abs(center).max() <= _MAX_UNCHANGED_OFFSET * typical_deviation:
        center[:] = 0
    max_deviation = _find_max_deviation(X, center, n_jobs)
    typical_deviation = typical_deviation or max_deviation
    is_float32 = allows_float32 and _is_float32_accurate(sample, max_deviation)
    exponent, typical_exponent = -math.frexp(max_deviation)[1], math.frexp(typical_deviation)[1]
    fill_threshold = math.inf
    if not is_float32 and -exponent - typical_exponent > _FILL_VALUE_BITS:
        exponent = min(exponent + _MAX_EXPONENT, -typical_exponent)
        exponent = max(exponent, _MIN_TYPICAL_EXPONENT - typical_exponent)
        fill_threshold = typical_deviation * 2.0**_FILL_VALUE_BITS
    elif is_large and abs(exponent) <= _MAX_UNCHANGED_EXPONENT:
        exponent = 1
    return KMeansScaler(
        center,
        math.ldexp(1, min(exponent, 1023)),
        np.float32 if is_float32 else np.float64,
        max_deviation / EXTREME_RATIO > typical_deviation,
        fill_threshold,
    )


def center_and_scale(X: Array, max_k: int, n_jobs: int | None = None) -> Array:
    """A finite numeric matrix under its `fit_kmeans_scaler`."""
    return fit_kmeans_scaler(X, max_k, n_jobs).transform(X, n_jobs)


def choose_working_dtype(unit_rows: Array, max_k: int) -> type[np.floating[Any]]:
    """float32, which is twice as fast, if it is accurate for these rows of unit length."""
    return np.float32 if _is_float32_accurate(_sample_rows(unit_rows, max_k), 0.5) else np.float64


def project_to_sphere(X: Array, metric: str, n_jobs: int | None) -> tuple[Array, Array]:
    """The rows at unit length, centered first for "correlation", and the mask of zero rows."""
    X = as_floats(X, n_jobs=n_jobs)
    find_finite_max_abs(X, n_jobs=n_jobs)
    Z, is_zero = normalize_rows(X, SPECS_BY_NAME[metric], "X", X.dtype, n_jobs)
    return as_readonly_array(Z), is_zero
