"""The distance metrics, each defined once.

A metric is a named tuple whose ``distance`` takes two samples. Given two vectors it
compiles to scalar code; given `broadcast_samples` and `load_panel` it yields a tile.
"""

import math
from typing import Any, NamedTuple

from .._compiler.class_dispatch import qualify_class_names
from .._compiler.decorators import dispatch_on_type, inline
from ..simd.square_root import fast_sqrt
from ..simd.tile import (
    Tile,
    any_lanes,
    astype,
    itemsize,
    maximum,
    min_rows,
    minimum,
    popcount,
    reinterpret,
    sqrt,
    where,
    zeros_like,
)
from ..simd.vector_math import power

type Metric = Any
type Samples = Any

# A squared distance under this fraction of the squared norms has cancelled too far.
CANCELLATION_THRESHOLD = 2.0**-10
_FLOAT32_CANCELLATION = 2.0**-4
# Rounding alone can put collinear rows at these cosine distances.
COSINE_RESOLUTION = 2.0**-99
FLOAT32_COSINE_RESOLUTION = 2.0**-43
# Taylor terms of atan(t)/t in t*t, highest first: enough for t <= tan(pi/8).
_ATAN_TERMS = tuple((-1) ** k / (2 * k + 1) for k in reversed(range(20)))


@dispatch_on_type
def distance(self: Metric, x: Samples, y: Samples) -> Tile:
    """The distance from ``x`` to ``y`` under the metric ``self``."""


@dispatch_on_type
def from_squared(self: Metric, squared: Tile) -> Tile:
    """The distance, for a metric that depends on the squared Euclidean one alone."""


@inline
def get_cancellation_limit(like: Tile) -> float:
    return CANCELLATION_THRESHOLD if itemsize(like) == 8 else _FLOAT32_CANCELLATION


@inline
def _sum_squared_differences(x: Samples, y: Samples, n_features: int) -> Tile:
    total = zeros_like(x[0] - y[0])
    for f in range(n_features):
        difference = x[f] - y[f]
        total += difference * difference
    return total


@inline
def compute_squared_distance(x: Samples, y: Samples) -> Tile:
    return _sum_squared_differences(x, y, len(x))


@inline
def _find_max_difference(x: Samples, y: Samples) -> Tile:
    largest = zeros_like(x[0] - y[0])
    for f in range(len(x)):
        largest = maximum(largest, abs(x[f] - y[f]))
    return largest


@inline
def _count_differing_bits(x: Samples, y: Samples, n_words: int) -> Tile:
    count = zeros_like(reinterpret(x[0]) ^ reinterpret(y[0]))
    for f in range(n_words):
        count += popcount(reinterpret(x[f]) ^ reinterpret(y[f]))
    # Below 2**52 this converts exactly, without the instruction that AVX2 lacks.
    offset = zeros_like(x[0]) + 2.0**52
    return reinterpret(count | reinterpret(offset)) - offset


class SquaredEuclidean(NamedTuple):
    def from_squared(self, squared: Tile) -> Tile:
        return squared

    def distance(self, x: Samples, y: Samples) -> Tile:
        return compute_squared_distance(x, y)


class Euclidean(NamedTuple):
    def from_squared(self, squared: Tile) -> Tile:
        return fast_sqrt(squared)

    def distance(self, x: Samples, y: Samples) -> Tile:
        return from_squared(self, compute_squared_distance(x, y))


class UnitCosine(NamedTuple):
    """Of unit vectors. Unlike 1 - x.y, this keeps the digits of small angles."""

    def from_squared(self, squared: Tile) -> Tile:
        return minimum(squared * 0.5, 2)

    def distance(self, x: Samples, y: Samples) -> Tile:
        return from_squared(self, compute_squared_distance(x, y))


@inline
def _find_unit_factors(x: Samples) -> tuple[Tile, Tile]:
    """Two factors that bring ``x`` to length 1 without overflow. The second is 0 for zeros."""
    largest = zeros_like(x[0]) + (1e-300 if itemsize(x[0]) == 8 else 1e-37)
    for f in range(len(x)):
        largest = maximum(abs(x[f]), largest)
    inverse, total = 1 / largest, zeros_like(largest)
    for f in range(len(x)):
        total += (x[f] * inverse) * (x[f] * inverse)
    return inverse, where(total == 0, total, 1 / sqrt(total))


class Cosine(NamedTuple):
    """Of rows of any length. A row of zeros is at distance 1 from every row."""

    def distance(self, x: Samples, y: Samples) -> Tile:
        x_scale, x_factor = _find_unit_factors(x)
        y_scale, y_factor = _find_unit_factors(y)
        total = zeros_like(x[0] - y[0])
        for f in range(len(x)):
            difference = x[f] * x_scale * x_factor - y[f] * y_scale * y_factor
            total += difference * difference
        resolution = COSINE_RESOLUTION if itemsize(total) == 8 else FLOAT32_COSINE_RESOLUTION
        total = where(total <= 2 * resolution, zeros_like(total), total * 0.5)
        return where(
            x_factor * y_factor == 0, zeros_like(total) + 1, minimum(zeros_like(total) + 2, total)
        )


class DotProductExpansion(NamedTuple):
    """``metric`` from dot products, for tiles of samples that end with ``-|x|**2 / 2``."""

    metric: Metric

    def distance(self, x: Samples, y: Samples) -> Tile:
        last = len(x) - 1
        total = x[last] + y[last]
        for f in range(last):
            total += x[f] * y[f]
        squared = 0 - 2 * total  # Never -0.
        limit = -2 * get_cancellation_limit(total)
        # Samples that cancel have similar norms, so one norm does for a first test.
        if any_lanes(min_rows(squared) < y[last] * (3 * limit)):
            margin = squared - (x[last] + y[last]) * limit
            if any_lanes(min_rows(margin) < 0):
                squared = where(margin < 0, _sum_squared_differences(x, y, last), squared)
        return from_squared(self.metric, squared)


class Manhattan(NamedTuple):
    def distance(self, x: Samples, y: Samples) -> Tile:
        total = zeros_like(x[0] - y[0])
        for f in range(len(x)):
            total += abs(x[f] - y[f])
        return total


class Chebyshev(NamedTuple):
    def distance(self, x: Samples, y: Samples) -> Tile:
        return _find_max_difference(x, y)


class Minkowski(NamedTuple):
    p: float

    def distance(self, x: Samples, y: Samples) -> Tile:
        # Relative to the largest difference, no power can overflow or vanish.
        largest = _find_max_difference(x, y)
        if self.p == math.inf:
            return largest
        inverse = where(largest > 0, 1 / largest, 0)
        total = zeros_like(largest)
        for f in range(len(x)):
            ratio = abs(x[f] - y[f]) * inverse
            if self.p == 3:
                total += ratio * ratio * ratio
            elif self.p == 4:
                total += (ratio * ratio) * (ratio * ratio)
            else:
                total += power(ratio, self.p)
        return largest * power(total, 1 / self.p)


class Canberra(NamedTuple):
    def distance(self, x: Samples, y: Samples) -> Tile:
        total = zeros_like(x[0] - y[0])
        for f in range(len(x)):
            denominator = abs(x[f]) + abs(y[f])
            total += abs(x[f] - y[f]) / where(denominator > 0, denominator, 1)
        return total


class BrayCurtis(NamedTuple):
    between_zeros: float

    def distance(self, x: Samples, y: Samples) -> Tile:
        differences = zeros_like(x[0] - y[0])
        sums = zeros_like(differences)
        for f in range(len(x)):
            differences += abs(x[f] - y[f])
        for f in range(len(x)):  # Two loops, as both sums would not fit in registers.
            sums += abs(x[f] + y[f])
        return where(differences + sums > 0, differences / sums, self.between_zeros)


class Hamming(NamedTuple):
    def distance(self, x: Samples, y: Samples) -> Tile:
        count = zeros_like(x[0] - y[0])
        for f in range(len(x)):
            count += astype(x[f] != y[f], count)
        return count / len(x)


class PackedHamming(NamedTuple):
    """Of booleans packed into the bits of float64 values."""

    n_bits: int

    def distance(self, x: Samples, y: Samples) -> Tile:
        return _count_differing_bits(x, y, len(x)) / self.n_bits


class PackedEuclidean(NamedTuple):
    """Of packed booleans."""

    def distance(self, x: Samples, y: Samples) -> Tile:
        return fast_sqrt(_count_differing_bits(x, y, len(x)))


class PackedJaccard(NamedTuple):
    """Of packed booleans that end with their number of true values."""

    def distance(self, x: Samples, y: Samples) -> Tile:
        last = len(x) - 1
        differing = _count_differing_bits(x, y, last)
        return differing / maximum((x[last] + y[last] + differing) * 0.5, 1)


class NanEuclidean(NamedTuple):
    """Of samples laid out as values (0 where missing), then 1 or 0 for present or missing."""

    squared: bool
    undefined: float  # The distance between samples that share no feature.

    def distance(self, x: Samples, y: Samples) -> Tile:
        n_features = len(x) // 2
        total = zeros_like(x[0] - y[0])
        n_shared = zeros_like(total)
        for f in range(n_features):
            difference = x[f] * y[n_features + f] - y[f] * x[n_features + f]
            total += difference * difference
        for f in range(n_features, len(x)):
            n_shared += x[f] * y[f]
        total = where(n_shared > 0, total * (n_features / n_shared), self.undefined)
        return total if self.squared else sqrt(total)


class Haversine(NamedTuple):
    """The angle between unit vectors, accurate near both 0 and pi."""

    def distance(self, x: Samples, y: Samples) -> Tile:
        chord = sqrt(compute_squared_distance(x, y))
        total = zeros_like(chord)
        for f in range(len(x)):
            total += (x[f] + y[f]) * (x[f] + y[f])
        antipodal_chord = sqrt(total)
        tangent = minimum(chord, antipodal_chord) / (2 + maximum(chord, antipodal_chord))
        series = zeros_like(tangent)
        for k in range(len(_ATAN_TERMS)):
            series = series * (tangent * tangent) + _ATAN_TERMS[k]
        angle = 4 * tangent * series
        return where(chord > antipodal_chord, math.pi - angle, angle)


qualify_class_names(globals())
