"""Metrics over the features that both samples have."""

from typing import NamedTuple

import numpy as np

from .._compiler.class_dispatch import qualify_class_names
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.tile import Tile, any_lanes, astype, maximum, min_rows, minimum, sqrt, where, zeros_like
from .metrics import Samples

# A variance under this fraction of the mean square has lost too many digits.
_MIN_VARIANCE_RATIO = 2.0**-6
_MIN_VARIANCE = 1e-100  # The product of two such variances is still a normal number.


@kernel
def fill_values_and_flags(X: Array, out: Array) -> None:
    """Write each row with 0 for NaN, then 1 for each value that is present, else 0."""
    n_features = X.shape[1]
    for i in range(len(X)):
        for f in range(n_features):
            out[i, f] = X[i, f] if X[i, f] == X[i, f] else 0
        for f in range(n_features):
            out[i, np.uintp(n_features + f)] = 1 if X[i, f] == X[i, f] else 0


@inline
def _sum_products(x: Samples, x_start: int, y: Samples, y_start: int, count: int) -> Tile:
    total = zeros_like(x[0] - y[0])
    for f in range(count):
        total += x[x_start + f] * y[y_start + f]
    return total


class Gower(NamedTuple):
    """Of samples laid out as range-scaled numbers, category codes, then presence flags.

    Missing values are NaN. Only the features that have any get a flag, of 1 or 0.
    """

    n_numeric: int
    n_features: int
    undefined: float  # The distance between samples that share no feature.

    def distance(self, x: Samples, y: Samples) -> Tile:
        total = zeros_like(x[0] - y[0])
        for f in range(self.n_numeric):
            difference = abs(x[f] - y[f])
            total += where(difference > 0, difference, 0)
        for f in range(self.n_numeric, self.n_features):
            total += astype(abs(x[f] - y[f]) > 0, total)
        n_flags = len(x) - self.n_features
        if n_flags == 0:
            return total * (1 / self.n_features)
        n_shared = _sum_products(x, self.n_features, y, self.n_features, n_flags)
        n_shared += self.n_features - n_flags
        return where(n_shared > 0, total / n_shared, self.undefined)


@inline
def _sum_shared_squares(x: Samples, y: Samples, n_features: int) -> Tile:
    # This rounds as the sum of products does, so equal samples are at distance 0.
    total = zeros_like(x[0] - y[0])
    for f in range(n_features):
        total += (x[f] * y[n_features + f]) * x[f]
    return total


@inline
def _find_shared_range(x: Samples, y: Samples, n_features: int) -> tuple[Tile, Tile]:
    """The midpoint and the width of the values of ``x`` in the shared features."""
    low = zeros_like(x[0] - y[0]) + 4
    high = zeros_like(low) - 4
    for f in range(n_features):
        is_shared = x[n_features + f] * y[n_features + f] > 0
        low = where(is_shared, minimum(x[f], low), low)
        high = where(is_shared, maximum(x[f], high), high)
    return (low + high) * 0.5, high - low


@inline
def _compute_rescaled_correlation(x: Samples, y: Samples, n_features: int, n_shared: Tile) -> Tile:
    """Pearson's r after each pair's values are shifted and scaled to their own range."""
    x_origin, x_width = _find_shared_range(x, y, n_features)
    y_origin, y_width = _find_shared_range(y, x, n_features)
    x_scale = 1 / maximum(x_width, 1e-307)
    y_scale = 1 / maximum(y_width, 1e-307)
    x_sum = y_sum = x_squares = y_squares = products = zeros_like(n_shared)
    for f in range(n_features):
        is_shared = x[n_features + f] * y[n_features + f] > 0
        a = where(is_shared, (x[f] - x_origin) * x_scale, 0)
        b = where(is_shared, (y[f] - y_origin) * y_scale, 0)
        x_sum += a
        y_sum += b
        x_squares += a * a
        y_squares += b * b
        products += a * b
    x_variance = n_shared * x_squares - x_sum * x_sum
    y_variance = n_shared * y_squares - y_sum * y_sum
    return (n_shared * products - x_sum * y_sum) / sqrt(x_variance * y_variance)


class NanCorrelation(NamedTuple):
    """Of samples laid out as values in (-1, 1) (0 where missing), then presence flags."""

    undefined: float  # The distance if either sample is constant over the shared features.

    def distance(self, x: Samples, y: Samples) -> Tile:
        n_features = len(x) // 2
        n_shared = _sum_products(x, n_features, y, n_features, n_features)
        x_sum = _sum_products(x, 0, y, n_features, n_features)
        y_sum = _sum_products(x, n_features, y, 0, n_features)
        x_squares = _sum_shared_squares(x, y, n_features)
        y_squares = _sum_shared_squares(y, x, n_features)
        products = _sum_products(x, 0, y, 0, n_features)
        x_variance = x_squares - x_sum * x_sum / n_shared
        y_variance = y_squares - y_sum * y_sum / n_shared
        correlation = (products - x_sum * y_sum / n_shared) / sqrt(x_variance * y_variance)
        margin = minimum(
            x_variance - x_squares * _MIN_VARIANCE_RATIO,
            y_variance - y_squares * _MIN_VARIANCE_RATIO,
        )
        is_inaccurate = where(n_shared > 1, margin, 1) < _MIN_VARIANCE
        if any_lanes(min_rows(where(is_inaccurate, zeros_like(margin), 1)) == 0):
            rescaled = _compute_rescaled_correlation(x, y, n_features, n_shared)
            correlation = where(is_inaccurate, rescaled, correlation)
        is_defined = where(n_shared > 1, abs(correlation), 2) < 2
        return where(is_defined, minimum(maximum(1 - correlation, 0), 2), self.undefined)


qualify_class_names(globals())
