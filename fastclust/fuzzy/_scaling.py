"""Coordinates in which sums and squares keep their digits. Ordinary data need no change."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from .._execution.chunked import Chunk, ChunkedArray
from .._typing import Array
from .._validation.arrays import check_finite, select_safe_exponent
from ..kernels.cmeans.rows import HIGH, LOW, NONFINITE_FLAG, SQUARES, SUM, summarize_features
from ._rows import as_kernel_weights, sample_rows

_MAX_OFFSET_RATIO = 64  # Data this many times their extent from zero are moved.
_PROBE_COUNT = 24
MAX_FLOAT32_RANGE = 2.0**16  # Of the largest distance over a typical one.
_MAX_VARIANCE_RATIO = 2.0**12  # Of a feature's mean variance over a typical squared distance.
_MAX_EXPONENT = 480  # Sums of squares of 2**480 are finite, and those of 2**-480 are normal.


class AffineScaler(NamedTuple):
    """Working coordinates are ``(X - origin) / 2**exponent``, in the dtype of ``origin``."""

    origin: Array
    exponent: int

    def transform(self, X: Array) -> Array:
        if not (self.exponent or self.origin.any()):
            return np.array(X, self.origin.dtype, order="C")
        # A new row may be so distant that only its direction is representable.
        largest = np.finfo(self.origin.dtype).max
        with np.errstate(over="ignore"):
            scaled: Array = np.subtract(X, self.origin, order="C")
            np.ldexp(scaled, -self.exponent, out=scaled)
        return scaled.clip(-largest, largest, out=scaled).astype(self.origin.dtype, copy=False)

    def inverse_transform(self, centers: Array) -> Array:
        return np.ldexp(centers, self.exponent) + self.origin

    def transform_rows(self, rows: ChunkedArray) -> ChunkedArray:
        if self.exponent or self.origin.any() or rows.dtype != self.origin.dtype:
            return rows.convert(self.transform, self.origin.dtype)
        return rows


class DataScale(NamedTuple):
    variance: float  # Summed over features, unless extreme rows dominate that.
    typical_distance: float


def _summarize_chunk(chunk: Chunk) -> Array:
    X = chunk.X
    summary = summarize_features(X, as_kernel_weights(chunk.weights))[:, : X.shape[1]]
    if np.isnan(summary[NONFINITE_FLAG]).any():
        check_finite(X)
    return summary


def summarize_finite_rows(rows: ChunkedArray) -> Array:
    """`summarize_features` of all rows, with scikit-learn's error for NaN and infinity."""
    parts = rows.map(_summarize_chunk)
    summary = next(parts).copy()
    for part in parts:
        np.minimum(summary[LOW], part[LOW], out=summary[LOW])
        np.maximum(summary[HIGH], part[HIGH], out=summary[HIGH])
        with np.errstate(over="ignore", invalid="ignore"):  # Such data are summed again.
            summary[SUM:] += part[SUM:]
    return summary


def _estimate_typical_distance(rows: ChunkedArray, extent: float) -> float:
    """A low quantile of the non-zero Chebyshev distances between rows; 0 if none is found."""
    if rows.is_local and extent < 2.0**64:
        # Four rows, each far from the others, show cheaply that no fill value sets the extent.
        X = sample_rows(rows, 4)[0]
        distances = sorted(np.abs(X[:, None] - X).max(axis=2).ravel().tolist())
        if len(X) == 4 and distances[4] * math.sqrt(_MAX_VARIANCE_RATIO) > extent:
            return float(distances[4])
    for size in _PROBE_COUNT, _PROBE_COUNT**2:  # The second is for data that are mostly duplicates.
        X = sample_rows(rows, size)[0]
        if size > _PROBE_COUNT:
            X = np.unique(X, axis=0)[:_PROBE_COUNT]
        distances = pdist(X, "chebyshev")
        distances = distances[distances > 0]
        distances.sort()
        if len(distances) >= min(rows.shape[0] // 2, 4 * _PROBE_COUNT):
            break
    return float(distances[len(distances) // 16]) if len(distances) else 0.0


def select_exponent(largest: float, typical: float, dtype: np.dtype[Any]) -> int:
    """The e for which, in ``ldexp(X, -e)``, distances of size ``typical`` keep their digits.

    Squares of the ``largest`` magnitude stay finite too, unless no float64 range holds both.
    """
    if not 0 < typical < largest / MAX_FLOAT32_RANGE:
        return select_safe_exponent(largest, dtype)
    high, low = math.frexp(largest)[1], math.frexp(typical)[1]
    if low >= -_MAX_EXPONENT and high <= _MAX_EXPONENT:
        return 0
    # Sums of the largest magnitude must stay finite in any case.
    return max(min(high - _MAX_EXPONENT, low + _MAX_EXPONENT), high - 2 * _MAX_EXPONENT)


def fit_scaler(
    rows: ChunkedArray, dtype: np.dtype[Any]
) -> tuple[ChunkedArray, AffineScaler, DataScale]:
    """Check the rows, and shift and scale them in ``dtype``, or in float64 if necessary."""
    summary = summarize_finite_rows(rows)
    # The point of the bounding box nearest zero: moving it there makes no value larger.
    origin = np.minimum(np.maximum(summary[LOW], 0), summary[HIGH])
    extent = float(np.abs(summary[:SUM] - origin).max())
    typical = min(_estimate_typical_distance(rows, extent), extent) or extent
    has_extreme_weights = rows.weights is not None and (
        rows.weights[rows.weights > 0].min() * MAX_FLOAT32_RANGE**2 < rows.weights.max()
    )
    has_extreme_values = typical < extent / MAX_FLOAT32_RANGE
    if has_extreme_values or has_extreme_weights:
        dtype = np.dtype(np.float64)
    if np.abs(origin).max() / _MAX_OFFSET_RATIO <= extent:
        origin, extent = np.zeros_like(origin), float(np.abs(summary[:SUM]).max())
    exponent = select_exponent(extent, typical if has_extreme_values else 0, dtype)
    scaler = AffineScaler(origin.astype(dtype), exponent)
    scaled = scaler.transform_rows(rows)
    if scaled is not rows:
        summary = summarize_finite_rows(scaled)
    total_weight = rows.shape[0] if rows.weights is None else rows.weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        variance = float(
            (summary[SQUARES] / total_weight - (summary[SUM] / total_weight) ** 2).sum()
        )
    typical = math.ldexp(typical, -exponent)
    # A few extreme rows must not set the tolerance for the centers of all the others.
    if has_extreme_weights or not variance <= rows.shape[1] * _MAX_VARIANCE_RATIO * typical**2:
        variance = typical**2
    return scaled, scaler, DataScale(max(variance, 0.0), typical)
