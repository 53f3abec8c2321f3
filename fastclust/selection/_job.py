"""Clustering all rows at each K."""

from typing import Any, NamedTuple

from .._resampling.resampler import derive_clusterer_seed
from .._typing import Array
from ..cluster._base import Clusterer


class SelectionJob(NamedTuple):
    clusterer: Clusterer
    ks: tuple[int, ...]
    seed: int
    n_jobs: int | None

    @property
    def score_options(self) -> dict[str, Any]:
        """The keyword arguments of a score under the clusterer's metric."""
        clusterer = self.clusterer
        return {"metric": clusterer.metric, "n_jobs": self.n_jobs, **clusterer.metric_options}

    def fit_each_k(self, X: Any) -> Array:
        """Return labels of shape (n_ks, n_samples)."""
        seed = derive_clusterer_seed(self.seed)
        return self.clusterer.fit_all_rows(X, self.ks, seed, self.n_jobs)
