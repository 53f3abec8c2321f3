"""The automatic fuzzifier and rough threshold, from the spectrum of a sample of rows.

With F the mean outer product of the unit vectors from the data's mean to each row, all FCM
centers merge when m exceeds 1 / (1 - 2 * the largest eigenvalue of F). The automatic m is a
little under that limit for the most isotropic part of the data that the centers must resolve.
"""

import math
from typing import NamedTuple

import numpy as np

from .._execution.chunked import ChunkedArray
from .._typing import Array
from .._validation.arrays import select_column_medians
from ._rows import sample_rows

_MIN_SAMPLE_SIZE = 1024
_ROWS_PER_FEATURE = 32
_MAX_SAMPLE_VALUES = 1 << 23
_MAX_MATRIX_ORDER = 2048  # Its eigenvalues take about a second.
_MIN_NOISE_ROWS = 30  # Fewer rows cannot show that there is no structure.
_MAX_FUZZIFIER = 2.0
MAX_NARROW_FEATURES = 4  # The limit is at least 2 for any data of this many features.
_FUZZIFIER_SLOPE = 1.8  # The limit is above 1 + 2 * eigenvalue.
_CONVENTIONAL_RATIO = 1.5
_MAX_SEPARATING_RATIO = 1.15  # Wider boundaries pull the centers of rough c-means together.
_OUTLIER_RATIO = 1024  # Of the median distance. Rows beyond it are excluded from the mean.
_MIN_VARIANCE_FRACTION = 1e-12  # A smaller remainder of the spectrum is rounding error.


class Spectrum(NamedTuple):
    fractions: Array  # Each eigenvalue of F, largest first, over its sum with all smaller ones.
    # If the spectrum is that of isotropic noise, the most clusters that would have shown in it.
    max_excluded_clusters: int


def _compute_directions(X: Array, weights: Array) -> Array:
    """Unit vectors from the mean of the inliers, times the roots of the rows' weights."""
    X = np.multiply(X, 0.5, dtype=np.float64)  # So that no difference overflows.
    X -= select_column_medians(X[:: 1 + len(X) // 16])
    distances = np.abs(X).max(axis=1)
    inliers = distances / _OUTLIER_RATIO <= np.sort(distances)[len(X) // 2]
    X -= np.einsum("i,ij->j", weights * inliers / weights[inliers].sum(), X)
    X /= np.maximum(np.abs(X).max(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    X *= np.sqrt(weights / np.maximum(np.einsum("ij,ij->i", X, X), 0.5))[:, None]
    return X


def compute_spectrum(rows: ChunkedArray) -> Spectrum:
    n, d = rows.shape
    if d <= MAX_NARROW_FEATURES:
        return Spectrum(np.ones(1), 0)
    size = max(_MIN_SAMPLE_SIZE, min(_ROWS_PER_FEATURE * d, _MAX_SAMPLE_VALUES // d))
    if d > _MAX_MATRIX_ORDER:
        size = min(size, _MAX_MATRIX_ORDER)
    X, weights = sample_rows(rows, size)
    weights = np.ones(len(X)) if weights is None else weights / weights.max()
    directions = _compute_directions(X, weights)
    varying_count = int(directions.any(axis=0).sum())
    if d > len(X):
        directions = directions.T
    eigenvalues = np.linalg.eigvalsh(directions.T @ directions).clip(0)
    remainders = eigenvalues.cumsum()
    significant = remainders > _MIN_VARIANCE_FRACTION * remainders[-1]
    fractions = (eigenvalues[significant] / remainders[significant])[::-1]
    row_count = weights.sum() ** 2 / (weights**2).sum()
    dimension = len(fractions) if len(X) > varying_count else varying_count
    if not dimension or fractions[0] > _compute_noise_edge(row_count, dimension):
        return Spectrum(fractions, 0)
    # Centers that span most dimensions, or too many for the sample, can be isotropic too.
    max_span = dimension / 2
    if len(X) < n:
        max_span = min(max_span, 4 * math.sqrt(len(X) / dimension))
    return Spectrum(fractions, int(max_span) + 1)


def _compute_noise_edge(row_count: float, dimension: int) -> float:
    """The largest eigenvalue of F for isotropic noise: Marchenko-Pastur's edge, with a margin."""
    if row_count < _MIN_NOISE_ROWS:
        return 0.0
    roots = math.sqrt(row_count - 1), math.sqrt(dimension)
    tracy_widom_scale = math.cbrt(1 / roots[0] + 1 / roots[1]) / sum(roots)
    return (1 / roots[0] + 1 / roots[1]) ** 2 * (1 + 1.5 * tracy_widom_scale)


def select_separating_fuzzifier(spectrum: Spectrum, n_clusters: int) -> float:
    """An m that keeps the centers apart. They span at most ``n_clusters - 1`` directions.

    Taking the least fraction among them discounts dominant directions, such as that to a
    distant group, which say nothing about how the other clusters separate.
    """
    fraction = float(spectrum.fractions[: max(n_clusters - 1, 1)].min(initial=1))
    excess = _FUZZIFIER_SLOPE * fraction
    # Two digits, so that the rounding of BLAS does not reach the result.
    return min(round(1 + float(f"{excess:.2g}"), 12), _MAX_FUZZIFIER)


def select_fuzzifier(spectrum: Spectrum, n_clusters: int) -> float:
    """The automatic m. On noise it lets the centers merge, so that memberships are uniform."""
    if n_clusters <= spectrum.max_excluded_clusters:
        return _MAX_FUZZIFIER
    return select_separating_fuzzifier(spectrum, n_clusters)


def select_separating_ratio(spectrum: Spectrum, n_clusters: int) -> float:
    """A distance ratio at which two fuzzy memberships have the same ratio for every m."""
    m = select_separating_fuzzifier(spectrum, n_clusters)
    return min(round(math.pow(_CONVENTIONAL_RATIO, m - 1), 6), _MAX_SEPARATING_RATIO)


def select_distance_ratio(spectrum: Spectrum, n_clusters: int) -> float:
    """The automatic threshold of rough c-means. On noise it puts the rows in boundaries."""
    if n_clusters <= spectrum.max_excluded_clusters:
        return _CONVENTIONAL_RATIO
    return select_separating_ratio(spectrum, n_clusters)
