"""The rule by which ``clusterer="auto"`` picks one partition.

1. A Gaussian mixture that fits closely wins: it alone resolves clusters that overlap or cross.
2. Otherwise the best valley score wins, and step 1 may split each of its clusters.
3. Without clear valleys, a default is returned with no confidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import metrics
from .._typing import Array
from ..cluster._labels import renumber_by_first_appearance
from ._candidates import Candidate, create_centroid_candidate, create_mixture_candidate
from ._mixture_fits import KMeansFunction, MixtureFits
from ._valleys import ValleyScorer

# Allowances for chance valleys, in standard errors. A search along trees and graphs finds the
# widest chance gaps. A parsimonious mixture that likelihood selected has searched less, and
# peaked components are evidence for their boundaries besides the valleys.
SEARCH_Z_SCORE = 6.0
_ICL_MIXTURE_Z_SCORE = 4.0
_PEAKED_MIXTURE_Z_SCORE = 1.0
_MIN_VALLEY_SCORE = 0.05  # Splitting off half a percent of the rows scores less.
_MIN_PART_ROWS = 30  # A smaller component of a cluster is usually its tail.
_SPLIT_KS = (2, 3, 4)
# With more features, a mixture that does not fit mostly models skew and correlation, and
# shallow valleys show only the coarsest groups.
_MAX_NARROW_FEATURES = 4
MIN_CONFIDENCE = 0.6


class Decision(NamedTuple):
    candidate: Candidate
    confidence: float
    reason: str


def _split_gaussian_clusters(
    X: Array, candidate: Candidate, ks: Sequence[int], scorer: ValleyScorer, kmeans: KMeansFunction
) -> Candidate:
    """Split each cluster that a mixture fits closely, with some valley between components."""
    labels = renumber_by_first_appearance(candidate.labels)
    for cluster in np.flatnonzero(np.bincount(labels) >= 2 * _MIN_PART_ROWS):
        rows = np.flatnonzero(labels == cluster)
        fits = MixtureFits(X[rows], _SPLIT_KS, kmeans)
        mixture = fits.best_icl
        if (
            mixture
            and np.bincount(mixture.labels).min() >= _MIN_PART_ROWS
            and fits.compute_confidence(mixture) > 0
            and fits.is_close_fit(mixture)
            and scorer.select_rows(rows)
            .compute_valley_evidence(mixture.labels, _PEAKED_MIXTURE_Z_SCORE)
            .depth
            > 0
        ):
            labels[rows] = np.where(mixture.labels, labels.max() + mixture.labels, cluster)
    k = int(labels.max()) + 1
    if k <= candidate.k or k not in ks:
        return candidate
    method = f"{candidate.method}, with Gaussian mixtures inside its {candidate.k} clusters"
    return Candidate(k, labels, candidate.family, method)


def _choose_by_silhouette(fits: MixtureFits, ks: Sequence[int], n_jobs: int | None) -> Candidate:
    labelings = [fits.kmeans_labels[k] for k in ks]
    table = metrics.evaluate(fits.X, labelings, scores="silhouette", n_jobs=n_jobs)
    index = np.nan_to_num(table["silhouette"], nan=-1).argmax()
    candidate = create_centroid_candidate(fits.X, ks[index], labelings[index])
    return candidate._replace(method="k-means and the silhouette")


def select_partition(
    fits: MixtureFits,
    candidates: Sequence[Candidate],
    scorer: ValleyScorer,
    kmeans: KMeansFunction,
    n_jobs: int | None,
) -> Decision:
    """Choose among the mixtures and ``candidates``, which has one partition for each K."""
    ks = [candidate.k for candidate in candidates]
    entries = [(candidate, SEARCH_Z_SCORE) for candidate in candidates]
    if mixture := fits.best_icl:
        if fits.is_close_fit(mixture):
            confidence = fits.compute_confidence(mixture)
            reason = (
                "its clusters have Gaussian profiles, and no larger mixture fits clearly better"
            )
            if confidence == 0:
                reason = "one Gaussian fits X better than any mixture of several"
            return Decision(create_mixture_candidate(mixture), confidence, reason)
        if mixture.is_parsimonious:
            entries.append((create_mixture_candidate(mixture), _ICL_MIXTURE_Z_SCORE))
    centroids = _choose_by_silhouette(fits, ks, n_jobs)
    if (mixture := fits.best_bic) and mixture.is_parsimonious and fits.is_peaked(mixture.labels):
        # Mixtures spend components on heavy tails, which k-means ignores.
        peaked = (
            centroids if fits.is_peaked(centroids.labels) else create_mixture_candidate(mixture)
        )
        entries.append((peaked, _PEAKED_MIXTURE_Z_SCORE))
    evidence = [scorer.compute_valley_evidence(entry.labels, z) for entry, z in entries]
    index = max(range(len(entries)), key=lambda i: evidence[i].score)
    selected, depth = entries[index][0], evidence[index].depth
    is_wide = fits.X.shape[1] > _MAX_NARROW_FEATURES
    if evidence[index].score < _MIN_VALLEY_SCORE or (is_wide and depth < MIN_CONFIDENCE):
        reason = "no Gaussian mixture fits X closely, and no partition has clear density valleys"
        if fits.best_icl and not is_wide:
            return Decision(create_mixture_candidate(fits.best_icl), 0.0, reason)
        return Decision(centroids, 0.0, reason)
    reason = (
        "X is not a clean mixture of Gaussians, and this partition has the clearest density "
        f"valleys, which are on average at least {depth:.0%} deep"
    )
    return Decision(_split_gaussian_clusters(fits.X, selected, ks, scorer, kmeans), depth, reason)
