"""The rows and coordinates on which ``clusterer="auto"`` compares partitions."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .. import metrics
from .._typing import Array

MAX_SAMPLE_SIZE = 2000
_MAX_OUTLIER_ROWS = 50
_OUTLIER_NEIGHBOR_RANK = 10
_OUTLIER_RADIUS_FACTOR = 4
_MAX_COMPONENTS = 20
_MIN_RELATIVE_SINGULAR_VALUE = 1e-9
_MAX_LINEAR_RADIUS = 1000.0  # In typical radii. Beyond it, radii grow logarithmically.
_BLOCK_VALUES = 1 << 20


def draw_sample(X: Array, seed: int, n_jobs: int | None) -> tuple[Array, Array]:
    """Return the sampled rows' indices, and each row's nearest as a position among them.

    The sample is uniform, so that it has the data's density. Rows in remote regions are
    added, so that a distant cluster is represented however small it is.
    """
    rng = np.random.default_rng(seed)
    indices = np.sort(rng.choice(len(X), MAX_SAMPLE_SIZE, replace=False))
    nearest, distances = metrics.pairwise_distances_argmin_min(X, X[indices], n_jobs=n_jobs)
    D = metrics.pairwise_distances(X[indices], n_jobs=n_jobs)
    radii = np.partition(D, _OUTLIER_NEIGHBOR_RANK)[:, _OUTLIER_NEIGHBOR_RANK]
    threshold = _OUTLIER_RADIUS_FACTOR * np.quantile(radii, 0.99, method="lower")
    remote = np.flatnonzero(np.maximum(distances, radii[nearest]) > threshold)
    if len(remote):
        added = rng.permutation(np.setdiff1d(remote, indices))[:_MAX_OUTLIER_ROWS]
        indices = np.concatenate([indices, added])
        nearest[remote] = metrics.pairwise_distances_argmin(X[remote], X[indices], n_jobs=n_jobs)
    return indices, nearest


class Projection:
    """Leading principal components, scaled so that a typical row has a radius near 1."""

    def __init__(self, X: Array, seed: int) -> None:
        halves = np.multiply(X, 0.5, dtype=np.float64)  # So that no difference overflows.
        self.origin = np.quantile(halves, 0.5, axis=0, method="lower")
        radii = np.abs(halves - self.origin).max(axis=1)
        self.radius = np.quantile(radii[radii > 0], 0.5, method="lower") if radii.any() else 1.0
        scaled = self._scale_rows(X)
        component_count = min(_MAX_COMPONENTS, X.shape[1], max(2, len(X) // 3))
        _, singular_values, axes = randomized_svd(
            scaled - scaled.mean(axis=0), component_count, random_state=seed % 2**32
        )
        self.axes = axes[singular_values >= _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]].T

    def _scale_rows(self, X: Array) -> Array:
        """Extreme rows stay remote, but their squares leave the other rows their digits."""
        offsets = np.multiply(X, 0.5, dtype=np.float64) - self.origin
        radii = np.maximum(np.abs(offsets).max(axis=1, keepdims=True), self.radius)
        excess = np.log(radii) - np.log(self.radius) - np.log(_MAX_LINEAR_RADIUS)
        scaled_radii = _MAX_LINEAR_RADIUS * (np.exp(np.minimum(excess, 0)) + np.maximum(excess, 0))
        return np.asarray(offsets / radii * scaled_radii)

    def transform_rows(self, X: Array) -> Array:
        # BLAS rounds a row by its position, which would separate copies of one row.
        return np.asarray(np.einsum("ij,jk->ik", self._scale_rows(X), self.axes, order="C"))

    def iterate_blocks(self, X: Array) -> Iterator[tuple[slice, Array]]:
        block_size = max(1, _BLOCK_VALUES // max(X.shape[1], _MAX_COMPONENTS**2))
        for start in range(0, len(X), block_size):
            rows = slice(start, start + block_size)
            yield rows, self.transform_rows(X[rows])
