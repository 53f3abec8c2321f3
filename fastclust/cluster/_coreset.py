"""Initial centers for k-means on large data, from fits to a weighted subsample."""

import numpy as np

from .._execution.steps import Steps
from .._typing import Array
from ..kernels.cluster.lloyd import LloydOptions, is_expansion_accurate
from ._kmeans_samples import DenseKMeansSamples
from ._lloyd import LloydSolver

_MIN_CORESET_SIZE = 4096
_CORESET_ROWS_PER_CLUSTER = 64
_MIN_REDUCTION = 4  # Of the row count, for a coreset to save time.
_PILOT_FRACTION = 1 / 8
_MAX_ROUNDS = 4
_MAX_UNSEEN_COST_RATIO = 4


def _get_coreset_size(max_k: int) -> int:
    return max(_MIN_CORESET_SIZE, _CORESET_ROWS_PER_CLUSTER * max_k)


def should_use_coreset(row_count: int, max_k: int) -> bool:
    return row_count >= _MIN_REDUCTION * _get_coreset_size(max_k)


def _draw_subset(
    samples: DenseKMeansSamples, sampling_weights: Array | None, size: int, rng: np.random.Generator
) -> DenseKMeansSamples:
    """Draw ``size`` rows by ``sampling_weights``, and weight the result to be unbiased."""
    positions = (np.arange(size) + rng.random(size)) / size  # One draw from each stratum.
    if sampling_weights is None:
        indices = np.minimum(positions * len(samples.rows), len(samples.rows) - 1).astype(np.intp)
        return samples.select_subset(indices, np.ones(size))
    cumulative = sampling_weights.cumsum()
    targets = np.minimum(positions * cumulative[-1], np.nextafter(cumulative[-1], 0))
    indices, counts = np.unique(cumulative.searchsorted(targets, "right"), return_counts=True)
    weights = counts if samples.weights is None else counts * samples.weights[indices]
    return samples.select_subset(indices, weights / sampling_weights[indices])


def _compute_sensitivities(
    samples: DenseKMeansSamples, pilot_centers: Array, uses_expansion: bool
) -> tuple[Array, float]:
    """Each sample's importance, and the weighted mean of the squared distances to the pilot.

    Half is the sample's fraction of the inertia, and half is divided equally among the pilot's
    clusters. Small, distant clusters therefore matter whether or not the pilot has found them.
    """
    weights = samples.weights
    labels, costs = samples.find_nearest(pilot_centers, uses_expansion)
    cluster_weights = np.bincount(labels, weights)
    if weights is not None:
        costs *= weights
    inertia = costs.sum()
    costs /= inertia or 1.0
    divisors = np.where(cluster_weights > 0, cluster_weights * len(pilot_centers), 1)
    costs += (1 / divisors)[labels] if weights is None else weights / divisors[labels]
    return costs, float(inertia / cluster_weights.sum())


def draw_coreset(samples: DenseKMeansSamples, max_k: int, seed: int) -> Steps[DenseKMeansSamples]:
    """A weighted subsample that includes small, distant clusters.

    Draws follow the sensitivities to a pilot seeding. An extreme group that the pilot missed
    takes the probability of all other distant rows, so the pilot is then repeated.
    """
    rng, size = np.random.default_rng(seed), _get_coreset_size(max_k)
    coreset = _draw_subset(samples, samples.weights, int(size * _PILOT_FRACTION), rng)
    for _ in range(_MAX_ROUNDS):
        pilot_count = min(max_k, len(coreset.rows))
        centers = yield from coreset.seed_centers(pilot_count, int(rng.integers(2**63)))
        costs = coreset.compute_min_distances(centers)
        assert coreset.weights is not None
        inertia = float(np.sum(costs * coreset.weights))
        expected_cost = inertia / coreset.weights.sum()
        uses_expansion = is_expansion_accurate(centers, inertia, coreset.norm_sum)
        sampling_weights, mean_cost = _compute_sensitivities(samples, centers, uses_expansion)
        yield
        coreset = _draw_subset(samples, sampling_weights, size, rng)
        yield
        if mean_cost <= _MAX_UNSEEN_COST_RATIO * expected_cost:
            break
    return coreset


def fit_coreset(
    coreset: DenseKMeansSamples, ks: Array, seed: int, options: LloydOptions
) -> Steps[LloydSolver]:
    """One start of k-means for every K."""
    seeds = yield from coreset.seed_centers(int(max(ks)), seed)
    centers = np.concatenate([seeds[:k] for k in ks])
    solver = LloydSolver(coreset, ks, centers, options, uses_momentum=True)
    yield from solver.run_to_completion()
    return solver


def create_refining_solver(
    samples: DenseKMeansSamples,
    ks: Array,
    centers: Array,
    options: LloydOptions,
    previous: LloydSolver,
) -> LloydSolver:
    """A solver for all samples, from ``centers`` as good as those of the ``previous`` solver."""
    uses_expansion = is_expansion_accurate(
        previous.state.centers, previous.inertias.min(), previous.samples.norm_sum
    )
    return LloydSolver(
        samples, ks, centers, options, uses_momentum=True, uses_expansion=uses_expansion
    )
