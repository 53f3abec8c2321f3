"""The silhouettes of the final labels, on one sample of rows."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._distances.metric_specs import is_precomputed
from .._distances.precomputed import PrecomputedDistances
from .._typing import Array
from .._validation.arrays import as_floats, is_sparse
from .._validation.labels import as_partition
from .._validation.precomputed import check_matrix_structure
from ..cluster._base import Clusterer, PreparedData
from ..cluster._distances import compute_finite_distances, transform_to_ranks
from ..cluster._model_source import fit_features
from ..cluster._subsample import draw_stratified_subsample
from ..metrics._silhouette.dispatch import compute_silhouettes

SILHOUETTE_ROWS = 1024


class SilhouetteSummary(NamedTuple):
    """Each array has a value for each labeling, or NaN if it has no silhouette."""

    means: Array
    errors: Array
    negative_fractions: Array


def _compute_sample_distances(
    data: PreparedData, clusterer: Clusterer, rows: Array | None, seed: int, n_jobs: int | None
) -> Array | None:
    """The distances among ``rows`` (None for all), or None if X defines none."""
    X, metric = data.values, clusterer.metric
    if clusterer.accepts_any_input:
        X, model_input = fit_features(X, clusterer, seed)
        metric = model_input["metric"]
    if data.is_distances or is_precomputed(metric):
        if clusterer.takes_affinities or is_sparse(X):
            return None
        D = np.array(as_floats(X if rows is None else X[np.ix_(rows, rows)]))
        np.fill_diagonal(D, 0)
        return D
    X = transform_to_ranks(X if rows is None else X[rows], metric)
    # An estimator may accept a metric, or values, that `pairwise_distances` does not.
    errors: tuple[Any, ...] = () if clusterer.finds_compact_clusters else (TypeError, ValueError)
    with suppress(*errors):
        return compute_finite_distances(X, None, metric, n_jobs, **clusterer.metric_options)
    return None


def summarize_silhouettes(
    data: PreparedData, clusterer: Clusterer, labelings: list[Array], seed: int, n_jobs: int | None
) -> SilhouetteSummary:
    n_samples = len(labelings[0])
    summary = SilhouetteSummary(*np.full((3, len(labelings)), np.nan))
    rows = weights = None
    if n_samples > SILHOUETTE_ROWS:
        rows, probabilities = draw_stratified_subsample(labelings, SILHOUETTE_ROWS, seed)
        labelings = [labels[rows] for labels in labelings]
        if np.ptp(probabilities):  # A weight above 1 would count as duplicate rows.
            weights = probabilities.min() / probabilities
    D = _compute_sample_distances(data, clusterer, rows, seed, n_jobs)
    if D is None:
        return summary
    if D.max() > np.finfo(D.dtype).max / (2 * n_samples):
        D = D / (2 * n_samples)  # Sums would overflow; ratios are unchanged.
    partitions = [as_partition(labels, len(D), weights) for labels in labelings]
    indices = [i for i, partition in enumerate(partitions) if 1 < len(partition.sizes) < len(D)]
    if not indices:
        return summary
    if is_precomputed(clusterer.metric):
        check_matrix_structure(D)
    distances = PrecomputedDistances(D, None)
    values = np.array([*compute_silhouettes(distances, [partitions[i] for i in indices], n_jobs)])
    means = np.average(values, axis=1, weights=weights)
    variances = np.average((values - means[:, None]) ** 2, axis=1, weights=weights)
    sampling_factor = 1 / min(n_samples, SILHOUETTE_ROWS) - 1 / n_samples
    summary.means[indices] = means
    summary.errors[indices] = np.sqrt(variances * sampling_factor)
    summary.negative_fractions[indices] = np.average(values < 0, axis=1, weights=weights)
    return summary
