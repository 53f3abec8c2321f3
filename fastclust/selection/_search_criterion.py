"""The default criterion of a parameter search: the finest partition that recurs in resamples."""

import math

import numpy as np

from .. import metrics
from .._typing import Array
from ..cluster._diagnostics import MIN_STABILITY
from ..stability._matching import MAX_DISSOLVED_JACCARD

# Above the upper limit, differences in stability only favor coarse partitions. True clusters
# recur more exactly if their ambiguous rows are noise. Fitted to benchmarks/search_data.py.
_STABILITY_LIMITS = MIN_STABILITY, 0.875
_STABILITY_LIMITS_WITH_NOISE = 0.7, 0.95
_CLUSTER_STABILITY_LIMITS = MAX_DISSOLVED_JACCARD, MIN_STABILITY
# A few adjacent rows recur in resamples of any data, so a smaller cluster counts only in part.
_FULL_CLUSTER_SIZE = 15
# Adjacent parts of one Gaussian are 2.7 or more standard deviations apart, and of a uniform 3.5.
_SEPARATION_LIMITS = 3, 4


def compute_separation_weights(X: Array, labels: Array, n_jobs: int | None) -> Array:
    """From 0 to 1 for each cluster: whether a gap separates it from the nearest centroid's.

    k-means cuts an elongated cluster at the same position in every resample.
    """
    groups = [X[labels == label].astype(np.float64) for label in range(labels.max() + 1)]
    centroids = np.array([group.mean(axis=0) for group in groups])
    distances = metrics.pairwise_distances(centroids, n_jobs=n_jobs)
    np.fill_diagonal(distances, np.inf)
    separations = np.zeros(len(groups))
    for index, nearest in enumerate(distances.argmin(axis=1)):
        if distance := distances[index, nearest]:
            direction = (centroids[nearest] - centroids[index]) / distance
            variances = [np.var(groups[i] @ direction / distance) for i in (index, nearest)]
            with np.errstate(divide="ignore"):
                separations[index] = 1 / np.sqrt(np.mean(variances))
    return np.asarray(np.interp(separations, _SEPARATION_LIMITS, (0, 1)))


def compute_stability_scores(
    sizes: Array, cluster_stability: Array, separation_weights: Array | float, n_samples: int
) -> tuple[float, float]:
    """Return the stability and the "auto" score of a partition of at least two clusters.

    Stability is the mean over clusters, weighted by their terms of the entropy. "auto" is the
    product of the entropy's square root, the fraction of rows in stable clusters, and a factor
    from 0 to 1 for the stability.
    """
    cluster_stability = np.nan_to_num(cluster_stability)
    fractions = sizes / sizes.sum()
    entropy_terms = -fractions * np.log(fractions)
    entropy = float(entropy_terms.sum())
    stability = float(entropy_terms @ cluster_stability) / entropy
    weights = separation_weights * np.interp(cluster_stability, _CLUSTER_STABILITY_LIMITS, (0, 1))
    weights *= np.interp(sizes, (1, min(_FULL_CLUSTER_SIZE, math.sqrt(n_samples))), (0, 1))
    coverage = float(sizes @ weights) / n_samples
    limits = _STABILITY_LIMITS if sizes.sum() == n_samples else _STABILITY_LIMITS_WITH_NOISE
    return stability, math.sqrt(entropy) * coverage * float(np.interp(stability, limits, (0, 1)))
