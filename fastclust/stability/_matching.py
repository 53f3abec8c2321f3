"""Agreement of resamples with a reference partition, by cluster and by row."""

from typing import NamedTuple

import numpy as np

from .._execution.threads import run_ranges
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.consensus.best_matches import match_clusters

# The thresholds of R's fpc::clusterboot.
MAX_DISSOLVED_JACCARD = 0.5
MIN_RECOVERED_JACCARD = 0.75
_ROW_NANOSECONDS = 5


class Matches(NamedTuple):
    jaccard: Array  # Shape (n_resamples, n_clusters). NaN if no row of the cluster was sampled.
    confidence: Array  # Shape (n_samples,). NaN if the row was never sampled.


def compute_matches(labelings: Array, codes: Array, n_jobs: int | None) -> Matches:
    """Match ``codes``, which are consecutive from 0 or NOISE, in each row of ``labelings``."""
    cluster_count = int(codes.max()) + 1
    groups = np.where(codes < 0, cluster_count, codes).astype(np.min_scalar_type(cluster_count))
    rows = as_readonly_array(np.argsort(groups, kind="stable"))
    sizes = np.bincount(groups, minlength=cluster_count + 1)
    offsets = as_readonly_array(np.append(0, sizes.cumsum()))
    jaccard = np.full((len(labelings), cluster_count), np.nan)

    def match_range(start: int, stop: int) -> Array:
        counts = np.zeros((2, len(codes)), np.int32)
        for index in range(start, stop):
            labels = as_readonly_array(labelings[index], np.int32)
            match_clusters(labels, int(labels.max()) + 1, rows, offsets, jaccard[index], counts)
        return counts

    cost = _ROW_NANOSECONDS * len(codes)
    sampled_counts, matched_counts = np.sum(
        run_ranges(match_range, len(labelings), cost, n_jobs, multiple=8), axis=0
    )
    confidence = np.empty(len(codes))
    with np.errstate(invalid="ignore"):
        confidence[rows] = matched_counts / sampled_counts
    return Matches(jaccard, confidence)


def average_over_resamples(values: Array, jaccard: Array) -> Array:
    """Each cluster's mean of ``values`` over the resamples that include it, or NaN."""
    is_sampled = ~np.isnan(jaccard)
    with np.errstate(invalid="ignore"):
        return np.asarray(values.sum(axis=0, where=is_sampled) / is_sampled.sum(axis=0))
