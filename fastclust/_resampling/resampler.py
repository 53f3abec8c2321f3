"""The rows, features and seed of each resample."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._execution.threads import run_ranges
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.consensus.resamples import draw_sorted

_ROW_STREAM, _FEATURE_STREAM, _CLUSTERER_STREAM = range(3)


class Resampler(NamedTuple):
    """Resample i depends only on ``seeds[i]``, so any range can run in any process."""

    shape: tuple[int, int]  # Of X.
    min_size: int
    max_size: int
    feature_count: int  # In each resample.
    replace: bool
    resamples: list[Array] | None  # The caller's row indices, if given.
    seeds: Array

    @property
    def samples_features(self) -> bool:
        return self.feature_count < self.shape[1]

    def draw_row_batch(self, start: int, stop: int, n_jobs: int = 1) -> tuple[Array, Array]:
        """Return the concatenated rows of resamples ``start:stop``, and their offsets."""
        if self.resamples is None:
            seeds = self.seeds[start:stop, _ROW_STREAM]
            rows = _draw_indices(seeds, self.shape[0], self.max_size, self.replace, n_jobs)
            return rows.reshape(-1), as_readonly_array(np.arange(len(rows) + 1) * self.max_size)
        batch = self.resamples[start:stop]
        offsets = np.cumsum([0, *map(len, batch)])
        return as_readonly_array(np.concatenate(batch)), as_readonly_array(offsets, np.intp)

    def draw_resample(self, index: int) -> tuple[Array, Array | None, int]:
        """Return one resample's rows, features (None for all) and clusterer seed."""
        features = None
        if self.samples_features:
            seeds = self.seeds[index : index + 1, _FEATURE_STREAM]
            features = _draw_indices(seeds, self.shape[1], self.feature_count, False)[0]
        rows = self.draw_row_batch(index, index + 1)[0]
        return rows, features, int(self.seeds[index, _CLUSTERER_STREAM])

    def get_clusterer_seeds(self, start: int, stop: int) -> Array:
        return as_readonly_array(self.seeds[start:stop, _CLUSTERER_STREAM])


def _draw_indices(
    seeds: Array, population: int, size: int, replace: bool, n_jobs: int = 1
) -> Array:
    indices = np.empty((len(seeds), size), np.intp)
    seeds = as_readonly_array(seeds)
    run_ranges(
        lambda start, stop: draw_sorted(
            seeds[start:stop], population, replace, indices[start:stop]
        ),
        len(seeds),
        4 * population,
        n_jobs,
    )
    return as_readonly_array(indices)


def _draw_seeds(seed: int, count: int) -> Array:
    return np.random.default_rng(seed).integers(2**63, size=(count, 3))


def derive_clusterer_seed(seed: int) -> int:
    """The clusterer seed of the first resample, which a fit of all rows uses too."""
    return int(_draw_seeds(seed, 1)[0, _CLUSTERER_STREAM])


def _floor_product(count: int, fraction: float) -> int:
    """The floor of the product, which rounding must not lower: 0.29 × 100 is 29."""
    return math.floor(count * fraction * (1 + 1e-15))


def _check_resamples(resamples: Iterable[ArrayLike], n_samples: int) -> list[Array]:
    arrays = [np.asarray(rows) for rows in resamples]
    if not arrays:
        raise ValueError("resamples is empty.")
    for index, rows in enumerate(arrays):
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not len(rows):
            raise ValueError(f"resamples[{index}] must be a non-empty 1-D array of row indices.")
        if rows.min() < 0 or rows.max() >= n_samples:
            raise ValueError(f"resamples[{index}] has a row index outside 0..{n_samples - 1}.")
    return [rows.astype(np.intp) for rows in arrays]


def create_resampler(
    shape: tuple[int, ...],
    seed: int,
    *,
    n_resamples: int,
    subsample: float,
    feature_subsample: float = 1.0,
    replace: bool = False,
    resamples: Iterable[ArrayLike] | None = None,
) -> Resampler:
    """Return the resampler for X of this shape. The parameters are `ConsensusClustering`'s."""
    n_samples, n_features = shape[0], math.prod(shape[1:])
    row_indices, sizes = None, [_floor_product(n_samples, subsample)]
    if resamples is not None:
        row_indices = _check_resamples(resamples, n_samples)
        sizes = [len(rows) for rows in row_indices]
        n_resamples = len(sizes)
    return Resampler(
        (n_samples, n_features),
        min(sizes),
        max(sizes),
        max(1, _floor_product(n_features, feature_subsample)),
        bool(replace),
        row_indices,
        _draw_seeds(seed, n_resamples),
    )
