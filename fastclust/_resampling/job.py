"""A clusterer, its values of K and its resamples."""

from typing import Any, NamedTuple

import numpy as np

from .._execution.limits import require_memory
from .._typing import Array
from ..cluster._base import Clusterer, FitShape, PreparedData
from ..cluster._labels import get_label_dtype
from .resampler import Resampler


class ResamplingJob(NamedTuple):
    """With X, this determines the labels of every resample. It can be pickled."""

    clusterer: Clusterer
    ks: tuple[int, ...]  # Empty if the clusterer determines K itself.
    resampler: Resampler

    @property
    def fit_shape(self) -> FitShape:
        return FitShape(self.resampler.max_size, self.ks, self.resampler.samples_features)

    @property
    def resample_count(self) -> int:
        return len(self.resampler.seeds)

    def prepare(self, X: Any, n_jobs: int | None) -> PreparedData:
        return self.clusterer.prepare(X, self.fit_shape, n_jobs)

    def check_memory(self, count: int) -> None:
        """Raise MemoryError if the labels of ``count`` resamples and their bits cannot fit."""
        k_count, n_samples = max(len(self.ks), 1), self.resampler.shape[0]
        require_memory(
            k_count * count * n_samples * (self._get_label_dtype().itemsize + 1),
            f"Labeling {n_samples:,} rows for n_resamples={count:,} and {k_count:,} values of K",
        )

    def allocate_labels(self, count: int) -> Array:
        """Return an uninitialized array of shape (n_ks, count, n_samples)."""
        self.check_memory(count)
        shape = max(len(self.ks), 1), count, self.resampler.shape[0]
        return np.empty(shape, self._get_label_dtype())

    def _get_label_dtype(self) -> np.dtype[Any]:
        return np.dtype(get_label_dtype(max(self.ks, default=self.resampler.max_size)))
