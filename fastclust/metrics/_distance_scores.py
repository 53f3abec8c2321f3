"""The input of the scores that use pairwise distances, which share one preprocessing of X."""

from collections.abc import Sequence
from typing import Any

from .._distances import PairwiseDistances
from .._distances.metric_specs import get_metric_spec, simplify_spec
from .._distances.samples import create_sample_distances
from .._typing import Array
from .._validation.chunked import as_in_memory_matrix
from .._validation.labels import Partition, select_included_rows
from ._silhouette.dispatch import compute_silhouettes
from ._silhouette.score import average_silhouettes, compute_included_silhouettes, should_use_dask
from ._unsupervised.dbcv import average_validities, compute_cluster_validities
from ._unsupervised.dunn import compute_dunn_indices


class PartitionGroup:
    """Partitions of X that exclude the same rows, so one pass over the distances serves all.

    ``partitions`` have a code for each row of X; ``included_partitions`` have one for each
    of ``included_indices``, which is None if no row is excluded.
    """

    def __init__(
        self,
        X: Any,
        partitions: Sequence[Partition],
        metric: Any,
        metric_params: dict[str, Any],
        n_jobs: int | None,
    ) -> None:
        self.X = X
        self.partitions = partitions
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        indices, included = zip(*map(select_included_rows, partitions), strict=True)
        self.included_indices: Array | None = indices[0]
        self.included_partitions: tuple[Partition, ...] = included
        self._distances: PairwiseDistances | None = None

    def get_distances(self, score_name: str) -> PairwiseDistances:
        """The distances between the included rows. ``score_name`` is for error messages."""
        if self._distances is None:
            self._distances = create_sample_distances(
                as_in_memory_matrix(self.X, score_name),
                self.included_indices,
                self.included_partitions[0].weights,
                self.metric,
                self.metric_params,
                self.n_jobs,
            )
        return self._distances


def score_silhouettes(group: PartitionGroup) -> list[float]:
    partitions = group.included_partitions
    if should_use_dask(group.X):
        options = group.metric, group.metric_params, group.n_jobs
        values: Any = (
            compute_included_silhouettes(group.X, partition, *options)[0]
            for partition in group.partitions
        )
    else:
        distances = group.get_distances("The silhouette")
        values = compute_silhouettes(distances, partitions, group.n_jobs)
    return [average_silhouettes(*pair, "micro") for pair in zip(values, partitions, strict=True)]


def score_dunn_indices(group: PartitionGroup) -> Array:
    distances = group.get_distances("The Dunn index")
    return compute_dunn_indices(distances, group.included_partitions, group.n_jobs)


def score_dbcv(group: PartitionGroup) -> list[float]:
    spec = get_metric_spec(group.metric, group.metric_params)
    metric = simplify_spec(spec, group.metric_params).name if spec else group.metric
    return [
        average_validities(
            compute_cluster_validities(group.X, partition, metric, group.n_jobs), partition
        )
        for partition in group.partitions
    ]
