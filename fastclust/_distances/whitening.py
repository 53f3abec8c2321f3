"""The linear maps under which "seuclidean" and "mahalanobis" are Euclidean distances."""

from typing import Any, NamedTuple

import numpy as np

from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from .._validation.arrays import check_finite, is_dask, select_column_medians
from .._validation.chunked import load_if_dask
from .spec import MetricSpec

# A feature is redundant if the others explain all but this fraction of its variance.
_RANK_TOLERANCE = 1e-13
_SMALL_PIVOT = 1e-5
_OUTLIER_RATIO = 2.0**10
_BLOCK_PRODUCTS = 1 << 31


class Whitening(NamedTuple):
    """``factor`` is ``1 / sqrt(V)``, or a matrix F with ``F @ F.T == VI``.

    It is accepted in place of ``V`` or ``VI``, and stays in range where they would not.
    """

    factor: Array
    is_ill_conditioned: bool = False  # Whether a fitted covariance has lost a third of its digits.

    def transform_rows(self, X: Array, n_jobs: int | None) -> Array:
        if self.factor.ndim == 1:
            return X * self.factor
        out = np.empty((len(X), self.factor.shape[1]))

        def transform_block(start: int, stop: int) -> None:
            # BLAS rounds a row by its position, which would separate copies of one sample.
            np.einsum("ij,jk->ik", X[start:stop], self.factor, out=out[start:stop])

        run_ranges(transform_block, len(X), self.factor.size / 2, n_jobs, description="Whitening")
        return out


def _load_array(array: Any) -> Array:
    return np.asarray(load_if_dask(array))


def _sample_rows(X: Any, count: int) -> Array:
    return _load_array(X[:: max(X.shape[0] // count, 1)]).astype(np.float64)


def select_origin(X: Any) -> Array:
    """A point among the rows. Unlike a mean, no outlier moves it away from the others."""
    return select_column_medians(_sample_rows(X, 9))


def _factorize(matrix: Array) -> tuple[Array, Array, Array]:
    """Pivoted Cholesky of a symmetric matrix scaled to a unit diagonal: L, pivots and scales."""
    diagonal = matrix.diagonal()
    scales = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    lower, pivots, rank, _ = import_dependency("scipy.linalg.lapack").dpstrf(
        matrix / scales / scales[:, None], _RANK_TOLERANCE, lower=1
    )
    return np.tril(lower)[:, :rank], pivots - 1, scales


def read_whitening(value: Any, spec: MetricSpec, n_features: int) -> Whitening | None:
    """From the caller's ``V`` or ``VI``. None if that is not positive semi-definite."""
    if isinstance(value, Whitening):
        return value
    key, matrix = spec.fitted_option, np.asarray(value, np.float64)
    expected = (n_features,) if key == "V" else (n_features, n_features)
    if matrix.shape != expected:
        raise ValueError(
            f"metric={spec.name!r} requires {key} of shape {expected} for {n_features} features; "
            f"got shape {matrix.shape}."
        )
    if key == "V":
        return Whitening(1 / np.sqrt(matrix)) if (matrix > 0).all() else None
    if not np.isfinite(matrix).all():
        return None
    symmetric = matrix / 2 + matrix.T / 2
    lower, pivots, scales = _factorize(symmetric)
    factor = np.zeros((n_features, max(lower.shape[1], 1)))
    factor[pivots, : lower.shape[1]] = lower * scales[pivots, None]
    if lower.shape[1] < n_features:
        residual = abs(symmetric - factor @ factor.T) / scales / scales[:, None]
        if residual.max() > 1e-10:
            return None
    return Whitening(factor)


def fit_whitening(X: Any, spec: MetricSpec, weights: Array | None = None) -> Whitening:
    """From the variances or covariance of a dense or Dask X, ignoring redundant features.

    Among the rows of X, this gives the distances of the covariance's pseudo-inverse.
    """
    n_rows, n_features = X.shape
    X = X.astype(np.float64, copy=False)
    largest = _load_array(abs(X).max(axis=0))
    if not np.isfinite(largest).all():
        check_finite(largest)
    # These metrics ignore each feature's scale, so choose one at which squares are in range.
    scales = np.ldexp(1.0, -np.frexp(largest)[1].clip(min=-1000))
    shifted = X * scales - select_origin(X) * scales
    weights = np.ones(n_rows) if weights is None else weights
    fractions = (weights / weights.max())[:, None]
    total = fractions.sum()
    # A weight under 1 has only itself to lose as a degree of freedom.
    count = total - min(weights.min(), 1) / weights.max()
    centered = (shifted - (shifted * fractions).sum(axis=0) / total) * np.sqrt(fractions)
    if spec.fitted_option == "V":
        deviations = np.sqrt(_load_array((centered**2).sum(axis=0)) / (count or total))
        return Whitening(scales / np.where(deviations > 0, deviations, np.inf))
    step = n_rows if is_dask(X) else max(_BLOCK_PRODUCTS // n_features**2, 256)
    blocks = (centered[start : start + step] for start in range(0, n_rows, step))
    covariance = _load_array(sum(block.T @ block for block in blocks)) / (count or total)
    lower, pivots, deviations = _factorize(covariance)
    rank = lower.shape[1]
    factor, independent = np.zeros((n_features, max(rank, 1))), pivots[:rank]
    if rank:
        inverse = import_dependency("scipy.linalg.lapack").dtrtri(lower[:rank], lower=1)[0]
        factor[independent] = inverse.T * (scales / deviations)[independent, None]
    return Whitening(factor, bool(rank < n_features or lower[-1, -1] ** 2 < _SMALL_PIVOT))


def measure_outlier_ratios(X: Any) -> Array:
    """For each feature: log2 of its greatest deviation over its typical non-zero one."""
    origin = select_origin(X) / 2
    deviations = np.sort(abs(_sample_rows(X, 64) / 2 - origin), axis=0)
    n_zeros = (deviations == 0).sum(axis=0)
    quartiles = (n_zeros + (len(deviations) - n_zeros) // 4).clip(max=len(deviations) - 1)
    typical = deviations[quartiles, np.arange(X.shape[1])]
    largest = _load_array(abs(X / 2 - origin).max(axis=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(typical > 0, np.log2(largest) - np.log2(typical), 0)


def has_outlying_rows(X: Any) -> bool:
    """Whether several features have outliers."""
    return bool(np.count_nonzero(measure_outlier_ratios(X) > np.log2(_OUTLIER_RATIO)) > 1)


def needs_alignment(X: Any, whitening: Whitening) -> bool:
    """Whether outliers have cost the covariance of X, which gave ``whitening``, its digits."""
    return whitening.is_ill_conditioned and has_outlying_rows(X)


def fit_aligned_whitening(
    X: Array, spec: MetricSpec, weights: Array | None = None
) -> tuple[Array, Whitening]:
    """X, or `align_outliers` of it where necessary, and the `Whitening` of those rows."""
    whitening = fit_whitening(X, spec, weights)
    if not needs_alignment(X, whitening):
        return X, whitening
    X = align_outliers(X.astype(np.float64, copy=False))
    return X, fit_whitening(X, spec, weights)


def align_outliers(X: Array, transform: Array | None = None) -> Array:
    """A linear image of X in which each extreme row is extreme in one feature only.

    This is Gaussian elimination, which leaves the fitted Mahalanobis distances unchanged.
    The columns of ``transform`` undergo the same operations, in place.
    """
    X, remaining = X / 4 - select_origin(X) / 4, np.arange(X.shape[1])
    transform = np.empty((0, X.shape[1])) if transform is None else transform
    transform /= 4
    while len(remaining) > 1 and has_outlying_rows(X[:, remaining]):
        column = remaining[measure_outlier_ratios(X[:, remaining]).argmax()]
        row, remaining = abs(X[:, column]).argmax(), remaining[remaining != column]
        pivot = X[row].copy()
        for matrix in X, transform:
            matrix[:, remaining] -= np.outer(matrix[:, column], pivot[remaining] / pivot[column])
        # Rows that share the pivot's values cancel exactly, whatever the product's rounding.
        copies = np.flatnonzero(X[:, column] == pivot[column])
        X[np.ix_(copies, remaining)] -= X[row, remaining]
    return X
