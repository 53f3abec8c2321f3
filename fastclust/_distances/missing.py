"""Preprocessing for the metrics that skip missing values."""

import math

import numpy as np

from .._execution.threads import run_ranges
from .._typing import Array
from .._validation.arrays import as_floats, as_readonly_array, check_finite
from ..kernels.distances.metrics import NanEuclidean
from ..kernels.distances.missing import Gower, fill_values_and_flags
from .base import PairwiseDistances
from .dense import DenseDistances
from .magnitudes import FLOAT32_EXPONENTS, SQUARE_EXPONENTS, compute_magnitude_range
from .preprocessing import Arrays, DistanceRequest, scale_into_range
from .spec import FLOAT64
from .wide_range import DifferenceNorm, WideRangeDistances

# Encoded categories are positive multiples of this, and encoded numbers are smaller. So any
# subset of an encoded array's rows or columns still identifies its categorical columns.
CATEGORY_UNIT = 2.0**64


def preprocess_encoded_gower(request: DistanceRequest) -> DenseDistances:
    """For arrays from `encode_samples`."""
    arrays = request.arrays
    is_categorical = np.any([(array >= CATEGORY_UNIT).any(axis=0) for array in arrays], axis=0)
    masks = [~np.isnan(array) for array in arrays]
    is_complete = np.all([mask.all(axis=0) for mask in masks], axis=0)
    order = np.argsort(is_categorical, kind="stable")
    arrays = [
        np.hstack([array[:, order], mask[:, ~is_complete]], dtype=FLOAT64)
        for array, mask in zip(arrays, masks, strict=True)
    ]
    tile = Gower(int(np.count_nonzero(~is_categorical)), len(order), math.nan)
    return request.create_distances(arrays, tile, zero_diagonal=len(arrays) == 1)


def _append_flags(X: Array, n_jobs: int | None) -> Array:
    """Each row's values with 0 for NaN, then 1 for each value that is present, else 0."""
    out = np.empty((len(X), 2 * X.shape[1]), X.dtype)

    def fill_rows(start: int, stop: int) -> None:
        fill_values_and_flags(X[start:stop], out[start:stop])

    run_ranges(fill_rows, len(X), X.shape[1], n_jobs)
    return as_readonly_array(out)


def _read_with_nan(request: DistanceRequest) -> Arrays:
    """The arrays as floats, with NaN in place of the option ``missing_values``."""
    marker, arrays = request.options.get("missing_values", math.nan), request.arrays
    if marker == marker:
        for array in arrays:
            check_finite(array[array != marker], "")
        arrays = [np.where(array == marker, np.nan, array) for array in arrays]
    return [as_floats(array, request.compute_dtype, request.n_jobs) for array in arrays]


def preprocess_nan_euclidean(request: DistanceRequest) -> PairwiseDistances:
    is_squared = bool(request.options.get("squared"))
    tile, norm = NanEuclidean(is_squared, math.nan), DifferenceNorm(degree=2 if is_squared else 1)
    arrays = _read_with_nan(request)
    flagged = [_append_flags(array, request.n_jobs) for array in arrays]
    try:
        magnitudes = compute_magnitude_range(flagged, request.n_jobs)
    except ValueError:
        for array in flagged:
            check_finite(array, "")  # scikit-learn's message names no array for this metric.
        raise
    limits = FLOAT32_EXPONENTS if arrays[0].itemsize == 4 else SQUARE_EXPONENTS
    if magnitudes.select_exponent(limits) == 0:
        return request.create_distances(flagged, tile)
    values, flags = zip(*(np.hsplit(array, 2) for array in flagged), strict=True)
    scaled, exponent = scale_into_range(request._replace(arrays=list(values)), norm)
    flagged = [np.hstack(pair) for pair in zip(scaled, flags, strict=True)]
    if exponent is None:
        return WideRangeDistances.wrap(request.create_distances(flagged, tile), arrays, norm)
    return request.create_distances(flagged, tile, exponent=exponent * norm.degree)


def _shift_and_flag_rows(X: Array, name: str, n_jobs: int | None) -> Array:
    """Rows in the layout of `NanCorrelation`."""
    low, high = np.fmin.reduce(X, axis=1), np.fmax.reduce(X, axis=1)
    largest = np.maximum(abs(low), abs(high))
    if np.isinf(largest).any():
        check_finite(X, name, allow_nan=True)
    exponents = -np.frexp(largest)[1]
    # The value nearest to 0, cut to the precision of the largest, is subtracted without rounding.
    origins = np.ldexp(np.trunc(np.ldexp(np.clip(0, low, high), exponents + 53)), -53)
    shifted = np.ldexp(X, exponents[:, None]) - origins[:, None]
    return _append_flags(as_readonly_array(shifted), n_jobs)


def preprocess_nan_correlation(request: DistanceRequest) -> DenseDistances:
    arrays = [
        _shift_and_flag_rows(as_floats(array, FLOAT64, request.n_jobs), name, request.n_jobs)
        for array, name in zip(request.arrays, "XY", strict=False)
    ]
    return request.create_distances(arrays)
