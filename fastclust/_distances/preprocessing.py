"""How each family of metrics turns dense samples into a tile's input."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from .._validation.arrays import (
    as_floats,
    as_readonly_array,
    check_finite,
    find_finite_max_abs,
    get_float_dtype,
)
from .._warnings import warn_caller
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.distances import metrics
from ..kernels.distances.unit_rows import fill_unit_rows
from .base import PairwiseDistances
from .dense import DenseDistances
from .magnitudes import (
    FLOAT32_EXPONENTS,
    LINEAR_EXPONENTS,
    SQUARE_EXPONENTS,
    MagnitudeRange,
    compute_magnitude_range,
)
from .spec import FLOAT64, GENERIC_SPEC, MetricSpec, Options
from .whitening import fit_aligned_whitening, read_whitening, select_origin
from .wide_range import DifferenceNorm, WideRangeDistances

type Arrays = list[Any]  # [X] when Y is X, else [X, Y].

_MAX_FLOAT32_FEATURES = 4096
# Whitening rounds a row by its distance from the origin. Beyond these ratios between the
# magnitudes of rows or of values, that may exceed its distance to another row.
_MAX_ROW_RATIO, _MAX_VALUE_RATIO = 2.0**30, 2.0**90
_WHITENING_CANCELLATION = 2.0**-10


class DistanceRequest(NamedTuple):
    """The argument of `MetricSpec.preprocess`. ``arrays`` are as `as_numeric` returns them."""

    spec: MetricSpec
    arrays: Arrays
    options: Options
    dtype: np.dtype[Any]  # Of the distances.
    n_jobs: int | None

    @property
    def compute_dtype(self) -> np.dtype[Any]:
        return self.dtype if self.arrays[0].shape[1] <= _MAX_FLOAT32_FEATURES else FLOAT64

    def preprocess(self) -> PairwiseDistances | None:
        """None if scikit-learn must decide the outcome."""
        assert self.spec.preprocess is not None
        return self.spec.preprocess(self)

    def read_finite(self, dtype: np.dtype[Any]) -> tuple[Arrays, MagnitudeRange]:
        """The arrays as ``dtype``, and their range. Raises for NaN and infinity."""
        arrays = [as_floats(array, dtype, self.n_jobs) for array in self.arrays]
        return arrays, compute_magnitude_range(arrays, self.n_jobs)

    def normalize_rows(self, X: Any, name: str) -> tuple[Any, Array]:
        X = as_floats(X, get_float_dtype(*self.arrays), self.n_jobs)
        return normalize_rows(X, self.spec, name, self.compute_dtype, self.n_jobs)

    def append_columns(self, X: Any, columns: Array) -> Any:
        return np.column_stack([X, columns])

    def create_distances(
        self, arrays: Arrays, tile: metrics.Metric = None, **fields: Any
    ) -> DenseDistances:
        """The distances among preprocessed ``arrays``, by default under the spec's tile."""
        arrays = [as_readonly_array(array) if array.flags.writeable else array for array in arrays]
        tile = self.spec.tile if tile is None else tile
        X, Y = arrays[0], arrays[-1]
        return DenseDistances(tile, X, Y, dtype=self.dtype, spec=self.spec, **fields)


def scale_into_range(request: DistanceRequest, norm: DifferenceNorm) -> tuple[Arrays, int | None]:
    """Finite arrays in a dtype and scale that suit ``norm``, and the exponent of that scale.

    If there is no such scale, the exponent is None and the arrays are unscaled float64.
    """
    dtype = request.compute_dtype
    if all(array.dtype.kind != "f" for array in request.arrays):  # Integers are in range.
        return [as_floats(array, dtype, request.n_jobs) for array in request.arrays], 0
    arrays, magnitudes = request.read_finite(dtype)
    if dtype.itemsize == 4 and magnitudes.select_exponent(FLOAT32_EXPONENTS) != 0:
        return [array.astype(FLOAT64) for array in arrays], 0
    exponent = magnitudes.select_exponent(SQUARE_EXPONENTS if norm.p == 2 else LINEAR_EXPONENTS)
    if exponent:
        arrays = [np.ldexp(array, -exponent) for array in arrays]
    return arrays, exponent


def preprocess_norm(request: DistanceRequest) -> PairwiseDistances:
    """For a tile that is a norm of the difference between two rows."""
    assert request.spec.norm_order is not None
    norm = DifferenceNorm(request.spec.norm_order, request.spec.degree)
    arrays, exponent = scale_into_range(request, norm)
    if exponent is None:
        return WideRangeDistances.wrap(request.create_distances(arrays), arrays, norm)
    return request.create_distances(arrays, exponent=exponent * norm.degree)


def preprocess_euclidean(request: DistanceRequest) -> PairwiseDistances:
    if not all(map(request.spec.should_pack_bits, request.arrays)):
        return preprocess_norm(request)
    arrays = [_pack_bits(array) for array in request.arrays]
    return request._replace(spec=GENERIC_SPEC).create_distances(arrays, metrics.PackedEuclidean())


@lru_cache
def _specialize_minkowski(spec: MetricSpec, p: float) -> MetricSpec:
    return replace(spec, tile=metrics.Minkowski(p), norm_order=p)


def preprocess_minkowski(request: DistanceRequest) -> PairwiseDistances:
    spec = _specialize_minkowski(request.spec, float(request.options["p"]))
    return preprocess_norm(request._replace(spec=spec))


def get_cosine_resolution(dtype: np.dtype[Any]) -> float:
    """The cosine distance that rounding may put between collinear rows of ``dtype``."""
    is_float32 = dtype.kind == "f" and dtype.itemsize == 4
    return metrics.FLOAT32_COSINE_RESOLUTION if is_float32 else metrics.COSINE_RESOLUTION


class ConstantRowError(ValueError):
    """Its arguments are the row's index and the array's name."""

    def __str__(self) -> str:
        return "Row {} of {} is constant, so its correlation is undefined.".format(*self.args)


def rank_rows(X: Array, n_jobs: int | None) -> Array:
    """The ranks within each row, averaged over ties."""
    ranks = np.empty(X.shape)

    def rank_block(start: int, stop: int) -> None:
        ranks[start:stop] = import_dependency("scipy.stats").rankdata(X[start:stop], axis=1)

    run_ranges(rank_block, len(X), 100 * X.shape[1], n_jobs)
    return as_readonly_array(ranks)


def normalize_rows(
    X: Array, spec: MetricSpec, name: str, dtype: np.dtype[Any], n_jobs: int | None
) -> tuple[Array, Array]:
    """The rows at unit length, centered first for a correlation, and a mask of zero rows."""
    should_center = spec.is_correlation
    if spec.ranks_rows:
        find_finite_max_abs(X, name, n_jobs)
        X = rank_rows(X, n_jobs)
    out, is_zero = np.empty(X.shape, dtype), np.empty(len(X), np.bool_)

    def normalize_block(start: int, stop: int) -> bool:
        return fill_unit_rows(X[start:stop], should_center, out[start:stop], is_zero[start:stop])

    if not all(run_ranges(normalize_block, len(X), X.shape[1] + 20, n_jobs)):
        check_finite(X, name)
    if should_center and is_zero.any():
        raise ConstantRowError(is_zero.argmax(), name)
    return out, is_zero


def preprocess_angular(request: DistanceRequest) -> DenseDistances:
    arrays = request.arrays
    normalized = [
        request.normalize_rows(array, name) for array, name in zip(arrays, "XY", strict=False)
    ]
    (X, x_is_zero), (Y, y_is_zero) = normalized[0], normalized[-1]
    if not (x_is_zero.any() or y_is_zero.any()):
        return request.create_distances([array for array, _ in normalized])
    # The zero rows of X and of Y each get an extra axis, at distance 1 from every other row.
    X = request.append_columns(X, np.outer(x_is_zero, [True, False]))
    Y = request.append_columns(Y, np.outer(y_is_zero, [False, True]))
    return request.create_distances([X, Y], zero_diagonal=len(arrays) == 1, zero_rows=x_is_zero)


def _measure_row_ratio(arrays: Arrays) -> float:
    """The maximum magnitude of a row over the minimum that is not 0."""
    magnitudes = np.concatenate([abs(array).max(axis=1) for array in arrays])
    return float(magnitudes.max() / magnitudes.min(initial=np.inf, where=magnitudes > 0))


@np.errstate(over="ignore", invalid="ignore")
def preprocess_whitened(request: DistanceRequest) -> PairwiseDistances | None:
    """For the standardized Euclidean and Mahalanobis metrics; None for an indefinite V or VI."""
    spec = request.spec
    arrays, magnitudes = request.read_finite(FLOAT64)
    if spec.fitted_option and spec.fitted_option in request.options:
        whitening = read_whitening(request.options[spec.fitted_option], spec, arrays[0].shape[1])
    elif len(arrays) > 1:
        raise ValueError(
            f"The '{spec.fitted_option}' parameter is required for the {spec.name} metric "
            "when Y is passed."
        )
    else:
        arrays[0], whitening = fit_aligned_whitening(arrays[0], spec)
    if whitening is None:
        return None
    origin = select_origin(max(arrays, key=len))
    whitened = [whitening.transform_rows(array - origin, request.n_jobs) for array in arrays]
    value_ratio = magnitudes.largest / magnitudes.smallest
    is_narrow = value_ratio < _MAX_ROW_RATIO or (
        value_ratio < _MAX_VALUE_RATIO and _measure_row_ratio(arrays) < _MAX_ROW_RATIO
    )
    if is_narrow and all(np.isfinite(array).all() for array in whitened):
        return preprocess_norm(request._replace(arrays=whitened))
    return WideRangeDistances.wrap(
        request.create_distances(whitened),
        arrays,
        DifferenceNorm(factor=whitening.factor),
        abs(whitened[0]).max(axis=1) * _WHITENING_CANCELLATION,
    )


def preprocess_scale_invariant(request: DistanceRequest) -> DenseDistances:
    """For Canberra and Bray-Curtis: scales no further than keeps their sums finite."""
    arrays, magnitudes = request.read_finite(FLOAT64)
    excess = math.frexp(magnitudes.largest)[1] + arrays[0].shape[1].bit_length() - 1021
    if excess > 0:
        arrays = [np.ldexp(array, -excess) for array in arrays]
    zero_diagonal = request.spec.defined_tile is not None and len(arrays) == 1
    return request.create_distances(arrays, zero_diagonal=zero_diagonal)


def _pack_bits(array: Array, *, append_count: bool = False) -> Array:
    n_features = array.shape[1]
    n_words = ceil_div(n_features, 64)
    out = np.zeros((len(array), n_words + 1 if append_count else n_words))
    packed = np.packbits(np.ascontiguousarray(array), axis=1)
    out.view(np.uint8)[:, : packed.shape[1]] = packed
    if append_count:
        out[:, -1] = np.bitwise_count(out.view(np.uint64)).sum(axis=1)
    return out


def _are_boolean(arrays: Arrays) -> bool:
    return all(array.dtype == np.bool_ for array in arrays)


def preprocess_hamming(request: DistanceRequest) -> DenseDistances:
    arrays = request.arrays
    if not _are_boolean(arrays):
        arrays, (_, largest) = request.read_finite(get_float_dtype(*arrays))
        if largest != 1 or not all(((array == 0) | (array == 1)).all() for array in arrays):
            return request.create_distances([as_readonly_array(array, FLOAT64) for array in arrays])
        arrays = [array != 0 for array in arrays]
    tile = metrics.PackedHamming(arrays[0].shape[1])
    return request.create_distances([_pack_bits(array) for array in arrays], tile)


def preprocess_jaccard(request: DistanceRequest) -> DenseDistances:
    arrays = request.arrays
    if not _are_boolean(arrays):
        arrays = [array != 0 for array in request.read_finite(get_float_dtype(*arrays))[0]]
        message = "Data was converted to boolean for metric jaccard"
        warn_caller(message, import_dependency("sklearn.exceptions").DataConversionWarning)
    return request.create_distances([_pack_bits(array, append_count=True) for array in arrays])


def _convert_to_unit_vectors(coordinates: Array) -> Array:
    if coordinates.shape[1] != 2:
        raise ValueError("Haversine distance only valid in 2 dimensions")
    (sin_lat, sin_lon), (cos_lat, cos_lon) = np.sin(coordinates.T), np.cos(coordinates.T)
    return np.column_stack([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat])


def preprocess_haversine(request: DistanceRequest) -> DenseDistances:
    arrays, _ = request.read_finite(FLOAT64)
    return request.create_distances([_convert_to_unit_vectors(array) for array in arrays])
