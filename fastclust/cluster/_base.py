"""The interface through which resampling and model selection run any clusterer."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._execution.steps import Steps, finish_steps
from .._typing import Array
from .._validation.arrays import as_readonly_array

type Metric = str | Callable[..., float]


class FitShape(NamedTuple):
    """The largest fit that will be requested."""

    row_count: int
    ks: tuple[int, ...]  # Ascending. Empty if the clusterer determines K itself.
    samples_features: bool = False


class PreparedData(NamedTuple):
    """The input that all fits share: rows, or the distances between them."""

    values: Any
    is_distances: bool = False
    metric_options: dict[str, Any] | None = None  # Fitted to all rows, such as ``V``.


class FitCost(NamedTuple):
    """Estimates for one call of `Clusterer.fit_rows`."""

    nanoseconds: float
    memory_bytes: int
    uninterruptible_nanoseconds: float = 0  # Interruptible only on the calling thread.


class BatchKernel(NamedTuple):
    """A kernel of ``kernels.consensus.resamples``, and its algorithm's integer parameter."""

    function: Callable[..., None]
    parameter: int


class Clusterer(Protocol):
    """An algorithm and its parameters. Instances are immutable and can be pickled.

    An implementation subclasses this for the defaults, and defines `prepare`, `estimate_cost`
    and `fit_rows`.
    """

    has_centroids: bool = False  # Whether the nearest mean predicts a row's cluster.
    has_medoids: bool = False  # Whether the nearest medoid does.
    accepts_sparse: bool = False
    accepts_any_input: bool = False  # Whether X may hold text or NaN under any metric.
    takes_affinities: bool = False  # Whether precomputed values are similarities.
    has_k_parameter: bool = True
    holds_gil: bool = False  # If so, resamples run in joblib workers instead of threads.
    finds_compact_clusters: bool = True  # If not, the silhouette can misjudge them.

    @property
    def metric(self) -> Any:
        """The metric under which the clusters are scored."""

    @property
    def metric_options(self) -> dict[str, Any]:
        return {}

    def prepare(self, X: Any, shape: FitShape, n_jobs: int | None) -> PreparedData:
        """Do the work that all fits share, such as computing distances."""

    def estimate_cost(self, data: PreparedData, shape: FitShape) -> FitCost:
        """Estimate the time and memory of one fit."""

    def fit_rows(
        self,
        data: PreparedData,
        rows: Array,
        features: Array | None,
        ks: tuple[int, ...],
        seed: int,
        n_jobs: int | None,
    ) -> Steps[Array]:
        """Return int32 labels of shape (n_ks, len(rows)), which do not depend on ``n_jobs``.

        ``rows`` is read-only and may have duplicates. ``features`` is None for all of them.
        """

    def fit_all_rows(self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None) -> Array:
        """Return int32 labels of shape (n_ks, n_samples), using ``n_jobs`` threads."""
        data = self.prepare(X, FitShape(len(X), ks), n_jobs)
        rows = as_readonly_array(np.arange(len(X)))
        return finish_steps(self.fit_rows(data, rows, None, ks, seed, n_jobs))

    def fit_prototypes(
        self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None
    ) -> tuple[Array, dict[int, Any]]:
        """Return `fit_all_rows` and, by K, any centers or mixture that the labels do not imply."""
        return self.fit_all_rows(X, ks, seed, n_jobs), {}

    def get_batch_kernel(self, data: PreparedData) -> BatchKernel | None:
        """A kernel that equals `fit_rows` on many resamples, without its per-call overhead."""
        return None

    def uses_subsample(self, shape: FitShape) -> bool:
        """Whether only a subsample is clustered, and the other rows are assigned to it."""
        return False

    def adapt_to_sparse(self) -> Clusterer:
        """An equivalent that accepts sparse X, if there is one; otherwise this clusterer."""
        return self

    def fit_transformer(self, X: Any, seed: int) -> tuple[Any, Any]:
        """Return the preprocessing fitted to X (None if there is none), and its output."""
        return None, X


@runtime_checkable
class ClustererProvider(Protocol):
    """An estimator that may have an equivalent `Clusterer`.

    It may also set ``_has_centroids`` or ``_has_medoids``, which `SklearnClusterer` copies to
    its own flags where there is no equivalent.
    """

    def _get_clusterer(self) -> Clusterer | None:
        """Return the equivalent under the current parameters, or None."""
