"""The final partition at one K: average linkage on 1 - M, through landmarks if n is large."""

from typing import NamedTuple

import numpy as np

from .._execution.steps import finish_steps
from .._resampling.agreement import (
    assign_by_consensus,
    compute_cluster_sizes,
    compute_contingency_tables,
    compute_inverse_size_weights,
)
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..cluster._labels import renumber_by_first_appearance
from ..cluster._linkage_clusterer import run_linkage
from ..kernels.cluster.linkage import METHODS
from ..kernels.consensus.label_bits import NOISE
from ._bits import count_sampled_and_clustered
from ._pairs import PairHistogram, allocate_distances, compute_exact_histogram

MAX_LINKAGE_ROWS = 4096
MIN_LANDMARKS = 2048
LANDMARKS_PER_CLUSTER = 8


def _cut_consensus_tree(bits: Array, k: int, n_jobs: int | None) -> tuple[Array, PairHistogram]:
    n = len(bits)
    distances, labels = allocate_distances(n), np.empty((1, n), np.int32)
    histogram = compute_exact_histogram(bits, n_jobs, distances)
    rows, ks = as_readonly_array(np.arange(n)), as_readonly_array([min(k, n)], np.intp)
    finish_steps(run_linkage(as_readonly_array(distances), rows, METHODS["average"], ks, labels))
    return labels[0], histogram


def _draw_landmarks(weights: Array, count: int, seed: int) -> Array:
    """Sample rows from an equal mixture of the uniform distribution and ``weights``."""
    probabilities = 1 / len(weights) + weights / weights.sum(dtype=np.float64)
    keys = np.random.default_rng(seed).exponential(size=len(probabilities)) / probabilities
    return np.sort(np.argpartition(keys, count - 1)[:count])


class FinalLabels(NamedTuple):
    labels: Array
    histogram: PairHistogram | None  # Of all pairs, if the linkage computed it.
    uses_landmarks: bool = False


def compute_final_labels(
    resample_labels: Array, bits: Array, k: int, seed: int, n_jobs: int | None
) -> FinalLabels:
    """Cut the consensus of these resamples into k clusters.

    Rows that were never sampled, or were mostly noise, get -1: they are far from every row, so
    each would form a singleton cluster.
    """
    sampled_counts, clustered_counts = count_sampled_and_clustered(bits)
    included_indices = np.flatnonzero(2 * clustered_counts > sampled_counts)
    # More clusters than any resample has would split indistinguishable rows.
    if np.count_nonzero(np.bincount(resample_labels[0][resample_labels[0] > NOISE])) < k:
        k = min(k, np.count_nonzero(compute_cluster_sizes(resample_labels, n_jobs), axis=1).max())
    labels = np.full(len(bits), NOISE, np.intp)
    if k == 0 or len(included_indices) == 0:
        return FinalLabels(labels, None)
    n_landmarks = max(MIN_LANDMARKS, LANDMARKS_PER_CLUSTER * k)
    if len(included_indices) <= max(MAX_LINKAGE_ROWS, n_landmarks):
        labels[included_indices], histogram = _cut_consensus_tree(bits[included_indices], k, n_jobs)
        return FinalLabels(labels, histogram if len(included_indices) == len(bits) else None)
    landmarks = included_indices[
        _draw_landmarks(
            compute_inverse_size_weights(resample_labels, n_jobs)[included_indices],
            n_landmarks,
            seed,
        )
    ]
    landmark_labels = _cut_consensus_tree(bits[landmarks], k, n_jobs)[0]
    labels[included_indices] = assign_by_consensus(
        resample_labels,
        compute_contingency_tables(resample_labels[:, landmarks], landmark_labels, k, n_jobs),
        n_jobs,
    )[included_indices]
    labels[landmarks] = landmark_labels
    return FinalLabels(renumber_by_first_appearance(labels), None, uses_landmarks=True)
