"""Reference data with no clusters, for the consensus test and the gap statistic."""

import math
from collections.abc import Iterator

import numpy as np

from .._typing import Array
from .._validation.arrays import select_column_medians

_EXTREME_RATIO = 1000
_REGULAR_QUANTILE = 0.75
_CENTER_SAMPLE_SIZE = 1000
_BLOCK_VALUES = 2**20
_MAX_NOISE_ITERATIONS = 200


def _split_rows(X: Array) -> Iterator[Array]:
    step = max(1, _BLOCK_VALUES // X.shape[1])
    return (X[start : start + step] for start in range(0, len(X), step))


def _estimate_center(X: Array) -> Array:
    """Each column's median over evenly spaced rows, in float64."""
    return select_column_medians(X[:: max(1, len(X) // _CENTER_SAMPLE_SIZE)]).astype(np.float64)


def find_extreme_rows(X: Array) -> Array:
    """A mask of rows, such as fill values, that alone would set a reference's shape."""
    center = _estimate_center(X)
    with np.errstate(over="ignore"):
        radii = np.concatenate([np.abs(block - center).max(axis=1) for block in _split_rows(X)])
    regular_radius = np.quantile(radii, _REGULAR_QUANTILE, method="lower")
    return np.asarray(radii / _EXTREME_RATIO > (regular_radius or np.inf))


def _center_and_scale(X: Array, axis: int | None) -> tuple[Array, Array, Array]:
    """``(X - mean) / scale`` within ±2, ``mean`` and ``scale``. Constant columns become 0."""
    origin = _estimate_center(X)
    centered = X - origin
    scale = np.maximum(centered.max(axis=axis), -centered.min(axis=axis))
    centered /= np.where(scale > 0, scale, 1)
    offset = centered.mean(axis=0)
    centered -= offset
    return centered, origin + offset * scale, scale


def _compute_principal_axes(centered: Array) -> tuple[Array, Array]:
    """The sum of squares along each principal axis, and the axes as rows."""
    if len(centered) > centered.shape[1]:
        squares, axes = np.linalg.eigh(centered.T @ centered)
        return np.maximum(squares, 0), axes.T
    _, singular_values, axes = np.linalg.svd(centered, full_matrices=False)
    return singular_values**2, axes


def draw_uniform_references(X: Array, row_count: int, count: int, seed: int) -> Iterator[Array]:
    """Uniform samples of the box around X that is aligned with its principal axes."""
    centered, mean, scale = _center_and_scale(X, None)
    axes = _compute_principal_axes(centered)[1]
    projections = (block @ axes.T for block in _split_rows(centered))
    bounds = np.concatenate([[scores.min(axis=0), scores.max(axis=0)] for scores in projections])
    low, high, rng = bounds.min(axis=0), bounds.max(axis=0), np.random.default_rng([seed, 1])
    return (
        rng.uniform(low, high, (row_count, len(axes))) @ axes * scale + mean for _ in range(count)
    )


def fit_spiked_spectrum(
    eigenvalues: Array, n_features: int, degrees_of_freedom: int
) -> tuple[float, Array]:
    """The isotropic noise variance, and the variance that each principal axis adds to it.

    Sample eigenvalues under the Marchenko-Pastur edge are noise. A population eigenvalue v
    above it appears as v + v·ratio·noise / (v - noise), which is solved for v.
    """
    ratio, total = n_features / degrees_of_freedom, float(eigenvalues.sum())
    noise, excess = total / n_features, np.zeros(len(eigenvalues))
    for _ in range(_MAX_NOISE_ITERATIONS):
        is_spike = eigenvalues > noise * (1 + math.sqrt(ratio)) ** 2
        half = (eigenvalues[is_spike] - noise * (1 + ratio)) / 2
        excess[:] = 0
        excess[is_spike] = half + np.sqrt(np.maximum(half**2 - ratio * noise**2, 0))
        spike_count = int(is_spike.sum())
        noise_total = max(total - float(excess.sum()) - noise * spike_count, 0)
        previous, noise = noise, noise_total / max(n_features - spike_count, 1)
        if abs(noise - previous) <= 1e-6 * previous:
            break
    return noise, excess


def draw_gaussian_references(X: Array, count: int, seed: int) -> Iterator[Array]:
    """Samples of one Gaussian with the means, scales and debiased correlations of X.

    Extreme rows are left out of the estimate, and are copied into each sample.
    """
    is_extreme = find_extreme_rows(X)
    standardized, mean, scale = _center_and_scale(X[~is_extreme], 0)
    degrees_of_freedom = max(len(standardized) - 1, 1)
    deviations = np.sqrt(np.einsum("ij,ij->j", standardized, standardized) / degrees_of_freedom)
    standardized /= np.where(deviations > 0, deviations, 1)
    squares, axes = _compute_principal_axes(standardized)
    del standardized
    varying_count = max(int(np.count_nonzero(deviations)), 1)
    noise, excess = fit_spiked_spectrum(
        squares / degrees_of_freedom, varying_count, degrees_of_freedom
    )
    loadings = (np.sqrt(excess)[:, None] * axes)[excess > 0]
    rng = np.random.default_rng([seed, 2])
    for _ in range(count):
        reference = rng.normal(0, math.sqrt(noise), X.shape)
        reference += rng.standard_normal((len(X), len(loadings))) @ loadings
        reference *= deviations * scale
        reference += mean
        reference[is_extreme] = X[is_extreme]
        yield reference
